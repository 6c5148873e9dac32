//! A process's main interpreter: its threads' frames, its modules, and an exception that nobody has caught.

use std::iter::successors;

use super::frame::PythonFrame;
use super::layout::Layout;
use super::object::Object;
use crate::model::{Frame, limits};
use crate::target::{Memory, ThreadId};

const MOST_THREADS: usize = 4096;
/// Where glibc keeps a thread's number behind its `pthread_t`: on x86-64, and on the other processors.
const THREAD_NUMBERS: [u64; 2] = [0x2d0, 0xd0];

/// A frame's place, and its address.
pub type PlacedFrame = (Frame, u64);

#[derive(Clone, Copy)]
pub struct Python<'a> {
    runtime: Object<'a>,
}

impl<'a> Python<'a> {
    pub fn new(memory: &'a dyn Memory, layout: &'a Layout, runtime: u64) -> Self {
        Self { runtime: Object { address: runtime, memory, layout } }
    }

    /// `None` before the script starts, and once the interpreter is finalised.
    fn state(self) -> Option<Object<'a>> {
        self.runtime.field(self.runtime.layout.main_interpreter)
    }

    pub fn is_alive(self) -> bool {
        self.state().is_some()
    }

    fn threads(self) -> impl Iterator<Item = Object<'a>> {
        let first = self.state().and_then(|state| state.field(state.layout.first_thread));
        successors(first, |thread| thread.field(8)).take(MOST_THREADS)
    }

    /// Whether the memory fits the layout: a thread points back at its interpreter.
    pub fn is_consistent(self) -> bool {
        self.threads().next().is_none_or(|thread| thread.word(16) == self.state().map(|state| state.address))
    }

    pub fn frame_at(self, address: u64) -> Option<PythonFrame<'a>> {
        self.runtime.at(address).map(PythonFrame)
    }

    /// A thread's frames from the innermost on, in one list for each call of the interpreter's loop.
    /// `thread` is the number that it has for itself.
    pub fn frames_of(self, thread: ThreadId) -> Vec<Vec<PlacedFrame>> {
        let layout = self.runtime.layout;
        let is_it = |state: &Object<'_>| {
            // Until 3.11.3, the state's own number stays the parent's in a forked child.
            let by_handle = THREAD_NUMBERS.map(|offset| state.field(layout.thread.handle)?.half_word(offset));
            let own = state.half_word(layout.thread.handle + 8).filter(|_| layout.minor >= 11);
            own == Some(thread.cast_unsigned()) || by_handle.contains(&Some(thread.cast_unsigned()))
        };
        let innermost = |state: Object<'a>| {
            let (first, second) = layout.thread.frame;
            second.into_iter().try_fold(state.field(first)?, Object::field).map(PythonFrame)
        };
        let frames = successors(self.threads().filter(is_it).find_map(innermost), |frame| frame.previous());
        let frames: Vec<PythonFrame<'_>> = frames.take(4 * limits::FRAMES).collect();
        let placed = |call: &[PythonFrame<'_>]| {
            call.iter().filter_map(|frame| Some((frame.place()?, frame.0.address))).collect()
        };
        frames.split_inclusive(|frame| frame.is_called_from_c()).map(placed).collect()
    }

    /// The variables of `sys`. Their place in the interpreter's state differs from build to build.
    fn system(self) -> Option<Object<'a>> {
        let state = self.state()?;
        let is_small = |object: &Object<'_>| object.class_name() == "dict" && object.length() < Some(1000);
        (0..1100)
            .filter_map(|index| state.field(8 * index))
            .filter(is_small)
            .find(|dict| dict.get("getrecursionlimit").is_some())
    }

    /// By their names.
    pub fn modules(self) -> Option<Object<'a>> {
        self.system()?.get("modules")
    }

    /// The last exception that has reached the top.
    pub fn last_exception(self) -> Option<Object<'a>> {
        self.system()?.get("last_value").filter(|value| value.is_a("BaseException"))
    }

    /// Its frames, from the innermost on.
    pub fn last_traceback(self) -> Vec<PlacedFrame> {
        let first =
            self.system().and_then(|system| system.get("last_traceback")).filter(|first| first.is_a("traceback"));
        let placed = |entry: Object<'a>| {
            let object = entry.field(24)?;
            let frame = PythonFrame(if entry.layout.minor < 11 { object } else { object.field(24)? });
            Some((frame.place_at(entry.half_word(32)?.into())?, frame.0.address))
        };
        let mut frames: Vec<PlacedFrame> =
            successors(first, |entry| entry.field(16)).take(16 * limits::FRAMES).filter_map(placed).collect();
        frames.reverse();
        frames
    }
}
