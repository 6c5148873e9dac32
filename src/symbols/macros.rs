//! The `#define`s of a file and of the headers beside it, as far as they are certain.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::tokens::{Language, Token, bracketed, spelled, tokens};
use crate::system;

const HEADERS: usize = 200;
const DEPTH: usize = 16;
/// Macros can double their text at each level.
const EXPANSIONS: usize = 200_000;

struct Definition {
    parameters: Option<Vec<Rc<str>>>,
    body: Vec<Token>,
}

#[derive(Default)]
pub struct Macros {
    /// `None` where it depends on conditions that pdbg does not know.
    definitions: HashMap<Rc<str>, Option<Definition>>,
    /// By device and inode.
    headers: HashSet<(u64, u64)>,
}

impl Macros {
    pub fn learn(&mut self, directives: &[Vec<Token>], file: &Path, language: Language, is_conditional: bool) {
        let word = |directive: &[Token], index: usize| directive.get(index).map(|token| token.text.clone());
        let has_guard = matches!(directives, [test, define, ..]
            if word(test, 0).as_deref() == Some("ifndef") && word(test, 1) == word(define, 1) && define.len() == 2);
        let mut depth = i32::from(is_conditional) - i32::from(has_guard);
        for directive in directives {
            match (word(directive, 0).as_deref(), word(directive, 1)) {
                (Some("if" | "ifdef" | "ifndef"), _) => depth += 1,
                (Some("endif"), _) => depth = (depth - 1).max(is_conditional.into()),
                (Some("undef"), Some(name)) => drop(self.definitions.insert(name, None)),
                (Some("define"), Some(name)) => self.define(name, &directive[2..], depth <= 0),
                (Some("include"), Some(name)) if name.starts_with('"') && name.trim_matches('"') != "mpi.h" => {
                    self.include(name.trim_matches('"'), file, language, depth > 0);
                }
                _ => {}
            }
        }
    }

    fn define(&mut self, name: Rc<str>, rest: &[Token], is_certain: bool) {
        let list = bracketed(rest).filter(|_| rest[0].is("(") && !rest[0].is_apart);
        let body = rest[list.as_ref().map_or(0, |(_, length)| *length)..].to_vec();
        let parameters = list.map(|(parts, _)| parts.iter().map(|part| spelled(part).into()).collect());
        let agrees =
            |known: &Option<Definition>| known.as_ref().is_some_and(|known| spelled(&known.body) == spelled(&body));
        let is_certain = is_certain && self.definitions.get(&name).is_none_or(agrees);
        self.definitions.insert(name, is_certain.then_some(Definition { parameters, body }));
    }

    fn include(&mut self, name: &str, from: &Path, language: Language, is_conditional: bool) {
        let folder = from.parent().unwrap_or(from);
        let identified = |path: PathBuf| Some((path.metadata().map(|file| (file.dev(), file.ino())).ok()?, path));
        let found = [".", "include", "../include"].iter().find_map(|near| identified(folder.join(near).join(name)));
        if let Some((_, path)) = found.filter(|(id, _)| self.headers.len() < HEADERS && self.headers.insert(*id))
            && let Ok(text) = system::read_source_now(&path)
        {
            self.learn(&tokens(&text, language).directives, &path, language, is_conditional);
        }
    }

    /// An uncertain macro stays as its name, which no variable has.
    pub fn expand(&self, code: &[Token]) -> Vec<Token> {
        let (mut expanded, mut budget) = (Vec::new(), EXPANSIONS);
        self.expand_into(code, &mut Vec::new(), &mut budget, &mut expanded);
        expanded
    }

    fn expand_into(&self, mut code: &[Token], open: &mut Vec<Rc<str>>, budget: &mut usize, expanded: &mut Vec<Token>) {
        while let [token, rest @ ..] = code {
            code = rest;
            let may_expand = *budget > 0 && open.len() < DEPTH && !open.contains(&token.text);
            let definition = self.definitions.get(&token.text).and_then(Option::as_ref).filter(|_| may_expand);
            let (body, parameters, (arguments, length)) = match definition {
                Some(Definition { parameters: None, body }) => (body, &[][..], Default::default()),
                Some(Definition { parameters: Some(parameters), body }) => match bracketed(rest) {
                    Some(call) if call.0.len() == parameters.len() => (body, &parameters[..], call),
                    _ => {
                        expanded.push(token.clone());
                        continue;
                    }
                },
                None => {
                    expanded.push(token.clone());
                    continue;
                }
            };
            let substitute = |piece: &Token| match parameters.iter().position(|name| *name == piece.text) {
                Some(index) => arguments[index].to_vec(),
                None => vec![Token { line: token.line, is_first: false, ..piece.clone() }],
            };
            (code, *budget) = (&rest[length..], *budget - 1);
            open.push(token.text.clone());
            let mut replacement: Vec<Token> = body.iter().flat_map(substitute).collect();
            replacement.iter_mut().take(1).for_each(|first| first.is_first = token.is_first);
            self.expand_into(&replacement, open, budget, expanded);
            open.pop();
        }
    }
}
