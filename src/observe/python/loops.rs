//! How far a Python frame has come.

use crate::model::{LoopPass, Milestone};
use crate::python::source;
use crate::symbols::{RawFrame, Symbols};

/// The loops around its line, from the outermost on, and then the line.
pub fn milestones(symbols: &Symbols<'_>, raw: &RawFrame) -> Option<Vec<Milestone>> {
    let (text, line, frame) = (symbols.python_source(&raw.frame).ok()?, raw.frame.line?, symbols.python_frame(raw)?);
    let pass = |counter: &str| {
        let value = frame.look_up(counter)?.integer()?;
        Some(LoopPass { counter: counter.to_owned(), value, order: value })
    };
    let loops = source::loops_around(&text, line).into_iter();
    let loops = loops.map(|around| Milestone::Loop { line: around.line, pass: around.counter.and_then(pass) });
    Some(loops.chain([Milestone::Line(line)]).collect())
}
