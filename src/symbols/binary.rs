//! One executable or shared library: its symbols, unwind tables and debug information.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;

use object::{Object, ObjectSection, ObjectSegment, ObjectSymbol, ObjectSymbolTable, SymbolIndex, SymbolKind};

use super::call_lines::{self, CallInstruction, CallLine};
use super::code_scope;
use super::debug_info::{self, DebugInfo};
use super::entry::Entry;
use super::file_image::FileImage;
use super::names::{MPI_STARTS, demangle, is_fortran, mpi_call};
use super::site::Site;
use super::source::SourceFile;
use super::unwind_tables::UnwindTables;
use crate::model::Frame;
use crate::target::{Arch, Module, Root};

type Chains = Vec<Vec<u64>>;

/// Its name is read only when it is asked for: PyTorch's names take 100 MB.
struct Function {
    offset: u64,
    size: u32,
    is_dynamic: bool,
    symbol: SymbolIndex,
}

/// Offsets count from the file's first mapped byte. Each part is read when it is first needed.
pub struct Binary {
    bytes: &'static [u8],
    /// `None` for a deleted library, of which only the loaded part is left.
    file: Option<object::File<'static>>,
    path: PathBuf,
    root: Root,
    /// The address that the file's first byte has in its own tables.
    base: u64,
    is_runtime: bool,
    is_interpreter: bool,
    unwind_tables: OnceCell<Option<UnwindTables>>,
    /// The file itself, or the separate one that has its debug information.
    debug_file: OnceCell<Option<object::File<'static>>>,
    debug_info: OnceCell<Option<DebugInfo>>,
    functions: OnceCell<Vec<Function>>,
    offsets: OnceCell<HashMap<&'static str, Option<u64>>>,
    mpi_calls: OnceCell<Vec<String>>,
    frames: RefCell<HashMap<u64, Rc<[Frame]>>>,
    chains: RefCell<HashMap<(u64, &'static str), Chains>>,
    sites: RefCell<HashMap<u64, Option<Rc<Site>>>>,
    units: OnceCell<Vec<Entry>>,
    fortran_modules: OnceCell<Vec<Entry>>,
    image: OnceCell<Option<FileImage>>,
    /// These two go by the offset of a function.
    function_entries: RefCell<HashMap<u64, Option<Entry>>>,
    call_lines: RefCell<HashMap<u64, Rc<[CallLine]>>>,
    scopes: RefCell<HashMap<u64, Rc<[Entry]>>>,
}

impl Binary {
    pub fn new(module: &Module, root: Root, bytes: &'static [u8]) -> Self {
        let file = object::File::parse(bytes).ok();
        let first = file.as_ref().and_then(|file| file.segments().next());
        Self {
            bytes,
            base: first.map_or(0, |first| first.address().wrapping_sub(first.file_range().0)),
            file,
            path: module.path.clone().into(),
            root,
            is_runtime: module.is_runtime(),
            is_interpreter: module.is_interpreter(),
            unwind_tables: OnceCell::new(),
            debug_file: OnceCell::new(),
            debug_info: OnceCell::new(),
            functions: OnceCell::new(),
            offsets: OnceCell::new(),
            mpi_calls: OnceCell::new(),
            frames: RefCell::default(),
            chains: RefCell::default(),
            sites: RefCell::default(),
            units: OnceCell::new(),
            fortran_modules: OnceCell::new(),
            image: OnceCell::new(),
            function_entries: RefCell::default(),
            call_lines: RefCell::default(),
            scopes: RefCell::default(),
        }
    }

    pub fn unwind_tables(&self) -> Option<&UnwindTables> {
        self.unwind_tables.get_or_init(|| UnwindTables::parse(self.bytes)).as_ref()
    }

    /// A runtime's separate debug file is large, and holds none of the user's code. Python's own lines are never shown.
    fn debug_file(&self) -> Option<&object::File<'static>> {
        let file = self.file.as_ref().filter(|_| !self.is_interpreter)?;
        if file.has_debug_symbols() {
            return Some(file);
        }
        self.debug_file
            .get_or_init(|| (!self.is_runtime).then(|| debug_info::separate_file(file, &self.path, self.root))?)
            .as_ref()
    }

    pub fn debug_info(&self) -> Option<&DebugInfo> {
        self.debug_info.get_or_init(|| DebugInfo::parse(self.debug_file()?, self.base, &self.path, self.root)).as_ref()
    }

    pub fn has_debug_information(&self) -> bool {
        self.debug_file().is_some()
    }

    /// Whether gdb finds this file's debug information without the system's debug folder.
    pub fn has_own_debug_information(&self) -> bool {
        self.file.as_ref().is_some_and(Object::has_debug_symbols)
    }

    /// The address at which the file's first byte would lie if it were not moved.
    pub fn base(&self) -> u64 {
        self.base
    }

