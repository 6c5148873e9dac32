//! Follows a shim through `exec`, scripts, containers and other wrappers to the real program.

use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, StreamExt};
use nix::sys::ptrace::Options;
use nix::sys::signal::kill;
use nix::unistd::{Pid, getuid};
use procfs::process::Process;

use super::{linkage, process};
use crate::agent::discover::is_wrapper;
use crate::agent::protect::system_call;
use crate::agent::tracee::{Change, Tracee};
use crate::agent::{preload, processes, yama};
use crate::model::{Cause, is_python_program};
use crate::system;
use crate::target::{Root, valgrind};

/// How often a program is looked for behind a wrapper that cannot be traced.
const LOOK_AGAIN: Duration = Duration::from_millis(50);
const NO_RECORDER: &str =
    "it starts through a set-user-id program, behind which only the recorder can stop it; leave out --no-record";

pub enum Followed {
    /// Held before its main program.
    Program(Tracee),
    /// The shim or a wrapper ended first.
    Ended(Cause),
}

pub async fn follow(shim: Pid) -> Result<Followed, String> {
    let named: Vec<String> =
        processes::command_line(shim).into_iter().skip_while(|word| word != "--").skip(1).collect();
    let forks = Options::PTRACE_O_TRACEFORK | Options::PTRACE_O_TRACEVFORK | Options::PTRACE_O_TRACECLONE;
    let mut tracee = Tracee::seize(shim, Options::PTRACE_O_TRACEEXEC | forks).map_err(|error| error.to_string())?;
    let _ = kill(shim, process::GO);
    // Nobody is kept waiting while a new program is looked at: another may serve the file system that it lies on.
    let (mut gate, mut roles) = (None, FuturesUnordered::new());
    loop {
        tokio::select! {
            change = tracee.next_change() => match change {
                (pid, Change::Ended(cause)) if pid == shim => return Ok(Followed::Ended(cause)),
                (pid, Change::Stopped { event: libc::PTRACE_EVENT_EXEC, .. }) => roles.push(role(pid, pid == shim, &named)),
                (pid, _) => tracee.resume(pid),
            },
            Some((pid, role)) = roles.next() => match role {
                Role::Other => tracee.resume(pid),
                Role::Privileged => {
                    if gate.is_none() {
                        gate = Some(preload::StartGate::close(pid).map_err(|_| NO_RECORDER)?);
                    }
                    // A traced process gains no privileges, so it must start again untraced.
                    system_call::repeat_exec(&mut tracee.split_off(pid)).await?;
                }
                Role::Program => return Ok(Followed::Program(take_program(tracee, pid, pid != shim).await)),
            },
            found = awaiting_program(shim), if gate.is_some() => {
                let Some(pid) = found else { return Ok(Followed::Ended(Cause::Other("it is gone".to_owned()))) };
                tracee.release().await;
                return Tracee::hold(pid).await.map(Followed::Program).map_err(|error| error.to_string());
            }
        }
    }
}

/// Lets the wrappers go.
async fn take_program(mut family: Tracee, pid: Pid, is_forked: bool) -> Tracee {
    let mut program = family.split_off(pid);
    family.release().await;
    let can_call = system_call::leave_exec(&mut program).await.is_ok();
    // Yama has forgotten the shim's permission at a fork, and gdb needs it.
    if can_call && is_forked && yama::scope() > 0 {
        let allow = [libc::PR_SET_PTRACER as u64, libc::PR_SET_PTRACER_ANY];
        let _ = system_call::make(&mut program, libc::SYS_prctl, &allow).await;
    }
    program
}

/// What a process is that has just run `exec`.
enum Role {
    Program,
    /// A set-user-id wrapper.
    Privileged,
    Other,
}

async fn role(pid: Pid, replaces_shim: bool, named: &[String]) -> (Pid, Role) {
    if gains_privileges(pid).await {
        return (pid, Role::Privileged);
    }
    (pid, if is_program(pid, replaces_shim, named).await { Role::Program } else { Role::Other })
}

async fn gains_privileges(pid: Pid) -> bool {
    let file = tokio::task::spawn_blocking(move || std::fs::metadata(format!("/proc/{pid}/exe"))).await;
    file.is_ok_and(|file| file.is_ok_and(|file| file.mode() & libc::S_ISUID != 0 && file.uid() != getuid().as_raw()))
}

/// The descendant of the shim that the recorder holds back. `None` if the shim ends first.
async fn awaiting_program(shim: Pid) -> Option<Pid> {
    while processes::is_alive(shim) {
        let is_waiting = |pid: &Pid| processes::stat(*pid).is_some_and(|stat| stat.comm == preload::AWAITING_NAME);
        if let Some(pid) = system::with_descendants(shim).into_iter().find(is_waiting) {
            return Some(pid);
        }
        tokio::time::sleep(LOOK_AGAIN).await;
    }
    None
}

/// The rank is the process that uses MPI, or else the one that the user has named. A script's other
/// children are tools such as `dirname`.
async fn is_program(pid: Pid, replaces_shim: bool, named: &[String]) -> bool {
    let Ok(process) = Process::new(pid.as_raw()) else { return false };
    if valgrind::runs(pid) {
        return true;
    }
    let Some(name) = processes::program_name(pid).filter(|name| !is_wrapper(name)) else { return false };
    let (words, is_python) = (processes::command_line(pid), is_python_program(&name));
    let is_named = replaces_shim || is_tail_of(named, &words);
    let judge = move || {
        let (root, environment) = (Root::of(pid), process.environ().unwrap_or_default());
        let search = environment.get(OsStr::new("LD_LIBRARY_PATH")).cloned().unwrap_or_default();
        let uses_mpi = |path: &Path| linkage::uses_mpi(root, path, &search);
        // A wrapper that pdbg does not know has the real program among its arguments.
        process.exe().is_ok_and(|path| uses_mpi(&path))
            || (is_python && words.iter().any(|word| linkage::is_parallel_script(root, word)))
            || (is_named && !words.iter().skip(1).any(|word| uses_mpi(word.as_ref())))
    };
    tokio::task::spawn_blocking(judge).await.unwrap_or(false)
}

/// A wrapper may look the program up, and so give it another folder.
fn is_tail_of(line: &[String], words: &[String]) -> bool {
    let Some(((program, arguments), start)) = words.split_first().zip(line.len().checked_sub(words.len())) else {
        return false;
    };
    Path::new(&line[start]).file_name() == Path::new(program).file_name() && line[start + 1..] == *arguments
}
