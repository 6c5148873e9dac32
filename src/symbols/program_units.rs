//! The modules and procedures of a Fortran source file, with what each uses and what it keeps private.
//!
//! The debug information will not do for this: gfortran leaves out renames, `private`, and modules that only
//! pass others on, and flang leaves out all but the modules whose variables a procedure names.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::rc::Rc;

use super::tokens::{Token, bracketed, statements};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum UnitKind {
    Module,
    /// The main program too.
    Procedure,
    Block,
    /// An interface or a type, whose statements say nothing of the unit around it.
    Declaration,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Use {
    pub module: Rc<str>,
    pub only: bool,
    /// Each under its local name, and then the module's.
    pub names: Vec<(Rc<str>, Rc<str>)>,
}

pub struct ProgramUnit {
    pub kind: UnitKind,
    pub name: Rc<str>,
    pub lines: RangeInclusive<u32>,
    /// The line of its `contains`.
    pub contains: Option<u32>,
    pub uses: Vec<Use>,
    /// It includes a file, which may use more.
    pub has_includes: bool,
    /// Of a submodule: the module or submodule whose names it sees.
    pub parent: Option<Rc<str>>,
    is_private: bool,
    /// Whether each name is public.
    access: HashMap<Rc<str>, bool>,
}

impl ProgramUnit {
    fn new(kind: UnitKind, name: &str, line: u32) -> Self {
        let (contains, uses, has_includes, parent, is_private, access) = Default::default();
        Self {
            kind,
            name: name.into(),
            lines: line..=u32::MAX,
            contains,
            uses,
            has_includes,
            parent,
            is_private,
            access,
        }
    }

    pub fn is_public(&self, name: &str) -> bool {
        self.access.get(name).copied().unwrap_or(!self.is_private)
    }

    fn note(&mut self, statement: &[Token]) {
        let attributes = statement.iter().position(|token| token.is("::")).unwrap_or(1);
        let access = statement[..attributes].iter().find(|token| token.is("public") || token.is("private"));
        match (&*statement[0].text, access) {
            _ if statement.get(1).is_some_and(|token| token.is("=")) => {}
            ("use", _) => self.uses.extend(use_of(&statement[1..])),
            ("include", _) => self.has_includes = true,
            ("contains", _) => self.contains = Some(statement[0].line),
            (_, Some(access)) if statement.len() == 1 => self.is_private = access.is("private"),
            (_, Some(access)) => {
                let names = list(&statement[attributes..])
                    .into_iter()
                    .filter_map(|item| item.iter().find(|token| token.is_name()));
                self.access.extend(names.map(|name| (name.text.clone(), access.is("public"))));
            }
            _ => {}
        }
    }
}

/// The parts between the commas that lie in no bracket.
fn list(mut tokens: &[Token]) -> Vec<&[Token]> {
    let (mut items, mut at) = (Vec::new(), 0);
    while let Some(token) = tokens.get(at) {
        if token.is(",") {
            items.push(&tokens[..at]);
            (tokens, at) = (&tokens[at + 1..], 0);
        } else {
            at += bracketed(&tokens[at..]).map_or(1, |(_, length)| length);
        }
    }
    items.push(tokens);
    items
}

fn use_of(tokens: &[Token]) -> Option<Use> {
    let tokens = &tokens[tokens.iter().position(|token| token.is("::")).map_or(0, |at| at + 1)..];
    let module = tokens.first().filter(|token| token.is_name())?.text.clone();
    let only = matches!(tokens, [_, _, word, colon, ..] if word.is("only") && colon.is(":"));
    let name = |item: &[Token]| match item {
        [local, arrow, theirs, ..] if arrow.is("=>") => Some((local.text.clone(), theirs.text.clone())),
        [name, ..] if name.is_name() => Some((name.text.clone(), name.text.clone())),
        _ => None,
    };
    let names = list(&tokens[if only { 4 } else { 1 }..]).into_iter().filter_map(name).collect();
    Some(Use { module, only, names })
}

fn is_end(words: &[&str]) -> bool {
    const UNITS: &[&str] =
        &["module", "submodule", "program", "subroutine", "function", "procedure", "block", "interface", "type"];
    match words {
        ["end"] | ["end", ";"] => true,
        ["end", unit, ..] => UNITS.contains(unit),
        [fused, ..] => fused.strip_prefix("end").is_some_and(|unit| UNITS.contains(&unit)) && !words.contains(&"="),
        [] => false,
    }
}

fn opened<'a>(words: &[&'a str], is_in_declaration: bool) -> Option<(UnitKind, &'a str)> {
    let is_name = |word: &str| word.starts_with(char::is_alphabetic);
    let procedure = words.windows(2).find(|pair| ["subroutine", "function"].contains(&pair[0]) && is_name(pair[1]));
    match *words {
        _ if procedure.is_some() => Some((UnitKind::Procedure, procedure?[1])),
        ["module", "procedure", name, ..] => (!is_in_declaration).then_some((UnitKind::Procedure, name)),
        ["module", name] | ["module", name, ";"] | ["submodule", "(", .., ")", name] => Some((UnitKind::Module, name)),
        ["program", name, ..] if is_name(name) => Some((UnitKind::Procedure, name)),
        ["block"] | [_, ":", "block"] | ["block", "data", ..] => Some((UnitKind::Block, "")),
        [_, "=" | "(" | ".", ..] | ["type", "is", "(", ..] => None,
        ["interface" | "type", ..] | ["abstract", "interface", ..] => Some((UnitKind::Declaration, "")),
        _ => None,
    }
}

