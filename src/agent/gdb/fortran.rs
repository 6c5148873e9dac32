//! What gdb needs help with in Fortran.

use std::ops::Range;

use super::failure::Failure;
use super::inferior::Inferior;
use super::scope::{self, Scope};
use crate::gdbmi::MiCommand;

/// gdb 12 to 14 take a variable of such a name for their intrinsic, and fail. It is looked up as C instead.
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

/// gfortran keeps the members of a polymorphic object behind its `_data`.
async fn through_classes(inferior: &mut Inferior, scope: Scope, expression: &str) -> Result<String, Failure> {
    let mut pieces = expression.split('%');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let mut depth = 0;
        let object = text
            .trim_end()
            .rsplit(|c: char| {
                depth += i32::from(c == ')') - i32::from(c == '(');
                depth < 0 || (depth == 0 && !c.is_alphanumeric() && !"_%(".contains(c))
            })
            .next()
            .unwrap_or_default();
        let kind = Failure::tolerate(scope::console(inferior, scope, &format!("whatis {object}")).await)?;
        let is_class = kind.is_ok_and(|kind| kind.contains("__class_")) && !piece.starts_with('_');
        text = format!("{text}{}%{piece}", if is_class { "%_data" } else { "" });
    }
    Ok(text)
}

/// gdb knows `==` and its like only from version 11 on.
pub fn with_known_operators(inferior: &Inferior, scope: Scope, expression: &str) -> String {
    if scope.is_fortran && inferior.is_older_than(11) {
        with_dotted_operators(expression)
    } else {
        expression.to_owned()
    }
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

/// `expression` as gdb can read it, in this frame and for now.
pub async fn respell(inferior: &mut Inferior, scope: Scope, expression: &str) -> Result<String, Failure> {
    if !scope.is_fortran {
        return Ok(expression.to_owned());
    }
    let expression = &through_classes(inferior, scope, &with_known_operators(inferior, scope, expression)).await?;
    let mut text = expression.to_owned();
    for (number, range) in clashes(expression).into_iter().enumerate().rev() {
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

/// The bounds at the end of a Fortran type such as `real(kind=8), allocatable (0:9,5)`.
pub fn bounds(kind: &str) -> Option<Vec<(i64, Option<i64>)>> {
    let (_, list) = kind.trim_end().strip_suffix(')')?.rsplit_once(" (")?;
    let one = |pair: &str| {
        let (lower, upper) = pair.split_once(':').unwrap_or(("1", pair));
        Some((lower.trim().parse().ok()?, upper.trim().parse().ok()))
    };
    list.split(',').map(one).collect()
}

/// Before a procedure's first statement, descriptors hold garbage. If that gives an empty array a
/// huge extent too, gdb prints it for ever, and nothing interrupts that.
pub async fn refuse_endless(inferior: &mut Inferior, scope: Scope, expression: &str) -> Result<(), Failure> {
    const HUGE: i64 = 1 << 20;
    const LOOKS: usize = 200;
    let is_path = expression.chars().all(|c| c.is_alphanumeric() || "_%".contains(c));
    let mut paths: Vec<String> = (scope.is_fortran && is_path).then(|| expression.to_owned()).into_iter().collect();
    for _ in 0..LOOKS {
        let Some(path) = paths.pop() else { break };
        let Ok(kind) = Failure::tolerate(scope::console(inferior, scope, &format!("ptype {path}")).await)? else {
            continue;
        };
        let extents: Vec<i64> = bounds(&kind)
            .into_iter()
            .flatten()
            .filter_map(|(lower, upper)| Some(upper?.saturating_sub(lower)))
            .collect();
        if extents.iter().any(|&extent| extent < 0) && extents.iter().any(|&extent| extent > HUGE) {
            return Err(Failure::Refused(format!("{path} is not set up yet")));
        }
        let components = kind.lines().filter_map(|line| line.split_once(" :: "));
        let nested =
            components.filter(|(kind, name)| !kind.contains("PTR TO") && (kind.contains("Type") || name.contains(',')));
        paths.extend(nested.map(|(_, name)| format!("{path}%{}", name.split('(').next().unwrap_or(name))));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comparisons_are_respelled_outside_quotes() {
        assert_eq!(with_dotted_operators("i<=2.and.s/='a<b'"), "i .le. 2.and.s .ne. 'a<b'");
    }
}
