//! A core as a target.

use std::collections::HashMap;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use itertools::Itertools;
use nix::unistd::Pid;

use super::contents::{CoreContents, FilePart};
use super::files::{FileFinder, FoundFile, build_id};
use crate::target::arch::Arch;
use crate::target::interface::{Target, Thread, ThreadId, Usage};
use crate::target::kernel_view::KernelView;
use crate::target::mappings::{Mappings, Module};
use crate::target::memory::Memory;
use crate::target::native::NATIVE;
use crate::target::root::Root;

/// Only what the core itself holds.
struct Held<'a>(&'a CoreContents, &'a FilePart);

impl Memory for Held<'_> {
    fn read(&self, address: u64, buffer: &mut [u8]) -> usize {
        self.0.read_memory(self.1, address, buffer)
    }
}

struct Shared {
    contents: CoreContents,
    part: FilePart,
    mappings: Mappings,
    finder: Arc<FileFinder>,
    died: SystemTime,
    clock: Option<i64>,
    /// By the start of each module that was looked for.
    files: Mutex<HashMap<u64, Result<Arc<FoundFile>, bool>>>,
}

/// Cheap to copy.
#[derive(Clone)]
pub struct CoreTarget {
    shared: Arc<Shared>,
    threads: Arc<[Thread]>,
}

impl CoreTarget {
    /// `clock` is as for `Target::clock`.
    pub fn new(
        contents: CoreContents,
        part: FilePart,
        finder: Arc<FileFinder>,
        died: SystemTime,
        clock: Option<i64>,
    ) -> Self {
        let thread = |((id, general), number): (&(i32, Vec<u64>), u32)| Thread {
            id: *id,
            number,
            is_main: *id == contents.ids.own,
            registers: NATIVE.registers_from_kernel(general),
        };
        let threads = contents
            .threads
            .iter()
            .sorted_by_key(|(id, _)| (*id != contents.ids.own, *id))
            .zip(1..)
            .map(thread)
            .collect();
        let mappings = mappings(&contents, &Held(&contents, &part));
        Self {
            shared: Arc::new(Shared { contents, part, mappings, finder, died, clock, files: Mutex::default() }),
            threads,
        }
    }

    pub fn with_threads(&self, threads: Vec<Thread>) -> Self {
        Self { shared: self.shared.clone(), threads: threads.into() }
    }

    pub fn contents(&self) -> &CoreContents {
        &self.shared.contents
    }

    pub fn part(&self) -> &FilePart {
        &self.shared.part
    }

    /// The strings at the top of the first stack: the arguments, and then the environment.
    pub fn start_strings(&self) -> Vec<String> {
        let (start, end) = (self.contents().auxiliary(libc::AT_RANDOM), self.contents().auxiliary(libc::AT_EXECFN));
        let length = start.zip(end).map_or(0, |(start, end)| end.saturating_sub(start).min(4 << 20));
        let bytes = self.copy_up_to(end.unwrap_or(0) - length, length as usize);
        bytes
            .split(|&byte| byte == 0)
            .filter(|text| !text.is_empty())
            .map(|text| String::from_utf8_lossy(text).into_owned())
            .collect()
    }

    fn file(&self, module: &Module) -> Result<Arc<FoundFile>, bool> {
        let Shared { contents, part, finder, died, files, .. } = &*self.shared;
        let find = || {
            finder.find(
                &module.path,
                build_id(&Held(contents, part), module.range.start).as_deref(),
                (*died, module.is_executable),
            )
        };
        files.lock().unwrap_or_else(PoisonError::into_inner).entry(module.range.start).or_insert_with(find).clone()
    }

    /// Where the module's file is now. The error is whether another file has its place.
    pub fn path_of(&self, module: &Module) -> Result<std::path::PathBuf, bool> {
        self.file(module).map(|file| file.path.clone())
    }

    /// The module's variables that the core lacks. Its file has only their first values.
    pub fn lost_data(&self, module: &Module) -> Vec<Range<u64>> {
        let segments = self.file(module).map(|file| file.segments.clone()).unwrap_or_default();
        let writable = segments.into_iter().filter(|(_, offset)| offset.is_none());
        let start = module.range.start;
        writable
            .flat_map(|(range, _)| {
                self.contents().gaps(start.saturating_add(range.start)..start.saturating_add(range.end))
            })
            .collect()
    }

