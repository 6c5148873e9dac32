//! What the files of one target say about its addresses and names.

use std::cell::OnceCell;
use std::rc::Rc;

use itertools::Itertools;

use super::binaries::{Binaries, ModuleCache};
use super::binary::Binary;
use super::call_lines::CallLine;
use super::entry::Entry;
use super::names::is_fortran;
use super::raw_frame::{FrameKind, RawFrame};
use super::source::SourceFile;
use super::source_files::{Parsed, Script};
use super::user_code::UserCode;
use crate::model::{Frame, Names, Unreadable};
use crate::python::{Layout, Python, PythonFrame, Unsupported};
use crate::target::{CachedMemory, Mappings, Module, Target};

/// Any method may have to wait for a file system.
pub struct Symbols<'a> {
    pub target: &'a dyn Target,
    pub memory: CachedMemory<'a>,
    binaries: &'a Binaries,
    interpreter: OnceCell<Option<Result<(Layout, u64), Unsupported>>>,
}

impl<'a> Symbols<'a> {
    pub fn new(target: &'a dyn Target, binaries: &'a Binaries) -> Self {
        Self { target, memory: CachedMemory::new(target), binaries, interpreter: OnceCell::new() }
    }

    /// `None` for a process without Python.
    pub fn interpreter(&self) -> Option<Result<Python<'_>, Unsupported>> {
        let find = || {
            let module = self.mappings().interpreter()?;
            let binary = self.binary(module)?;
            let found = Layout::of(&self.memory, |name| Some(module.range.start + binary.offset_of(name)?));
            let fits = |(layout, runtime): &(Layout, u64)| Python::new(&self.memory, layout, *runtime).is_consistent();
            Some(found.and_then(|found| Some(found).filter(fits).ok_or(Unsupported::Foreign)))
        };
        let found = self.interpreter.get_or_init(find).as_ref()?.as_ref();
        Some(found.map(|(layout, runtime)| Python::new(&self.memory, layout, *runtime)).map_err(|why| *why))
    }

    /// If it can be read.
    pub fn python(&self) -> Option<Python<'_>> {
        self.interpreter()?.ok()
    }

    /// The rank must not have run since the frame was read.
    pub fn python_frame(&self, raw: &RawFrame) -> Option<PythonFrame<'_>> {
        if let FrameKind::Python(address) = raw.kind { self.python()?.frame_at(address) } else { None }
    }

    pub fn python_source(&self, frame: &Frame) -> Script {
        self.binaries.sources.script(self.target, frame.path.as_ref().ok_or(Unreadable::Caller)?)
    }

    pub fn mappings(&self) -> &'a Mappings {
        self.target.mappings()
    }

    pub fn user_code(&self) -> &'a UserCode {
        &self.binaries.user_code
    }

    pub fn binary(&self, module: &Module) -> Option<Rc<Binary>> {
        self.binaries.get(self.target, module)
    }

    /// Opens the program, and the files whose code the inner parts of the stacks point into.
    pub fn open_files_on_stacks(&self) {
        const INNER_BYTES: usize = 16 << 10;
        let (mappings, arch, mut modules) = (self.mappings(), self.target.arch(), Vec::new());
        let in_code = |word: u64| {
            mappings.module_at(word).filter(|module| module.code.iter().any(|(code, _)| code.contains(&word)))
        };
        for registers in self.target.threads().iter().filter_map(|thread| thread.registers) {
            let stack = self.memory.read_ahead(registers.get(arch.stack_pointer).unwrap_or(0), INNER_BYTES);
            let words = stack.chunks_exact(8).map(bytemuck::pod_read_unaligned::<u64>).filter(|&word| word != 0);
            modules.extend(words.chain([registers.program_counter]).filter_map(in_code));
        }
        self.binaries.open_together(self.target, modules.into_iter().chain(mappings.executable()));
    }

    /// The file that holds `address`, and the offset in it.
    pub fn locate(&self, address: u64) -> Option<(Rc<Binary>, u64)> {
        let module = self.mappings().module_at(address)?;
        Some((self.binary(module)?, address - module.range.start))
    }

    pub fn executable(&self) -> Option<Rc<Binary>> {
        self.binary(self.mappings().executable()?)
    }

    /// Inlined frames first, and at least one.
    pub fn frames_at(&self, address: u64) -> Rc<[Frame]> {
        let unknown = || [Frame { function: Frame::UNKNOWN.to_owned(), ..Frame::default() }].into();
        let frames = self.locate(address).map_or_else(unknown, |(binary, offset)| binary.frames_at(offset));
        match (&frames[..], self.call_line_at(address)) {
            ([only], line @ Some(_)) => [Frame { line, ..only.clone() }].into(),
            _ => frames,
        }
    }

    /// If gfortran has credited the instruction to the wrong line.
    pub fn call_line_at(&self, address: u64) -> Option<u32> {
        self.call_lines(address).into_iter().find(|call| call.code.contains(&address)).map(|call| call.line)
    }

    /// The calls that gfortran has given no line, in the function that holds `address`.
    pub fn call_lines(&self, address: u64) -> Vec<CallLine> {
        let Some((binary, offset)) = self.locate(address) else { return Vec::new() };
        let (frames, start) = (binary.frames_at(offset), address - offset);
        let Some(frame) = frames.last().filter(|frame| frame.file.as_deref().is_some_and(is_fortran)) else {
            return Vec::new();
        };
        let calls = binary.call_lines(offset, self.target.arch(), || self.source(frame, address).ok());
        calls
            .iter()
            .map(|CallLine { code, line }| CallLine { code: start + code.start..start + code.end, line: *line })
            .collect()
    }

    /// Where each stretch of code of one line begins, in the function that holds `address`.
    pub fn line_starts(&self, address: u64) -> Vec<(u64, u32)> {
        let rows = self.locate(address).and_then(|(binary, offset)| {
            let rows = binary.debug_info()?.rows(&binary.function_at(offset)?.1);
            Some(rows.into_iter().map(move |(code, line)| (address - offset + code.start, line)))
        });
        let calls = self.call_lines(address).into_iter().map(|call| (call.code.start, call.line));
        let starts = calls.chain(rows.into_iter().flatten()).sorted_by_key(|&(start, _)| start);
        starts.dedup_by(|a, b| a.0 == b.0).dedup_by(|a, b| a.1 == b.1).collect()
    }

    /// The source of `frame`, unless it may differ from what was compiled into the code at `address`.
    pub fn source(&self, frame: &Frame, address: u64) -> Parsed {
        let module = self.mappings().module_at(address).ok_or(Unreadable::Caller)?;
        let (path, name) = frame.path.as_ref().zip(frame.file.as_ref()).ok_or(Unreadable::NoDebugInformation)?;
        self.binaries.sources.get(self.target, module, path, name)
    }

    /// The source that declares an entry of this file.
    pub fn source_of(&self, module: &Module, entry: &Entry) -> Parsed {
        let path = entry.source_path().ok_or(Unreadable::NoDebugInformation)?;
        self.binaries.sources.get(self.target, module, &path, path.rsplit('/').next().unwrap_or_default())
    }

    pub fn fortran_sources(&self, module: &Module) -> impl Iterator<Item = Rc<SourceFile>> {
        let units = self.binary(module).map(|binary| binary.units().to_vec()).unwrap_or_default();
        let own = units.into_iter().filter(|unit| unit.name().is_some_and(is_fortran));
        own.filter_map(move |unit| self.source_of(module, &unit).ok())
    }

    pub fn module_variables(&self) -> &'a ModuleCache {
        &self.binaries.module_variables
    }

    pub fn symbol_at(&self, address: u64) -> Option<&'static str> {
        let (binary, offset) = self.locate(address)?;
        Some(binary.function_at(offset)?.0)
    }

    /// `table+16`, or nothing for an address in no variable. The outer `None` if gdb might name it otherwise.
    pub fn variable_name_at(&self, address: u64) -> Option<Option<String>> {
        // Variables that start as zeros lie past the end of their file.
        let Some(module) = self.mappings().modules().take_while(|module| module.range.start <= address).last() else {
            return Some(None);
        };
        let Some(binary) = self.binary(module).filter(|_| !module.code.is_empty()) else { return Some(None) };
        let offset = address - module.range.start;
        if !module.range.contains(&address) && binary.variable_ranges().iter().all(|range| range.end < offset) {
            return Some(None);
        }
        match binary
            .variables_at(offset)
            .into_iter()
            .map(|(name, distance)| (name.split('@').next().unwrap_or(name), distance))
            .all_equal_value()
        {
            Ok((name, _)) if name.starts_with("_Z") || name.contains('.') => None,
            Ok((name, 0)) => Some(Some(name.to_owned())),
            Ok((name, distance)) => Some(Some(format!("{name}+{distance}"))),
            Err(_) => None,
        }
    }

    /// The function that the instruction before `return_address` calls.
    pub fn call_target(&self, return_address: u64) -> Option<u64> {
        (self.target.arch().call_target)(&self.memory, return_address)
    }

    /// The source files and functions of the program and of its own libraries.
    pub fn names(&self) -> Names {
        const MOST: usize = 50_000;
        let own = self.mappings().own_modules().filter_map(|module| self.binary(module));
        let own: Vec<Rc<Binary>> = own.filter(|binary| binary.has_own_debug_information()).collect();
        let is_users = |name: &String| {
            !name.starts_with(['_', '.'])
                && !name.starts_with("std::")
                && !name.starts_with("MPI::")
                && !name.contains('.')
        };
        let files = own.iter().filter_map(|binary| binary.debug_info()).flat_map(|info| info.sources());
        let functions = own.iter().flat_map(|binary| binary.function_names()).filter(is_users).unique();
        Names { files: files.take(MOST).collect(), functions: functions.take(MOST).collect() }
    }

    /// Whether the program, or a library of its own, may make an MPI call that `wanted` picks. A script may make any.
    pub fn program_calls(&self, wanted: fn(&str) -> bool) -> bool {
        let calls = |binary: Rc<Binary>| binary.mpi_calls().is_none_or(|calls| calls.iter().any(|call| wanted(call)));
        self.mappings().interpreter().is_some()
            || self.mappings().own_modules().any(|module| self.binary(module).is_none_or(calls))
    }

    pub fn uses_mpi(&self) -> bool {
        self.mappings().has_mpi_library() || self.executable().is_some_and(|binary| binary.starts_mpi())
    }

    /// The addresses of `symbol` in MPI, the C library, Python and checkers, and in an executable that may hold them.
    pub fn addresses_of(&self, symbol: &str) -> Vec<u64> {
        let is_libc =
            |module: &Module| ["libc.", "libc-", "libpthread"].iter().any(|start| module.name().starts_with(start));
        // The recorder has MPI's names too, and a trap must lie in the real function.
        let is_ours = |module: &Module| module.is_recorder() && symbol.starts_with("pdbg_");
        let is_searched = |module: &&Module| {
            module.is_executable
                || module.is_interpreter()
                || module.is_mpi()
                || is_libc(module)
                || is_ours(module)
                || (module.is_checker() && symbol.starts_with('_'))
        };
        let modules = self.mappings().modules().filter(is_searched);
        modules.filter_map(|module| Some(module.range.start + self.binary(module)?.offset_of(symbol)?)).collect()
    }
}
