//! A file's DWARF: the functions and lines at an address, and a function's tail calls.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use addr2line::{LookupContinuation, LookupResult, SplitDwarfLoad};
use gimli::{AttributeValue, DebuggingInformationEntry, NativeEndian, UnitRef};
use itertools::Itertools;
use object::{Object, ObjectSection};

use super::entry::{Dwarf, Entry, Slice};
use super::names::{demangle, fortran_name, is_fortran, is_system_header};
use crate::model::Frame;
use crate::system;
use crate::target::Root;

const DEBUG_FOLDER: &str = "/usr/lib/debug";

/// The debug file that belongs to a stripped `file` at `path`, in the places where gdb looks.
pub fn separate_file(file: &object::File<'static>, path: &Path, root: Root) -> Option<object::File<'static>> {
    let id = file.build_id().ok().flatten();
    let by_id = id.and_then(<[u8]>::split_first).map(|(first, rest)| {
        PathBuf::from(format!("{DEBUG_FOLDER}/.build-id/{first:02x}/{:02x}.debug", rest.iter().format("")))
    });
    let link = file.gnu_debuglink().ok().flatten().and_then(|(name, _)| str::from_utf8(name).ok());
    let folder = path.parent()?;
    let folders = [
        folder.to_owned(),
        folder.join(".debug"),
        Path::new(DEBUG_FOLDER).join(folder.strip_prefix("/").unwrap_or(folder)),
    ];
    let by_link = link.into_iter().flat_map(|name| folders.iter().map(move |folder| folder.join(name)));
    by_id.into_iter().chain(by_link).find_map(|path| {
        let debug = open_elf(root, &path)?;
        (debug.has_debug_symbols() && debug.build_id().ok().flatten() == id).then_some(debug)
    })
}

fn open_elf(root: Root, path: &Path) -> Option<object::File<'static>> {
    let path = Some(root.resolve(path)).filter(|path| path.is_file())?;
    object::File::parse(system::map_for_ever(&std::fs::File::open(path).ok()?)?).ok()
}

/// Empty if the file lacks it.
fn section(file: &object::File<'static>, name: Option<&str>) -> Result<Slice, gimli::Error> {
    let data = name.and_then(|name| file.section_by_name(name)?.uncompressed_data().ok());
    let bytes = match data.unwrap_or_default() {
        Cow::Borrowed(bytes) => bytes,
        Cow::Owned(bytes) => bytes.leak(),
    };
    Ok(Slice::new(bytes, NativeEndian))
}

pub struct DebugInfo {
    context: addr2line::Context<Slice>,
    dwarf: Arc<Dwarf>,
    pub base: u64,
    /// Of the program, beside which `-gsplit-dwarf` may have left the rest.
    path: PathBuf,
    root: Root,
    package: OnceCell<Option<gimli::DwarfPackage<Slice>>>,
}

/// A jump that ends one function by starting another.
pub struct TailCall {
    /// The offset just after the jump.
    pub after: u64,
    /// The other function's symbol.
    pub callee: String,
}

impl DebugInfo {
    pub fn parse(file: &object::File<'static>, base: u64, path: &Path, root: Root) -> Option<Self> {
        let dwarf = Arc::new(Dwarf::load(|id| section(file, Some(id.name()))).ok()?);
        let context = addr2line::Context::from_arc_dwarf(dwarf.clone()).ok()?;
        Some(Self { context, dwarf, base, path: path.to_owned(), root, package: OnceCell::new() })
    }

    /// The part of a unit that `-gsplit-dwarf` has put into a .dwo file, or `dwp` into a package.
    fn split_part(&self, wanted: &SplitDwarfLoad<Slice>) -> Option<Arc<Dwarf>> {
        let package = self.package.get_or_init(|| {
            let file = open_elf(self.root, &self.path.with_added_extension("dwp"))?;
            gimli::DwarfPackage::load(|id| section(&file, id.dwo_name()), Slice::new(&[], NativeEndian)).ok()
        });
        if let Some(part) = package.as_ref().and_then(|package| package.find_cu(wanted.dwo_id, &wanted.parent).ok()?) {
            return Some(part.into());
        }
        let name = PathBuf::from(&*wanted.path?.to_string_lossy());
        let folder = PathBuf::from(&*wanted.comp_dir.map(|folder| folder.to_string_lossy()).unwrap_or_default());
        [folder.join(&name), self.path.with_file_name(name.file_name()?)].iter().find_map(|path| {
            let file = open_elf(self.root, path)?;
            let mut part = Dwarf::load(|id| section(&file, id.dwo_name())).ok()?;
            part.make_dwo(&wanted.parent);
            (part.unit(part.units().next().ok()??).ok()?.dwo_id == Some(wanted.dwo_id)).then(|| part.into())
        })
    }

