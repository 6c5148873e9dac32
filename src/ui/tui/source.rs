//! The source view's state: the files, the one on show, and the cursor.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::mpsc;

use super::highlight::{Pieces, highlight};
use crate::model::Frame;
use crate::report::printable;

/// Lines kept in sight around the cursor.
const MARGIN: u32 = 2;

pub type Highlighted = (String, Vec<Pieces>);

pub enum File {
    Loading,
    Missing(String),
    /// `pieces` come later, so that a long file never holds up a key.
    Loaded {
        lines: Arc<[String]>,
        pieces: Vec<Pieces>,
    },
}

/// Where `text` is in `line`, in any letter case.
pub fn find(line: &str, text: &str) -> Option<usize> {
    line.to_ascii_lowercase().find(&text.to_ascii_lowercase())
}

pub struct SourceView {
    files: HashMap<String, File>,
    highlighter: mpsc::UnboundedSender<Highlighted>,
    /// The frame that the view last went to.
    pub frame: Option<Frame>,
    pub cursor: u32,
    pub top: u32,
    pub height: u32,
    /// Columns scrolled out to the left.
    pub shift: u16,
    centre: bool,
}

impl SourceView {
    pub fn new() -> (Self, mpsc::UnboundedReceiver<Highlighted>) {
        let (highlighter, highlighted) = mpsc::unbounded_channel();
        (
            Self {
                files: HashMap::new(),
                highlighter,
                frame: None,
                cursor: 1,
                top: 1,
                height: 1,
                shift: 0,
                centre: false,
            },
            highlighted,
        )
    }

    pub fn path(&self) -> Option<&str> {
        self.frame.as_ref()?.path.as_deref()
    }

    pub fn file(&self, path: &str) -> Option<&File> {
        self.files.get(path)
    }

    pub fn forget(&mut self) {
        self.files.clear();
    }

    pub fn go_to(&mut self, frame: &Frame) {
        self.centre |= self.path() != frame.path.as_deref();
        self.frame = Some(frame.clone());
        self.jump(frame.line.unwrap_or(1));
    }

    fn jump(&mut self, line: u32) {
        self.cursor = line;
        self.centre |= !(self.top..self.top + self.height).contains(&line);
    }

    /// Returns whether the frame's file must be fetched, and takes it that it will be.
    pub fn needs(&mut self, frame: &Frame) -> bool {
        let is_new = |path: &&String| !self.files.contains_key(*path);
        frame.path.as_ref().filter(is_new).is_some_and(|path| self.files.insert(path.clone(), File::Loading).is_none())
    }

    /// Goes to the next line that has `text`, downwards or upwards and round the end.
    pub fn search(&mut self, text: &str, step: i32) -> bool {
        let Some(File::Loaded { lines, .. }) = self.path().and_then(|path| self.file(path)) else { return false };
        let (count, here) = (lines.len() as i64, i64::from(self.cursor) - 1);
        let mut order = (1..=count).map(|distance| (here + distance * i64::from(step)).rem_euclid(count) as usize);
        order
            .find(|&index| !text.is_empty() && find(&lines[index], text).is_some())
            .map(|index| self.jump(index as u32 + 1))
            .is_some()
    }

    pub fn note_text(&mut self, path: String, text: Result<Arc<str>, String>) {
        let file = text.map_or_else(File::Missing, |text| {
            let lines: Arc<[String]> = text.lines().map(printable).collect();
            let (path, copy, highlighter) = (path.clone(), lines.clone(), self.highlighter.clone());
            std::thread::spawn(move || highlighter.send((path.clone(), highlight(&path, &copy))));
            File::Loaded { lines, pieces: Vec::new() }
        });
        self.files.insert(path, file);
    }

    pub fn note_highlighted(&mut self, (path, done): Highlighted) {
        if let Some(File::Loaded { pieces, .. }) = self.files.get_mut(&path) {
            *pieces = done;
        }
    }

    pub fn move_cursor(&mut self, lines: i32) {
        self.cursor = self.cursor.saturating_add_signed(lines);
    }

    /// Keeps the cursor in the file and in sight.
    pub fn fit(&mut self, height: u16) {
        self.height = u32::from(height).max(1);
        let Some(File::Loaded { lines, .. }) = self.path().and_then(|path| self.file(path)) else { return };
        let last = (lines.len() as u32).max(1);
        self.cursor = self.cursor.clamp(1, last);
        if std::mem::take(&mut self.centre) {
            self.top = self.cursor.saturating_sub(self.height / 2);
        }
        let margin = MARGIN.min((self.height - 1) / 2);
        let lowest = (self.cursor + margin + 1).saturating_sub(self.height);
        self.top = self
            .top
            .min(self.cursor.saturating_sub(margin))
            .max(lowest)
            .min((last + 1).saturating_sub(self.height))
            .max(1);
    }
}
