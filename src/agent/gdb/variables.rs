//! Lists of values: a frame's variables, and the displayed expressions.

use super::evaluation::dereferenced;
use super::failure::Failure;
use super::inferior::Inferior;
use super::inspect::{first_elements, is_too_large, print};
use super::parts;
use super::scope::{Scope, bounded};
use crate::gdbmi::MiCommand;
use crate::wire::NamedValue;

pub async fn locals(inferior: &mut Inferior, scope: Scope) -> Result<Vec<NamedValue>, Failure> {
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

pub async fn show(inferior: &mut Inferior, scope: Scope, expressions: &[String]) -> Result<Vec<NamedValue>, Failure> {
    let mut values = Vec::new();
    for expression in expressions {
        let value = Failure::tolerate(print(inferior, scope, expression, None).await)?.flatten();
        values.push(parts::variable(expression.clone(), Some(expression.clone()), value, scope.is_fortran));
    }
    Ok(values)
}
