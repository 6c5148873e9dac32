//! Frames as gdb lists them.

use super::failure::Failure;
use crate::gdbmi::{Fields, MiCommand, Response};
use crate::model::Frame;
use crate::symbols::{self, Backtrace, FrameKind, PythonFrames, RawFrame, Symbols};
use crate::target::ThreadId;

/// A source position from one of gdb's frame or breakpoint tuples.
pub fn frame(fields: &Fields) -> Frame {
    let text = |name: &str| fields.text(name).map(str::to_owned);
    Frame {
        function: text("func").unwrap_or_else(|| Frame::UNKNOWN.to_owned()),
        file: text("file"),
        line: fields.number("line"),
        path: text("fullname"),
        ..Frame::default()
    }
}

/// Frames from the innermost on, and whether there are more.
pub type Listing = (Vec<RawFrame>, bool);

pub fn raw_frame(fields: &Fields) -> RawFrame {
    RawFrame { address: fields.address("addr").unwrap_or(0), frame: frame(fields), kind: FrameKind::Machine }
}

/// The innermost `depth` frames of a thread. `run` gives `None` for a refusal.
pub async fn list_frames(
    thread: u32,
    depth: u32,
    run: &mut impl AsyncFnMut(&MiCommand) -> Result<Option<Response>, Failure>,
) -> Result<Listing, Failure> {
    let mut last = depth;
    let fields = loop {
        // On a corrupt stack gdb may refuse the whole list, and yet give its inner part.
        match run(&MiCommand::new("-stack-list-frames").in_thread(thread).numbers([0, last])).await? {
            Some(response) => break response.fields,
            None if last == 0 => break Fields::default(),
            None => last /= 2,
        }
    };
    let frames: Vec<RawFrame> = fields.list("stack").map(raw_frame).collect();
    let cut = frames.len() > last as usize;
    Ok((frames, cut))
}

/// gdb's frames under the names that the agent would give them.
pub fn backtrace(symbols: &Symbols<'_>, (mut frames, cut): Listing, python: PythonFrames) -> Backtrace {
    symbols::rename(symbols, &mut frames);
    Backtrace::new(frames, cut, python, symbols)
}

/// The node's number for a thread that `-thread-info` lists: `Thread 0x7f2a (LWP 61)`, or `process 61`.
pub fn thread_id(listed: &Fields) -> Option<ThreadId> {
    listed.text("target-id")?.split_once("LWP ")?.1.split(')').next()?.parse().ok()
}
