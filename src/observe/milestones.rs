//! How far a thread has come in its program: its lines, and the passes of the loops around them.

use super::python;
use super::stacks::ThreadStack;
use crate::evaluate::Interpreter;
use crate::model::{LoopPass, Milestone};
use crate::symbols::Symbols;

/// The outer frames of the user's tell most.
const FRAMES: usize = 6;

/// From the outermost on.
pub fn of(symbols: &Symbols<'_>, thread: &ThreadStack) -> Vec<Milestone> {
    let mut all = Vec::new();
    for &level in thread.stack.user_levels.iter().rev().take(FRAMES) {
        let raw = &thread.stack.frames[level];
        if raw.frame.is_python {
            let Some(own) = python::milestones(symbols, raw) else { break };
            all.extend(own);
            continue;
        }
        let Some(caller) = thread.caller_at(level) else { break };
        let Some((source, line)) = symbols.source(caller.frame, caller.address).ok().zip(caller.frame.line) else {
            break;
        };
        let frame = caller.stack_frame(symbols);
        for around in source.loops_around(line) {
            let pass = around.counter.zip(frame.as_ref()).and_then(|(counter, frame)| {
                let value = Interpreter::new(frame, &|_| None, false).argument(std::slice::from_ref(counter.name))?;
                let order = if counter.is_falling {
                    value.saturating_neg()
                } else {
                    value.saturating_sub(counter.is_ahead.into())
                };
                Some(LoopPass { counter: counter.name.text.to_string(), value, order })
            });
            all.push(Milestone::Loop { line: around.line, pass });
        }
        all.push(Milestone::Line(line));
    }
    all
}
