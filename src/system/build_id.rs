//! Tells this build of pdbg from any other.

use std::io;

use object::Object;

/// Still this build after the file was replaced or removed.
pub const OWN_FILE: &str = "/proc/self/exe";

pub fn own_bytes() -> io::Result<memmap2::Mmap> {
    // SAFETY: the kernel refuses writes to a file that is being run.
    unsafe { memmap2::Mmap::map(&std::fs::File::open(OWN_FILE)?) }
}

pub fn build_id() -> io::Result<String> {
    let bytes = own_bytes()?;
    let note = object::File::parse(&*bytes).ok().and_then(|elf| elf.build_id().ok()?);
    let note: String = note.unwrap_or_default().iter().map(|byte| format!("{byte:02x}")).collect();
    Ok(format!("{}-{}-{note}", env!("CARGO_PKG_VERSION"), bytes.len()))
}
