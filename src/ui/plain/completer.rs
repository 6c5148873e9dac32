//! Gives the line editor pdbg's completions.

use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::command::Vocabulary;

const PATIENCE: Duration = Duration::from_secs(5);

/// An expression whose members are wanted, and something to drop once the vocabulary has them.
pub type Wish = (String, mpsc::Sender<()>);

#[derive(Clone)]
pub struct Completer {
    pub vocabulary: Arc<Mutex<Vocabulary>>,
    wishes: UnboundedSender<Wish>,
}

impl Completer {
    pub fn new() -> (Self, UnboundedReceiver<Wish>) {
        let (wishes, receiver) = unbounded_channel();
        (Self { vocabulary: Arc::default(), wishes }, receiver)
    }
}

impl rustyline::completion::Completer for Completer {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &rustyline::Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        if let Some(owner) =
            self.vocabulary.lock().ok().and_then(|vocabulary| vocabulary.lacks_members_of(&line[..cursor]))
        {
            let (receipt, done) = mpsc::channel();
            let _ = self.wishes.send((owner.to_owned(), receipt));
            let _ = done.recv_timeout(PATIENCE);
        }
        Ok(self.vocabulary.lock().map(|vocabulary| vocabulary.complete(&line[..cursor])).unwrap_or_default())
    }
}

impl rustyline::hint::Hinter for Completer {
    type Hint = String;
}

impl rustyline::highlight::Highlighter for Completer {}
impl rustyline::validate::Validator for Completer {}
impl rustyline::Helper for Completer {}
