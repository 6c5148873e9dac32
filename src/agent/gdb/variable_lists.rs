//! Lists of values: a frame's variables, and the displayed expressions.

use itertools::Itertools;

use super::evaluation::{dereferenced, is_too_large};
use super::failure::Failure;
use super::inferior::Inferior;
use super::inspect::{first_elements, print};
use super::scope::Scope;
use super::{arrays, parts, reading};
use crate::evaluate::{Interpreter, Outcome, Problem, Progress};
use crate::gdbmi::MiCommand;
use crate::model::Value;
use crate::model::limits::bounded;
use crate::symbols::Entry;
use crate::wire::NamedValue;

const NOT_SET: &str = "<not set yet>";
const MOST_MODULE_VARIABLES: usize = 50;

fn is_generated(name: &str, is_fortran: bool) -> bool {
    name.starts_with("__for_") || (is_fortran && (name.starts_with('_') || name.contains('.')))
}

pub fn named(expression: String, value: Value, is_fortran: bool) -> NamedValue {
    parts::variable(expression.clone(), Some(expression), value, is_fortran)
}

/// `locals`, if pdbg is sure of gdb's words for every one.
pub fn without_gdb(interpreter: &Interpreter<'_>, is_caller: bool, only_arguments: bool) -> Outcome<Vec<NamedValue>> {
    let (frame, is_fortran) = (interpreter.frame, interpreter.frame.is_fortran);
    let is_listed = |variable: &Entry| match variable.tag() {
        gimli::DW_TAG_formal_parameter => true,
        gimli::DW_TAG_variable | gimli::DW_TAG_constant => {
            !only_arguments && (is_fortran || !variable.has(gimli::DW_AT_declaration))
        }
        _ => false,
    };
    let variables: Vec<Entry> = frame.own_scopes().iter().flat_map(Entry::variables).filter(is_listed).collect();
    let names = variables
        .iter()
        .filter_map(Entry::name)
        .filter(|name| !is_generated(name, is_fortran))
        .unique()
        .map(str::to_owned);
    let value = |(name, own): (String, Option<String>)| {
        let text = own.map_or_else(
            || if is_fortran { Err(Problem::Unsupported) } else { interpreter.printed_as_by_gdb(&name) },
            Ok,
        )?;
        Ok(named(name, Ok(bounded(text)), is_fortran))
    };
    own_texts(interpreter, names.collect(), is_caller, is_fortran && !only_arguments).into_iter().map(value).collect()
}

/// A frame's variables, and after them those of the Fortran modules in its scope.
pub async fn locals(inferior: &mut Inferior, scope: Scope, only_arguments: bool) -> Result<Vec<NamedValue>, Failure> {
    let list =
        MiCommand::new("-stack-list-variables").flag(if scope.is_fortran { "--no-values" } else { "--all-values" });
    let fields = inferior.run(&list.in_frame(scope.thread, scope.level)).await?.fields;
    let listed = fields.list("variables").filter(|variable| !only_arguments || variable.text("arg").is_some());
    let listed = listed.filter_map(|variable| Some((variable.text("name")?, variable.text("value"))));
    let listed: Vec<(&str, Option<&str>)> = listed.filter(|(name, _)| !is_generated(name, scope.is_fortran)).collect();
    // The innermost of several variables of one name comes first.
    let names: Vec<String> = listed.iter().map(|&(name, _)| name.to_owned()).unique().collect();
    let (all, with_modules) = (names.clone(), scope.is_fortran && !only_arguments);
    let own =
        reading::ask(inferior, scope, "", move |frame, _| Ok(own_texts(frame, all, scope.is_caller, with_modules)))
            .await?;
    let mut answers = Vec::new();
    for (name, own) in own.unwrap_or_else(|_| names.into_iter().map(|name| (name, None)).collect()) {
        let by_gdb = listed.iter().find(|(other, _)| *other == name).and_then(|&(_, text)| text);
        let value = match (own, by_gdb) {
            (Some(text), _) => Ok(bounded(text)),
            (None, None) => print(inferior, scope, &name, None).await?,
            (None, Some(text)) => match text.strip_prefix("<error reading variable") {
                Some(why) if is_too_large(why) => first_elements(inferior, scope, &name, None).await?,
                Some(_) => Err(text.trim_matches(['<', '>']).to_owned()),
                None => Ok(bounded(dereferenced(inferior, scope, &name, text).await?)),
            },
        };
        answers.push(named(name, value, scope.is_fortran));
    }
    Ok(answers)
}

/// The names to show, each with its text unless that is left to gdb.
fn own_texts(
    interpreter: &Interpreter<'_>,
    mut names: Vec<String>,
    is_caller: bool,
    with_modules: bool,
) -> Vec<(String, Option<String>)> {
    let frame = interpreter.frame;
    let is_before_line =
        !is_caller && frame.symbols.line_starts(frame.address).contains(&(frame.address, frame.line()));
    if with_modules {
        // gdb lists gfortran's notes of some module variables as locals.
        names.retain(|name| frame.local(name).is_some());
        let others = frame.module_variable_names().into_iter().filter(|name| !names.contains(name));
        names.extend(others.take(MOST_MODULE_VARIABLES).collect_vec());
    }
    let with_text = |name: String| match frame.progress_of(&name, is_before_line) {
        Progress::NotDeclared => None,
        Progress::NotSet => Some((name, Some(NOT_SET.to_owned()))),
        Progress::Set => {
            Some((name.clone(), frame.is_fortran.then(|| interpreter.printed(&name, None).ok()).flatten()))
        }
    };
    names.into_iter().filter_map(with_text).collect()
}

pub async fn show(inferior: &mut Inferior, scope: Scope, expressions: &[String]) -> Result<Vec<NamedValue>, Failure> {
    let mut values = Vec::new();
    for expression in expressions {
        let value = Failure::tolerate(arrays::print(inferior, scope, expression, None).await)?.flatten();
        values.push(named(expression.clone(), value, scope.is_fortran));
    }
    Ok(values)
}
