//! The parts of a value: members, elements, or what a pointer points to.
//!
//! They are cut from the text that gdb prints, so its pretty printers serve for the containers.

use super::failure::Failure;
use super::fortran;
use super::inferior::Inferior;
use super::inspect;
use super::scope::{self, Scope};
use crate::model::split_outside_brackets;
use crate::wire::NamedValue;

/// The columns that are shown of a Fortran array with several dimensions.
const COLUMNS: usize = 32;

/// The address in `0x4052a0`, `(node *) 0x4052a0` or `0x4040 <table>`, but not in a string's.
fn is_pointer(text: &str) -> bool {
    let bare = if text.starts_with('(') && !text.ends_with(')') {
        text.rsplit_once(") ").map_or(text, |(_, rest)| rest)
    } else {
        text
    };
    let bare = bare.split_once(" <").map_or(bare, |(address, _)| address);
    bare.strip_prefix("0x").is_some_and(|digits| u64::from_str_radix(digits, 16).is_ok_and(|address| address != 0))
}

/// What stands inside the outermost brackets of a structure, an array or a container.
fn inside(text: &str, is_fortran: bool) -> Option<&str> {
    let text = text.split_once("... (cut").map_or(text, |(start, _)| start);
    if is_fortran {
        return text.strip_prefix('(')?.strip_suffix(')');
    }
    let (head, rest) = text.strip_suffix('}')?.split_once('{')?;
    (head.is_empty() || head.ends_with("= ") || head.ends_with(": ")).then_some(rest)
}

/// A variable or a part, with its expression if it has parts of its own.
pub fn variable(
    name: String,
    expression: Option<String>,
    value: Result<String, String>,
    is_fortran: bool,
) -> NamedValue {
    let has_parts = value.as_ref().is_ok_and(|text| is_pointer(text) || inside(text, is_fortran).is_some());
    NamedValue { name, expression: expression.filter(|_| has_parts), value }
}

fn enclosed(expression: &str) -> String {
    let is_simple = expression.chars().all(|c| c.is_alphanumeric() || "_.[]".contains(c));
    if is_simple { expression.to_owned() } else { format!("({expression})") }
}

/// The comma in `std::vector of length 3, capacity 4 = {...}` separates nothing.
fn without_capacities(text: &str) -> String {
    let mut pieces = text.split(", capacity ");
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |text, piece| text + piece.trim_start_matches(|c: char| c.is_ascii_digit()))
}

/// Each part's name, expression and text. `first` is the subscript of an array's first element.
fn split(whole: &str, text: &str, first: i64, is_fortran: bool) -> Vec<(String, Option<String>, String)> {
    let (mut subscript, text) = (first, &without_capacities(text));
    let element = |subscript: i64| match text.split([' ', '<']).find(|word| word.starts_with("std::")) {
        _ if is_fortran => Some(format!("{whole}({subscript})")),
        _ if text.starts_with('{') || text.contains(": {") => Some(format!("{}[{subscript}]", enclosed(whole))),
        Some("std::vector") => Some(format!("{}._M_impl._M_start[{subscript}]", enclosed(whole))),
        _ => None,
    };
    let mut parts: Vec<(String, Option<String>, String)> = Vec::new();
    for part in split_outside_brackets(inside(text, is_fortran).unwrap_or_default(), ',')
        .map(str::trim)
        .filter(|part| !part.is_empty())
    {
        let label = split_outside_brackets(part, '=')
            .next()
            .filter(|label| label.len() < part.len() && !label.starts_with("std::"));
        if let Some(label) = label {
            let (name, value) = (label.trim().trim_start_matches("static "), part[label.len() + 1..].trim());
            let expression = match name.strip_prefix('<').and_then(|base| base.strip_suffix('>')) {
                Some(base) => Some(format!("({base}) ({whole})")),
                None if name.starts_with('[') => None,
                None if name == "get()" => Some(format!("({whole}).get()")),
                None => {
                    Some(if is_fortran { format!("{whole}%{name}") } else { format!("{}.{name}", enclosed(whole)) })
                }
            };
            parts.push((name.to_owned(), expression, value.to_owned()));
            continue;
        }
        let repeats = part
            .strip_suffix(" times>")
            .and_then(|rest| rest.rsplit_once("<repeats "))
            .and_then(|(value, count)| Some((value.trim(), count.parse::<i64>().ok()?)));
        let (mut value, count) = repeats.map_or((part.to_owned(), 1), |(value, count)| (value.to_owned(), count));
        // Fortran's repeat count is a part of its own, after the value.
        if let Some((_, _, repeated)) = parts.pop_if(|_| value.is_empty()) {
            (value, subscript) = (repeated, subscript - 1);
        }
        let range = if count > 1 { format!("{subscript}..{}", subscript + count - 1) } else { subscript.to_string() };
        parts.push((if is_fortran { format!("({range})") } else { format!("[{range}]") }, element(subscript), value));
        subscript += count;
    }
    parts
}

