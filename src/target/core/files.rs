//! Finds the very files that a dead process had mapped.

use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use object::elf;

use super::contents::FilePart;
use crate::target::memory::Memory;

/// Kind, flags, offset, address, bytes in the file, and bytes in memory.
type ProgramHeader = (u32, u32, u64, u64, u64, u64);

fn program_headers(memory: &dyn Memory, start: u64) -> Option<Vec<ProgramHeader>> {
    let header = memory.copy(start, 64).filter(|header| header.starts_with(&elf::ELFMAG))?;
    let (offset, count) = (bytemuck::pod_read_unaligned(&header[32..40]), usize::from(header[56]));
    let table = memory.words(start.checked_add(offset)?, 7 * count)?;
    Some(table.chunks(7).map(|one| (one[0] as u32, (one[0] >> 32) as u32, one[1], one[2], one[4], one[5])).collect())
}

/// Of the ELF file whose first page lies at `start`. Empty if it has none; `None` if that page is missing.
pub fn build_id(memory: &dyn Memory, start: u64) -> Option<Vec<u8>> {
    for (_, _, offset, _, bytes, _) in
        program_headers(memory, start)?.into_iter().filter(|header| header.0 == elf::PT_NOTE.0)
    {
        let notes = memory.copy(start.checked_add(offset)?, bytes.min(4096) as usize)?;
        let mark = [&elf::NT_GNU_BUILD_ID.0.to_ne_bytes()[..], b"GNU\0"].concat();
        if let Some(at) = notes.windows(mark.len()).position(|window| window == mark).filter(|&at| at >= 4) {
            return Some(notes.get(at + 8..at + 8 + usize::from(notes[at - 4]))?.to_vec());
        }
    }
    Some(Vec::new())
}

pub struct FoundFile {
    pub path: PathBuf,
    pub part: FilePart,
    id: Vec<u8>,
    modified: SystemTime,
    /// Its segments by their distance from its start in memory, each with its offset unless the process could write to it.
    pub segments: Vec<(Range<u64>, Option<u64>)>,
}

impl FoundFile {
    pub fn of(path: PathBuf, file: File) -> Option<Arc<Self>> {
        let metadata = file.metadata().ok()?;
        let part = FilePart { file: file.into(), range: 0..metadata.len() };
        let loads: Vec<ProgramHeader> =
            program_headers(&part, 0)?.into_iter().filter(|header| header.0 == elf::PT_LOAD.0).collect();
        let base = loads.first().map_or(0, |first| first.3.wrapping_sub(first.2));
        let segment = |(_, flags, offset, address, _, size): ProgramHeader| {
            let start = address.wrapping_sub(base);
            (start..start.saturating_add(size), (flags & elf::PF_W.0 == 0).then_some(offset))
        };
        let (id, segments) = (build_id(&part, 0)?, loads.into_iter().map(segment).collect());
        Some(Arc::new(Self { path, part, id, modified: metadata.modified().ok()?, segments }))
    }
}

#[derive(Default)]
pub struct FileFinder {
    /// Those of `--program`. Each stands for the file that has its build id.
    given: Vec<Arc<FoundFile>>,
    /// Where else a file may lie under its name.
    folders: Vec<PathBuf>,
    known: Mutex<HashMap<PathBuf, Option<Arc<FoundFile>>>>,
}

impl FileFinder {
    pub fn new(programs: &[PathBuf], folders: Vec<PathBuf>) -> Result<Self, String> {
        let mut finder = Self { folders, ..Self::default() };
        let open = |path: &PathBuf| {
            finder
                .open(path)
                .ok_or_else(|| format!("--program: {} is no program or library that can be read", path.display()))
        };
        finder.given = programs.iter().map(open).collect::<Result<_, _>>()?;
        Ok(finder)
    }

    /// For a file that is in no file system.
    pub fn provide(&self, name: &str, file: impl FnOnce() -> Option<(PathBuf, File)>) {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(name.into()).or_insert_with(|| file().and_then(|(path, file)| FoundFile::of(path, file)));
    }

    fn open(&self, path: &Path) -> Option<Arc<FoundFile>> {
        // The name comes from the core, and may be that of a pipe or a device.
        let open = || FoundFile::of(path.to_owned(), File::open(Some(path).filter(|path| path.is_file())?).ok()?);
        self.known.lock().unwrap_or_else(PoisonError::into_inner).entry(path.to_owned()).or_insert_with(open).clone()
    }

    /// Without a build id to go by, a file counts that has not changed since the process died.
    /// The error is whether another file has its place.
    pub fn find(
        &self,
        path: &str,
        id: Option<&[u8]>,
        (died, is_program): (SystemTime, bool),
    ) -> Result<Arc<FoundFile>, bool> {
        let id = id.filter(|id| !id.is_empty());
        let given = self.given.iter().find(|file| id.map_or(is_program && file.modified <= died, |id| file.id == id));
        let own = || self.open(path.as_ref());
        let nearby = self
            .folders
            .iter()
            .filter(|_| id.is_some())
            .filter_map(|folder| self.open(&folder.join(Path::new(path).file_name()?)));
        let is_it =
            |file: &Arc<FoundFile>| id.map_or(file.modified <= died || path.starts_with("/memfd:"), |id| file.id == id);
        given.cloned().or_else(|| own().into_iter().chain(nearby).find(is_it)).ok_or_else(|| own().is_some())
    }

    /// Those of `--program` that nothing uses.
    pub fn unused(&self, is_used: impl Fn(&Path) -> bool) -> impl Iterator<Item = &Path> {
        self.given.iter().map(|file| &*file.path).filter(move |path| !is_used(path))
    }
}
