//! The commands that give gdb a core. gdb opens no file that the core names, and runs no script: it is handed the files
//! that pdbg has checked.

use std::collections::HashSet;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

use super::failure::Failure;
use super::file_search::{EMPTY_ROOT, printers_under};
use crate::symbols::Symbols;
use crate::system;
use crate::target::{CoreTarget, Module, Target};

/// The core by itself, which in a dump lies among others. gdb opens it again for each command, so it must be kept.
pub fn file_of(core: &CoreTarget) -> Result<File, Failure> {
    let part = core.part();
    let copy = || {
        let mut bytes = vec![0; (part.range.end - part.range.start) as usize];
        part.file.read_exact_at(&mut bytes, part.range.start)?;
        system::memory_file("pdbg-core", &bytes)
    };
    if part.range.start == 0 { part.file.try_clone() } else { copy() }
        .map_err(|error| Failure::Broken(error.to_string()))
}

pub fn before_core() -> Vec<String> {
    let fixed = [
        "set auto-load off",
        "set debug-file-directory",
        "set auto-solib-add off",
        "set trust-readonly-sections on",
        "set mem inaccessible-by-default off",
    ];
    fixed.map(str::to_owned).into_iter().chain([format!("set sysroot {EMPTY_ROOT}"), printers_under("")]).collect()
}

pub fn load(file: &File) -> String {
    format!("core-file /proc/{}/fd/{}", std::process::id(), file.as_raw_fd())
}

/// For the user's own files, and those that `addresses` lie in.
pub fn after_core(symbols: &Symbols<'_>, core: &CoreTarget, addresses: &[u64]) -> Vec<String> {
    let mappings = core.mappings();
    let on_stacks: HashSet<u64> =
        addresses.iter().filter_map(|&address| Some(mappings.module_at(address)?.range.start)).collect();
    let is_own = |module: &Module| {
        !module.is_runtime()
            && (module.is_executable || module.name().contains(".so"))
            && symbols.binary(module).is_some_and(|binary| binary.has_debug_information())
    };
    let commands = |module: &Module| {
        let (shift, path) =
            (module.range.start.wrapping_sub(symbols.binary(module)?.base()), core.path_of(module).ok()?);
        let path =
            path.to_str().filter(|path| !path.contains(char::is_control))?.replace('\\', "\\\\").replace('"', "\\\"");
        // gdb would show a variable's first value from the file.
        let hidden =
            core.lost_data(module).into_iter().map(|range| format!("mem {:#x} {:#x} wo", range.start, range.end));
        Some(hidden.chain([format!("add-symbol-file \"{path}\" -o {shift:#x}")]))
    };
    mappings
        .modules()
        .filter(|module| on_stacks.contains(&module.range.start) || is_own(module))
        .filter_map(commands)
        .flatten()
        .collect()
}
