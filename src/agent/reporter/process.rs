//! Starts the reporter, and takes the rank's questions to it.

use std::fs::File;
use std::io::{self, IoSliceMut};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use bytemuck::Zeroable;
use nix::fcntl::{FcntlArg, fcntl};
use nix::sys::signal::SigSet;
use nix::sys::socket::{
    AddressFamily, ControlMessageOwned, MsgFlags, SockFlag, SockType, UnixCredentials, recvmsg, send, setsockopt,
    socketpair, sockopt,
};
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, Pid, dup2_stdin, dup2_stdout, fork};

use super::question::{DESCRIPTOR, Question};
use super::service::Service;
use crate::agent::processes::set_own_name;

/// Gives the end of the socket that the program must inherit. This process must have one thread.
/// With `is_launched`, a rank that has a gdb leaves the telling of its findings to the session.
pub fn start(user_code: &[String], is_launched: bool) -> io::Result<OwnedFd> {
    let (ours, theirs) = socketpair(AddressFamily::Unix, SockType::SeqPacket, None, SockFlag::SOCK_CLOEXEC)?;
    // The kernel then says who asks, by the number that the rank has outside its container.
    setsockopt(&ours, sockopt::PassCred, &true)?;
    // SAFETY: with one thread, a child may do anything.
    if let ForkResult::Parent { child } = unsafe { fork() }? {
        let _ = waitpid(child, None);
        // SAFETY: the descriptor is new, and nothing else owns it.
        return Ok(unsafe { OwnedFd::from_raw_fd(fcntl(&theirs, FcntlArg::F_DUPFD(DESCRIPTOR))?) });
    }
    drop(theirs);
    // Launchers signal the whole group. The reporter ends when its socket does.
    let _ = SigSet::all().thread_block();
    // It is no child of the program's, which may wait for all of those.
    // SAFETY: as above.
    if let Ok(ForkResult::Child) = unsafe { fork() } {
        set_own_name("pdbg-reporter");
        let _ = serve(&ours, Service::new(user_code, is_launched));
    }
    // SAFETY: nothing of the parent's is to be flushed or run.
    unsafe { libc::_exit(0) }
}

fn serve(socket: &OwnedFd, mut service: Service) -> io::Result<()> {
    let nothing = File::open("/dev/null")?;
    dup2_stdin(&nothing).and(dup2_stdout(&nothing))?;
    let mut space = nix::cmsg_space!(UnixCredentials);
    loop {
        let mut question = Question::zeroed();
        let mut parts = [IoSliceMut::new(bytemuck::bytes_of_mut(&mut question))];
        let message = recvmsg::<()>(socket.as_raw_fd(), &mut parts, Some(&mut space), MsgFlags::empty())?;
        let (Some(ControlMessageOwned::ScmCredentials(asker)), 1..) = (message.cmsgs()?.next(), message.bytes) else {
            return Ok(());
        };
        let answer = service.answer(Pid::from_raw(asker.pid()), &question);
        send(socket.as_raw_fd(), bytemuck::bytes_of(&answer), MsgFlags::MSG_NOSIGNAL)?;
    }
}
