//! C, C++ and Fortran source as tokens. Fortran's come in lower case, with C's operators.

use std::ops::Range;
use std::rc::Rc;

use super::names::is_fortran;

#[derive(Clone, Debug, PartialEq)]
pub struct Token {
    pub text: Rc<str>,
    pub line: u32,
    /// White space comes before it.
    pub is_apart: bool,
    /// In Fortran: it is the first of its statement.
    pub is_first: bool,
    /// Its bytes in the source.
    pub span: Range<u32>,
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
    (".or.", "||"), (".not.", ".not."), (".true.", ".true."), (".false.", ".false."), (".eqv.", ".eqv."),
    (".neqv.", ".neqv."), ("/=", "!="), ("**", "**"), ("=>", "=>"), ("%", "."),
];

pub fn tokens(source: &str, language: Language) -> Tokens {
    let is_c = language == Language::C;
    let folded = if is_c { source.to_owned() } else { source.to_ascii_lowercase() };
    let (mut rest, mut tokens) = (folded.as_str(), Tokens::default());
    let (mut is_first, mut is_continued) = (true, false);
    let (mut line, mut column, mut is_apart, mut in_directive) = (1, 0, true, false);
    while let Some(first) = rest.chars().next() {
        let until = |end: &str| rest.find(end).unwrap_or(rest.len());
        let is_fixed = language == Language::FixedFortran && !in_directive;
        let (length, text) = match first {
            '\\' if rest[1..].trim_start_matches('\r').starts_with('\n') => (until("\n") + 1, None),
            'c' | '*' if is_fixed && column == 0 => (until("\n"), None),
            _ if first.is_whitespace() => (first.len_utf8(), None),
            _ if is_fixed && column == 5 => {
                is_first &= first == '0';
                (first.len_utf8(), None)
            }
            '/' if is_c && rest.starts_with("//") => (until("\n"), None),
            '/' if is_c && rest.starts_with("/*") => (rest[2..].find("*/").map_or(rest.len(), |end| end + 4), None),
            '!' if !is_c => (until("\n"), None),
            '&' if !is_c => {
                is_continued = true;
                (1, None)
            }
            _ => {
                let (length, text) = token_at(rest, first, is_c);
                (length, Some(text))
            }
        };
        if let Some(text) = text {
            let start = source.len() - rest.len();
            let text = if matches!(first, '"' | '\'') { &source[start..start + length] } else { text };
            let span = start as u32..(start + length) as u32;
            let token = Token { text: text.into(), line, is_apart, is_first, span };
            (is_first, is_continued) = (token.is(";"), false);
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
            (column, in_directive, is_first) = (0, false, is_first || !is_continued);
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
        _ if rest.strip_prefix('.').unwrap_or(rest).starts_with(|c: char| c.is_ascii_digit()) => number_length(rest),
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

/// In `1.eq.n` and `p[0]@2.x`, the point is not the number's.
fn number_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let at = |index: usize| bytes.get(index).copied().unwrap_or(b' ');
    let is_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    let is_exponent = |index: usize| {
        b"eEdD".contains(&at(index)) && at(index + 1 + usize::from(b"+-".contains(&at(index + 1)))).is_ascii_digit()
    };
    let belongs = |index: usize| match at(index) {
        b'.' if bytes[..index].contains(&b'.') => false,
        b'.' => !at(index + 1).is_ascii_alphabetic() || is_exponent(index + 1),
        b'+' | b'-' => is_exponent(index - 1) && !text.starts_with("0x"),
        byte => is_word(byte),
    };
    const LONGEST: usize = 128;
    (1..LONGEST).find(|&index| !belongs(index)).unwrap_or(LONGEST)
}

/// Fortran's statements, without their labels.
pub fn statements(code: &[Token]) -> impl Iterator<Item = &[Token]> {
    let whole = code.chunk_by(|_, next| !next.is_first);
    whole
        .map(|tokens| &tokens[usize::from(tokens[0].text.parse::<u32>().is_ok())..])
        .filter(|tokens| !tokens.is_empty())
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
