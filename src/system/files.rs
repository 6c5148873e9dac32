//! Reading and writing the user's files.

use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::model::limits;

/// Debug information names the path, so it may be anything: a device, or a file of any size.
pub fn read_source_now(path: &Path) -> io::Result<String> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is no ordinary file"));
    }
    read_text(path, limits::SOURCE_BYTES)
}

pub async fn read_source(path: &Path) -> io::Result<String> {
    let path = path.to_owned();
    tokio::task::spawn_blocking(move || read_source_now(&path)).await?
}

/// Whether a source file has changed since its program was built.
pub fn is_newer(source: &Path, built: SystemTime) -> bool {
    /// Copying a folder gives its files about the same time, in any order.
    const SAME_TIME: Duration = Duration::from_secs(2);
    source.metadata().and_then(|source| source.modified()).is_ok_and(|changed| changed > built + SAME_TIME)
}

/// A file that a user has written, whether or not the editor put a byte order mark before it.
pub fn read_text(path: &Path, limit: u64) -> io::Result<String> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    // A pipe has no length.
    if file.metadata()?.len() > limit || file.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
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
    folder.metadata()?;
    // Its own error would name the temporary file.
    let mut file =
        tempfile::Builder::new().permissions(permissions).tempfile_in(folder).map_err(|error| error.kind())?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(&path).map(drop).map_err(|failure| failure.error)
}

/// The error names the file and shows the line.
pub fn read_toml<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T, String> {
    let text =
        read_text(path, limits::SETTINGS_BYTES).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    toml::from_str(&text).map_err(|error| format!("{}: {}", path.display(), error.to_string().trim_end()))
}
