//! Writes replies and events to standard output, and progress to standard error.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use crossterm::style::{Color, Stylize};

use super::above_prompt::{AbovePrompt, write_out};
use crate::model::{Body, Event, Output, Rank, Reply, State, Stream};
use crate::report::{Line, Role, json, plain_glyph, printable, text};
use crate::system;

/// Early output waits for `ready`, up to this many lines.
const EARLY_LINES: usize = 1000;

pub struct Printer {
    json: bool,
    terse: bool,
    editor: Option<AbovePrompt>,
    /// What came before `ready`; `None` after it.
    early: Option<Vec<Event>>,
    /// Whose line of output is not finished.
    open_line: Option<(Option<Rank>, Stream)>,
    progress: String,
    /// When progress was last written to something other than a terminal.
    progress_at: Instant,
    broken: bool,
}

impl Printer {
    pub fn new(json: bool, terse: bool) -> Self {
        let (progress, progress_at) = (String::new(), Instant::now());
        Self {
            json,
            terse,
            editor: None,
            early: Some(Vec::new()),
            open_line: None,
            progress,
            progress_at,
            broken: false,
        }
    }

    pub fn print_through(&mut self, editor: AbovePrompt) {
        self.editor = Some(editor);
    }

    /// Nobody reads the output any more.
    pub fn is_broken(&self) -> bool {
        self.broken
    }

    pub fn reply(&mut self, reply: &Reply) {
        if self.json {
            self.write(json::reply(reply) + "\n");
        } else {
            self.write_lines(&text::reply(reply), reply.error.is_some() && !matches!(reply.body, Body::Checks(_)));
        }
    }

    /// Words that are no part of the answer.
    pub fn aside(&mut self, text: &str) {
        self.write_lines(&Line::all(Role::Faint, text), true);
    }

    pub fn event(&mut self, event: &Event) {
        match (event, &mut self.early) {
            (Event::Progress(text), _) => self.show_progress(text),
            (Event::Warning { .. }, early) if !self.json || self.terse || early.is_some() => {
                // Until `ready` it is not known whether there will be any JSON.
                early.iter_mut().filter(|_| self.json && !self.terse).for_each(|early| early.push(event.clone()));
                self.write_lines(&text::event(event), true);
            }
            (Event::Ready(_), early) => {
                let early = early.take().unwrap_or_default();
                std::iter::once(event).chain(&early).for_each(|event| self.show(event));
            }
            (_, Some(early)) => early.extend((early.len() < EARLY_LINES).then(|| event.clone())),
            (_, None) => self.show(event),
        }
    }

    fn show(&mut self, event: &Event) {
        match event {
            _ if self.terse => {}
            _ if self.json => json::event(event).into_iter().for_each(|line| self.write(line + "\n")),
            Event::Output(output) => self.write_output(output),
            _ => self.write_lines(&text::event(event), false),
        }
    }

    fn write_output(&mut self, Output { rank, stream, text }: &Output) {
        let mut line = Line::default();
        if self.open_line != Some((*rank, *stream)) {
            self.end_line();
            line = rank.map_or(line, |rank| Line::of(Role::Ranks, format!("[{rank}] ")));
        }
        let is_whole = text.ends_with('\n') || self.editor.is_some();
        let line = line.with(Role::Plain, text.trim_end_matches(['\n', '\r']));
        self.write(paint(&line, io::stdout().is_terminal()) + if is_whole { "\n" } else { "" });
        self.open_line = (!is_whole).then_some((*rank, *stream));
    }

    fn end_line(&mut self) {
        if self.open_line.take().is_some() {
            self.write("\n".to_owned());
        }
    }

    fn write_lines(&mut self, lines: &[Line], is_complaint: bool) {
        self.end_line();
        let text = |coloured: bool| {
            let text: String = lines.iter().map(|line| paint(line, coloured) + "\n").collect();
            if system::has_unicode() { text } else { text.chars().map(|c| plain_glyph(c).unwrap_or(c)).collect() }
        };
        if is_complaint && self.editor.is_none() {
            self.clear_progress();
            let _ = io::stderr().write_all(text(io::stderr().is_terminal()).as_bytes());
        } else {
            self.write(text(io::stdout().is_terminal()));
        }
    }

    fn write(&mut self, text: String) {
        self.clear_progress();
        self.broken |= match &self.editor {
            Some(editor) => editor.print(text).is_err(),
            None => write_out(&text).is_err(),
        };
    }

    /// On a terminal each message replaces the last. Elsewhere only those that last are worth a line.
    fn show_progress(&mut self, text: &str) {
        if text.is_empty() {
            return self.clear_progress();
        }
        if text == self.progress {
            return;
        }
        // A log needs a count that runs up less often than news.
        let words = |text: &str| text.replace(|c: char| !c.is_alphabetic(), "");
        let is_recount = words(text) == words(&self.progress);
        if io::stderr().is_terminal() {
            let width = crossterm::terminal::size().map_or(80, |(columns, _)| usize::from(columns)).max(20) - 1;
            let _ = write!(io::stderr(), "\r\x1b[K{:.width$}", printable(text));
        } else if self.progress_at.elapsed() >= Duration::from_secs(if is_recount { 10 } else { 1 }) {
            let _ = writeln!(io::stderr(), "pdbg: {}", printable(text));
            self.progress_at = Instant::now();
        } else {
            return;
        }
        text.clone_into(&mut self.progress);
    }

    fn clear_progress(&mut self) {
        if !std::mem::take(&mut self.progress).is_empty() && io::stderr().is_terminal() {
            let _ = write!(io::stderr(), "\r\x1b[K");
        }
    }

    /// Leaves the cursor at the start of an empty line.
    pub fn finish(&mut self) {
        self.end_line();
        self.clear_progress();
    }
}

fn paint(line: &Line, coloured: bool) -> String {
    let span = |(role, text): &(Role, String)| {
        let colour = match role {
            Role::Ranks => Color::DarkCyan,
            Role::Location | Role::State(State::Stopped) => Color::DarkGreen,
            Role::Diverged => Color::DarkMagenta,
            Role::Warning | Role::Changed | Role::State(State::Waiting) => Color::DarkYellow,
            Role::Error | Role::State(State::Crashed | State::Lost) => Color::DarkRed,
            Role::Faint => return text.as_str().dim().to_string(),
            Role::Plain | Role::Function | Role::State(_) => return text.clone(),
        };
        text.as_str().with(colour).to_string()
    };
    if coloured && system::wants_colour() { line.spans().iter().map(span).collect() } else { line.to_string() }
}
