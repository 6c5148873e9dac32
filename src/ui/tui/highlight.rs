//! Sorts source text into the few kinds of syntax that get a colour.

use std::path::Path;
use std::sync::LazyLock;

use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use super::theme::Part;

/// Longer lines and files are generated code, and not worth seconds of parsing.
const LINE_BYTES: usize = 1000;
const LINES: usize = 50_000;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);

/// A line in pieces.
pub type Pieces = Vec<(Option<Part>, String)>;

const SCOPES: &[(&str, Option<Part>)] = &[
    ("comment", Some(Part::Comment)),
    ("string", Some(Part::String)),
    ("constant", Some(Part::Constant)),
    ("keyword.operator", None),
    ("keyword", Some(Part::Keyword)),
    ("storage", Some(Part::Type)),
    ("support.type", Some(Part::Type)),
    ("entity.name.function", Some(Part::Call)),
    ("variable.function", Some(Part::Call)),
    ("support.function", Some(Part::Call)),
];

/// The first lines of a file in pieces; none if its language is unknown.
pub fn highlight(path: &str, lines: &[String]) -> Vec<Pieces> {
    let extension = Path::new(path).extension().unwrap_or_default().to_string_lossy();
    let extension = if ["h", "C", "cu"].contains(&&*extension) { "cpp" } else { &extension };
    let Some(language) = SYNTAXES.find_syntax_by_extension(extension) else { return Vec::new() };
    let kinds: Vec<(Scope, Option<Part>)> =
        SCOPES.iter().filter_map(|&(name, kind)| Some((Scope::new(name).ok()?, kind))).collect();
    let kind_of = |scope: &Scope| kinds.iter().find(|(prefix, _)| prefix.is_prefix_of(*scope)).map(|&(_, kind)| kind);
    let (mut parser, mut scopes) = (ParseState::new(language), ScopeStack::new());
    let pieces = |line: &String| {
        if line.len() > LINE_BYTES {
            return vec![(None, line.clone())];
        }
        let line = format!("{line}\n");
        let changes = parser.parse_line(&line, &SYNTAXES).unwrap_or_default();
        let piece = |(text, change): (&str, _)| {
            let _ = scopes.apply(change);
            (scopes.as_slice().iter().rev().find_map(kind_of).flatten(), text.trim_end_matches('\n').to_owned())
        };
        ScopeRegionIterator::new(&changes, &line).map(piece).filter(|(_, text)| !text.is_empty()).collect()
    };
    lines.iter().take(LINES).map(pieces).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn c_cpp_and_fortran_are_known() {
        for (path, line, comment) in
            [("a.c", "x = 1; /* c */", " c "), ("a.cpp", "x = 1; // c", " c"), ("a.F90", "x = 1 ! c", "! c")]
        {
            let pieces = highlight(path, &[line.to_owned()]).remove(0);
            assert_eq!(pieces.iter().map(|(_, text)| text.as_str()).collect::<String>(), line);
            assert!(pieces.contains(&(Some(Part::Constant), "1".to_owned())), "{pieces:?}");
            assert!(pieces.contains(&(Some(Part::Comment), comment.to_owned())), "{pieces:?}");
        }
    }
}
