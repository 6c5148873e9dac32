//! The value of one argument of the call that a thread is in: from the compiler's own note of it,
//! or else from the source line.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use super::expression::evaluate;
use super::family::Family;
use super::location::{Home, Locator};
use super::site::{Globals, Site};
use super::source::SourceFile;
use super::tokens::{Token, spelled};
use super::variables::Variables;
use crate::agent::glimpse::Caller;
use crate::agent::rank::Context;
use crate::agent::root::Root;
use crate::agent::stack::{AddressSpace, FileId, Memory, Module, is_fortran};
use crate::model::{Frame, SourceMap};
use crate::system;

type Cache<K, V> = RefCell<HashMap<K, V>>;

/// What is the same for every rank of a node.
#[derive(Default)]
pub struct Library {
    sources: Cache<(FileId, String), Result<Rc<SourceFile>, String>>,
    sites: Cache<(FileId, u64), Option<Rc<Site>>>,
    modules: Cache<FileId, Rc<Globals>>,
}

impl Library {
    /// The source of `frame`, unless it may differ from what was compiled into `module`.
    pub fn source(&self, frame: &Frame, module: &Module, map: &SourceMap) -> Result<Rc<SourceFile>, String> {
        let (Some(path), Some(name)) = (&frame.path, &frame.file) else {
            return Err("its caller was not compiled with -g".to_owned());
        };
        let read = || {
            let root = Root::of(module.pid);
            let found = root.source_paths(&map.apply(path)).find(|path| path.exists());
            let path = found.unwrap_or_else(|| root.resolve(Path::new(name)));
            let text = system::read_source_now(&path).map_err(|_| format!("{name} cannot be read on its node"))?;
            let built = module.open().and_then(|file| file.metadata().ok()?.modified().ok());
            if built.is_some_and(|built| system::is_newer(&path, built)) {
                return Err(format!("{name} has changed since the program was built"));
            }
            Ok(Rc::new(SourceFile::parse(&text, &path)))
        };
        self.sources.borrow_mut().entry((module.file_id, path.clone())).or_insert_with(read).clone()
    }
}

pub struct Argument {
    /// Or why it is unknown.
    pub value: Result<i64, String>,
    pub text: Option<String>,
}

/// Gives `use_them` a function from a parameter's position and name to its argument.
pub fn with_arguments<T>(
    call: &str,
    caller: &Caller<'_>,
    space: &AddressSpace,
    family: &Family,
    context: &Context,
    use_them: impl FnOnce(&dyn Fn(usize, &str) -> Argument) -> T,
) -> T {
    let (Some(module), Some((binary, offset))) =
        (space.module_at(caller.address), space.locate(caller.address, &context.binaries))
    else {
        return use_them(&|_, _| Argument { value: Err("its caller cannot be read".to_owned()), text: None });
    };
    let (library, info) = (&context.library, binary.debug_info());
    let is_fortran = caller.frame.file.as_deref().is_some_and(is_fortran);
    let read_site = || Site::read(info?, offset, call).map(Rc::new);
    let site = library.sites.borrow_mut().entry((module.file_id, offset)).or_insert_with(read_site).clone();
    let read_modules = || Rc::new(info.map(Globals::of_modules).unwrap_or_default());
    let modules =
        is_fortran.then(|| library.modules.borrow_mut().entry(module.file_id).or_insert_with(read_modules).clone());
    let (memory, line) = (Memory::of(module.pid), caller.frame.line.unwrap_or(0));
    let locator = site.as_deref().zip(info).map(|(site, info)| Locator {
        site,
        binary: &binary,
        bias: module.range.start.wrapping_sub(info.base),
        registers: caller.registers.as_ref(),
        memory: &memory,
    });
    let variables = Variables { locator, family, modules: modules.as_deref(), line };
    let source = library.source(caller.frame, module, &context.settings.source_map);

    let noted = |position: usize, name: &str| {
        let locator = locator.filter(|_| cfg!(target_arch = "x86_64"))?;
        let value = locator.compute(locator.site.scopes.first()?, *locator.site.values.get(&position)?, None)?;
        Some(match is_fortran {
            true => (locator.read(&Home::Memory(value), 4)? as i32).into(),
            false if name == "comm" && family.is_open_mpi => value.cast_signed(),
            false => (value as i32).into(),
        })
    };
    use_them(&|position, name| {
        let written = source
            .as_deref()
            .map_err(Clone::clone)
            .and_then(|file| written(file, call, line, site.as_deref(), position, name));
        let text = written.as_ref().ok().map(|tokens| spelled(tokens).chars().take(60).collect::<String>());
        let from_source = || {
            evaluate(written?, is_fortran, &variables).ok_or_else(|| {
                format!("`{}` is optimised out, or more than pdbg evaluates", text.as_deref().unwrap_or_default())
            })
        };
        Argument { value: noted(position, name).map_or_else(from_source, Ok), text }
    })
}

/// The argument's text, if every call that the instruction may stand for has the same.
fn written<'a>(
    file: &'a SourceFile,
    name: &'a str,
    line: u32,
    site: Option<&Site>,
    position: usize,
    keyword: &str,
) -> Result<&'a [Token], String> {
    let argument = |call| file.argument(call, position, keyword);
    let first = file.calls(name).find(|call| call.lines.contains(&line)).and_then(argument);
    let first = first.ok_or("its source line does not show the call")?;
    // The optimiser folds like calls of one function into one, and keeps the line of either.
    let is_folded = |lines: &std::ops::RangeInclusive<u32>| {
        site.filter(|site| !site.surviving_lines.is_empty()).is_some_and(|site| {
            site.function_around(line).contains(lines.start())
                && !site.surviving_lines.iter().any(|line| lines.contains(line))
        })
    };
    let mut rivals = file.calls(name).filter(|call| call.lines.contains(&line) || is_folded(&call.lines));
    match rivals.all(|call| argument(call).is_some_and(|other| spelled(other) == spelled(first))) {
        true => Ok(first),
        false => Err("its line may stand for several calls".to_owned()),
    }
}