/// Each unit comes before those around it.
pub fn parse(code: &[Token]) -> Vec<ProgramUnit> {
    let (mut open, mut closed): (Vec<ProgramUnit>, Vec<ProgramUnit>) = Default::default();
    for statement in statements(code).filter(|statement| !statement[0].is("#")) {
        let (words, line): (Vec<&str>, u32) = (statement.iter().map(|token| &*token.text).collect(), statement[0].line);
        if is_end(&words) {
            closed.extend(open.pop().map(|unit| ProgramUnit { lines: *unit.lines.start()..=line, ..unit }));
            continue;
        }
        match opened(&words, open.last().is_some_and(|unit| unit.kind == UnitKind::Declaration)) {
            Some((kind, name)) => {
                let parent = (words[0] == "submodule").then(|| words[words.len() - 3].into());
                open.push(ProgramUnit { parent, ..ProgramUnit::new(kind, name, line) });
            }
            None => {
                // A main program needs no `program` statement.
                if open.is_empty() {
                    open.push(ProgramUnit::new(UnitKind::Procedure, "", line));
                }
                open.last_mut().into_iter().for_each(|unit| unit.note(statement));
            }
        }
    }
    closed.extend(open.into_iter().rev());
    closed.retain(|unit| unit.kind != UnitKind::Declaration);
    closed
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::symbols::tokens::{Language, tokens};

    #[test]
    fn units_have_their_uses_and_their_access() {
        let text = "MODULE State\r\n use, intrinsic :: iso_c_binding\r\n USE clock, ONLY : now => time, & ! x\r\n\r\n & step\r\n\
            private\r\n real, public :: u(2, 3), v = 1\r\n public now\r\n type, public :: t\r\n public\r\n end type\r\n\
            interface f\r\n module procedure g\r\n end interface\r\ncontains\r\n real(8) function g(x)\r\n use a, b => c\r\n\
            select type (x)\r\n type is (t)\r\n end select\r\n endfunction\r\nend\r\nuse state\r\nend\r\n";
        let units = parse(&tokens(text, Language::Fortran).code);
        let outline: Vec<_> = units.iter().map(|unit| (&*unit.name, unit.lines.clone(), unit.uses.len())).collect();
        assert_eq!(outline, [("g", 16..=21, 1), ("state", 1..=22, 2), ("", 23..=24, 1)]);
        let names = vec![("now".into(), "time".into()), ("step".into(), "step".into())];
        assert_eq!(units[1].uses[1], Use { module: "clock".into(), only: true, names });
        assert_eq!(units[0].uses[0], Use { module: "a".into(), only: false, names: vec![("b".into(), "c".into())] });
        assert_eq!(["u", "v", "now", "step"].map(|name| units[1].is_public(name)), [true, true, true, false]);
    }
}
