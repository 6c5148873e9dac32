//! Has the kernel send a rank SIGCONT when the agent and the rank's gdb are both gone.
//!
//! They stop the rank by SIGSTOP, and gdb its new children too. Either may die before it has taken that
//! back. Both hold the two ends of a pipe, and whichever end closes first raises the other's signal.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpgid};

use crate::agent::processes;
use crate::system::{self, SignalTarget};

/// Dropping it sends the signal too, unless it was cancelled.
pub struct ResumeSignal {
    pid: Pid,
    ends: [OwnedFd; 2],
}

impl ResumeSignal {
    pub fn arrange(pid: Pid) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let ends = [reader.into(), writer.into()];
        let group = SignalTarget::Group(getpgid(Some(pid))?);
        ends.iter().try_for_each(|end| system::signal_when_ready(end, group, Signal::SIGCONT))?;
        Ok(Self { pid, ends })
    }

    pub fn descriptors(&self) -> [RawFd; 2] {
        self.ends.each_ref().map(AsRawFd::as_raw_fd)
    }

    /// Once gdb has ended. Other ranks share the process group, and one may just be getting its SIGSTOP.
    pub fn cancel(&self) {
        let is_stopped = |child: &Pid| processes::stat(*child).is_some_and(|stat| stat.state == 'T');
        for child in system::with_descendants(self.pid).into_iter().filter(is_stopped) {
            let _ = kill(child, Signal::SIGCONT);
        }
        for end in &self.ends {
            let _ = fcntl(end, FcntlArg::F_SETFL(OFlag::empty()));
        }
    }
}
