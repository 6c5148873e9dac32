//! Tags a rank's output on its way to the launcher.
//!
//! mpirun passes on whatever one read gives it, so lines of different ranks can cut into each other.
//! Marks therefore go to standard error, which is a pipe under every launcher, and that pipe is made
//! so small that every read empties it. As each write is whole marks, so is each read.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{SigSet, Signal, raise};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::termios::{OutputFlags, SetArg, tcgetattr, tcsetattr};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

use crate::model::{Rank, Stream};
use crate::wire::{Mark, Token};

/// How long an unfinished line waits for its end.
const LINE_PATIENCE: Duration = Duration::from_millis(20);
/// The same just after a flood, when full buffers cut lines and the writer may have to wait for a processor.
const FLOOD_PATIENCE: Duration = Duration::from_secs(2);
const FLOOD_BYTES: usize = 2048;

/// What may still come from a stream.
#[derive(Clone, Copy, PartialEq)]
enum More {
    Soon,
    Later,
    Never,
}

pub struct Relay {
    token: Token,
    rank: Rank,
    sources: Vec<Source>,
    /// When a stream last had a whole buffer to read.
    last_flood: Option<Instant>,
}

struct Source {
    stream: Stream,
    file: File,
    /// The start of a line, or of a character.
    unsent: Vec<u8>,
}

impl Relay {
    /// Gives `command` its output streams. Standard output is a terminal, so that the C library
    /// writes each line at once and a step over `printf` shows it.
    pub fn open(token: Token, rank: Rank, command: &mut Command) -> io::Result<Self> {
        let terminal = nix::pty::openpty(None, None)?;
        let mut settings = tcgetattr(&terminal.slave)?;
        settings.output_flags.remove(OutputFlags::OPOST);
        tcsetattr(&terminal.slave, SetArg::TCSANOW, &settings)?;
        fcntl(&terminal.slave, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
        let (errors, errors_input) = io::pipe()?;
        command.stdout(terminal.slave).stderr(errors_input);

        let source = |(stream, fd): (Stream, OwnedFd)| {
            fcntl(&fd, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
            fcntl(&fd, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
            Ok(Source { stream, file: fd.into(), unsent: Vec::new() })
        };
        let ends = [(Stream::Stdout, terminal.master), (Stream::Stderr, errors.into())];
        Ok(Self { token, rank, last_flood: None, sources: ends.into_iter().map(source).collect::<io::Result<_>>()? })
    }

    /// Relays until `child` ends, then ends in the same way. SIGCHLD must be blocked.
    pub fn serve(mut self, child: Pid) -> io::Result<ExitCode> {
        let ended = SignalFd::with_flags(&Signal::SIGCHLD.into(), SfdFlags::SFD_NONBLOCK)?;
        // Every rank has a relay, and most of its heap is what parsing the command line has left free.
        #[cfg(target_env = "gnu")]
        // SAFETY: takes no pointer.
        unsafe {
            libc::malloc_trim(0);
        }
        let _ = fcntl(io::stderr(), FcntlArg::F_SETPIPE_SZ(libc::PIPE_BUF as i32));
        loop {
            let descriptors = self.sources.iter().map(|source| source.file.as_fd()).chain([ended.as_fd()]);
            let mut watched: Vec<_> = descriptors.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
            let is_midline = self.sources.iter().any(|source| !source.unsent.is_empty());
            let is_flood = self.last_flood.is_some_and(|flood| flood.elapsed() < FLOOD_PATIENCE);
            let patience = if is_flood { FLOOD_PATIENCE } else { LINE_PATIENCE };
            let is_quiet =
                poll(&mut watched, PollTimeout::from(is_midline.then_some(patience.as_millis() as u16)))? == 0;
            ended.read_signal()?;
            let status = waitpid(child, Some(WaitPidFlag::WNOHANG))?;
            self.pass_on(match status {
                WaitStatus::StillAlive if is_quiet => More::Later,
                WaitStatus::StillAlive => More::Soon,
                _ => More::Never,
            });
            match status {
                WaitStatus::Exited(_, code) => return Ok(ExitCode::from(code as u8)),
                WaitStatus::Signaled(_, signal, _) => {
                    // The program's core file must not be overwritten by ours.
                    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
                    SigSet::from(signal).thread_unblock()?;
                    // Twice, because Rust's runtime swallows the first SIGSEGV or SIGBUS.
                    raise(signal).and_then(|()| raise(signal))?;
                    return Ok(ExitCode::from(128 + signal as u8));
                }
                _ => {}
            }
        }
    }

    /// Passes on what can be read now, and forgets the streams that have ended.
    fn pass_on(&mut self, more: More) {
        /// More than a pipe or a terminal holds, so that one call empties them after the program's end.
        const BURST: u64 = 1 << 20;
        let (token, rank) = (self.token, self.rank);
        self.sources.retain_mut(|source| {
            let earlier = source.unsent.len();
            let open = match (&source.file).take(BURST).read_to_end(&mut source.unsent) {
                Ok(length) => length as u64 == BURST,
                Err(error) => error.kind() == io::ErrorKind::WouldBlock,
            };
            if source.unsent.len() >= FLOOD_BYTES {
                self.last_flood = Some(Instant::now());
            }
            // What has only just come has not waited yet.
            let more = if more == More::Later && source.unsent.len() > earlier { More::Soon } else { more };
            let mut rest = source.unsent.as_slice();
            let mut lines = String::new();
            while let Some(length) = next_piece(rest, if open { more } else { More::Never }) {
                let line = Mark::Output { rank, stream: source.stream, bytes: rest[..length].to_vec() }.line(token);
                if lines.len() + line.len() > libc::PIPE_BUF {
                    let _ = io::stderr().write_all(std::mem::take(&mut lines).as_bytes());
                }
                lines += &line;
                rest = &rest[length..];
            }
            source.unsent = rest.to_vec();
            let _ = io::stderr().write_all(lines.as_bytes());
            open
        });
    }
}

/// How much of `bytes` goes into the next mark: whole lines if it can, and never half a character.
fn next_piece(bytes: &[u8], more: More) -> Option<usize> {
    let piece = &bytes[..bytes.len().min(Mark::OUTPUT_BYTES)];
    let length = match piece.iter().rposition(|&byte| byte == b'\n') {
        Some(newline) => newline + 1,
        None if piece.len() == bytes.len() && more == More::Never => piece.len(),
        None if piece.len() == bytes.len() && more == More::Soon => 0,
        None => {
            let tail = piece.utf8_chunks().last()?.invalid();
            let unfinished = str::from_utf8(tail).is_err_and(|error| error.error_len().is_none());
            piece.len() - if unfinished { tail.len() } else { 0 }
        }
    };
    (length > 0).then_some(length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_piece_ends_at_a_line_or_a_whole_character() {
        assert_eq!(next_piece(b"a\nb\nc", More::Later), Some(4));
        assert_eq!(next_piece(&"aé".as_bytes()[..2], More::Later), Some(1));
        assert_eq!(next_piece(&"é".as_bytes()[..1], More::Later), None);
        assert_eq!(next_piece(&"é".as_bytes()[..1], More::Never), Some(1));
        assert_eq!(next_piece(b"c", More::Soon), None);
        assert_eq!(next_piece(&[0xff; 1000], More::Later), Some(Mark::OUTPUT_BYTES));
    }
}
