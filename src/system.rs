//! The few services of the operating system that both the front end and the agent need.

use std::io;
use std::path::Path;

use futures_util::future::select_all;
use tokio::process::Command;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::model::limits;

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

/// Debug information names the path, so it may be anything: a device, or a file of any size.
pub async fn read_source(path: &Path) -> io::Result<String> {
    let metadata = tokio::fs::metadata(path).await?;
    if !metadata.is_file() || metadata.len() > limits::SOURCE_BYTES {
        return Err(io::Error::other(format!("not a file of at most {} MB", limits::SOURCE_BYTES >> 20)));
    }
    Ok(String::from_utf8_lossy(&tokio::fs::read(path).await?).into_owned())
}
