//! What a name means in a frame, by the rules of its language.

use itertools::Itertools;

use super::frame::StackFrame;
use super::problem::{Outcome, Problem, Supported, refuse};
use super::types::{is_function, is_record, owner_names};
use super::value::{Object, Value};
use crate::symbols::{Entry, FortranModules, Home, ModuleVariable, UnitKind, UnitNames, Unwinder};

const HOST_DEPTH: usize = 64;

/// A variable, and the frame or file that holds it.
pub struct Found<'a> {
    pub frame: StackFrame<'a>,
    pub entry: Entry,
    /// gdb's name for a variable of a Fortran module.
    pub qualified: Option<String>,
}

impl Found<'_> {
    pub fn value(&self) -> Outcome<Value> {
        self.frame.variable(&self.entry)
    }
}

fn is_variable(entry: &Entry) -> bool {
    use gimli::{
        DW_TAG_constant, DW_TAG_enumerator, DW_TAG_formal_parameter, DW_TAG_template_value_parameter, DW_TAG_variable,
    };
    let is_static_member = entry.tag() == gimli::DW_TAG_member && entry.has(gimli::DW_AT_declaration);
    is_static_member
        || [
            DW_TAG_variable,
            DW_TAG_formal_parameter,
            DW_TAG_constant,
            DW_TAG_enumerator,
            DW_TAG_template_value_parameter,
        ]
        .contains(&entry.tag())
}

