//! Expressions of C, C++ and Fortran as trees. Nothing that changes a value has a form here.

use std::ops::Range;

use super::number::Number;
use crate::symbols::tokens::{Token, spelled};

pub struct Node {
    pub form: Form,
    /// Its bytes in the text.
    pub span: Range<usize>,
}

pub enum Form {
    Number(Number),
    Text(Vec<u8>),
    /// Perhaps with `::`, or gdb's `$`.
    Name(String),
    /// `a->b` is `(*a).b`.
    Member(Box<Node>, String),
    Index(Box<Node>, Box<Node>),
    /// In Fortran also an element or a section.
    Call(Box<Node>, Vec<Node>),
    /// Fortran's `first:last:step`.
    Triplet([Option<Box<Node>>; 3]),
    Unary(&'static str, Box<Node>),
    /// Also gdb's `first@count`.
    Binary(&'static str, Box<Node>, Box<Node>),
    Conditional(Box<[Node; 3]>),
    Cast(String, Box<Node>),
}

impl Node {
    /// At any depth.
    pub fn has(&self, is_meant: &dyn Fn(&Form) -> bool) -> bool {
        is_meant(&self.form) || self.operands().into_iter().any(|operand| operand.has(is_meant))
    }

    pub fn operands(&self) -> Vec<&Self> {
        match &self.form {
            Form::Number(_) | Form::Text(_) | Form::Name(_) => Vec::new(),
            Form::Member(only, _) | Form::Unary(_, only) | Form::Cast(_, only) => vec![only],
            Form::Index(left, right) | Form::Binary(_, left, right) => vec![left, right],
            Form::Call(callee, arguments) => std::iter::once(&**callee).chain(arguments).collect(),
            Form::Triplet(parts) => parts.iter().flatten().map(|part| &**part).collect(),
            Form::Conditional(parts) => parts.iter().collect(),
        }
    }
}

#[rustfmt::skip]
const LEVELS: &[&[&str]] = &[
    &[".eqv.", ".neqv."], &["||"], &["&&"], &["|"], &["^"], &["&"], &["==", "!="], &["<", "<=", ">", ">="],
    &["<<", ">>"], &["@"], &["+", "-"], &["*", "/", "%"],
];
const TYPE_WORDS: &[&str] =
    &["char", "short", "int", "long", "unsigned", "signed", "float", "double", "bool", "void", "const", "struct"];
const MOST_TOKENS: usize = 200;
const DEEPEST: usize = 24;

pub fn parse(tokens: &[Token], is_fortran: bool) -> Option<Node> {
    let mut parser =
        Parser { tokens: Some(tokens).filter(|all| all.len() <= MOST_TOKENS)?, is_fortran, end: 0, depth: 0 };
    parser.conditional().filter(|_| parser.tokens.is_empty())
}

struct Parser<'a> {
    tokens: &'a [Token],
    is_fortran: bool,
    /// Of the last token taken.
    end: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> Option<&'a Token> {
        self.tokens.split_off_first().inspect(|token| self.end = token.span.end as usize)
    }

    fn sees(&self, text: &str) -> bool {
        self.tokens.first().is_some_and(|token| token.is(text))
    }

    fn take(&mut self, text: &str) -> bool {
        self.sees(text) && self.next().is_some()
    }

    fn start(&self) -> usize {
        self.tokens.first().map_or(self.end, |token| token.span.start as usize)
    }

    fn node(&self, start: usize, form: Form) -> Node {
        Node { form, span: start..self.end }
    }

    fn conditional(&mut self) -> Option<Node> {
        self.depth = Some(self.depth + 1).filter(|&depth| depth <= DEEPEST)?;
        let (start, mut node) = (self.start(), self.binary(0)?);
        if self.take("?") {
            let (yes, no) = (self.conditional().filter(|_| self.take(":"))?, self.conditional()?);
            node = self.node(start, Form::Conditional([node, yes, no].into()));
        }
        self.depth -= 1;
        Some(node)
    }

    fn binary(&mut self, level: usize) -> Option<Node> {
        let (start, Some(operators)) = (self.start(), LEVELS.get(level)) else { return self.unary() };
        if operators.contains(&"==") && self.take(".not.") {
            return self.binary(level).map(|operand| self.node(start, Form::Unary("!", operand.into())));
        }
        let mut left = self.binary(level + 1)?;
        while let Some(operator) = operators.iter().find(|operator| self.take(operator)) {
            let right = self.binary(level + 1)?;
            left = self.node(start, Form::Binary(operator, left.into(), right.into()));
        }
        Some(left)
    }

    fn unary(&mut self) -> Option<Node> {
        let start = self.start();
        if let Some(kind) = self.cast() {
            return self.unary().map(|operand| self.node(start, Form::Cast(kind, operand.into())));
        }
        if let Some(operator) = ["-", "+", "!", "~", "*", "&"].into_iter().find(|operator| self.take(operator)) {
            return self.unary().map(|operand| self.node(start, Form::Unary(operator, operand.into())));
        }
        let base = self.postfix()?;
        if !self.take("**") {
            return Some(base);
        }
        self.unary().map(|power| self.node(start, Form::Binary("**", base.into(), power.into())))
    }