    pub fn debug_bytes(&self) -> u64 {
        let sections = self.debug_file().into_iter().flat_map(Object::sections);
        sections
            .filter(|section| section.name().is_ok_and(|name| name.starts_with(".debug_")))
            .map(|section| section.size())
            .sum()
    }

    /// The offsets of the segments that the program can write to.
    pub fn variable_ranges(&self) -> Vec<Range<u64>> {
        let writable = self.file.iter().flat_map(Object::segments).filter(|segment| segment.permissions().writable());
        writable
            .map(|segment| {
                segment.address().wrapping_sub(self.base)
                    ..segment.address().wrapping_sub(self.base).wrapping_add(segment.size())
            })
            .collect()
    }

    /// The variables that hold `offset`, each with the distance from its start.
    pub fn variables_at(&self, offset: u64) -> Vec<(&'static str, u64)> {
        let holding = |symbol: object::Symbol<'static, '_>| {
            let distance = offset
                .checked_sub(symbol.address().wrapping_sub(self.base))
                .filter(|&distance| distance < symbol.size())?;
            Some((
                symbol.name().ok().filter(|_| symbol.is_definition() && symbol.kind() == SymbolKind::Data)?,
                distance,
            ))
        };
        self.symbols().filter_map(holding).collect()
    }

    fn symbols(&self) -> impl Iterator<Item = object::Symbol<'static, '_>> {
        let dynamic = self.file.iter().flat_map(Object::dynamic_symbols);
        dynamic.chain(self.debug_file().or(self.file.as_ref()).into_iter().flat_map(Object::symbols))
    }

