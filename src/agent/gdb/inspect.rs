//! Reads values from a stopped rank. Every read is bounded.

use std::time::Duration;

use itertools::Itertools;

use super::evaluation::{dereferenced, evaluate, is_too_large};
use super::failure::Failure;
use super::inferior::Inferior;
use super::scope::Scope;
use super::{calls, reading, respelling};
use crate::evaluate::{self, ELEMENTS, Problem};
use crate::gdbmi::MiCommand;
use crate::model::limits::bounded;
use crate::model::{Value, limits};

/// The start of an array that gdb will not read whole.
pub async fn first_elements(
    inferior: &mut Inferior,
    scope: Scope,
    array: &str,
    format: Option<char>,
) -> Result<Value, Failure> {
    let start = match array.rsplit_once('@') {
        Some((first, _)) => vec![format!("{first}@{ELEMENTS}")],

        None => ["[0]", "[0][0]", "[0][0][0]"].map(|first| format!("({array}){first}@{ELEMENTS}")).into(),
    };
    for slice in start {
        if let Ok(text) = Failure::tolerate(evaluate(inferior, scope, &slice, format).await)? {
            return Ok(Ok(format!("{}... (cut: the first {ELEMENTS} elements)", bounded(text))));
        }
    }
    if let Ok(text) = reading::ask(inferior, scope, array, move |frame, text| frame.printed(text, format)).await? {
        return Ok(Ok(bounded(text)));
    }
    Ok(Err(format!("the value is cut: it is larger than {} KB; print a member or a slice", limits::VALUE_BYTES >> 10)))
}

pub async fn print(
    inferior: &mut Inferior,
    scope: Scope,
    expression: &str,
    format: Option<char>,
) -> Result<Value, Failure> {
    Ok(match Failure::tolerate(evaluate(inferior, scope, expression, format).await)? {
        Err(why) if is_too_large(&why) => first_elements(inferior, scope, expression, format).await?,
        value => value.map(bounded),
    })
}

/// `whatis`, or with `is_opened`, `ptype`.
pub async fn type_of(
    inferior: &mut Inferior,
    scope: Scope,
    expression: &str,
    is_opened: bool,
) -> Result<String, Failure> {
    let own = match scope.is_fortran {
        true => {
            reading::ask(inferior, scope, expression, move |frame, text| frame.fortran_type(text, is_opened)).await?
        }
        false => Err(Problem::Unsupported),
    };
    if let Ok(text) = own {
        return Ok(text);
    }
    // It may name a type, which only gdb knows.
    let respelled = Failure::tolerate(respelling::respell(inferior, scope, expression).await)?;
    let candidates = if scope.is_fortran {
        vec![respelled.as_deref().unwrap_or(expression)]
    } else {
        [expression].into_iter().chain(respelled.as_deref()).collect()
    };
    let mut refusal = None;
    for text in candidates {
        let command = MiCommand::console(&format!("{} {text}", if is_opened { "ptype" } else { "whatis" }));
        match Failure::tolerate(calls::run_without(inferior, &command.in_frame(scope.thread, scope.level)).await)? {
            Ok(response) if respelled.is_err() && scope.is_fortran && response.console.contains("no debug info") => {}
            Ok(response) => return Ok(bounded(response.console.trim_end().trim_start_matches("type = ").to_owned())),
            Err(why) => refusal = refusal.or(Some(why)),
        }
    }
    Err(Failure::Refused(respelled.err().or(refusal).unwrap_or_default()))
}

/// gdb's `x`. Each line goes by its distance from the first, so that ranks with equal contents merge.
pub async fn examine(inferior: &mut Inferior, scope: Scope, format: &str, expression: &str) -> Result<String, Failure> {
    let address = reading::ask(inferior, scope, expression, |frame, text| match frame.of_text(text)? {
        evaluate::Value::Object(object) if frame.frame.is_fortran => object.address(),
        _ => Err(Problem::Unsupported),
    });
    let start = match address.await? {
        Ok(address) => address.to_string(),
        Err(_) => respelling::respell(inferior, scope, expression).await?,
    };
    let command = MiCommand::console(&format!("x/{format} {start}")).in_frame(scope.thread, scope.level);
    let (text, mut first) = (calls::run_without(inferior, &command).await?.console, None);
    let mut relabelled = |line: &str| {
        let (label, contents) = line.split_once(":\t")?;
        let address = u64::from_str_radix(label.split_once("0x")?.1.split(' ').next()?, 16).ok()?;
        Some(format!("+{}: {}", address.wrapping_sub(*first.get_or_insert(address)), contents.replace('\t', " ")))
    };
    Ok(bounded(text.lines().map(|line| relabelled(line).unwrap_or(line.to_owned())).join("\n")))
}

/// Evaluates an expression that may call functions of the program.
pub async fn call(
    inferior: &mut Inferior,
    scope: Scope,
    expression: &str,
    patience: Duration,
) -> Result<Value, Failure> {
    let expression = &respelling::respell(inferior, scope, expression).await?;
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
