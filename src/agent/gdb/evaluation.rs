//! Has gdb evaluate one expression, without calling the program.

use super::failure::Failure;
use super::inferior::Inferior;
use super::scope::Scope;
use super::{calls, fortran};
use crate::gdbmi::MiCommand;

/// gdb's own limit on the elements that it prints.
pub const ELEMENTS: u32 = 200;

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
pub async fn dereferenced(
    inferior: &mut Inferior,
    scope: Scope,
    expression: &str,
    text: &str,
) -> Result<String, Failure> {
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
