//! The files that a process has mapped.

use std::ops::Range;
use std::path::Path;

use super::libraries::{RECORDER_NAME, is_mpi_library, is_runtime_library, is_valgrind};
use crate::model::is_python_program;

/// Device and inode: the same for every rank of the node.
pub type FileId = (i32, i32, u64);

const VDSO: &str = "[vdso]";

#[derive(Clone, Debug)]
pub struct Module {
    pub range: Range<u64>,
    /// The parts that can run, each with its offset in the file.
    pub code: Vec<(Range<u64>, u64)>,
    /// As the process sees it.
    pub path: String,
    /// Where its last part begins.
    name_start: usize,
    is_mpi_library: bool,
    pub file_id: FileId,
    pub is_executable: bool,
}

impl Module {
    pub fn name(&self) -> &str {
        &self.path[self.name_start..]
    }

    pub fn is_mpi(&self) -> bool {
        !self.is_executable && self.is_mpi_library
    }

    pub fn is_math_library(&self) -> bool {
        ["libm.", "libm-", "libmvec", "libimf", "libsvml"].iter().any(|start| self.name().starts_with(start))
    }

    /// It checks the program while that runs.
    pub fn is_checker(&self) -> bool {
        ["libasan", "libubsan", "libtsan", "libclang_rt.", "libgfortran"]
            .iter()
            .any(|start| self.name().starts_with(start))
    }

    pub fn is_vdso(&self) -> bool {
        self.path == VDSO
    }

    pub fn is_recorder(&self) -> bool {
        self.name().starts_with(RECORDER_NAME)
    }

    /// Its frames are part of an MPI call.
    pub fn serves_mpi(&self) -> bool {
        self.is_mpi() || self.is_recorder()
    }

    /// Python's program, or its library.
    pub fn is_interpreter(&self) -> bool {
        if self.is_executable { is_python_program(self.name()) } else { self.name().starts_with("libpython") }
    }

    pub fn is_runtime(&self) -> bool {
        self.is_interpreter() || (!self.is_executable && (is_runtime_library(&self.path) || self.is_recorder()))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Mappings {
    /// In the order of their addresses.
    modules: Vec<Module>,
    /// The memory that other processes may have too.
    shared: Vec<Range<u64>>,
    pub is_under_valgrind: bool,
}

impl Mappings {
    /// `table` is as in /proc/PID/maps.
    pub fn parse(table: &str, executable: &Path) -> Self {
        let (mut modules, mut shared): (Vec<Module>, _) = (Vec::new(), Vec::new());
        let program = executable.to_string_lossy();
        for Mapping { range, permissions, offset, file_id, path } in table.lines().filter_map(Mapping::parse) {
            let code = permissions.contains('x').then(|| (range.clone(), offset));
            shared.extend(permissions.contains('s').then(|| range.clone()));
            match modules.last_mut() {
                Some(last) if last.file_id == file_id && offset != 0 => {
                    last.range.end = range.end;
                    last.code.extend(code);
                }
                _ if offset == 0 && (path.starts_with('/') || path == VDSO) => {
                    let is_executable = path == program;
                    let path = path.trim_end_matches(" (deleted)").to_owned();
                    let (code, name_start) = (code.into_iter().collect(), path.rfind('/').map_or(0, |slash| slash + 1));
                    let is_mpi_library = is_mpi_library(&path[name_start..]);
                    modules.push(Module { range, code, path, name_start, is_mpi_library, file_id, is_executable });
                }
                _ => {}
            }
        }
        let is_under_valgrind = is_valgrind(executable);
        if is_under_valgrind {
            modules.retain(|module| !module.is_executable);
            let is_program = |module: &&mut Module| {
                !module.code.is_empty() && Path::new(&module.path).is_absolute() && !module.name().contains(".so")
            };
            modules.iter_mut().find(is_program).into_iter().for_each(|program| program.is_executable = true);
        }
        Self { modules, shared, is_under_valgrind }
    }

    pub fn modules(&self) -> impl Iterator<Item = &Module> {
        self.modules.iter()
    }

    pub fn module_at(&self, address: u64) -> Option<&Module> {
        let index = self.modules.partition_point(|module| module.range.end <= address);
        self.modules.get(index).filter(|module| module.range.contains(&address))
    }

    pub fn is_shared(&self, address: u64) -> bool {
        self.shared.iter().any(|range| range.contains(&address))
    }

    pub fn executable(&self) -> Option<&Module> {
        self.modules().find(|module| module.is_executable)
    }

    pub fn recorder(&self) -> Option<&Module> {
        self.modules().find(|module| module.is_recorder())
    }

    /// The file that holds Python's interpreter.
    pub fn interpreter(&self) -> Option<&Module> {
        // `libpython3.so` only leads to the real one.
        self.modules()
            .filter(|module| module.is_interpreter() && module.name() != "libpython3.so")
            .min_by_key(|module| module.is_executable)
    }

    pub fn has_library(&self, start: &str) -> bool {
        self.modules().any(|module| module.name().starts_with(start))
    }

    pub fn has_mpi_library(&self) -> bool {
        self.modules().any(Module::is_mpi)
    }

    /// The program, and the libraries that are no runtime.
    pub fn own_modules(&self) -> impl Iterator<Item = &Module> {
        self.modules().filter(|module| (module.is_executable || module.name().contains(".so")) && !module.is_runtime())
    }
}

struct Mapping<'a> {
    range: Range<u64>,
    permissions: &'a str,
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
        let (permissions, offset) = (fields.next()?, hex(fields.next()?)?);
        let (major, minor) = fields.next()?.split_once(':')?;
        let file_id = (hex(major)? as i32, hex(minor)? as i32, fields.next()?.parse().ok()?);
        let path = Some(fields.next()?.trim_start()).filter(|path| !path.is_empty())?;
        Some(Self { range: hex(start)?..hex(end)?, permissions, offset, file_id, path })
    }
}
