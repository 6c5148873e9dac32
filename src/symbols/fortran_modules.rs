//! The module variables that a line of Fortran can name, through every `use`, `only`, rename and `private`.

use std::rc::Rc;

use indexmap::IndexMap;

use super::binaries::{ModuleVariable, ModuleVariables};
use super::entry::Entry;
use super::lookup::Symbols;
use super::program_units::{ProgramUnit, UnitKind, Use};
use super::source::SourceFile;
use crate::target::Module;

/// Looking for their source would read every file of the program in vain.
const LIBRARY_MODULES: &[&str] = &["mpi", "iso_", "ieee_", "omp_lib", "openacc", "hdf5", "netcdf", "petsc"];

pub struct FortranModules<'a> {
    symbols: &'a Symbols<'a>,
    /// Every module that has variables or procedures, with the file that holds it.
    defined: Vec<(&'a Module, Entry)>,
}

/// What one module, procedure or block adds to the names in scope.
pub struct UnitNames {
    pub kind: UnitKind,
    pub variables: ModuleVariables,
}

impl<'a> FortranModules<'a> {
    pub fn of(symbols: &'a Symbols<'a>) -> Self {
        let modules_in = |file: &'a Module| {
            let modules = symbols.binary(file).map(|binary| binary.fortran_modules().to_vec());
            modules.unwrap_or_default().into_iter().map(move |entry| (file, entry))
        };
        Self { symbols, defined: symbols.mappings().own_modules().flat_map(modules_in).collect() }
    }

    /// For each unit around `line`, innermost first.
    pub fn around(&self, source: &SourceFile, line: u32) -> Vec<UnitNames> {
        let names = |unit: &ProgramUnit| match unit.kind {
            UnitKind::Module => self.inside(&unit.name),
            _ => Rc::new(self.used(&unit.uses).collect()),
        };
        let units = source.units.iter().filter(|unit| unit.lines.contains(&line));
        units.map(|unit| UnitNames { kind: unit.kind, variables: names(unit) }).collect()
    }

    /// The variables of this name in any module.
    pub fn anywhere(&self, name: &str) -> Vec<ModuleVariable> {
        let all = self.defined.iter().flat_map(|(file, module)| own_variables(file, module));
        all.filter(|(own, _)| own == name).map(|(_, variable)| variable).collect()
    }

    /// All that a module's own procedures see.
    pub fn inside(&self, name: &str) -> ModuleVariables {
        let program = self.symbols.mappings().executable().map(|program| program.file_id).unwrap_or_default();
        // A library that is loaded later brings more modules.
        let (cache, key) = (self.symbols.module_variables(), (program, self.defined.len(), name.to_owned()));
        if let Some(known) = cache.borrow().get(&key) {
            return known.clone();
        }
        // Two versions of a source could use each other.
        cache.borrow_mut().insert(key.clone(), Rc::default());
        let own = self.definitions(name).flat_map(|(file, module)| own_variables(file, module));
        let mut variables: IndexMap<String, ModuleVariable> = own.collect();
        let others = self.with_source(name, |unit| {
            let hosts = unit.parent.iter().flat_map(|parent| IndexMap::clone(&self.inside(parent)));
            self.used(&unit.uses).chain(hosts).collect::<Vec<_>>()
        });
        for (name, variable) in others.unwrap_or_default() {
            variables.entry(name).or_insert(variable);
        }
        let variables = Rc::new(variables);
        cache.borrow_mut().insert(key, variables.clone());
        variables
    }

    fn definitions(&self, name: &str) -> impl Iterator<Item = &(&'a Module, Entry)> {
        // gfortran calls a submodule `parent.name`.
        let is_meant = move |own: &str| own.rsplit('.').next().is_some_and(|own| own.eq_ignore_ascii_case(name));
        self.defined.iter().filter(move |(_, module)| module.name().is_some_and(is_meant))
    }

    fn used(&self, uses: &[Use]) -> impl Iterator<Item = (String, ModuleVariable)> {
        uses.iter().flat_map(move |statement| {
            let all = self.inside(&statement.module);
            let is_renamed = |name: &str| {
                let alike = uses.iter().filter(|other| other.module == statement.module);
                alike.flat_map(|other| &other.names).any(|(local, theirs)| &**theirs == name && local != theirs)
            };
            let listed = statement.names.iter().map(|(local, theirs)| (&**local, &**theirs));
            let rest = all.keys().filter(|name| !statement.only && !is_renamed(name)).map(|name| (&**name, &**name));
            let mut names: Vec<(&str, &str)> =
                listed.chain(rest).filter(|(_, theirs)| all.contains_key(*theirs)).collect();
            if !names.is_empty() {
                self.with_source(&statement.module, |unit| names.retain(|(_, theirs)| unit.is_public(theirs)));
            }
            names.into_iter().map(|(local, theirs)| (local.to_owned(), all[theirs].clone())).collect::<Vec<_>>()
        })
    }

    fn with_source<T>(&self, name: &str, read: impl FnOnce(&ProgramUnit) -> T) -> Option<T> {
        let is_meant = |unit: &&ProgramUnit| unit.kind == UnitKind::Module && &*unit.name == name;
        let has_it = |source: &Rc<SourceFile>| source.units.iter().any(|unit| is_meant(&unit));
        let source = match self.definitions(name).next() {
            Some((file, module)) => self.symbols.source_of(file, module).ok()?,
            None if LIBRARY_MODULES.iter().any(|start| name.starts_with(start)) => return None,
            None => self
                .symbols
                .mappings()
                .own_modules()
                .find_map(|file| self.symbols.fortran_sources(file).find(has_it))?,
        };
        source.units.iter().find(is_meant).map(read)
    }
}

fn own_variables(file: &Module, module: &Entry) -> Vec<(String, ModuleVariable)> {
    let variable = |entry: Entry| {
        let name = entry.name().filter(|name| name.starts_with(char::is_alphabetic))?.to_ascii_lowercase();
        let qualified = format!("{}::{name}", module.name()?);
        Some((name, ModuleVariable { file: file.file_id, entry, qualified }))
    };
    module.variables().into_iter().filter_map(variable).collect()
}
