//! The parts of a value: members, elements, or what a pointer points to.
//!
//! In C and C++ they are cut from the text that gdb prints, so its pretty printers serve for the containers.

use super::failure::Failure;

use super::inferior::Inferior;
use super::scope::Scope;
use super::{inspect, reading};
use crate::model::split_outside_brackets;
use crate::wire::NamedValue;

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
        // Not a complex number, which has no space.
        return text
            .strip_prefix('(')?
            .strip_suffix(')')
            .filter(|inside| inside.contains(' ') || !inside.contains(','));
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

/// Each part's name, expression and text.
fn split(whole: &str, text: &str) -> Vec<(String, Option<String>, String)> {
    let (mut subscript, text) = (0, &without_capacities(text));
    let element = |subscript: i64| match text.split([' ', '<']).find(|word| word.starts_with("std::")) {
        _ if text.starts_with('{') || text.contains(": {") => Some(format!("{}[{subscript}]", enclosed(whole))),
        Some("std::vector") => Some(format!("{}._M_impl._M_start[{subscript}]", enclosed(whole))),
        Some("std::deque" | "std::span") => Some(format!("{}[{subscript}]", enclosed(whole))),
        _ => None,
    };
    let mut parts: Vec<(String, Option<String>, String)> = Vec::new();
    for part in split_outside_brackets(inside(text, false).unwrap_or_default(), ',')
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
                None if name.starts_with('[') => Some(format!("{}{name}", enclosed(whole)))
                    .filter(|_| !name.contains('{') && text.contains("map with")),
                None if name == "get()" => Some(format!("({whole}).get()")),
                None => Some(format!("{}.{name}", enclosed(whole))),
            };
            parts.push((name.to_owned(), expression, value.to_owned()));
            continue;
        }
        let repeats = part
            .strip_suffix(" times>")
            .and_then(|rest| rest.rsplit_once("<repeats "))
            .and_then(|(value, count)| Some((value.trim(), count.parse::<i64>().ok()?)));
        let (value, count) = repeats.map_or((part.to_owned(), 1), |(value, count)| (value.to_owned(), count));
        let range = if count > 1 { format!("{subscript}..{}", subscript + count - 1) } else { subscript.to_string() };
        parts.push((format!("[{range}]"), element(subscript), value));
        subscript += count;
    }
    parts
}

pub async fn of(inferior: &mut Inferior, scope: Scope, expression: &str) -> Result<Vec<NamedValue>, Failure> {
    let is_fortran = scope.is_fortran;
    if is_fortran {
        let parts = reading::answer(inferior, scope, expression, |frame, text| frame.fortran_parts(text)).await?;
        let parts = parts.ok_or_else(|| Failure::Refused(format!("the parts of {expression} do not lie in memory")))?;
        return Ok(parts
            .into_iter()
            .map(|part| variable(part.name, Some(part.expression), Ok(part.text), true))
            .collect());
    }
    let mut whole = expression.to_owned();
    let mut text = inspect::print(inferior, scope, &whole, None).await?.map_err(Failure::Refused)?;
    if is_pointer(&text) {
        whole = format!("*({whole})");
        match inspect::print(inferior, scope, &whole, None).await? {
            Ok(target) if inside(&target, is_fortran).is_some() => text = target,
            value => return Ok(vec![variable("*".to_owned(), Some(whole), value, is_fortran)]),
        }
    }
    Ok(split(&whole, &text).into_iter().map(|(name, path, text)| variable(name, path, Ok(text), is_fortran)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_cut_at_their_own_commas_only() {
        for (text, parts) in [
            (
                r#"{a = {1, 2}, s = 0x40 "x, }\" = ", c = 44 ','}"#,
                r#"a|v.a|{1, 2}; s|v.s|0x40 "x, }\" = "; c|v.c|44 ','"#,
            ),
            ("{0 <repeats 30 times>, 7}", "[0..29]|v[0]|0; [30]|v[30]|7"),
            ("std::vector of length 1, capacity 1 = {{x = 1}}", "[0]|v._M_impl._M_start[0]|{x = 1}"),
            (r#"std::map with 1 element = {["k"] = 2}"#, r#"["k"]|v["k"]|2"#),
            ("{<Base<int, 2>> = {n = 1}, m = 2}", "<Base<int, 2>>|(Base<int, 2>) (v)|{n = 1}; m|v.m|2"),
            ("{w = std::vector of length 1, capacity 1 = {2}}", "w|v.w|std::vector of length 1 = {2}"),
        ] {
            let found: Vec<_> = split("v", text)
                .into_iter()
                .map(|(name, path, text)| format!("{name}|{}|{text}", path.unwrap_or_default()))
                .collect();
            assert_eq!(found.join("; "), parts);
        }
    }
}