    /// Every symbol named in the file, with its offset if the file defines it.
    fn offsets(&self) -> &HashMap<&'static str, Option<u64>> {
        self.offsets.get_or_init(|| {
            let entry = |symbol: object::Symbol<'static, '_>| {
                let offset = symbol.is_definition().then(|| symbol.address().wrapping_sub(self.base));
                Some((symbol.name().ok()?, offset))
            };
            self.symbols().filter_map(entry).collect()
        })
    }

    pub fn offset_of(&self, symbol: &str) -> Option<u64> {
        *self.offsets().get(symbol)?
    }

    /// Whether the file calls `MPI_Init`, or has it linked in.
    pub fn starts_mpi(&self) -> bool {
        MPI_STARTS.iter().any(|name| self.offsets().contains_key(name))
    }

    /// The MPI functions that the file names. `None` if its symbols cannot be read.
    pub fn mpi_calls(&self) -> Option<&[String]> {
        self.symbols().next()?;
        Some(self.mpi_calls.get_or_init(|| self.symbols().filter_map(|symbol| mpi_call(symbol.name().ok()?)).collect()))
    }

    pub fn function_names(&self) -> impl Iterator<Item = String> {
        let is_compiled = |symbol: &object::Symbol<'static, '_>| {
            symbol.kind() == SymbolKind::Text
                && symbol.is_definition()
                && self.debug_info().is_some_and(|info| info.unit(symbol.address().wrapping_sub(self.base)).is_some())
        };
        self.symbols().filter(is_compiled).filter_map(|symbol| Some(demangle(symbol.name().ok()?)))
    }

    /// The symbol of the function that holds `offset`, and the function's extent.
    pub fn function_at(&self, offset: u64) -> Option<(&'static str, Range<u64>)> {
        let table = |is_dynamic: bool| match is_dynamic {
            true => self.file.as_ref()?.dynamic_symbol_table(),
            false => self.debug_file().or(self.file.as_ref())?.symbol_table(),
        };
        let functions = self.functions.get_or_init(|| {
            let mut functions = Vec::new();
            for (is_dynamic, table) in
                [true, false].into_iter().filter_map(|is_dynamic| Some((is_dynamic, table(is_dynamic)?)))
            {
                let code = table.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.is_definition());
                functions.extend(code.map(|symbol| Function {
                    offset: symbol.address().wrapping_sub(self.base),
                    size: symbol.size().try_into().unwrap_or(u32::MAX),
                    is_dynamic,
                    symbol: symbol.index(),
                }));
            }
            functions.sort_unstable_by_key(|function| function.offset);
            functions
        });
        let before = &functions[..functions.partition_point(|function| function.offset <= offset)];
        let start = before.last()?.offset;
        let named = |function: &Function| {
            Some((table(function.is_dynamic)?.symbol_by_index(function.symbol).ok()?.name().ok()?, function.size))
        };
        // Of several names for one function, the plainest: `poll` rather than `__poll`.
        let names = before.iter().rev().take_while(|function| function.offset == start).filter_map(named);
        let (name, size) = names.min_by_key(|&(name, _)| (name.starts_with('_'), name.len(), name))?;
        let extent = start..start.saturating_add(size.into());
        extent.contains(&offset).then_some((name, extent))
    }

    /// Every chain of tail calls from the function at `offset` to the one named `reached`, each as
    /// the offsets after its jumps, innermost first.
    pub fn tail_call_chains(&self, offset: u64, reached: &'static str) -> Chains {
        const LONGEST: usize = 4;
        self.chains
            .borrow_mut()
            .entry((offset, reached))
            .or_insert_with(|| self.find_chains(offset, reached, LONGEST))
            .clone()
    }

    fn find_chains(&self, offset: u64, reached: &str, length: usize) -> Chains {
        let is_reached = |callee: &str| {
            demangle(callee) == demangle(reached)
                || mpi_call(callee).is_some_and(|call| Some(call) == mpi_call(reached))
        };
        let function = self.function_at(offset).filter(|_| length > 0);
        let calls = function.zip(self.debug_info()).map(|((_, extent), info)| info.tail_calls(&extent));
        let mut chains = Vec::new();
        for call in calls.unwrap_or_default() {
            let further = match self.offset_of(&call.callee) {
                _ if is_reached(&call.callee) => vec![Vec::new()],
                Some(next) => self.find_chains(next, reached, length - 1),
                None => Vec::new(),
            };
            chains.extend(further.into_iter().map(|chain| [chain, vec![call.after]].concat()));
        }
        chains
    }

    /// The call of the MPI function `call` that returns to `offset`.
    pub fn call_site(&self, offset: u64, call: &str) -> Option<Rc<Site>> {
        let read = || Site::read(self.debug_info()?, offset, call).map(Rc::new);
        self.sites.borrow_mut().entry(offset).or_insert_with(read).clone()
    }

    pub fn units(&self) -> &[Entry] {
        self.units.get_or_init(|| self.debug_info().into_iter().flat_map(|info| info.roots(None)).collect())
    }

    /// Those that the file defines.
    pub fn fortran_modules(&self) -> &[Entry] {
        self.fortran_modules.get_or_init(|| {
            let units = self.units().iter().filter(|unit| unit.name().is_some_and(is_fortran));
            let is_module = |child: &Entry| child.tag() == gimli::DW_TAG_module && !child.has(gimli::DW_AT_declaration);
            units.flat_map(Entry::children).filter(is_module).collect()
        })
    }

    /// The scopes around an instruction, innermost first.
    pub fn scopes_at(&self, offset: u64) -> Rc<[Entry]> {
        let address = self.base.wrapping_add(offset);
        let find = || code_scope::function_at(&self.debug_info()?.roots(Some(offset)).next()?, address);
        let read = || {
            let start = self.function_at(offset).map_or(offset, |(_, extent)| extent.start);
            let function = self.function_entries.borrow_mut().entry(start).or_insert_with(find).clone();
            function.map(|function| code_scope::scopes_at(&function, address)).unwrap_or_default().into()
        };
        self.scopes.borrow_mut().entry(offset).or_insert_with(read).clone()
    }

    /// The calls without a line in the Fortran function that holds `offset`.
    pub fn call_lines(
        &self,
        offset: u64,
        arch: &Arch,
        source: impl FnOnce() -> Option<Rc<SourceFile>>,
    ) -> Rc<[CallLine]> {
        let Some((_, function)) = self.function_at(offset) else { return Rc::default() };
        let find = || {
            let scopes = self.scopes_at(offset);
            scopes.last()?.text(gimli::DW_AT_producer).filter(|producer| producer.starts_with("GNU Fortran"))?;
            let rows = self.debug_info()?.rows(&function);
            call_lines::find(&*source()?, &rows, || self.calls_in(function.clone(), arch))
        };
        self.call_lines.borrow_mut().entry(function.start).or_insert_with(|| find().unwrap_or_default().into()).clone()
    }

    /// Bytes that only look like a call lead to no function's start.
    fn calls_in(&self, function: Range<u64>, arch: &Arch) -> Vec<CallInstruction> {
        let Some(image) = self.image.get_or_init(|| self.file.as_ref().map(FileImage::of)) else { return Vec::new() };
        let call = |end: u64| {
            let target = (arch.call_target)(image, self.base + end)?;
            let offset = target.wrapping_sub(self.base);
            let own = || self.function_at(offset).filter(|(_, extent)| extent.start == offset).map(|(name, _)| name);
            Some(CallInstruction {
                code: end - (arch.call_bytes)(image, self.base + end)..end,
                callee: image.import_at(target).or_else(own)?,
            })
        };
        (function.start + 1..=function.end).filter_map(call).collect()
    }

    /// The frames that an instruction stands for: inlined ones first, and at least one.
    pub fn frames_at(&self, offset: u64) -> Rc<[Frame]> {
        let describe = || {
            let symbol = self.function_at(offset).map(|(name, _)| name);
            let frames = self.debug_info().map(|info| info.frames_at(offset, symbol)).unwrap_or_default();
            let bare =
                || Frame { function: symbol.map_or_else(|| Frame::UNKNOWN.to_owned(), demangle), ..Frame::default() };
            if frames.is_empty() { [bare()].into() } else { frames.into() }
        };
        self.frames.borrow_mut().entry(offset).or_insert_with(describe).clone()
    }
}
