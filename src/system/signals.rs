//! The signals that end pdbg, and those that it must hand on as it got them.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::future::select_all;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// The signals that ask a process to end: SIGTERM, SIGHUP, and any others that it names.
pub struct EndSignals(Vec<Signal>);

impl EndSignals {
    pub fn new(others: &[SignalKind]) -> io::Result<Self> {
        let kinds = [SignalKind::terminate(), SignalKind::hangup()].into_iter().chain(others.iter().copied());
        kinds.map(signal).collect::<io::Result<_>>().map(Self)
    }

    /// Safe to cancel.
    pub async fn recv(&mut self) {
        select_all(self.0.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    }
}

static WAS_SIGPIPE_IGNORED: AtomicBool = AtomicBool::new(false);

/// Runs before `main`, where Rust's runtime starts to ignore the signal whatever it found.
#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_SIGPIPE: extern "C" fn() = {
    extern "C" fn note() {
        // SAFETY: all zeros are a valid sigaction, and the call only reads the current one into it.
        let action = unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(libc::SIGPIPE, std::ptr::null(), &mut action);
            action
        };
        WAS_SIGPIPE_IGNORED.store(action.sa_sigaction == libc::SIG_IGN, Ordering::Relaxed);
    }
    note
};

/// For a child that is the user's own. `Command` would always give it the default.
pub fn with_inherited_sigpipe(command: &mut Command) {
    if WAS_SIGPIPE_IGNORED.load(Ordering::Relaxed) {
        // SAFETY: signal is async-signal-safe.
        unsafe {
            command.pre_exec(|| {
                libc::signal(libc::SIGPIPE, libc::SIG_IGN);
                Ok(())
            })
        };
    }
}
