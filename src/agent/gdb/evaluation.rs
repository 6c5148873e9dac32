//! Evaluates one expression, without calling the program.
//!
//! gdb has the printers for C and C++, so it is asked first there, and pdbg's own evaluator reads what gdb would
//! have to call. In Fortran it is the other way round: gdb mistakes names, strides and large components.

use super::failure::Failure;
use super::inferior::Inferior;
use super::scope::Scope;
use super::{calls, reading, respelling};
use crate::evaluate::{Problem, Value, for_c};
use crate::gdbmi::MiCommand;

pub fn is_too_large(message: &str) -> bool {
    message.contains("max-value-size")
}

pub async fn evaluate(
    inferior: &mut Inferior,
    scope: Scope,
    expression: &str,
    format: Option<char>,
) -> Result<String, Failure> {
    if scope.is_fortran {
        return match reading::answer(inferior, scope, expression, move |frame, text| frame.printed(text, format))
            .await?
        {
            Some(text) => Ok(text),
            None => respelled(inferior, scope, expression, format).await,
        };
    }
    let refusal = match Failure::tolerate(by_gdb(inferior, scope, expression, format).await)? {
        Err(why) if !is_too_large(&why) && !why.starts_with("Cannot access memory") => why,
        result => return result.map_err(Failure::Refused),
    };
    let own = reading::ask(inferior, scope, expression, move |frame, text| {
        let place = Some(frame.of_text(text)?).filter(|value| matches!(value, Value::Object(_)) || format.is_some());
        Ok((place.as_ref().and_then(for_c), frame.printed(text, format)))
    });
    match own.await? {
        Ok((place, text)) => {
            let by_gdb = match place {
                Some(place) => Failure::tolerate(by_gdb(inferior, scope, &place, format).await)?.ok(),
                None => None,
            };
            by_gdb.or(text.ok()).ok_or(Failure::Refused(refusal))
        }
        // An assignment, or an expression of which only a part is beyond gdb.
        Err(Problem::Unsupported) => match respelling::respell(inferior, scope, expression).await? {
            same if same == expression => Err(Failure::Refused(refusal)),
            other => by_gdb(inferior, scope, &other, format).await,
        },
        Err(problem) => reading::verdict(Err(problem), scope, expression)?.ok_or(Failure::Refused(refusal)),
    }
}

async fn respelled(
    inferior: &mut Inferior,
    scope: Scope,
    expression: &str,
    format: Option<char>,
) -> Result<String, Failure> {
    let expression = respelling::respell(inferior, scope, expression).await?;
    by_gdb(inferior, scope, &expression, format).await
}

pub async fn by_gdb(
    inferior: &mut Inferior,
    scope: Scope,
    expression: &str,
    format: Option<char>,
) -> Result<String, Failure> {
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
