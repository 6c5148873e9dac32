//! Reads values from a stopped rank. Every read is bounded.

use std::time::Duration;

use super::evaluation::{ELEMENTS, dereferenced, evaluate};
use super::failure::Failure;
use super::inferior::Inferior;
use super::scope::{Scope, bounded};
use super::{fortran, sections};
use crate::gdbmi::MiCommand;
use crate::model::{Value, limits};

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

pub fn is_too_large(message: &str) -> bool {
    message.contains("max-value-size")
}

/// The start of an array that gdb will not read whole.
pub async fn first_elements(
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
