//! What can take the keyboard from the main screen: the command line, the finder, a search, help, and questions.

use crossterm::event::{Event, KeyCode, KeyEvent};
use tokio::sync::oneshot;
use tui_input::Input;
use tui_input::backend::crossterm::EventHandler;

use super::finder::{self, Choice, Item};
use super::keys::is_control;
use crate::command::Vocabulary;
use crate::model::limits;
use crate::session::Question;

pub struct Prompt {
    pub kind: Kind,
    pub input: Input,
    /// The row of a list; on the command line, how far back in the history.
    pub chosen: usize,
    /// The last key was a Tab, for which a rank must be asked.
    pub awaits_members: bool,
    /// If there are any, the finder offers these alone.
    only: Vec<Item>,
}

pub enum Kind {
    /// With the words that the last Tab could not choose between.
    Command(Vec<String>),
    Finder(Vec<Item>),
    Search,
    Help,
    Question(Question, oneshot::Sender<String>),
}

pub enum Step {
    Stay(Prompt),
    Close,
    /// A line that was typed.
    Run(String),
    Search(String),
    Found(Choice),
}

impl Prompt {
    pub fn new(kind: Kind) -> Self {
        Self { kind, input: Input::default(), chosen: 0, awaits_members: false, only: Vec::new() }
    }

    pub fn command(text: &str) -> Self {
        Self { input: text.into(), ..Self::new(Kind::Command(Vec::new())) }
    }

    pub fn among(items: Vec<Item>) -> Self {
        Self { only: items.clone(), ..Self::new(Kind::Finder(items)) }
    }

    pub fn paste(&mut self, text: &str, vocabulary: &Vocabulary) {
        for c in text.trim_end().chars().take(limits::COMMAND_BYTES) {
            self.input.handle(tui_input::InputRequest::InsertChar(if c.is_control() { ' ' } else { c }));
        }
        self.refresh(vocabulary);
    }

    pub fn refresh(&mut self, vocabulary: &Vocabulary) {
        match &mut self.kind {
            Kind::Finder(items) if !self.only.is_empty() => {
                let fits = |item: &&Item| item.name.to_lowercase().contains(&self.input.value().to_lowercase());
                (*items, self.chosen) = (self.only.iter().filter(fits).cloned().collect(), 0);
            }
            Kind::Finder(items) => (*items, self.chosen) = (finder::find(vocabulary, self.input.value()), 0),
            Kind::Command(candidates) => candidates.clear(),
            _ => {}
        }
    }

    pub fn finish_completion(&mut self, vocabulary: &Vocabulary) {
        if let (Kind::Command(candidates), true) = (&mut self.kind, std::mem::take(&mut self.awaits_members)) {
            (self.input, *candidates) = complete(self.input.value(), vocabulary);
        }
    }

    pub fn on_key(mut self, key: KeyEvent, history: &[String], vocabulary: &Vocabulary) -> Step {
        self.awaits_members = key.code == KeyCode::Tab
            && matches!(self.kind, Kind::Command(_))
            && vocabulary.lacks_members_of(self.input.value()).is_some();
        let is_picker = matches!(self.kind, Kind::Question(Question::Choose(_), _));
        let down = matches!(key.code, KeyCode::Down | KeyCode::Tab)
            || is_control(key, 'n')
            || (is_picker && key.code == KeyCode::Char('j'));
        let up = matches!(key.code, KeyCode::Up | KeyCode::BackTab)
            || is_control(key, 'p')
            || (is_picker && key.code == KeyCode::Char('k'));
        let moved =
            |rows: usize| (self.chosen + usize::from(down)).saturating_sub(usize::from(up)).min(rows.saturating_sub(1));
        let text = self.input.value().to_owned();
        match (&mut self.kind, key.code) {
            (Kind::Help, _) | (_, KeyCode::Esc) => return Step::Close,
            (_, code) if is_control(key, 'c') || (is_picker && code == KeyCode::Char('q')) => return Step::Close,
            (Kind::Command(_) | Kind::Search, KeyCode::Backspace) if text.is_empty() => return Step::Close,
            (Kind::Command(_), KeyCode::Enter) => return Step::Run(text),
            (Kind::Search, KeyCode::Enter) => return Step::Search(text),
            (Kind::Finder(items), KeyCode::Enter) => {
                return items.get(self.chosen).map_or(Step::Close, |item| Step::Found(item.choice.clone()));
            }
            (Kind::Question(Question::Confirm(_), _), code) => {
                return self.answer(if code == KeyCode::Char('y') { "y" } else { "n" }.to_owned());
            }
            (Kind::Question(..), KeyCode::Enter) => {
                let reply = if is_picker { self.chosen.to_string() } else { text };
                return self.answer(reply);
            }
            (Kind::Command(candidates), KeyCode::Tab) => (self.input, *candidates) = complete(&text, vocabulary),
            (Kind::Command(_), _) if up || down => {
                self.chosen = if up { (self.chosen + 1).min(history.len()) } else { self.chosen.saturating_sub(1) };
                self.input = history.get(history.len() - self.chosen).cloned().unwrap_or_default().into();
            }
            (Kind::Finder(items), _) if up || down => self.chosen = moved(items.len()),
            (Kind::Question(Question::Choose(choices), _), _) => self.chosen = moved(choices.len()),
            _ => {
                self.input.handle_event(&Event::Key(key));
                self.refresh(vocabulary);
            }
        }
        Step::Stay(self)
    }

    fn answer(self, reply: String) -> Step {
        if let Kind::Question(_, answer) = self.kind {
            let _ = answer.send(reply);
        }
        Step::Close
    }
}

/// The line as far as all completions agree, and those if they are several.
fn complete(line: &str, vocabulary: &Vocabulary) -> (Input, Vec<String>) {
    let (start, words) = vocabulary.complete(line);
    match (rustyline::completion::longest_common_prefix(&words), words.len()) {
        (Some(word), 1) => {
            (format!("{}{word}{}", &line[..start], if start == 0 { " " } else { "" }).into(), Vec::new())
        }
        (Some(common), _) => (format!("{}{common}", &line[..start]).into(), words),
        (None, _) => (line.into(), words),
    }
}
