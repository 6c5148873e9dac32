//! Fortran variables that are named like gdb's intrinsics, as `rank` and `size` mostly are.
//!
//! gdb 12 to 14 take such a name for the intrinsic, and fail. It is looked up as C instead.

use std::ops::Range;

use super::inferior::{Failure, Inferior};
use super::inspect::Scope;
use crate::gdbmi::MiCommand;

const KEYWORDS: &[&str] =
    &["rank", "size", "shape", "loc", "kind", "mod", "abs", "floor", "ceiling", "allocated", "single"];

/// The names, and the paths of members such as `grid%size`, that end in a keyword and are no call.
pub fn clashes(expression: &str) -> Vec<Range<usize>> {
    let is_in_path = |c: char| c.is_alphanumeric() || "_%$".contains(c);
    let mut start = 0;
    let pieces = expression.split_inclusive(|c| !is_in_path(c)).map(|piece| {
        start += piece.len();
        start - piece.len()..start - piece.len() + piece.trim_end_matches(|c| !is_in_path(c)).len()
    });
    let clashes = |range: &Range<usize>| {
        let (path, is_quoted) =
            (&expression[range.clone()], expression[..range.start].matches(['\'', '"']).count() % 2 == 1);
        let is_keyword = path.rsplit('%').next().is_some_and(|name| KEYWORDS.contains(&name.to_lowercase().as_str()));
        is_keyword && !is_quoted && !path.starts_with('%') && !expression[range.end..].trim_start().starts_with('(')
    };
    pieces.filter(clashes).collect()
}

/// `expression` as gdb can read it, in this frame and for now.
pub async fn respell(inferior: &mut Inferior, scope: Scope, expression: &str) -> Result<String, Failure> {
    let mut text = expression.to_owned();
    for (number, range) in clashes(expression).into_iter().enumerate().rev().filter(|_| scope.is_fortran) {
        let path = expression[range.clone()].to_lowercase().replace('%', ".");
        // By its address it can be assigned to and watched. One in a register has only its value.
        for (take, give) in [("&", "*"), ("", "")] {
            let bind =
                MiCommand::new("-data-evaluate-expression --language c").text(&format!("$pdbg{number} = {take}{path}"));
            if inferior.try_run(&bind.in_frame(scope.thread, scope.level)).await?.is_some() {
                text.replace_range(range, &format!("({give}$pdbg{number})"));
                break;
            }
        }
    }
    Ok(text)
}
