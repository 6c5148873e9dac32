//! Signs of life that /proc and a stack give: data that moves, and threads that may yet act.

use nix::unistd::Pid;
use procfs::process::Process;

use crate::agent::glimpse::Thread;
use crate::agent::processes;
use crate::model::{Frame, Sighting};
use crate::system;

/// What a rank that only spins hardly adds to.
#[derive(Clone, Copy)]
pub struct Traffic {
    faults: u64,
    bytes: u64,
    copies: bool,
    reads_peer: bool,
}

impl Traffic {
    pub fn of<'a>(pid: Pid, in_mpi: impl Iterator<Item = &'a Thread> + Clone) -> Self {
        let io = Process::new(pid.as_raw()).and_then(|process| process.io());
        let mut innermost = in_mpi.map(|thread| &thread.stack.frames);
        Self {
            faults: processes::stat(pid).map_or(0, |stat| stat.minflt + stat.majflt),
            bytes: io.map_or(0, |io| io.rchar + io.wchar),
            copies: innermost
                .clone()
                .any(|frames| matches!(&frames[..], [first, second, ..] if copies(&first.frame, &second.frame))),
            reads_peer: innermost
                .any(|frames| frames.first().is_some_and(|raw| raw.frame.function.starts_with("process_vm_"))),
        }
    }

    pub fn flowed_since(self, before: Self) -> bool {
        self.faults > before.faults + 1024
            || self.bytes > before.bytes + (1 << 20)
            || (self.copies && before.copies)
            || self.reads_peer
            || before.reads_peer
    }
}

/// A stripped C library has no names for its many versions of `memcpy`, and exports all else that MPI calls.
fn copies(innermost: &Frame, caller: &Frame) -> bool {
    let library = |frame: &Frame, start: &str| frame.library.as_ref().is_some_and(|name| name.starts_with(start));
    let is_string_function = ["??", "memcpy", "memmove"].iter().any(|name| innermost.function.contains(name));
    (is_string_function && library(innermost, "libc.") && !library(caller, "libc."))
        || library(innermost, "mca_op_")
        || innermost.function.starts_with("ompi_op_")
}

/// Whether only another thread of the process can wake this one.
pub fn is_parked(pid: Pid, thread: &Thread) -> bool {
    let outside_user = thread.stack.frames.iter().take(thread.stack.user_levels.first().copied().unwrap_or(usize::MAX));
    let mut libraries = outside_user.filter_map(|raw| raw.frame.library.as_deref());
    let call = system::system_call(pid, thread.id);
    // A futex's fourth argument is its time limit. OpenMP's barriers spin before they sleep.
    matches!(call[..], [libc::SYS_futex, _, _, _, 0, ..])
        || libraries.any(|name| ["libgomp", "libomp", "libiomp"].iter().any(|start| name.starts_with(start)))
}

/// What a thread outside MPI is doing.
pub fn occupation(pid: Pid, thread: &Thread) -> &'static str {
    match system::system_call(pid, thread.id).first().copied() {
        Some(libc::SYS_nanosleep | libc::SYS_clock_nanosleep | libc::SYS_restart_syscall) => Sighting::ASLEEP,
        Some(libc::SYS_futex) => "waits for a lock or a thread",
        Some(
            libc::SYS_read
            | libc::SYS_write
            | libc::SYS_pread64
            | libc::SYS_pwrite64
            | libc::SYS_openat
            | libc::SYS_fsync,
        ) => "is in I/O",
        Some(_) => "is in a system call",
        None => "is computing",
    }
}
