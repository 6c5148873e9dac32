//! Evaluates one expression, without calling the program.
//!
//! gdb has the printers for C and C++, so it is asked first there, except for what looks like a call. In Fortran it is the other way round: gdb mistakes names, strides and large components.

use super::failure::Failure;
use super::inferior::Inferior;
use super::scope::Scope;
use super::{calls, reading, respelling};
use crate::evaluate::{Value, for_c};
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
            None => in_fortran_by_gdb(inferior, scope, expression, format).await,
        };
    }
    let may_call = expression.contains(['(', '[']);
    let has_calls = may_call
        && reading::ask(inferior, scope, expression, |frame, text| Ok(frame.has_calls(text))).await? == Ok(true);
    if !has_calls {
        match Failure::tolerate(by_gdb(inferior, scope, expression, format).await)? {
            Err(why) if !is_too_large(&why) && !why.starts_with("Cannot access memory") => {}
            result => return result.map_err(Failure::Refused),
        }
    }
    let own = reading::ask(inferior, scope, expression, move |frame, text| {
        let place = Some(frame.of_text(text)?).filter(|value| matches!(value, Value::Object(_)) || format.is_some());
        Ok((place.as_ref().and_then(for_c), frame.printed(text, format)))
    });
    match reading::verdict(own.await?, scope, expression)? {
        Some((Some(place), _)) if let Ok(text) = Failure::tolerate(by_gdb(inferior, scope, &place, format).await)? => {
            Ok(text)
        }
        Some((_, Ok(text))) => Ok(text),
        // An assignment, or an expression of which only a part is beyond gdb.
        _ => {
            let respelled = respelling::respell(inferior, scope, expression).await?;
            by_gdb(inferior, scope, &respelled, format).await
        }
    }
}

async fn in_fortran_by_gdb(
    inferior: &mut Inferior,
    scope: Scope,
    expression: &str,
    format: Option<char>,
) -> Result<String, Failure> {
    // gdb does not pad a string.
    if let Some((string, address, bytes)) =
        reading::answer(inferior, scope, expression, |frame, text| frame.string_assignment(text)).await?
    {
        let digits: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        inferior.run(&MiCommand::new("-data-write-memory-bytes").text(&address.to_string()).text(&digits)).await?;
        return Box::pin(evaluate(inferior, scope, &string, format)).await;
    }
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
