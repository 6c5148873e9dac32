//! The program's own member functions, read from its source, as far as they only compute a result.

use super::frame::StackFrame;
use super::syntax::{self, Form, Node};
use super::types::is_record;
use crate::symbols::Entry;
use crate::symbols::tokens::{Token, bracketed, spelled};

pub struct Accessor {
    /// Empty for one without a name.
    pub parameters: Vec<String>,
    pub body: Vec<Statement>,
}

pub enum Statement {
    Return(Node),
    /// `const double dx = ...`: the name, its type and its value.
    Let(String, String, Node),
    If(Node, Vec<Statement>, Vec<Statement>),
    Assert(Node),
    Throw,
}

const LONGEST_BODY: usize = 400;

/// The types of its parameters, without `this`.
pub fn parameter_types(function: &Entry) -> Vec<Option<Entry>> {
    let is_written = |child: &Entry| {
        child.tag() == gimli::DW_TAG_formal_parameter && child.attribute(gimli::DW_AT_artificial).is_none()
    };
    function.children().into_iter().filter(is_written).map(|parameter| parameter.kind()).collect()
}

impl StackFrame<'_> {
    /// Whether the frame's function is a member function that only returns something, and calls nothing larger.
    pub fn is_one_line_accessor(&self) -> bool {
        let declaration = self.own_scopes().last().and_then(|function| function.with_origins().last());
        let class =
            declaration.as_ref().and_then(|declaration| declaration.owners().into_iter().next()).filter(is_record);
        class.zip(declaration).is_some_and(|(class, declaration)| self.only_returns(&class, &declaration, 2))
    }

    fn only_returns(&self, class: &Entry, function: &Entry, depth: usize) -> bool {
        const OF_CONTAINERS: &[&str] =
            &["size", "at", "data", "front", "back", "empty", "get", "begin", "end", "count"];
        let is_larger_call = |form: &Form| match form {
            Form::Call(callee, _) => match &callee.form {
                Form::Member(_, name) => !OF_CONTAINERS.contains(&&**name),
                Form::Name(name) if name.starts_with("std::") => false,
                Form::Name(name) => {
                    let is_small = |member: &Entry| {
                        member.tag() == gimli::DW_TAG_member
                            || (depth > 0 && self.only_returns(class, member, depth - 1))
                    };
                    !class.named(name).first().is_some_and(is_small)
                }
                _ => true,
            },
            _ => false,
        };
        self.accessor(class, function).is_some_and(
            |accessor| matches!(&accessor.body[..], [Statement::Return(result)] if !result.has(&is_larger_call)),
        )
    }

    /// `None` if its source is not at hand, or does more than compute.
    pub fn accessor(&self, class: &Entry, declaration: &Entry) -> Option<Accessor> {
        let (name, count) = (declaration.name()?, parameter_types(declaration).len());
        let in_source = |entry: &Entry, is_meant: &dyn Fn(&[Token], usize) -> bool| {
            let code = &self.symbols.source_of(self.module, entry).ok()?.code;
            let mut definitions =
                (0..code.len()).filter(|&at| is_meant(code, at)).filter_map(|at| definition(&code[at..], name));
            definitions
                .find(|(parameters, _)| parameters.len() == count)
                .map(|(parameters, body)| Some(Accessor { parameters, body: accessor_body(body)? }))
        };
        let on_its_line = |entry: &Entry| {
            in_source(entry, &|code, at| Some(code[at].line.into()) == entry.number(gimli::DW_AT_decl_line))
        };
        // `Class::name` or `Class<T>::name`, further down in the header.
        let own_name = class.name()?.split('<').next()?;
        let is_outside = |code: &[Token], at: usize| {
            code[..at].last().is_some_and(|token| token.is("::"))
                && code[..at]
                    .iter()
                    .rev()
                    .take_while(|token| token.line == code[at].line)
                    .any(|token| token.is(own_name))
        };
        let compiled = || {
            let (symbol, start) = (declaration.text(gimli::DW_AT_linkage_name)?, self.module.range.start);
            on_its_line(StackFrame::at(self.symbols, start + self.binary.offset_of(symbol)?, 0)?.own_scopes().last()?)
        };
        on_its_line(declaration).or_else(compiled).or_else(|| in_source(declaration, &is_outside))?
    }
}

/// The names of the parameters and the tokens of the body, if `code` starts with the name of a function's definition.
fn definition<'a>(code: &'a [Token], name: &str) -> Option<(Vec<String>, &'a [Token])> {
    let length = if name.starts_with("operator") && name.ends_with([')', ']']) { 3 } else { 1 };
    let (written, rest) = code.split_at_checked(length).filter(|(written, _)| name.starts_with(&*written[0].text))?;
    let (parameters, taken) =
        bracketed(rest).filter(|_| spelled(written).replace(' ', "") == name && rest[0].is("("))?;
    let rest = &rest[taken + rest[taken..].iter().take(40).position(|token| token.is("{") || token.is(";"))?..];
    let name_of = |parameter: &[Token]| {
        let declared = parameter.split(|token| token.is("=")).next().unwrap_or_default();
        declared.last().filter(|_| declared.len() > 1).map(|token| token.text.to_string()).unwrap_or_default()
    };
    let parameters = parameters.into_iter().filter(|parameter| !["", "void"].contains(&&*spelled(parameter)));
    Some((parameters.map(name_of).collect(), &rest[1..bracketed(rest)?.1 - 1]))
}

pub fn accessor_body(mut code: &[Token]) -> Option<Vec<Statement>> {
    let mut statements = Some(Vec::new()).filter(|_| code.len() <= LONGEST_BODY)?;
    while !code.is_empty() {
        statements.extend(statement(&mut code)?);
    }
    Some(statements)
}

/// Takes one from the start of `code`.
fn statement(code: &mut &[Token]) -> Option<Vec<Statement>> {
    let inside = |code: &mut &[Token]| {
        bracketed(code).map(|(_, length)| code.split_off(..length).map(|whole| whole[1..length - 1].to_vec()))?
    };
    if code.first()?.is("{") {
        return accessor_body(&inside(code)?);
    }
    if code[0].is("if") {
        *code = &code[1 + usize::from(code.get(1)?.is("constexpr"))..];
        let (condition, then) = (syntax::parse(&inside(code)?, false)?, statement(code)?);
        let has_else = code.first().is_some_and(|token| token.is("else")) && code.split_off_first().is_some();
        return Some(vec![Statement::If(condition, then, if has_else { statement(code)? } else { Vec::new() })]);
    }
    let (_, whole) = code.split_off(..=code.iter().position(|token| token.is(";"))?)?.split_last()?;
    let Some((first, rest)) = whole.split_first() else { return Some(Vec::new()) };
    Some(match &*first.text {
        "return" => vec![Statement::Return(syntax::parse(rest, false)?)],
        "throw" => vec![Statement::Throw],
        "assert" => syntax::parse(rest, false).map(Statement::Assert).into_iter().collect(),
        "static_assert" | "using" | "typedef" => Vec::new(),
        _ => {
            let (declared, value) = whole.split_at(whole.iter().position(|token| token.is("="))?);
            let (name, kind) =
                declared.split_last().filter(|(name, _)| name.is_name() && first.is_name() && !first.is("static"))?;
            let is_type = !kind.is_empty()
                && kind.iter().all(|token| token.is_name() || ["::", "&", "*"].contains(&&*token.text));
            vec![Statement::Let(
                name.text.to_string(),
                spelled(kind),
                syntax::parse(&value[1..], false).filter(|_| is_type)?,
            )]
        }
    })
}
