//! File descriptors: their limit, files in memory, and those that children or signals get.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::sync::OnceLock;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::Signal;
use nix::unistd::Pid;
use tokio::process::Command;

static INHERITED_LIMIT: OnceLock<(u64, u64)> = OnceLock::new();

/// The usual soft limit of 1,024 is too low for a node's gdbs, and for a connection to each node.
pub fn raise_descriptor_limit() -> io::Result<()> {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    INHERITED_LIMIT.get_or_init(|| (soft, hard));
    Ok(setrlimit(Resource::RLIMIT_NOFILE, hard, hard)?)
}

/// For a child that is the user's own: srun would pass a raised limit on to the job.
pub fn with_inherited_limit(command: &mut Command) {
    if let Some(&(soft, hard)) = INHERITED_LIMIT.get() {
        // SAFETY: setrlimit is async-signal-safe.
        unsafe { command.pre_exec(move || Ok(setrlimit(Resource::RLIMIT_NOFILE, soft, hard)?)) };
    }
}

/// A file that is gone with its last descriptor.
pub fn memory_file(name: &str, bytes: &[u8]) -> io::Result<File> {
    let mut file = File::from(memfd_create(name, MFdFlags::MFD_CLOEXEC)?);
    file.write_all(bytes)?;
    Ok(file)
}

/// Gives the child each descriptor, under the number beside it.
pub fn pass_on(command: &mut Command, descriptors: Vec<(RawFd, RawFd)>) {
    let pass = move || {
        descriptors.iter().try_for_each(|&(ours, theirs)| {
            // SAFETY: neither call takes a pointer.
            Errno::result(unsafe { libc::dup2(ours, theirs).min(libc::fcntl(theirs, libc::F_SETFD, 0)) })?;
            Ok(())
        })
    };
    // SAFETY: dup2 and fcntl are async-signal-safe.
    unsafe { command.pre_exec(pass) };
}

#[derive(Clone, Copy)]
pub enum SignalTarget {
    Thread(Pid),
    Group(Pid),
}

/// Has the kernel send `signal` whenever something happens on `file`.
pub fn signal_when_ready(file: &impl AsFd, target: SignalTarget, signal: Signal) -> io::Result<()> {
    const F_SETSIG: i32 = 10;
    const F_SETOWN_EX: i32 = 15;
    // The kernel's struct f_owner_ex.
    let owner = match target {
        SignalTarget::Thread(thread) => [0, thread.as_raw()],
        SignalTarget::Group(group) => [2, group.as_raw()],
    };
    let descriptor = file.as_fd().as_raw_fd();
    // SAFETY: `owner` outlives the call. nix wraps neither command.
    unsafe {
        Errno::result(libc::fcntl(descriptor, F_SETOWN_EX, owner.as_ptr()))?;
        Errno::result(libc::fcntl(descriptor, F_SETSIG, signal as i32))?;
    }
    fcntl(file, FcntlArg::F_SETFL(OFlag::O_ASYNC))?;
    Ok(())
}