pub async fn of(inferior: &mut Inferior, scope: Scope, expression: &str) -> Result<Vec<NamedValue>, Failure> {
    let is_fortran = scope.is_fortran;
    let mut whole = expression.to_owned();
    let mut text = inspect::print(inferior, scope, &whole, None).await?.map_err(Failure::Refused)?;
    if is_pointer(&text) {
        whole = format!("*({whole})");
        match inspect::print(inferior, scope, &whole, None).await? {
            Ok(target) if inside(&target, is_fortran).is_some() => text = target,
            value => return Ok(vec![variable("*".to_owned(), Some(whole), value, is_fortran)]),
        }
    }
    let bounds = if is_fortran {
        fortran::bounds(&scope::console(inferior, scope, &format!("whatis {whole}")).await?)
    } else {
        None
    };
    if let Some([inner @ .., _, (lower, Some(upper))]) = bounds.as_deref() {
        let mut columns = Vec::new();
        for column in (*lower..=*upper).take(COLUMNS) {
            let name = format!("({}{column})", ":,".repeat(inner.len() + 1));
            columns.push(variable(
                name.clone(),
                None,
                inspect::print(inferior, scope, &format!("{whole}{name}"), None).await?,
                true,
            ));
        }
        return Ok(columns);
    }
    let first = bounds.and_then(|bounds| Some(bounds.first()?.0)).unwrap_or(0);
    Ok(split(&whole, &text, first, is_fortran)
        .into_iter()
        .map(|(name, path, text)| variable(name, path, Ok(text), is_fortran))
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_cut_at_their_own_commas_only() {
        for (text, first, is_fortran, parts) in [
            (
                r#"{a = {1, 2}, s = 0x40 "x, }\" = ", c = 44 ','}"#,
                0,
                false,
                r#"a|v.a|{1, 2}; s|v.s|0x40 "x, }\" = "; c|v.c|44 ','"#,
            ),
            ("{0 <repeats 30 times>, 7}", 0, false, "[0..29]|v[0]|0; [30]|v[30]|7"),
            ("std::vector of length 1, capacity 1 = {{x = 1}}", 0, false, "[0]|v._M_impl._M_start[0]|{x = 1}"),
            (r#"std::map with 1 element = {["k"] = 2}"#, 0, false, r#"["k"]||2"#),
            ("{<Base<int, 2>> = {n = 1}, m = 2}", 0, false, "<Base<int, 2>>|(Base<int, 2>) (v)|{n = 1}; m|v.m|2"),
            ("{w = std::vector of length 1, capacity 1 = {2}}", 0, false, "w|v.w|std::vector of length 1 = {2}"),
            ("(0, <repeats 30 times>, 2)", 5, true, "(5..34)|v(5)|0; (35)|v(35)|2"),
            ("( a = 0, w = (3, 3) )", 0, true, "a|v%a|0; w|v%w|(3, 3)"),
        ] {
            let found: Vec<_> = split("v", text, first, is_fortran)
                .into_iter()
                .map(|(name, path, text)| format!("{name}|{}|{text}", path.unwrap_or_default()))
                .collect();
            assert_eq!(found.join("; "), parts);
        }
    }
}
