//! The files that a process has mapped.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::rc::Rc;

use itertools::Itertools;
use nix::unistd::Pid;

use super::binary::{Binaries, Binary};
use super::memory::Memory;
use super::names::{is_mpi_library, is_runtime_library};
use crate::agent::root::Root;
use crate::agent::{recorder, valgrind};
use crate::model::Names;

/// Device and inode: the same for every rank of the node.
pub type FileId = (i32, i32, u64);

#[derive(Clone, Debug)]
pub struct Module {
    pub pid: Pid,
    pub range: Range<u64>,
    /// The parts that can run, each with its offset in the file.
    pub code: Vec<(Range<u64>, u64)>,
    /// As the process sees it.
    pub path: String,
    pub file_id: FileId,
    pub is_executable: bool,
}

impl Module {
    /// The very file that is mapped, not one that was built since under its name, nor the node's own of that name.
    pub fn open(&self) -> Option<File> {
        let by_link =
            self.is_executable.then(|| format!("/proc/{}/exe", self.pid)).filter(|_| !valgrind::runs(self.pid));
        if let Some(link) = by_link {
            return File::open(link).ok();
        }
        // An overlay may put the number of its layer into the high bits.
        let is_mapped = |file: &File| file.metadata().is_ok_and(|meta| meta.ino() as u32 == self.file_id.2 as u32);
        let path = if self.is_recorder() { recorder::path_in(self.pid) } else { self.reachable_path() };
        File::open(path).ok().filter(is_mapped)
    }

    /// The agent's way to the file of this name. /proc gives a path without links.
    pub fn reachable_path(&self) -> String {
        if Root::of(self.pid).is_container {
            format!("/proc/{}/root{}", self.pid, self.path)
        } else {
            self.path.clone()
        }
    }

    /// For the kernel's own library, and for one that was deleted since it was loaded.
    pub fn copy_from_memory(&self) -> Option<Vec<u8>> {
        const LARGEST: u64 = 256 << 20;
        Memory::of(self.pid).copy(self.range.start, (self.range.end - self.range.start).min(LARGEST) as usize)
    }

    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    pub fn is_mpi(&self) -> bool {
        !self.is_executable && is_mpi_library(&self.path)
    }

    pub fn is_recorder(&self) -> bool {
        self.name().starts_with(recorder::NAME_START)
    }

    /// Its frames are part of an MPI call.
    pub fn serves_mpi(&self) -> bool {
        self.is_mpi() || self.is_recorder()
    }

    pub fn is_runtime(&self) -> bool {
        !self.is_executable && (is_runtime_library(&self.path) || self.is_recorder())
    }
}

/// Modules in the order of their addresses.
#[derive(Debug, Default)]
pub struct AddressSpace(Vec<Module>);

impl AddressSpace {
    /// Empty if the process is gone.
    pub fn read(pid: Pid) -> Self {
        let executable = std::fs::read_link(format!("/proc/{pid}/exe")).unwrap_or_default();
        // Read here because procfs refuses the whole table for one path that is not UTF-8.
        let maps = std::fs::read(format!("/proc/{pid}/maps")).unwrap_or_default();
        let mut modules: Vec<Module> = Vec::new();
        for Mapping { range, can_run, offset, file_id, path } in
            String::from_utf8_lossy(&maps).lines().filter_map(Mapping::parse)
        {
            let code = can_run.then(|| (range.clone(), offset));
            match modules.last_mut() {
                Some(last) if last.file_id == file_id && offset != 0 => {
                    last.range.end = range.end;
                    last.code.extend(code);
                }
                _ if offset == 0 && (path.starts_with('/') || path == "[vdso]") => {
                    let is_executable = *path == *executable.to_string_lossy();
                    let path = path.trim_end_matches(" (deleted)").to_owned();
                    modules.push(Module { pid, range, code: code.into_iter().collect(), path, file_id, is_executable });
                }
                _ => {}
            }
        }
        if valgrind::is_tool(&executable) {
            modules.retain(|module| !module.is_executable);
            let is_program = |module: &&mut Module| {
                !module.code.is_empty() && Path::new(&module.path).is_absolute() && !module.name().contains(".so")
            };
            modules.iter_mut().find(is_program).into_iter().for_each(|program| program.is_executable = true);
        }
        Self(modules)
    }

    pub fn modules(&self) -> impl Iterator<Item = &Module> {
        self.0.iter()
    }

