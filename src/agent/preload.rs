//! Gets the MPI call recorder (`recorder/`) into a program.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use nix::fcntl::{FcntlArg, fcntl};
use nix::unistd::Pid;

use crate::model::Checks;
use crate::system;
use crate::target::{RECORDER_DESCRIPTOR, RECORDER_NAME, recorder_path};

/// The recorder; with what `--dump` needs; and with its checks too. Each has its name as /proc shows it, where the hash tells this
/// build's from another's, whose file differs.
pub static LIBRARIES: [(&str, &[u8]); 3] = [
    (concat!("memfd:pdbg-recorder-", env!("RECORDER_HASH")), include_bytes!(concat!(env!("OUT_DIR"), "/recorder.so"))),
    (
        concat!("memfd:pdbg-recorder-dumps-", env!("RECORDER_HASH")),
        include_bytes!(concat!(env!("OUT_DIR"), "/with_dumps.so")),
    ),
    (
        concat!("memfd:pdbg-recorder-checks-", env!("RECORDER_HASH")),
        include_bytes!(concat!(env!("OUT_DIR"), "/checks.so")),
    ),
];
/// The checks call this with each finding.
pub const FOUND: &str = "pdbg_found";
/// The start and the end of the heap that they guard.
pub const HEAP: &str = "pdbg_heap";
/// The recorder calls this when `MPI_Init` has returned.
pub const STARTED: &str = "pdbg_started";
/// The name of a program that a `StartGate` holds back.
pub const AWAITING_NAME: &str = "pdbg-awaited";

pub fn is_passed_to(pid: Pid) -> bool {
    std::fs::read_link(recorder_path(pid)).is_ok_and(|file| file.to_string_lossy().contains(RECORDER_NAME))
}

/// While it lives, the recorder keeps the MPI programs that descend from a process from starting until they are traced.
pub struct StartGate(File);

impl StartGate {
    pub fn close(pid: Pid) -> io::Result<Self> {
        let file = File::open(recorder_path(pid))?;
        file.set_permissions(Permissions::from_mode(libc::S_ISVTX | 0o777))?;
        Ok(Self(file))
    }
}

impl Drop for StartGate {
    fn drop(&mut self) {
        let _ = self.0.set_permissions(Permissions::from_mode(0o777));
    }
}

/// Has `command`, which must replace this process, load the recorder. No file is written.
pub fn preload(command: &mut Command, checks: Option<Checks>, dumper: Option<&str>) -> io::Result<()> {
    let (name, library) = LIBRARIES[if checks.is_some() { 2 } else { dumper.is_some().into() }];
    let file = system::memory_file(name.trim_start_matches("memfd:"), library)?;
    for prefix in ["", "APPTAINERENV_", "SINGULARITYENV_"] {
        command.envs(dumper.map(|name| (format!("{prefix}PDBG_DUMP"), name)));
        command.envs(checks.map(|checks| (format!("{prefix}PDBG_CHECK"), checks.to_string())));
    }
    let descriptor = fcntl(&file, FcntlArg::F_DUPFD(RECORDER_DESCRIPTOR))?;
    let mut put_first = |name: &str, value: &str| {
        let others = command.get_envs().find(|(own, _)| *own == name).and_then(|(_, value)| value.map(OsStr::to_owned));
        let others = others.or(std::env::var_os(name)).filter(|others| !others.is_empty());
        let values: Vec<OsString> = std::iter::once(value.into()).chain(others).collect();
        command.env(name, values.join(OsStr::new(":")));
    };
    // From inside a container, no other process's descriptors can be opened. Apptainer and Singularity
    // take the variable only under their own names for it.
    for name in ["LD_PRELOAD", "APPTAINERENV_LD_PRELOAD", "SINGULARITYENV_LD_PRELOAD"] {
        put_first(name, &format!("/proc/self/fd/{descriptor}"));
    }
    // AddressSanitizer would refuse to start behind another library.
    put_first("ASAN_OPTIONS", "verify_asan_link_order=0");
    Ok(())
}
