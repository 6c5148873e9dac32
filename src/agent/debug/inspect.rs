//! Reads values from a stopped rank. Every read is bounded.

use std::time::Duration;

use super::inferior::{Failure, Inferior};
use super::{calls, fortran, parts, sections};
use crate::agent::stack::{Backtrace, is_fortran};
use crate::gdbmi::MiCommand;
use crate::model::{Value, limits};
use crate::wire::Answer;

/// gdb's own limit on the elements that it prints.
pub const ELEMENTS: u32 = 200;

/// The frame in which names are looked up.
#[derive(Clone, Copy)]
pub struct Scope {
    pub thread: u32,
    pub level: usize,
    pub is_fortran: bool,
}

impl Scope {
    /// The user's frame of number `selected`.
    pub fn of(thread: u32, stack: &Backtrace, selected: usize) -> Self {
        let (level, frame) = stack.user_frame(selected).unzip();
        Self {
            thread,
            level: level.unwrap_or(0),
            is_fortran: frame.and_then(|frame| frame.file.as_deref()).is_some_and(is_fortran),
        }
    }
}

fn bounded(mut text: String) -> String {
    if text.len() > limits::VALUE_BYTES {
        text.truncate(text.floor_char_boundary(limits::VALUE_BYTES));
        text += "... (cut)";
    }
    text
}

pub async fn evaluate(
    inferior: &mut Inferior,
    scope: Scope,
    expression: &str,
    format: Option<char>,
) -> Result<String, Failure> {
    fortran::refuse_endless(inferior, scope, expression).await?;
    let expression = &fortran::respell(inferior, scope, expression).await?;
    let command = match format {
        Some(format) => MiCommand::console(&format!("output/{format} {expression}")),
        None => MiCommand::new("-data-evaluate-expression").text(expression),
    };
    let response = calls::run_without(inferior, &command.in_frame(scope.thread, scope.level)).await?;
    let text = response.fields.text("value").unwrap_or(&response.console);
    dereferenced(inferior, scope, expression, text).await
}

/// For a C++ reference gdb gives `@ADDRESS: VALUE`, or the address alone. `expression` is not evaluated again.
async fn dereferenced(inferior: &mut Inferior, scope: Scope, expression: &str, text: &str) -> Result<String, Failure> {
    let Some(address) = text.strip_prefix('@').filter(|rest| rest.starts_with("0x")) else {
        return Ok(text.to_owned());
    };
    if let Some((_, value)) = address.split_once(": ") {
        return Ok(value.to_owned());
    }
    let command = MiCommand::new("-data-evaluate-expression").text(&format!("*(typeof(&({expression}))) {address}"));
    let response = inferior.try_run(&command.in_frame(scope.thread, scope.level)).await?;
    Ok(response.as_ref().and_then(|response| response.fields.text("value")).unwrap_or(text).to_owned())
}

/// As `evaluate`, and also an array section that this gdb does not know.
async fn evaluate_any(
    inferior: &mut Inferior,
    scope: Scope,
    expression: &str,
    format: Option<char>,
) -> Result<String, Failure> {
    match sections::print(inferior, scope, expression, format).await? {
        Some(text) => Ok(text),
        None => evaluate(inferior, scope, expression, format).await,
    }
}

fn is_too_large(message: &str) -> bool {
    message.contains("max-value-size")
}

/// The start of an array that gdb will not read whole.
async fn first_elements(
    inferior: &mut Inferior,
    scope: Scope,
    array: &str,
    format: Option<char>,
) -> Result<Value, Failure> {
    let start = match array.rsplit_once('@') {
        Some((first, _)) => vec![format!("{first}@{ELEMENTS}")],
        None if scope.is_fortran => ["", ",1", ",1,1"].map(|rest| format!("{array}(1:{ELEMENTS}{rest})")).into(),
        None => ["[0]", "[0][0]", "[0][0][0]"].map(|first| format!("({array}){first}@{ELEMENTS}")).into(),
    };
    for slice in start {
        if let Ok(text) = Failure::tolerate(evaluate_any(inferior, scope, &slice, format).await)? {
            return Ok(Ok(format!("{}... (cut: the first {ELEMENTS} elements)", bounded(text))));
        }
    }
    Ok(Err(format!("the value is cut: it is larger than {} KB; print a member or a slice", limits::VALUE_BYTES >> 10)))
}

pub async fn print(
    inferior: &mut Inferior,
    scope: Scope,
    expression: &str,
    format: Option<char>,
) -> Result<Value, Failure> {
    Ok(match Failure::tolerate(evaluate_any(inferior, scope, expression, format).await)? {
        Err(why) if is_too_large(&why) => first_elements(inferior, scope, expression, format).await?,
        value => value.map(bounded),
    })
}

pub async fn locals(inferior: &mut Inferior, scope: Scope) -> Result<Vec<Answer>, Failure> {
    // Fortran's arrays and structures are printed one by one, since not all of them can be.
    let list = MiCommand::new("-stack-list-variables")
        .flag(if scope.is_fortran { "--simple-values" } else { "--all-values" })
        .in_frame(scope.thread, scope.level);
    let fields = inferior.run(&list).await?.fields;
    let mut seen = std::collections::HashSet::new();
    let mut answers = Vec::new();
    for variable in fields.list("variables") {
        // The innermost of several variables of one name comes first.
        let Some(name) = variable.text("name").filter(|name| seen.insert(*name) && !name.starts_with("__for_")) else {
            continue;
        };
        let text = variable.text("value").unwrap_or_default();
        let value = match text.strip_prefix("<error reading variable") {
            _ if variable.text("value").is_none() => print(inferior, scope, name, None).await?,
            Some(why) if is_too_large(why) => first_elements(inferior, scope, name, None).await?,
            Some(_) => Err(text.trim_matches(['<', '>']).to_owned()),
            None => Ok(bounded(dereferenced(inferior, scope, name, text).await?)),
        };
        answers.push(parts::variable(name.to_owned(), Some(name.to_owned()), value, scope.is_fortran));
    }
    Ok(answers)
}

/// Evaluates an expression that may call functions of the program.
pub async fn call(
    inferior: &mut Inferior,
    scope: Scope,
    expression: &str,
    patience: Duration,
) -> Result<Value, Failure> {
    let expression = &fortran::respell(inferior, scope, expression).await?;
    let command = MiCommand::new("-data-evaluate-expression").text(expression).in_frame(scope.thread, scope.level);
    let result = Failure::tolerate(inferior.run_call(&command, patience).await)?;
    Ok(match result {
        Ok(response) => Ok(bounded(
            dereferenced(inferior, scope, expression, response.fields.text("value").unwrap_or("void")).await?,
        )),
        Err(why) if why.contains("signal") => Err(format!(
            "the call was given up, and its frames dropped: it crashed, or took more than {} seconds (--timeout)",
            patience.as_secs_f64()
        )),
        Err(why) => Err(why),
    })
}

/// Runs one of gdb's own commands and returns what it prints.
pub async fn console(inferior: &mut Inferior, scope: Scope, line: &str) -> Result<String, Failure> {
    let response = inferior.run(&MiCommand::console(line).in_frame(scope.thread, scope.level)).await?;
    Ok(bounded(response.console.trim_end().to_owned()))
}
