//! The MPI call recorder (`assets/recorder`): getting it into a program, and reading what it keeps.

mod layout;
mod ledger;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::process::Command;

use nix::fcntl::{FcntlArg, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};

pub use ledger::{Recorded, Recorder};

pub static LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/recorder.so"));

pub const NAME_START: &str = "memfd:pdbg-recorder";
/// As /proc shows it. The hash tells this build's recorder from another's, whose memory may differ.
pub const NAME: &str = concat!("memfd:pdbg-recorder-", env!("RECORDER_HASH"));
/// The recorder calls this when `MPI_Init` has returned.
pub const STARTED: &str = "pdbg_started";
pub const NOT_STARTED: &str = "the recorder has not seen MPI_Init return";

/// Out of the way of the descriptors that scripts and launchers number themselves.
const DESCRIPTOR: i32 = 237;

/// Has `command`, which must replace this process, load the recorder. No file is written.
pub fn preload(command: &mut Command) -> io::Result<()> {
    let mut file = File::from(memfd_create(NAME.trim_start_matches("memfd:"), MFdFlags::MFD_CLOEXEC)?);
    file.write_all(LIBRARY)?;
    let descriptor = fcntl(&file, FcntlArg::F_DUPFD(DESCRIPTOR))?;
    let mut put_first = |name: &str, value: &str| {
        let others = std::env::var_os(name).filter(|others| !others.is_empty());
        let values: Vec<OsString> = std::iter::once(value.into()).chain(others).collect();
        command.env(name, values.join(OsStr::new(":")));
    };
    // Not /proc/self: gdb, and the children of a wrapper script, open this name too.
    put_first("LD_PRELOAD", &format!("/proc/{}/fd/{descriptor}", std::process::id()));
    // AddressSanitizer would refuse to start behind another library.
    put_first("ASAN_OPTIONS", "verify_asan_link_order=0");
    Ok(())
}