    /// A core leaves out code and constants.
    fn read_file(&self, address: u64, buffer: &mut [u8]) -> Option<usize> {
        let module = self.mappings().module_at(address)?;
        let (file, distance) = (self.file(module).ok()?, address - module.range.start);
        let (range, offset) = file.segments.iter().find(|(range, _)| range.contains(&distance))?;
        let length = (buffer.len() as u64).min(range.end - distance) as usize;
        Some(file.part.read(offset.as_ref()?.saturating_add(distance - range.start), &mut buffer[..length]))
    }
}

fn mappings(contents: &CoreContents, held: &dyn Memory) -> Mappings {
    let vdso = contents.auxiliary(libc::AT_SYSINFO_EHDR).and_then(|start| contents.segment_at(start));
    let vdso = vdso.map(|segment| (segment.addresses.clone(), 0, "[vdso]".to_owned()));
    let mut ids: HashMap<&str, u64> = HashMap::new();
    let mut table = String::new();
    for (range, offset, path) in contents.files.iter().chain(&vdso).sorted_by_key(|(range, ..)| range.start) {
        // In place of an inode: the same for every core that has this very file.
        let id = ids.entry(path).or_insert_with(|| {
            let mut hasher = DefaultHasher::new();
            (path, build_id(held, range.start)).hash(&mut hasher);
            hasher.finish()
        });
        let can_run =
            contents.segment_at(range.start).is_none_or(|segment| segment.can_run || segment.addresses != *range);
        let (permissions, path) = (if can_run { "r-xp" } else { "r--p" }, path.replace(char::is_control, "?"));
        table += &format!("{:x}-{:x} {permissions} {offset:x} 0:0 {id} {path}\n", range.start, range.end);
    }
    let entry = contents.auxiliary(libc::AT_ENTRY).unwrap_or(0);
    let program = contents.files.iter().find(|(range, ..)| range.contains(&entry)).or(contents.files.first());
    Mappings::parse(&table, Path::new(program.map_or("", |(.., path)| path)))
}

impl Memory for CoreTarget {
    fn read(&self, address: u64, buffer: &mut [u8]) -> usize {
        let mut done = 0;
        while let Some(at) = address.checked_add(done as u64).filter(|_| done < buffer.len()) {
            done += match self.contents().read_memory(self.part(), at, &mut buffer[done..]) {
                0 if let Some(read @ 1..) = self.read_file(at, &mut buffer[done..]) => read,
                0 => break,
                read => read,
            };
        }
        done
    }
}

impl Target for CoreTarget {
    fn arch(&self) -> &'static Arch {
        NATIVE
    }

    fn threads(&self) -> &[Thread] {
        &self.threads
    }

    fn mappings(&self) -> &Mappings {
        &self.shared.mappings
    }

    fn open(&self, module: &Module) -> Option<File> {
        self.file(module).ok()?.part.file.try_clone().ok()
    }

    fn root(&self) -> Root {
        Root { pid: Pid::this(), is_container: false }
    }

    fn own_id(&self, thread: ThreadId) -> ThreadId {
        thread
    }

    fn system_call(&self, thread: ThreadId) -> Vec<libc::c_long> {
        let registers = self.threads.iter().find(|one| one.id == thread).and_then(|one| one.registers);
        let general =
            self.contents().threads.iter().find(|(id, _)| *id == thread).map_or(&[][..], |(_, general)| general);
        let call = registers.and_then(|registers| (NATIVE.interrupted_call)(self, &registers, general));
        call.unwrap_or_default().into_iter().map(u64::cast_signed).collect()
    }

    fn usage(&self) -> Usage {
        Usage::default()
    }

    fn kernel(&self) -> Option<KernelView> {
        None
    }

    fn clock(&self) -> Option<i64> {
        self.shared.clock
    }

    fn share(&self) -> Arc<dyn Target> {
        Arc::new(self.clone())
    }
}
