//! Ranks under valgrind, which runs a translation of the program. The processor's registers are
//! valgrind's own, so the program's are read from its tables, and gdb goes through its `vgdb`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use nix::unistd::Pid;
use procfs::process::Process;

use super::processes::own_number;
use super::stack::{AddressSpace, Memory, Registers};

/// Makes valgrind wait for gdb before the program's first instruction.
pub const WAITING_OPTIONS: &str = "--vgdb=yes --vgdb-stop-at=startup";
/// The file that it shares with vgdb, and beside which it has two pipes.
const SHARED: &str = "-shared-mem-vgdb-";

/// Whether an executable is one such as `memcheck-amd64-linux`.
pub fn is_tool(executable: &Path) -> bool {
    executable.to_str().is_some_and(|path| path.contains("valgrind") && path.ends_with("-linux"))
}

pub fn runs(pid: Pid) -> bool {
    std::fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|path| is_tool(&path))
}

/// What follows `target remote` in gdb.
pub fn remote_target(pid: Pid) -> String {
    let environment = Process::new(pid.as_raw()).and_then(|process| process.environ()).unwrap_or_default();
    let variable = |name: &str| environment.get(OsStr::new(name)).map(PathBuf::from);
    let vgdb = variable("VALGRIND_LAUNCHER").unwrap_or_default().with_file_name("vgdb");
    // The names of the pipes come from these.
    let setting = |name: &str| Some(format!("{name}={}", variable(name)?.display()));
    let settings = ["TMPDIR", "LOGNAME", "USER", "HOST", "HOSTNAME"].into_iter().filter_map(setting);
    let command = [vgdb.display().to_string(), "--wait=600".to_owned(), format!("--pid={pid}")];
    let words: Vec<String> = ["env", "-i"].map(str::to_owned).into_iter().chain(settings).chain(command).collect();
    format!("| {}", shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default())
}

/// The files that valgrind leaves behind when it is killed.
pub fn temporary_files(space: &AddressSpace) -> Vec<String> {
    let shared = space.modules().filter(|module| module.name().contains(SHARED));
    let kinds = [SHARED, "-from-vgdb-to-", "-to-vgdb-from-"];
    shared.flat_map(|module| kinds.map(|kind| module.path.replace(SHARED, kind))).collect()
}

/// Those of the program's thread, by the description of the thread table that valgrind gives vgdb.
pub fn registers(thread: Pid, space: &AddressSpace, memory: &mut Memory) -> Option<Registers> {
    /// Where a thread's entry has rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15 and rip.
    const OFFSETS: [u64; 17] = [32, 48, 40, 56, 80, 88, 72, 64, 96, 104, 112, 120, 128, 136, 144, 152, 200];
    let shared = space.modules().find(|module| module.name().contains(SHARED))?.range.start;
    let table = memory.word(shared + 16).filter(|_| cfg!(target_arch = "x86_64"))?;
    let mut number = |address: u64| memory.bytes(address).map(i32::from_ne_bytes);
    let [count, size, status_at, id_at] = [24, 28, 32, 36].map(|at| u64::try_from(number(shared + at)?).ok());
    let (size, status_at, id_at, id) = (size?, status_at?, id_at?, own_number(thread));
    let mut entries = (1..count?.min(1 << 16)).map(|index| table + index * size);
    let entry = entries.find(|entry| number(entry + id_at) == Some(id) && number(entry + status_at) != Some(0))?;
    let registers = OFFSETS.map(|offset| memory.word(entry + offset));
    // The layout is valgrind's private one, so it must at least lead into the program.
    space.module_at(registers[16]?).map(|_| registers)
}
