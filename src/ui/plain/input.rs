//! Where line mode's commands come from. A thread reads one line each time it is asked to.

use std::io::{self, BufRead, IsTerminal, Read};
use std::sync::mpsc::{Sender, channel};

use nix::sys::termios::{SetArg, Termios, tcgetattr, tcsetattr};
use rustyline::error::ReadlineError;
use rustyline::history::DefaultHistory;
use rustyline::{CompletionType, Config, Editor};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::above_prompt::AbovePrompt;
use super::completer::Completer;
use super::printer::Printer;
use crate::model::limits;
use crate::system::History;

type LineEditor = Editor<Completer, DefaultHistory>;

pub enum Typed {
    Line(String),
    /// Ctrl-C at the prompt.
    Interrupt,
    End,
}

pub struct Input {
    /// `None` once the input has ended.
    prompts: Option<Sender<String>>,
    typed: UnboundedReceiver<Typed>,
    requested: bool,
    /// The settings of the terminal, if the input is one. pdbg may end while the editor has changed them.
    terminal: Option<Termios>,
}

impl Input {
    pub fn none() -> Self {
        Self { prompts: None, typed: unbounded_channel().1, requested: false, terminal: None }
    }

    pub fn open(printer: &mut Printer, json: bool, completer: &Completer) -> io::Result<Self> {
        let terminal = tcgetattr(io::stdin()).ok().filter(|_| io::stdout().is_terminal() && !json);
        let mut editor = terminal.as_ref().map(|_| open_editor(completer)).transpose().map_err(io::Error::other)?;
        let above = editor.as_mut().and_then(|(editor, _)| editor.create_external_printer().ok()).map(AbovePrompt::new);
        above.iter().for_each(|above| printer.print_through(above.clone()));
        let above = above.unwrap_or_default();
        let (prompts, requests) = channel::<String>();
        let (sender, typed) = unbounded_channel();
        std::thread::spawn(move || {
            for prompt in requests {
                let _ = sender.send(editor.as_mut().map_or_else(read_piped, |(editor, history)| {
                    above.while_editing(|| read_edited(editor, history, &prompt))
                }));
            }
        });
        Ok(Self { prompts: Some(prompts), typed, requested: false, terminal })
    }

    pub fn is_terminal(&self) -> bool {
        self.terminal.is_some()
    }

    pub fn shows_prompt(&self) -> bool {
        self.requested && self.is_terminal()
    }

    pub fn has_ended(&self) -> bool {
        self.prompts.is_none()
    }

    pub fn request(&mut self, prompt: &str) {
        if let Some(prompts) = self.prompts.as_ref().filter(|_| !self.requested) {
            self.requested = prompts.send(prompt.to_owned()).is_ok();
        }
    }

    /// Waits for ever unless a line was requested. Safe to cancel.
    pub async fn next(&mut self) -> Typed {
        if !self.requested {
            std::future::pending::<()>().await;
        }
        let typed = self.typed.recv().await.unwrap_or(Typed::End);
        self.requested = false;
        if let Typed::End = typed {
            self.prompts = None;
        }
        typed
    }
}

impl Drop for Input {
    fn drop(&mut self) {
        if let Some(settings) = &self.terminal {
            let _ = tcsetattr(io::stdin(), SetArg::TCSANOW, settings);
        }
    }
}

fn open_editor(completer: &Completer) -> rustyline::Result<(LineEditor, History)> {
    let config = Config::builder().completion_type(CompletionType::List).max_history_size(2000)?.build();
    let (mut editor, history) = (LineEditor::with_config(config)?, History::load());
    editor.set_helper(Some(completer.clone()));
    history.lines.iter().try_for_each(|line| editor.add_history_entry(line).map(drop))?;
    Ok((editor, history))
}

fn read_edited(editor: &mut LineEditor, history: &mut History, prompt: &str) -> Typed {
    match editor.readline(prompt) {
        Ok(line) => {
            let _ = editor.add_history_entry(&line);
            history.add(line.clone());
            Typed::Line(line)
        }
        Err(ReadlineError::Interrupted) => Typed::Interrupt,
        Err(_) => Typed::End,
    }
}

/// Keeps just enough of a line that is too long for the parser to refuse it.
fn read_piped() -> Typed {
    let mut stdin = io::stdin().lock();
    let mut line = Vec::new();
    match stdin.by_ref().take(2 * limits::COMMAND_BYTES as u64).read_until(b'\n', &mut line) {
        Ok(0) | Err(_) => return Typed::End,
        Ok(_) if !line.ends_with(b"\n") => drop(stdin.skip_until(b'\n')),
        Ok(_) => {}
    }
    Typed::Line(crate::command::decode(&line))
}
