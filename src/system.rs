//! The few services of the operating system that both the front end and the agent need.

use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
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
pub fn read_source_now(path: &Path) -> io::Result<String> {
    let metadata = path.metadata()?;
    if !metadata.is_file() || metadata.len() > limits::SOURCE_BYTES {
        return Err(io::Error::other(format!("not a file of at most {} MB", limits::SOURCE_BYTES >> 20)));
    }
    Ok(String::from_utf8_lossy(&std::fs::read(path)?).into_owned())
}

pub async fn read_source(path: &Path) -> io::Result<String> {
    let path = path.to_owned();
    tokio::task::spawn_blocking(move || read_source_now(&path)).await?
}

/// A file that a user has written, whether or not the editor put a byte order mark before it.
pub fn read_text(path: &Path, limit: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(io::Error::other(format!("it is past the limit of {} MB", limit >> 20)));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Writes beside `path` and then renames, so that a failure leaves an earlier file as it was.
pub fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let earlier = path.metadata().ok();
    if earlier.as_ref().is_some_and(|earlier| !earlier.is_file() || earlier.permissions().readonly()) {
        return Err(io::Error::other("it is no ordinary file that may be written"));
    }
    let permissions = earlier.map_or_else(|| Permissions::from_mode(0o666), |earlier| earlier.permissions());
    let folder = path.parent().unwrap_or(&path);
    let mut file =
        tempfile::Builder::new().permissions(permissions).tempfile_in(folder).map_err(|error| error.kind())?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(&path).map(drop).map_err(|failure| failure.error)
}
