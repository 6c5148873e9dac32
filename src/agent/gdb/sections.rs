//! Prints a section of a Fortran array, such as `u(1:3,2)`, for a gdb before version 11. Those know only
//! `a(i:j)`, and take any other section for that.

use itertools::Itertools;

use super::evaluation::{self, ELEMENTS};
use super::failure::Failure;
use super::inferior::Inferior;
use super::layout::Layout;
use super::scope::Scope;

/// `None` if `expression` is for gdb itself.
pub async fn print(
    inferior: &mut Inferior,
    scope: Scope,
    expression: &str,
    format: Option<char>,
) -> Result<Option<String>, Failure> {
    let has_range =
        expression.rsplit_once('(').is_some_and(|(_, subscripts)| subscripts.replace("::", "").contains(':'))
            || expression.contains(":,");
    if !scope.is_fortran || !inferior.is_older_than(11) || !has_range {
        return Ok(None);
    }
    let layout = match Layout::of(inferior, scope, expression).await {
        Ok(Some(layout)) => layout,
        // Part of a string, or of an array of a derived type.
        Err(Failure::Refused(_)) if !expression.contains(',') => return Ok(None),
        other => return other.map(|_| None),
    };
    let (length, shown) = (layout.fastest().count.max(1), layout.count().min(ELEMENTS as u64));
    let mut columns = Vec::new();
    for start in (0..shown).step_by(length as usize) {
        let (end, mut values) = (shown.min(start + length), Vec::new());
        if layout.fastest().stride == layout.element.size as i64 {
            let run = format!("{}@{}", layout.element_at(start), end - start);
            columns.push(evaluation::evaluate(inferior, scope, &run, format).await?);
            continue;
        }
        for position in start..end {
            values.push(evaluation::evaluate(inferior, scope, &layout.element_at(position), format).await?);
        }
        columns.push(format!("({})", values.iter().format(", ")));
    }
    let text = if layout.axes.len() == 1 && shown > 0 { columns.concat() } else { format!("({})", columns.join(" ")) };
    Ok(Some(if shown < layout.count() { format!("{text}... (cut: the first {ELEMENTS} elements)") } else { text }))
}