    pub fn module_at(&self, address: u64) -> Option<&Module> {
        let index = self.0.partition_point(|module| module.range.end <= address);
        self.0.get(index).filter(|module| module.range.contains(&address))
    }

    /// The file that holds `address`, and the offset in it.
    pub fn locate(&self, address: u64, binaries: &Binaries) -> Option<(Rc<Binary>, u64)> {
        let module = self.module_at(address)?;
        Some((binaries.get(module)?, address - module.range.start))
    }

    pub fn executable(&self, binaries: &Binaries) -> Option<Rc<Binary>> {
        binaries.get(self.executable_module()?)
    }

    pub fn executable_module(&self) -> Option<&Module> {
        self.0.iter().find(|module| module.is_executable)
    }

    pub fn recorder(&self) -> Option<&Module> {
        self.0.iter().find(|module| module.is_recorder())
    }

    pub fn has_library(&self, start: &str) -> bool {
        self.0.iter().any(|module| module.name().starts_with(start))
    }

    pub fn has_mpi_library(&self) -> bool {
        self.0.iter().any(Module::is_mpi)
    }

    fn own_modules(&self) -> impl Iterator<Item = &Module> {
        self.0.iter().filter(|module| module.is_executable || (module.name().contains(".so") && !module.is_runtime()))
    }

    /// The source files and functions of the program and of its own libraries.
    pub fn names(&self, binaries: &Binaries) -> Names {
        const MOST: usize = 50_000;
        let own: Vec<Rc<Binary>> = self
            .own_modules()
            .filter_map(|module| binaries.get(module))
            .filter(|binary| binary.has_own_debug_information())
            .collect();
        let is_users = |name: &String| {
            !name.starts_with(['_', '.'])
                && !name.starts_with("std::")
                && !name.starts_with("MPI::")
                && !name.contains('.')
        };
        Names {
            files: own
                .iter()
                .filter_map(|binary| binary.debug_info())
                .flat_map(|info| info.sources())
                .take(MOST)
                .collect(),
            functions: own
                .iter()
                .flat_map(|binary| binary.function_names())
                .filter(is_users)
                .unique()
                .take(MOST)
                .collect(),
        }
    }

    /// Whether the program, or a library of its own, may make an MPI call that `wanted` picks.
    pub fn program_calls(&self, wanted: fn(&str) -> bool, binaries: &Binaries) -> bool {
        let calls = |binary: Rc<Binary>| binary.mpi_calls().is_none_or(|calls| calls.iter().any(|call| wanted(call)));
        self.own_modules().any(|module| binaries.get(module).is_none_or(calls))
    }

    pub fn uses_mpi(&self, binaries: &Binaries) -> bool {
        self.has_mpi_library() || self.executable(binaries).is_some_and(|binary| binary.starts_mpi())
    }

    /// The addresses of `symbol` in MPI, in the C library, and in an executable that may hold either.
    pub fn addresses_of(&self, symbol: &str, binaries: &Binaries) -> Vec<u64> {
        let is_libc =
            |module: &Module| ["libc.", "libc-", "libpthread"].iter().any(|start| module.name().starts_with(start));
        // The recorder has MPI's names too, and a trap must lie in the real function.
        let is_ours = |module: &Module| module.is_recorder() && symbol == recorder::STARTED;
        let modules = self
            .0
            .iter()
            .filter(|module| module.is_executable || module.is_mpi() || is_libc(module) || is_ours(module));
        modules.filter_map(|module| Some(module.range.start + binaries.get(module)?.offset_of(symbol)?)).collect()
    }
}

struct Mapping<'a> {
    range: Range<u64>,
    can_run: bool,
    offset: u64,
    file_id: FileId,
    path: &'a str,
}

impl<'a> Mapping<'a> {
    /// `start-end permissions offset major:minor inode path`, for a mapping that has a path.
    fn parse(line: &'a str) -> Option<Self> {
        let hex = |digits: &str| u64::from_str_radix(digits, 16).ok();
        let mut fields = line.splitn(6, ' ');
        let (start, end) = fields.next()?.split_once('-')?;
        let (can_run, offset) = (fields.next()?.contains('x'), hex(fields.next()?)?);
        let (major, minor) = fields.next()?.split_once(':')?;
        let file_id = (hex(major)? as i32, hex(minor)? as i32, fields.next()?.parse().ok()?);
        let path = Some(fields.next()?.trim_start()).filter(|path| !path.is_empty())?;
        Some(Self { range: hex(start)?..hex(end)?, can_run, offset, file_id, path })
    }
}