    /// Takes `(TYPE)`.
    fn cast(&mut self) -> Option<String> {
        let close =
            self.tokens.iter().position(|token| token.is(")")).filter(|_| !self.is_fortran && self.sees("("))?;
        let (inside, after) = (&self.tokens[1..close], self.tokens.get(close + 1)?);
        let is_plain = inside.iter().all(|token| token.is_name() || token.is("::"));
        let starts_operand = after.is("(") || after.text.starts_with(|c: char| c.is_alphanumeric() || c == '_');
        let is_type =
            TYPE_WORDS.contains(&&*inside.first()?.text) || inside.last()?.is("*") || (is_plain && starts_operand);
        (is_type && !inside.iter().any(|token| token.is("("))).then(|| {
            self.tokens = &self.tokens[close + 1..];
            spelled(inside)
        })
    }

    fn postfix(&mut self) -> Option<Node> {
        let (start, mut node) = (self.start(), self.primary()?);
        loop {
            let form = if self.sees("->") || self.sees(".") {
                let span = node.span.clone();
                let owner =
                    if self.next()?.is(".") { node } else { Node { form: Form::Unary("*", node.into()), span } };
                Form::Member(owner.into(), self.next().filter(|token| token.is_name())?.text.to_string())
            } else if self.take("[") {
                Form::Index(node.into(), self.conditional().filter(|_| self.take("]"))?.into())
            } else if self.take("(") {
                Form::Call(node.into(), self.arguments()?)
            } else {
                return Some(node);
            };
            node = self.node(start, form);
        }
    }

    fn arguments(&mut self) -> Option<Vec<Node>> {
        let mut arguments = Vec::new();
        while !self.take(")") {
            if !arguments.is_empty() && !self.take(",") {
                return None;
            }
            // The one keyword that the supported intrinsics take, and always in its place.
            if self.is_fortran && self.sees("dim") && self.tokens.get(1)?.is("=") {
                self.tokens = &self.tokens[2..];
            }
            arguments.push(if self.is_fortran { self.subscript()? } else { self.conditional()? });
        }
        Some(arguments)
    }

    fn subscript(&mut self) -> Option<Node> {
        let (start, mut parts, mut position) = (self.start(), [None, None, None], 0);
        loop {
            if ![":", "::", ",", ")"].iter().any(|end| self.sees(end)) {
                *parts.get_mut(position)? = Some(Box::new(self.conditional()?));
            }
            match [":", "::"].into_iter().find(|colons| self.take(colons)) {
                Some(colons) => position += colons.len(),
                None if position == 0 => return parts[0].take().map(|only| *only),
                None => return Some(self.node(start, Form::Triplet(parts))),
            }
        }
    }

    fn primary(&mut self) -> Option<Node> {
        let (start, token) = (self.start(), self.next()?);
        let form = match &*token.text {
            "(" => self.conditional().filter(|_| self.take(")"))?.form,
            ".true." | ".false." => Form::Number(Number::Logical(token.is(".true."))),
            "true" | "false" if !self.is_fortran => Form::Number(Number::Logical(token.is("true"))),
            "nullptr" | "NULL" if !self.is_fortran => Form::Number(Number::size(0)),
            "static_cast" if self.take("<") => {
                let (kind, rest) = self.tokens.split_at(self.tokens.iter().position(|token| token.is("("))?);
                self.tokens = rest;
                Form::Cast(spelled(kind.split_last()?.1), self.primary()?.into())
            }
            "$" => {
                let is_named = self.tokens.first().is_some_and(|next| {
                    !next.is_apart && next.text.starts_with(|c: char| c.is_alphanumeric() || c == '_')
                });
                Form::Name(format!("${}", if is_named { &self.next()?.text } else { "" }))
            }
            "::" => Form::Name(self.name(String::new(), true)?),
            text if token.is_name() => Form::Name(self.name(text.to_owned(), false)?),
            text if text.starts_with(['"', '\'']) => quoted(text, self.is_fortran)?,
            text => Form::Number(Number::literal(text, self.is_fortran)?),
        };
        Some(self.node(start, form))
    }

    fn name(&mut self, mut name: String, mut goes_on: bool) -> Option<String> {
        // In Fortran's `a(n::2)` the colons are a section's.
        while goes_on
            || (self.tokens.get(1).is_some_and(Token::is_name)
                && (self.depth == 1 || !self.is_fortran)
                && self.take("::"))
        {
            (name, goes_on) = (format!("{name}::{}", self.next()?.text), false);
        }
        Some(name)
    }
}

fn quoted(text: &str, is_fortran: bool) -> Option<Form> {
    let (quote, rest) = text.split_at(1);
    let (mut inside, mut bytes) = (rest.strip_suffix(quote)?.bytes(), Vec::new());
    while let Some(byte) = inside.next() {
        bytes.push(match (byte == b'\\' && !is_fortran).then(|| inside.next()) {
            None => byte,
            Some(Some(b'n')) => b'\n',
            Some(Some(b't')) => b'\t',
            Some(Some(b'0')) => 0,
            Some(escaped) => escaped.filter(u8::is_ascii_punctuation)?,
        });
    }
    match bytes[..] {
        _ if is_fortran || quote == "\"" => Some(Form::Text(bytes)),
        [character] => Some(Form::Number(Number::integer(character.into(), 1, true))),
        _ => None,
    }
}
