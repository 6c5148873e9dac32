//! Puts a thread's Python frames among its machine frames.

use std::path::Path;

use super::lookup::Symbols;
use super::raw_frame::{FrameKind, RawFrame};
use crate::model::Frame;
use crate::target::{Module, ThreadId};

/// Each call of it runs some Python frames.
const INTERPRETER_LOOP: &str = "_PyEval_EvalFrameDefault";

/// One thread's, from the innermost on, by the call of the interpreter's loop that runs them.
#[derive(Clone, Default)]
pub struct PythonFrames {
    running: Vec<Vec<(Frame, u64)>>,
    /// Of an exception that has ended the script.
    traceback: Vec<(Frame, u64)>,
}

impl PythonFrames {
    /// The thread must be stopped.
    pub fn of(symbols: &Symbols<'_>, thread: ThreadId, is_main: bool) -> Self {
        let Some(python) = symbols.python() else { return Self::default() };
        let running = python.frames_of(symbols.target.own_id(thread));
        let is_in_script = running.iter().flatten().next_back().is_some_and(|(frame, _)| frame.is_python_script());
        // A program that only embeds Python goes on after an exception.
        let has_ended = is_main && !is_in_script && symbols.mappings().executable().is_some_and(Module::is_interpreter);
        Self { running, traceback: if has_ended { python.last_traceback() } else { Vec::new() } }
    }

    pub fn has_traceback(&self) -> bool {
        !self.traceback.is_empty()
    }

    /// Each Python frame comes just inside the machine frame that runs it, and shares its address.
    pub fn among(self, symbols: &Symbols<'_>, machine: Vec<RawFrame>) -> Vec<RawFrame> {
        if symbols.python().is_none() {
            return machine;
        }
        let is_interpreter =
            |raw: &RawFrame| symbols.mappings().module_at(raw.address).is_some_and(Module::is_interpreter);
        let is_loop = |raw: &RawFrame| raw.frame.function == INTERPRETER_LOOP;
        // A call of the loop that has only just begun has no frame yet.
        let mut idle = machine.iter().filter(|raw| is_loop(raw)).count().saturating_sub(self.running.len());
        // A stripped interpreter has no name for the rarely run part of its loop, and a stack may be cut.
        let last = machine.iter().rposition(is_loop).or_else(|| machine.iter().rposition(is_interpreter));
        let last = last.unwrap_or(machine.len().saturating_sub(1));
        let (mut running, mut outermost) = (self.running.into_iter(), self.traceback);
        outermost.extend(first_line(symbols, &machine).map(|frame| (frame, 0)));
        let mut frames = Vec::new();
        for (level, raw) in machine.into_iter().enumerate() {
            let own = match () {
                () if level == last => running.by_ref().flatten().chain(outermost.drain(..)).collect(),
                () if !is_loop(&raw) => Vec::new(),
                () if idle > 0 => {
                    idle -= 1;
                    Vec::new()
                }
                () => running.next().unwrap_or_default(),
            };
            let with_path = |(frame, own): (Frame, u64)| RawFrame {
                address: raw.address,
                frame: absolute(symbols, frame),
                kind: FrameKind::Python(own),
            };
            frames.extend(own.into_iter().map(with_path));
            frames.push(if is_interpreter(&raw) { RawFrame { kind: FrameKind::Interpreter, ..raw } } else { raw });
        }
        frames
    }
}

/// A launched interpreter stops before it has read its script. To the user it is at the top of that.
fn first_line(symbols: &Symbols<'_>, machine: &[RawFrame]) -> Option<Frame> {
    machine
        .first()
        .filter(|raw| raw.frame.function == "main" || raw.frame.function.starts_with("__libc_start_main"))?;
    symbols.mappings().executable().filter(|program| program.is_interpreter())?;
    let script = symbols.target.kernel()?.command_line().into_iter().skip(1).find(|word| word.ends_with(".py"))?;
    Some(Frame::of_python(Frame::PYTHON_MODULE.to_owned(), script, 1))
}

fn absolute(symbols: &Symbols<'_>, frame: Frame) -> Frame {
    let relative = frame.path.as_ref().filter(|path| !path.starts_with(['/', '<']));
    let joined = relative
        .and_then(|path| std::path::absolute(symbols.target.kernel()?.working_folder()?.join(Path::new(path))).ok());
    Frame { path: joined.map(|path| path.to_string_lossy().into_owned()).or(frame.path), ..frame }
}
