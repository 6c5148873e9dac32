//! Starts the node's dumper, unless another rank of the launch has.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::socket::{AddressFamily, Backlog, SockFlag, SockType, UnixAddr, bind, connect, listen, socket};
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, Pid, dup2_stderr, dup2_stdin, dup2_stdout, fork, getuid, setsid};

use super::folder::Folder;
use super::service;
use crate::agent::discover::Identity;
use crate::agent::processes::{self, set_own_name};

/// Out of the way of the descriptors that scripts and launchers number themselves.
const DESCRIPTOR: i32 = 240;

/// Gives the name of its socket, and a link that the program must inherit: the dumper ends with its last link.
/// This process must have one thread.
pub fn start(folder: &Path, user_code: &[String]) -> io::Result<(String, OwnedFd)> {
    let parent = |&pid: &Pid| processes::stat(pid).map(|stat| Pid::from_raw(stat.ppid));
    let ancestors: Vec<Vec<String>> =
        std::iter::successors(parent(&Pid::this()), parent).take(8).map(processes::command_line).collect();
    let environment = std::env::vars_os().collect();
    let alone = || Identity { key: format!("alone {}", Pid::this()), ..Identity::of_shim(&environment) };
    let identity = Identity::read(&environment, ancestors.iter().map(Vec::as_slice))
        .filter(|own| !own.is_doubtful)
        .unwrap_or_else(alone);
    let folder = Folder::new(folder, &identity)?;
    let mut hasher = DefaultHasher::new();
    (&identity.key, &folder.path).hash(&mut hasher);
    let name = format!("pdbg-dump-{}-{:x}", getuid(), hasher.finish());
    let address = UnixAddr::new_abstract(name.as_bytes())?;
    let open = || socket(AddressFamily::Unix, SockType::SeqPacket, SockFlag::SOCK_CLOEXEC, None);
    // The rank that has won the name may not listen yet.
    for _ in 0..1000 {
        let (listener, link) = (open()?, open()?);
        let is_first = bind(listener.as_raw_fd(), &address).and_then(|()| listen(&listener, Backlog::MAXCONN)).is_ok();
        match connect(link.as_raw_fd(), &address) {
            Err(Errno::ECONNREFUSED) => std::thread::sleep(std::time::Duration::from_millis(1)),
            connected => {
                connected?;
                if is_first {
                    detach(listener, folder, identity, user_code)?;
                }
                // SAFETY: the descriptor is new, and nothing else owns it.
                return Ok((name, unsafe { OwnedFd::from_raw_fd(fcntl(&link, FcntlArg::F_DUPFD(DESCRIPTOR))?) }));
            }
        }
    }
    Err(Errno::ECONNREFUSED.into())
}

/// It is no child of the rank's, and holds none of its streams: launchers wait for those to end.
fn detach(listener: OwnedFd, folder: Folder, identity: Identity, user_code: &[String]) -> io::Result<()> {
    // SAFETY: with one thread, a child may do anything.
    if let ForkResult::Parent { child } = unsafe { fork() }? {
        let _ = waitpid(child, None);
        return Ok(());
    }
    let _ = SigSet::all().thread_block().and(SigSet::from(Signal::SIGCHLD).thread_unblock()).and(setsid());
    // SAFETY: as above.
    if let Ok(ForkResult::Child) = unsafe { fork() } {
        set_own_name("pdbg-dumper");
        let _ = File::open("/dev/null")
            .map(|nothing| dup2_stdin(&nothing).and(dup2_stdout(&nothing)).and(dup2_stderr(&nothing)));
        let names = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
        let descriptors: Vec<i32> = names.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        for descriptor in
            descriptors.into_iter().filter(|&descriptor| descriptor > 2 && descriptor != listener.as_raw_fd())
        {
            // SAFETY: this process never returns to those that own it.
            unsafe { libc::close(descriptor) };
        }
        let _ = service::serve(&listener, &folder, &identity, user_code);
    }
    // SAFETY: nothing of the parent's is to be flushed or run.
    unsafe { libc::_exit(0) }
}
