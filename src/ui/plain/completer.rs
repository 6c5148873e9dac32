//! Gives the line editor pdbg's completions.

use std::sync::{Arc, Mutex};

use crate::command::Vocabulary;

#[derive(Clone, Default)]
pub struct Completer(pub Arc<Mutex<Vocabulary>>);

impl rustyline::completion::Completer for Completer {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &rustyline::Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        Ok(self.0.lock().map(|vocabulary| vocabulary.complete(&line[..cursor])).unwrap_or_default())
    }
}

impl rustyline::hint::Hinter for Completer {
    type Hint = String;
}

impl rustyline::highlight::Highlighter for Completer {}
impl rustyline::validate::Validator for Completer {}
impl rustyline::Helper for Completer {}
