//! Whether a program that has not loaded its libraries yet is going to load MPI.
//!
//! `ldd` would answer for the node, not for the rank's container.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};

use object::elf::{DT_NEEDED, DT_RPATH, DT_RUNPATH};
use object::read::elf::ElfFile64;
use object::{Object, ObjectSymbol};

use crate::symbols::MPI_STARTS;
use crate::target::{Root, is_mpi_library, is_runtime_library};

/// Where libraries such as PETSc lie that need no search path.
const SYSTEM_FOLDERS: &[&str] =
    &["/usr/local/lib", "/usr/lib64", "/usr/lib", "/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu"];

/// `search` is the process's `LD_LIBRARY_PATH`.
pub fn uses_mpi(root: Root, program: &Path, search: &OsStr) -> bool {
    let mut folders: Vec<PathBuf> =
        std::env::split_paths(search).chain(SYSTEM_FOLDERS.iter().map(PathBuf::from)).collect();
    let (mut files, mut seen) = (vec![program.to_owned()], HashSet::new());
    while let Some(path) = files.pop() {
        let Some(needs) = Needs::of(root, &path) else { continue };
        if needs.starts_mpi || needs.libraries.iter().any(|name| is_mpi_library(name)) {
            return true;
        }
        folders.splice(..0, needs.folders);
        for name in needs.libraries.into_iter().filter(|name| !is_runtime_library(name) && seen.insert(name.clone())) {
            files.extend(folders.iter().map(|folder| folder.join(&name)).find(|path| root.resolve(path).is_file()));
        }
    }
    false
}

pub fn is_parallel_script(root: Root, word: &str) -> bool {
    let text =
        word.ends_with(".py").then(|| crate::system::read_source_now(&root.resolve(word.as_ref())).ok()).flatten();
    text.is_some_and(|text| text.contains("mpi4py") || text.contains("torch"))
}

struct Needs {
    starts_mpi: bool,
    libraries: Vec<String>,
    folders: Vec<PathBuf>,
}

impl Needs {
    fn of(root: Root, path: &Path) -> Option<Self> {
        let reachable = Some(root.resolve(path)).filter(|path| path.is_file())?;
        let cache = object::ReadCache::new(File::open(reachable).ok()?);
        let file = ElfFile64::<object::Endianness, _>::parse(&cache).ok()?;
        let table = file.elf_dynamic_table().ok();
        let texts = |tags: &[_]| -> Vec<String> {
            let entries = table.iter().flat_map(|table| {
                table.iter().filter(|entry| tags.contains(&entry.tag)).map(|entry| table.string(entry))
            });
            entries.flatten().map(|text| String::from_utf8_lossy(text).into_owned()).collect()
        };
        let (libraries, origin) = (texts(&[DT_NEEDED]), path.parent()?.to_string_lossy());
        let folders =
            texts(&[DT_RPATH, DT_RUNPATH]).join(":").replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin);
        let is_start = |name: &str| MPI_STARTS.contains(&name);
        Some(Self {
            starts_mpi: !libraries.iter().any(|name| is_mpi_library(name))
                && file.symbols().any(|symbol| symbol.name().is_ok_and(is_start)),
            libraries,
            folders: std::env::split_paths(&folders).collect(),
        })
    }
}
