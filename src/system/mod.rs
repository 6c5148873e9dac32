//! The few services of the operating system that several layers need.

mod descriptors;
mod files;
mod user;
mod waiting;

use std::io;

use futures_util::future::select_all;
use tokio::process::Command;
use tokio::signal::unix::{Signal, SignalKind, signal};

pub use self::descriptors::{
    SignalTarget, memory_file, pass_on, raise_descriptor_limit, signal_when_ready, with_inherited_limit,
};
pub use self::files::{is_newer, read_source, read_source_now, read_text, read_toml, replace_file};
pub use self::user::{History, config_folder, has_unicode, state_folder, wants_colour};
pub use self::waiting::{file_wait, system_call, with_descendants};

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

pub fn host_name() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
}

/// Puts the child out of reach of the terminal and its signals.
pub fn in_own_session(command: &mut Command) -> &mut Command {
    // SAFETY: setsid is async-signal-safe.
    unsafe { command.pre_exec(|| Ok(nix::unistd::setsid().map(drop)?)) }
}