    fn complete<L: LookupContinuation<Buf = Slice>>(&self, mut lookup: LookupResult<L>) -> L::Output {
        loop {
            lookup = match lookup {
                LookupResult::Output(output) => return output,
                LookupResult::Load { load, continuation } => continuation.resume(self.split_part(&load)),
            };
        }
    }

    /// The outermost entry of each unit, or of the one that holds `offset`.
    pub fn roots(&self, offset: Option<u64>) -> impl Iterator<Item = Entry> {
        let wanted = offset.map(|offset| self.unit(offset).map(|unit| (unit.dwo_id, unit.header.offset())));
        let mut headers = self.dwarf.units();
        std::iter::from_fn(move || headers.next().ok()?).filter_map(move |header| {
            if wanted.is_some_and(|wanted| wanted.is_none_or(|(id, offset)| id.is_none() && offset != header.offset()))
            {
                return None;
            }
            let unit = self.dwarf.unit(header).ok()?;
            let Some(dwo_id) = unit.dwo_id else {
                return Entry::root(self.dwarf.clone(), unit)
                    .filter(|_| wanted.flatten().is_none_or(|(id, _)| id.is_none()));
            };
            wanted.flatten().is_none_or(|(id, _)| id == Some(dwo_id)).then_some(())?;
            let path = self.dwarf.attr_string(&unit, unit.dwo_name().ok()??).ok();
            let part =
                self.split_part(&SplitDwarfLoad { dwo_id, comp_dir: unit.comp_dir, path, parent: self.dwarf.clone() })?;
            let mut whole = part.unit(part.units().next().ok()??).ok()?;
            whole.copy_relocated_attributes(&unit);
            Entry::root(part, whole)
        })
    }

    /// The file of each unit, and then the headers and other files that those include.
    pub fn sources(&self) -> impl Iterator<Item = Frame> {
        let mut headers = self.dwarf.units();
        let units: Vec<Entry> = std::iter::from_fn(move || headers.next().ok()?)
            .filter_map(|header| Entry::root(self.dwarf.clone(), self.dwarf.unit(header).ok()?))
            .collect();
        let own = units.iter().filter_map(|unit| Some((unit, unit.source_path()?)));
        let included = units.iter().flat_map(|unit| unit.unit_files().into_iter().map(move |path| (unit, path)));
        let included = included.filter(|(_, path)| !is_system_header(path) && !path.ends_with('>'));
        let frame = |(unit, path): (&Entry, String)| {
            let (file, path) = (Some(recorded_name(unit.unit(), &path)), Some(real_path(&path)));
            Frame { function: String::new(), file, line: Some(1), path, ..Frame::default() }
        };
        let frames = own.chain(included).unique_by(|(_, path)| path.clone()).map(frame);
        frames.unique_by(|frame| frame.path.clone()).collect_vec().into_iter()
    }

    /// The line table of a function: the stretches of its code that belong to the file that it begins in.
    pub fn rows(&self, function: &Range<u64>) -> Vec<(Range<u64>, u32)> {
        let rows = self.context.find_location_range(self.base + function.start, self.base + function.end);
        let mut rows = rows.into_iter().flatten().peekable();
        let file = rows.peek().and_then(|(.., location)| location.file);
        let own = rows.filter(|(.., location)| location.file == file);
        own.filter_map(|(start, length, location)| {
            Some((start - self.base..start - self.base + length, location.line?))
        })
        .collect()
    }

    pub fn has_version_5(&self) -> bool {
        self.dwarf.units().next().is_ok_and(|first| first.is_some_and(|header| header.version() >= 5))
    }

    pub fn line_at(&self, offset: u64) -> Option<u32> {
        self.context.find_location(self.base + offset).ok()??.line
    }

    /// If `offset` is on the last line of `function` but before the line above, where that last line comes again.
    pub fn closing_line_again(&self, offset: u64, function: &Range<u64>) -> Option<u64> {
        let rows: Vec<(u64, u32)> = self.rows(function).into_iter().map(|(code, line)| (code.start, line)).collect();
        let (last, above) = rows.iter().map(|&(_, line)| line).sorted().rev().dedup().next_tuple()?;
        let &(statement, _) = rows.iter().find(|&&(_, line)| line == above)?;
        let &(again, _) = rows.iter().find(|&&(start, line)| line == last && start > statement)?;
        (self.line_at(offset) == Some(last) && offset < statement).then_some(again)
    }

