//! Threads that are inside their handler of a fatal signal.

use nix::sys::signal::Signal;

use crate::model::{Cause, RankPlace, State};
use crate::observe::stacks::ThreadStack;
use crate::symbols::{self, Backtrace, PythonFrames, Symbols};

const FATAL: [Signal; 5] = [Signal::SIGSEGV, Signal::SIGBUS, Signal::SIGFPE, Signal::SIGILL, Signal::SIGABRT];

/// Where the thread was when it got the first such signal.
pub fn crash_of(symbols: &Symbols<'_>, thread: &ThreadStack) -> Option<RankPlace> {
    let (target, frames) = (symbols.target, &thread.unwound.frames);
    let signal_at = |level: usize| {
        let (frame, [mask_at, info_at]) = (frames[level - 1].stack_pointer, target.arch().signal_frame);
        let newly_blocked = target.kernel()?.blocked_signals(thread.id) & !target.word(frame.wrapping_add(mask_at))?;
        let blocked: Vec<Signal> =
            FATAL.into_iter().filter(|&signal| newly_blocked >> (signal as i32 - 1) & 1 == 1).collect();
        // The kernel notes the signal only for a handler that asks for that. Most others run with it blocked.
        let noted = FATAL.into_iter().find(|&signal| target.word(frame.wrapping_add(info_at)) == Some(signal as u64));
        if let [only] = blocked[..] { Some(only) } else { noted }
    };
    let (level, signal) = (1..frames.len())
        .rev()
        .filter(|&level| !frames[level].pc.is_return)
        .find_map(|level| Some((level, signal_at(level)?)))?;
    // The handler of `--check heap` is only telling its finding.
    if symbols.symbol_at(frames[0].pc.address) == Some("pdbg_found") {
        return None;
    }
    let python = PythonFrames::of(symbols, thread.id, thread.is_main);
    let stack =
        Backtrace::new(symbols::frames(symbols, &thread.unwound.pcs()[level..]), thread.stack.cut, python, symbols);
    Some(stack.place(State::Crashed, Some(Cause::Signal(signal.as_str().to_owned()))))
}
