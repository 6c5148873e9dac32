//! Follows a shim through `exec` and wrapper scripts to the real program.

use std::ffi::OsStr;

use nix::sys::ptrace::Options;
use nix::sys::signal::kill;
use nix::unistd::Pid;
use procfs::process::Process;
use tokio::process::Command;

use super::shim;
use crate::agent::find::is_wrapper;
use crate::agent::processes::program_name;
use crate::agent::stack::{AddressSpace, Binaries, is_mpi_library};
use crate::agent::tracee::{Change, Tracee};
use crate::model::Cause;

pub enum Followed {
    /// Held before its first instruction.
    Program(Pid, Tracee),
    /// The shim or a wrapper ended first.
    Ended(Cause),
}

pub async fn follow(shim: Pid, binaries: &Binaries) -> Result<Followed, String> {
    let options = Options::PTRACE_O_TRACEEXEC | Options::PTRACE_O_TRACEFORK | Options::PTRACE_O_TRACEVFORK;
    let mut tracee = Tracee::seize(shim, options)?;
    let _ = kill(shim, shim::GO);
    loop {
        match tracee.next_change().await {
            (pid, Change::Ended(cause)) if pid == shim => return Ok(Followed::Ended(cause)),
            (pid, Change::Stopped { event: libc::PTRACE_EVENT_EXEC, .. })
                if is_program(pid, pid == shim, binaries).await =>
            {
                // Only a stopped wrapper can be let go.
                tracee.stop_all().await?;
                return Ok(Followed::Program(pid, tracee));
            }
            (pid, _) => tracee.resume(pid),
        }
    }
}

/// A script's children are mostly tools such as `dirname`, so of those only one that uses MPI counts.
async fn is_program(pid: Pid, replaces_shim: bool, binaries: &Binaries) -> bool {
    let Ok(process) = Process::new(pid.as_raw()) else { return false };
    if program_name(&process).is_none_or(|name| is_wrapper(&name)) {
        return false;
    }
    replaces_shim || AddressSpace::read(pid).uses_mpi(binaries) || loads_mpi(&process).await
}

/// Whether a library of the program, such as PETSc, brings MPI in.
async fn loads_mpi(process: &Process) -> bool {
    let Some(path) = process.exe().ok().filter(|path| !path.starts_with("/usr/bin")) else { return false };
    let search = process.environ().unwrap_or_default().remove(OsStr::new("LD_LIBRARY_PATH"));
    let listing = Command::new("ldd").arg(path).env("LD_LIBRARY_PATH", search.unwrap_or_default()).output().await;
    listing.is_ok_and(|listing| String::from_utf8_lossy(&listing.stdout).split_whitespace().any(is_mpi_library))
}