    pub fn unit(&self, offset: u64) -> Option<UnitRef<'_, Slice>> {
        self.complete(self.context.find_dwarf_and_unit(self.base.wrapping_add(offset)))
    }

    /// Inlined frames first. `symbol` is that of the function which holds them all.
    pub fn frames_at(&self, offset: u64, symbol: Option<&str>) -> Vec<Frame> {
        let (Some(unit), Ok(mut found)) =
            (self.unit(offset), self.complete(self.context.find_frames(self.base.wrapping_add(offset))))
        else {
            return Vec::new();
        };
        let mut frames = Vec::new();
        let mut outermost_is_mangled = false;
        while let Ok(Some(addr2line::Frame { function, location, .. })) = found.next() {
            let (path, line) = location.map_or((None, None), |location| (location.file, location.line));
            let name = function.map(|function| function.name.to_string_lossy()).or(symbol.map(Cow::from));
            let name = name.as_deref().unwrap_or(Frame::UNKNOWN);
            outermost_is_mangled = name.starts_with("_Z");
            // The linker's name for a Fortran procedure outside a module has an underscore added.
            let is_external = path.is_some_and(is_fortran) && !name.ends_with("__") && fortran_name(name).is_none();
            frames.push(Frame {
                function: demangle(name.strip_suffix('_').filter(|_| is_external).unwrap_or(name)),
                file: path.map(|path| recorded_name(unit, path)),
                line,
                path: path.map(real_path),
                ..Frame::default()
            });
        }
        // DWARF gives a file's private functions without their namespace, class or module.
        let qualified = symbol
            .filter(|symbol| !outermost_is_mangled && (symbol.starts_with("_Z") || fortran_name(symbol).is_some()));
        if let Some((frame, symbol)) = frames.last_mut().zip(qualified) {
            frame.function = demangle(symbol);
        }
        frames
    }

    /// The tail calls in the function that has this extent.
    pub fn tail_calls(&self, function: &Range<u64>) -> Vec<TailCall> {
        let Some(unit) = self.unit(function.start) else { return Vec::new() };
        let mut calls = Vec::new();
        let mut entries = unit.entries();
        while let Ok(Some(entry)) = entries.next_dfs() {
            if entry.has_attr(gimli::DW_AT_call_tail_call) || entry.has_attr(gimli::DW_AT_GNU_tail_call) {
                calls.extend(self.tail_call(unit, entry).filter(|call| function.contains(&call.after.wrapping_sub(1))));
            }
        }
        calls
    }

    fn tail_call(&self, unit: UnitRef<'_, Slice>, site: &DebuggingInformationEntry<Slice>) -> Option<TailCall> {
        let first = |entry: &DebuggingInformationEntry<Slice>, names: &[gimli::DwAt]| {
            names.iter().find_map(|&name| entry.attr_value(name))
        };
        let after = unit.attr_address(first(site, &[gimli::DW_AT_call_return_pc, gimli::DW_AT_low_pc])?).ok()??;
        let mut callee = site.clone();
        // A definition may have its name from a declaration, a few references away.
        for _ in 0..4 {
            let references = [gimli::DW_AT_call_origin, gimli::DW_AT_abstract_origin, gimli::DW_AT_specification];
            let AttributeValue::UnitRef(next) = first(&callee, &references)? else { return None };
            callee = unit.entry(next).ok()?;
            if let Some(name) = first(&callee, &[gimli::DW_AT_linkage_name, gimli::DW_AT_name]) {
                return Some(TailCall {
                    after: after.wrapping_sub(self.base),
                    callee: unit.attr_string(name).ok()?.to_string_lossy().into_owned(),
                });
            }
        }
        None
    }
}

fn real_path(path: &str) -> String {
    std::fs::canonicalize(path).map_or_else(|_| path.to_owned(), |real| real.to_string_lossy().into_owned())
}

/// A file as the compiler was given it: relative to its working folder, unless it got a full path.
fn recorded_name(unit: UnitRef<'_, Slice>, path: &str) -> String {
    let folder = unit.comp_dir.map(|folder| folder.to_string_lossy()).unwrap_or_default();
    match unit.name.map(|name| name.to_string_lossy()) {
        Some(name) if Path::new(&*folder).join(&*name) == Path::new(path) => name.into_owned(),
        Some(name) if name.starts_with('/') => path.to_owned(),
        _ => path.strip_prefix(&format!("{folder}/")).unwrap_or(path).to_owned(),
    }
}
