//! An expression as this gdb can read it, in one frame and for now.

use std::ops::Range;

use super::failure::Failure;
use super::inferior::Inferior;
use super::reading;
use super::scope::Scope;
use crate::evaluate::GDB_KEYWORDS;
use crate::gdbmi::MiCommand;

/// The names, and the paths of members such as `grid%size`, that end in a keyword and are no call.
fn clashes(expression: &str) -> Vec<Range<usize>> {
    let is_in_path = |c: char| c.is_alphanumeric() || "_%$".contains(c);
    let mut start = 0;
    let pieces = expression.split_inclusive(|c| !is_in_path(c)).map(|piece| {
        start += piece.len();
        start - piece.len()..start - piece.len() + piece.trim_end_matches(|c| !is_in_path(c)).len()
    });
    let clashes = |range: &Range<usize>| {
        let (path, is_quoted) =
            (&expression[range.clone()], expression[..range.start].matches(['\'', '"']).count() % 2 == 1);
        let is_keyword =
            path.rsplit('%').next().is_some_and(|name| GDB_KEYWORDS.contains(&name.to_lowercase().as_str()));
        is_keyword && !is_quoted && !path.starts_with('%') && !expression[range.end..].trim_start().starts_with('(')
    };
    pieces.filter(clashes).collect()
}

/// gdb knows `==` and its like only from version 11 on.
pub fn with_known_operators(inferior: &Inferior, expression: &str) -> String {
    if inferior.is_older_than(11) { with_dotted_operators(expression) } else { expression.to_owned() }
}

fn with_dotted_operators(expression: &str) -> String {
    const OPERATORS: [(&str, &str); 6] =
        [("==", " .eq. "), ("/=", " .ne. "), ("<=", " .le. "), (">=", " .ge. "), ("<", " .lt. "), (">", " .gt. ")];
    let respell = |(index, piece): (usize, &str)| {
        let unquoted = OPERATORS.iter().filter(|_| index % 2 == 0);
        unquoted.fold(piece.to_owned(), |text, (new, old)| text.replace(new, old))
    };
    expression.split_inclusive(['\'', '"']).enumerate().map(respell).collect()
}

pub async fn respell(inferior: &mut Inferior, scope: Scope, expression: &str) -> Result<String, Failure> {
    let in_c = |text: &str| {
        MiCommand::new("-data-evaluate-expression --language c").text(text).in_frame(scope.thread, scope.level)
    };
    let respelled = reading::answer(inferior, scope, expression, |frame, text| frame.respelled(text)).await?;
    for binding in respelled.iter().flat_map(|respelled| &respelled.bindings) {
        inferior.run(&in_c(binding)).await?;
    }
    let expression = respelled.map_or(expression.to_owned(), |respelled| respelled.text);
    if !scope.is_fortran {
        return Ok(expression);
    }
    // What is left of gdb's keywords lies in registers, and is looked up as C.
    let expression = &with_known_operators(inferior, &expression);
    let mut text = expression.to_owned();
    for (number, range) in clashes(expression).into_iter().enumerate().rev() {
        let path = expression[range.clone()].to_lowercase().replace('%', ".");
        if inferior.try_run(&in_c(&format!("$pdbg{number} = {path}"))).await?.is_some() {
            text.replace_range(range, &format!("($pdbg{number})"));
        }
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comparisons_are_respelled_outside_quotes() {
        assert_eq!(with_dotted_operators("i<=2.and.s/='a<b'"), "i .le. 2.and.s .ne. 'a<b'");
    }
}
