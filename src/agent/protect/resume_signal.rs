//! Has the kernel send a rank SIGCONT when the agent and the rank's gdb are both gone.
//!
//! They stop the rank by SIGSTOP, and gdb its new children too. Either may die before it has taken that
//! back. Both hold the two ends of a pipe, and whichever end closes first raises the other's signal.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpgid};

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
        // Not only those that are stopped: a new child may not yet have had the processor to take its SIGSTOP.
        for child in system::with_descendants(self.pid) {
            let _ = kill(child, Signal::SIGCONT);
        }
        for end in &self.ends {
            let _ = fcntl(end, FcntlArg::F_SETFL(OFlag::empty()));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::CommandExt;

    use nix::sys::ptrace::{self, Options};
    use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};

    use super::*;

    #[test]
    fn a_stop_that_has_not_yet_been_taken_is_taken_back() {
        let mut child = std::process::Command::new("sleep").arg("0.2").process_group(0).spawn().unwrap();
        let pid = Pid::from_raw(child.id().cast_signed());
        ptrace::seize(pid, Options::empty()).and_then(|()| ptrace::interrupt(pid)).unwrap();
        waitpid(pid, None).unwrap();
        kill(pid, Signal::SIGSTOP).unwrap();
        ResumeSignal::arrange(pid).unwrap().cancel();
        ptrace::detach(pid, None).unwrap();
        let end = waitpid(pid, Some(WaitPidFlag::WUNTRACED));
        let _ = (child.kill(), child.wait());
        assert_eq!(end, Ok(WaitStatus::Exited(pid, 0)));
    }
}
