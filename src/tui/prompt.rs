//! What can take the keyboard from the main screen: the command line, help, and questions.

use crossterm::event::{Event, KeyCode, KeyEvent};
use tokio::sync::oneshot;
use tui_input::Input;
use tui_input::backend::crossterm::EventHandler;

use super::keys::is_control;
use crate::command;
use crate::session::Question;

pub enum Prompt {
    /// `recalled` counts back from the end of the history.
    Command {
        input: Input,
        recalled: usize,
    },
    Help,
    Question {
        question: Question,
        answer: oneshot::Sender<String>,
        input: Input,
        chosen: usize,
    },
}

pub enum Step {
    Stay(Prompt),
    Close,
    Run(String),
}

impl Prompt {
    pub fn command(text: &str) -> Self {
        Self::Command { input: text.into(), recalled: 0 }
    }

    pub fn question(question: Question, answer: oneshot::Sender<String>) -> Self {
        Self::Question { question, answer, input: Input::default(), chosen: 0 }
    }

    pub fn paste(&mut self, text: &str) {
        if let Self::Command { input, .. } | Self::Question { input, .. } = self {
            for c in text.trim_end().chars().take(crate::model::limits::COMMAND_BYTES) {
                input.handle(tui_input::InputRequest::InsertChar(if c.is_control() { ' ' } else { c }));
            }
        }
    }

    pub fn on_key(self, key: KeyEvent, history: &[String]) -> Step {
        match self {
            _ if key.code == KeyCode::Esc || is_control(key, 'c') => Step::Close,
            Self::Help => Step::Close,
            Self::Command { input, recalled } => edit_command(input, recalled, key, history),
            Self::Question { question, answer, mut input, mut chosen } => {
                let reply = match (&question, key.code) {
                    (Question::Confirm(_), code) => Some(if code == KeyCode::Char('y') { "y" } else { "n" }.to_owned()),
                    (Question::Secret(_), KeyCode::Enter) => Some(input.value().to_owned()),
                    (Question::Secret(_), _) => input.handle_event(&Event::Key(key)).and(None),
                    (Question::Choose(_), KeyCode::Enter) => Some(chosen.to_string()),
                    (Question::Choose(_), KeyCode::Char('q')) => return Step::Close,
                    (Question::Choose(choices), code) => {
                        let down = matches!(code, KeyCode::Down | KeyCode::Char('j') | KeyCode::Tab);
                        let up = matches!(code, KeyCode::Up | KeyCode::Char('k'));
                        chosen = (chosen + usize::from(down))
                            .saturating_sub(usize::from(up))
                            .min(choices.len().saturating_sub(1));
                        None
                    }
                };
                match reply {
                    Some(reply) => answer.send(reply).map_or(Step::Close, |()| Step::Close),
                    None => Step::Stay(Self::Question { question, answer, input, chosen }),
                }
            }
        }
    }
}

fn edit_command(mut input: Input, mut recalled: usize, key: KeyEvent, history: &[String]) -> Step {
    match key.code {
        KeyCode::Enter => return Step::Run(input.value().to_owned()),
        KeyCode::Backspace if input.value().is_empty() => return Step::Close,
        KeyCode::Up | KeyCode::Down => {
            recalled =
                if key.code == KeyCode::Up { (recalled + 1).min(history.len()) } else { recalled.saturating_sub(1) };
            input = history.get(history.len() - recalled).cloned().unwrap_or_default().into();
        }
        KeyCode::Tab => {
            if let [only] = command::completions(input.value())[..] {
                input = format!("{only} ").into();
            }
        }
        _ => drop(input.handle_event(&Event::Key(key))),
    }
    Step::Stay(Prompt::Command { input, recalled })
}
