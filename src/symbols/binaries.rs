//! The executables and libraries of a node's ranks, each read once for all of them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use indexmap::IndexMap;
use itertools::Itertools;

use super::binary::Binary;
use super::entry::Entry;
use super::source_files::SourceFiles;
use super::user_code::UserCode;
use crate::model::SourceMap;
use crate::system;
use crate::target::{FileId, Module, Target};

#[derive(Clone)]
pub struct ModuleVariable {
    pub file: FileId,
    pub entry: Entry,
    /// `module::name`
    pub qualified: String,
}

/// By the name that each goes by.
pub type ModuleVariables = Rc<IndexMap<String, ModuleVariable>>;
/// By the program, the number of its Fortran modules, and the name of one.
pub type ModuleCache = RefCell<HashMap<(FileId, usize, String), ModuleVariables>>;

#[derive(Default)]
pub struct Binaries {
    pub user_code: UserCode,
    pub sources: SourceFiles,
    pub module_variables: ModuleCache,
    /// Files that pdbg carries inside it, by name. A rank may have closed its way to them.
    built_in: Vec<(&'static str, &'static [u8])>,
    open: RefCell<HashMap<FileId, Option<Rc<Binary>>>>,
}

impl Binaries {
    pub fn new(user_code: UserCode, map: SourceMap, built_in: Vec<(&'static str, &'static [u8])>) -> Self {
        Self { user_code, sources: SourceFiles::new(map), built_in, ..Self::default() }
    }

    pub fn get(&self, target: &dyn Target, module: &Module) -> Option<Rc<Binary>> {
        let read =
            || contents(target, module, &self.built_in).map(|bytes| Binary::new(module, target.root(), bytes).into());
        self.open.borrow_mut().entry(module.file_id).or_insert_with(read).clone()
    }

    /// Opens them all at once: on a slow file system each can take a minute.
    pub fn open_together<'a>(&self, target: &dyn Target, modules: impl Iterator<Item = &'a Module>) {
        let (mut open, built_in) = (self.open.borrow_mut(), &self.built_in);
        let is_new_file = |module: &&Module| !open.contains_key(&module.file_id) && !module.is_vdso();
        let new: Vec<&Module> = modules.filter(is_new_file).unique_by(|module| module.file_id).collect();
        let Some((&own, others)) = new.split_first() else { return };
        std::thread::scope(|scope| {
            let start = |&module: &&'a Module| {
                Some((
                    module,
                    std::thread::Builder::new().spawn_scoped(scope, move || contents(target, module, built_in)).ok()?,
                ))
            };
            let openings = others.iter().filter_map(start).collect_vec();
            let by_threads = openings.into_iter().map(|(module, opening)| (module, opening.join().ok().flatten()));
            for (module, bytes) in std::iter::once((own, contents(target, own, built_in))).chain(by_threads) {
                open.insert(module.file_id, bytes.map(|bytes| Binary::new(module, target.root(), bytes).into()));
            }
        });
    }
}

fn contents(target: &dyn Target, module: &Module, built_in: &[(&str, &'static [u8])]) -> Option<&'static [u8]> {
    const LARGEST_COPY: u64 = 256 << 20;
    let own = built_in.iter().find(|(name, _)| *name == module.name()).map(|&(_, bytes)| bytes);
    // The kernel's own library has no file, nor has one that was deleted since it was loaded.
    let length = module.range.end.saturating_sub(module.range.start).min(LARGEST_COPY) as usize;
    let copy = || Some(&*target.copy(module.range.start, length)?.leak());
    own.or_else(|| system::map_for_ever(&target.open(module)?)).or_else(copy)
}
