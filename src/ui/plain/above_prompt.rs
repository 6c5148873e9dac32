//! Prints above a prompt that is being edited.
//!
//! The line editor's own printer waits for the editor to take its text, and so for the next prompt if the line ends
//! just then. It therefore has a thread of its own, and whatever that has not yet taken is printed directly.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use rustyline::ExternalPrinter;

/// How many texts may wait for the editor before their writer has to.
const BACKLOG: usize = 64;

#[derive(Clone, Default)]
pub struct AbovePrompt(Arc<(Mutex<State>, Condvar)>);

#[derive(Default)]
struct State {
    is_editing: bool,
    waiting: VecDeque<String>,
}

pub fn write_out(text: &str) -> io::Result<()> {
    io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush())
}

impl AbovePrompt {
    pub fn new(mut editor: impl ExternalPrinter + Send + 'static) -> Self {
        let own = Self::default();
        let shared = own.clone();
        std::thread::spawn(move || {
            loop {
                let text = shared.change_once(|state| !state.waiting.is_empty()).waiting.pop_front();
                let _ = editor.print(text.unwrap_or_default());
            }
        });
        own
    }

    fn change_once(&self, is_ready: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        let (state, changed) = &*self.0;
        let state = state.lock().and_then(|state| changed.wait_while(state, |state| !is_ready(state)));
        changed.notify_all();
        state.unwrap_or_else(PoisonError::into_inner)
    }

    pub fn print(&self, text: String) -> io::Result<()> {
        let mut state = self.change_once(|state| state.waiting.len() < BACKLOG);
        if !state.is_editing {
            return write_out(&text);
        }
        state.waiting.push_back(text);
        Ok(())
    }

    pub fn while_editing<T>(&self, edit: impl FnOnce() -> T) -> T {
        self.change_once(|_| true).is_editing = true;
        let line = edit();
        let mut state = self.change_once(|_| true);
        state.is_editing = false;
        let _ = write_out(&state.waiting.drain(..).collect::<String>());
        line
    }
}
