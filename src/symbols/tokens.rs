//! C, C++ and Fortran source as tokens. Fortran's come in lower case, with C's operators.

use std::rc::Rc;

use super::names::is_fortran;

#[derive(Clone, Debug, PartialEq)]
pub struct Token {
    pub text: Rc<str>,
    pub line: u32,
    /// White space comes before it.
    pub is_apart: bool,
}

impl Token {
    pub fn is(&self, text: &str) -> bool {
        &*self.text == text
    }

    pub fn is_name(&self) -> bool {
        self.text.starts_with(|c: char| c.is_alphabetic() || c == '_')
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    C,
    Fortran,
    FixedFortran,
}

impl Language {
    pub fn of(path: &str) -> Self {
        let is_fixed = [".f", ".for", ".ftn", ".f77"].iter().any(|ending| path.to_lowercase().ends_with(ending));
        match is_fortran(path) {
            true if is_fixed => Self::FixedFortran,
            true => Self::Fortran,
            false => Self::C,
        }
    }
}

#[derive(Default)]
pub struct Tokens {
    /// With a `#` where each directive stood.
    pub code: Vec<Token>,
    pub directives: Vec<Vec<Token>>,
}

const OPERATORS: &[&str] = &["->", "++", "--", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "::"];
#[rustfmt::skip]
const FORTRAN_OPERATORS: &[(&str, &str)] = &[
    (".eq.", "=="), (".ne.", "!="), (".lt.", "<"), (".le.", "<="), (".gt.", ">"), (".ge.", ">="), (".and.", "&&"),
    (".or.", "||"), (".not.", ".not."), (".true.", "1"), (".false.", "0"), ("/=", "!="), ("**", "**"), ("%", "."),
];

pub fn tokens(source: &str, language: Language) -> Tokens {
    let is_c = language == Language::C;
    let source = if is_c { source.to_owned() } else { source.to_lowercase() };
    let (mut rest, mut tokens) = (source.as_str(), Tokens::default());
    let (mut line, mut column, mut is_apart, mut in_directive) = (1, 0, true, false);
    while let Some(first) = rest.chars().next() {
        let until = |end: &str| rest.find(end).unwrap_or(rest.len());
        let is_fixed = language == Language::FixedFortran && !in_directive;
        let (length, text) = match first {
            '\\' if rest[1..].trim_start_matches('\r').starts_with('\n') => (until("\n") + 1, None),
            'c' | '*' if is_fixed && column == 0 => (until("\n"), None),
            _ if first.is_whitespace() || (is_fixed && column == 5) => (first.len_utf8(), None),
            '/' if is_c && rest.starts_with("//") => (until("\n"), None),
            '/' if is_c && rest.starts_with("/*") => (rest[2..].find("*/").map_or(rest.len(), |end| end + 4), None),
            '!' if !is_c => (until("\n"), None),
            '&' if !is_c => (1, None),
            _ => {
                let (length, text) = token_at(rest, first, is_c);
                (length, Some(text))
            }
        };
        if let Some(text) = text {
            let token = Token { text: text.into(), line, is_apart };
            match tokens.directives.last_mut().filter(|_| in_directive) {
                Some(directive) => directive.push(token),
                None => {
                    in_directive = token.is("#");
                    tokens.directives.extend(in_directive.then(Vec::new));
                    tokens.code.push(token);
                }
            }
        }
        is_apart = text.is_none();
        line += rest[..length].matches('\n').count() as u32;
        // In fixed form a tab stands for the columns of the label and the continuation mark.
        column += if first == '\t' { 6 } else { length };
        if first == '\n' {
            (column, in_directive) = (0, false);
        }
        rest = &rest[length..];
    }
    tokens
}

/// The length of the token at the start of `rest`, and its text.
fn token_at(rest: &str, first: char, is_c: bool) -> (usize, &str) {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    if let Some(&(theirs, ours)) = FORTRAN_OPERATORS.iter().find(|(theirs, _)| !is_c && rest.starts_with(theirs)) {
        return (theirs.len(), ours);
    }
    let length = match first {
        _ if is_word(first) => rest.find(|c| !is_word(c)).unwrap_or(rest.len()),
        '"' | '\'' => {
            let mut is_escaped = false;
            let end = rest[1..].find(|c: char| {
                let ends = c == '\n' || (c == first && !is_escaped);
                is_escaped = is_c && c == '\\' && !is_escaped;
                ends
            });
            end.map_or(rest.len(), |end| end + 1 + usize::from(rest[end + 1..].starts_with(first)))
        }
        _ => OPERATORS.iter().find(|operator| rest.starts_with(**operator)).map_or(first.len_utf8(), |_| 2),
    };
    (length, &rest[..length])
}

/// The comma-separated parts inside the bracket that `tokens` starts with, and how many tokens that takes.
pub fn bracketed(tokens: &[Token]) -> Option<(Vec<&[Token]>, usize)> {
    let (mut parts, mut start, mut depth) = (Vec::new(), 1, 0);
    for (index, token) in tokens.iter().enumerate() {
        match (&*token.text, depth) {
            ("(" | "[" | "{", _) => depth += 1,
            (_, 0) => return None,
            (",", 1) => parts.push(&tokens[std::mem::replace(&mut start, index + 1)..index]),
            (")" | "]" | "}", 1) => {
                parts.push(&tokens[start..index]);
                return Some((parts, index + 1));
            }
            (")" | "]" | "}", _) => depth -= 1,
            _ => {}
        }
    }
    None
}

pub fn spelled(tokens: &[Token]) -> String {
    let space = |(index, token): (usize, &Token)| {
        format!("{}{}", if token.is_apart && index > 0 { " " } else { "" }, token.text)
    };
    tokens.iter().enumerate().map(space).collect()
}
