//! Gives gdb a rank under valgrind, through valgrind's `vgdb`.

use std::path::PathBuf;

use nix::unistd::Pid;

use super::discover::Environment;
use crate::target::Mappings;
use crate::target::valgrind::SHARED;

/// Makes valgrind wait for gdb before the program's first instruction.
pub const WAITING_OPTIONS: &str = "--vgdb=yes --vgdb-stop-at=startup";

/// What follows `target remote` in gdb.
pub fn remote_target(pid: Pid) -> String {
    let environment = Environment::of(pid);
    let variable = |name: &str| environment.get(name).map(PathBuf::from);
    let vgdb = variable("VALGRIND_LAUNCHER").unwrap_or_default().with_file_name("vgdb");
    // The names of the pipes come from these.
    let setting = |name: &str| Some(format!("{name}={}", variable(name)?.display()));
    let settings = ["TMPDIR", "LOGNAME", "USER", "HOST", "HOSTNAME"].into_iter().filter_map(setting);
    let relay = [format!("/proc/{}/exe", Pid::this()), "vgdb-relay".to_owned(), pid.to_string(), "--".to_owned()];
    let command =
        relay.into_iter().chain([vgdb.display().to_string(), "--wait=600".to_owned(), format!("--pid={pid}")]);
    let words: Vec<String> = ["env", "-i"].map(str::to_owned).into_iter().chain(settings).chain(command).collect();
    format!("| {}", shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default())
}

/// The files that valgrind leaves behind when it is killed.
pub fn temporary_files(mappings: &Mappings) -> Vec<String> {
    let shared = mappings.modules().filter(|module| module.name().contains(SHARED));
    let kinds = [SHARED, "-from-vgdb-to-", "-to-vgdb-from-"];
    shared.flat_map(|module| kinds.map(|kind| module.path.replace(SHARED, kind))).collect()
}