impl<'a> StackFrame<'a> {
    fn found(&self, entry: Entry) -> Found<'a> {
        Found { frame: self.clone(), entry, qualified: None }
    }

    pub fn is_declared_later(&self, variable: &Entry) -> bool {
        let is_local = !self.is_fortran && variable.tag() == gimli::DW_TAG_variable;
        is_local
            && variable.number(gimli::DW_AT_decl_line) > Some(self.line().into())
            && variable.source_path() == self.place.path
    }

    pub fn local(&self, name: &str) -> Option<Found<'a>> {
        let in_scope = |scope: &Entry| {
            let declared = scope.variables().into_iter().filter(|variable| variable.name() == Some(name));
            // gfortran declares in a procedure some of the module variables that it uses, under their own names.
            let mut own = declared.filter(|variable| !self.is_fortran || !variable.has(gimli::DW_AT_declaration));
            own.find(|variable| !self.is_declared_later(variable))
        };
        self.own_scopes().iter().find_map(in_scope).map(|variable| self.found(variable))
    }

    /// The frame of the procedure that contains this one.
    pub fn host(&self) -> Option<Self> {
        let function = self.own_scopes().last()?;
        let scopes = function.with_origins().last()?.owners();
        scopes.first().filter(|owner| is_function(owner) || owner.tag() == gimli::DW_TAG_lexical_block)?;
        // gfortran's own link to it is 0, so the stack is searched.
        let (callers, host) = (
            Unwinder::new(self.symbols, self.registers).up_to(HOST_DEPTH),
            scopes.iter().find(|scope| is_function(scope)),
        );
        let on_stack = callers.frames.iter().skip(1).find_map(|caller| {
            let frame =
                Self::at(self.symbols, caller.pc.address - 1, 0).filter(|frame| frame.own_scopes().last() == host)?;
            let registers = callers.caller_registers(caller.pc.address)?;
            Some(Self { registers: Some(registers.preserved), frame_address: Some(registers.frame_address), ..frame })
        });
        on_stack.or_else(|| Some(Self { scopes, registers: None, frame_address: None, ..self.clone() }))
    }

    pub fn module_variable(&self, variable: &ModuleVariable) -> Option<Found<'a>> {
        let file = self.symbols.mappings().own_modules().find(|file| file.file_id == variable.file)?;
        Some(Found {
            frame: self.in_file(file)?,
            entry: variable.entry.clone(),
            qualified: Some(variable.qualified.clone()),
        })
    }

    /// What each unit around the line adds to the names in scope, innermost first.
    pub fn fortran_units(&self, modules: &FortranModules<'_>) -> Vec<UnitNames> {
        let own_module = || {
            let module = self.scopes.iter().find(|scope| scope.tag() == gimli::DW_TAG_module)?;
            Some(UnitNames { kind: UnitKind::Module, variables: modules.inside(module.name()?) })
        };
        self.source().map_or_else(|| own_module().into_iter().collect(), |source| modules.around(&source, self.line()))
    }

    pub fn fortran_variable(&self, name: &str) -> Outcome<Found<'a>> {
        if let Some(local) = self.local(name) {
            if local.entry.tag() == gimli::DW_TAG_variable && self.is_about_to_associate(name) {
                return refuse(format!(
                    "{name} is not set yet: gfortran associates it as this line runs; use the next line"
                ));
            }
            return Ok(local);
        }
        let (modules, undeclared) = (FortranModules::of(self.symbols), || Problem::Undeclared(name.to_owned()));
        if let Some((module, name)) = name.split_once("::") {
            return modules
                .inside(module)
                .get(name)
                .and_then(|variable| self.module_variable(variable))
                .ok_or_else(undeclared);
        }
        let units = self.fortran_units(&modules);
        let used = |unit: &UnitNames| self.module_variable(unit.variables.get(name)?);
        let (inner, outer) =
            units.split_at(units.iter().position(|unit| unit.kind != UnitKind::Block).map_or(0, |own| own + 1));
        let visible =
            inner.iter().find_map(used).or_else(|| self.host()?.local(name)).or_else(|| outer.iter().find_map(used));
        // A name that the line cannot use still means something, if only one module has it.
        match (visible, &modules.anywhere(name)[..]) {
            (Some(found), _) => Ok(found),
            (_, []) => Err(undeclared()),
            (_, [only]) => self.module_variable(only).supported(),
            (_, several) => {
                let names = several.iter().map(|variable| &variable.qualified).join(" or ");
                refuse(format!("{name} is not in scope here; write {names}"))
            }
        }
    }

    /// The object of the member function that this frame runs, or a lambda's captures.
    pub fn this(&self) -> Option<Object> {
        let Ok(Value::Object(pointer)) = self.local("this").or_else(|| self.local("__closure"))?.value() else {
            return None;
        };
        self.object(Home::Memory(self.word(&pointer.home).ok()?), pointer.kind.kind()?).ok()
    }

    /// A variable or a constant outside all functions, as `function` names it.
    /// Only with `is_thorough` may another unit declare it.
    pub fn global(&self, name: &str, function: &Entry, is_thorough: bool) -> Option<Found<'a>> {
        let declared = self.visible(name, function, &is_variable);
        let is_placed = |entry: &Entry| {
            entry.attribute(gimli::DW_AT_location).or(entry.attribute(gimli::DW_AT_const_value)).is_some()
        };
        if let Some(entry) =
            declared.as_ref().filter(|entry| is_placed(entry) || self.locator().home_of(entry).is_some())
        {
            return Some(self.found(entry.clone()));
        }
        let path = declared.map_or_else(
            || name.trim_start_matches("::").split("::").collect(),
            |entry| owner_names(&entry).into_iter().chain([entry.name()]).flatten().collect::<Vec<&str>>(),
        );
        let defined_in = |unit: &Entry| {
            let declared: Vec<Entry> = unit.at_path(&path).into_iter().filter(is_variable).collect();
            let defines = |entry: &Entry| entry.with_origins().any(|origin| declared.contains(&origin));
            declared.iter().cloned().chain(unit.named(path.last()?).into_iter().filter(defines)).find(is_placed)
        };
        let own = self.scopes.last().and_then(defined_in).map(|entry| self.found(entry));
        own.or_else(|| {
            let files =
                self.symbols.mappings().own_modules().filter(|_| is_thorough).filter_map(|file| self.in_file(file));
            files.into_iter().find_map(|file| Some(file.found(file.binary.units().iter().find_map(defined_in)?)))
        })
    }

    /// The type that `name` means in `function`.
    pub fn type_named(&self, name: &str, function: &Entry) -> Option<Entry> {
        let is_alias =
            |entry: &Entry| [gimli::DW_TAG_typedef, gimli::DW_TAG_template_type_parameter].contains(&entry.tag());
        self.visible(name, function, &is_alias)?.kind()
    }

    /// In the classes and namespaces around `function`, and in those that they import.
    fn visible(&self, name: &str, function: &Entry, is_wanted: &dyn Fn(&Entry) -> bool) -> Option<Entry> {
        let path: Vec<&str> = name.trim_start_matches("::").split("::").collect();
        let owners = function.with_origins().last()?.owners();
        let unit = owners.last()?.clone();
        let around =
            std::iter::once(function.clone()).chain(owners).filter(|scope| !name.starts_with("::") || *scope == unit);
        let with_bases = around.flat_map(|scope| match is_record(&scope) {
            true => self.classes_of(&scope).into_iter().map(|(class, _)| class).collect(),
            false => vec![scope],
        });
        let in_scope = |scope: &Entry| {
            scope
                .at_path(&path)
                .into_iter()
                .rfind(|entry| is_wanted(entry) && !(is_function(scope) && is_variable(entry)))
        };
        with_bases
            .into_iter()
            .find_map(|scope| in_scope(&scope).or_else(|| scope.imported_namespaces().iter().find_map(in_scope)))
    }
}
