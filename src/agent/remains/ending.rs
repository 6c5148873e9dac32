//! How a dead rank has ended, and where its threads were then.

use super::files::Process;
use crate::agent::dump_file::FailureKind;
use crate::agent::gdb::crash_causes;
use crate::model::{Cause, CrashDetail};
use crate::observe::mpi::Family;
use crate::observe::{ThreadStack, ThreadStacks};
use crate::symbols::{Binaries, Symbols};
use crate::system;
use crate::target::{CoreTarget, Memory, Module, SignalInfo, Target};

pub struct Ending {
    /// Its threads are where signals have found them.
    pub target: CoreTarget,
    pub stacks: ThreadStacks,
    /// Of each thread, the user's frames that lie inside its handler.
    pub hidden_frames: Vec<usize>,
    /// Those of every frame, also inside the handlers.
    pub addresses: Vec<u64>,
    pub crash: Option<(Cause, Option<CrashDetail>)>,
    /// The signal by which somebody else has ended it.
    pub outside_signal: Option<i32>,
}

fn stacks(target: &CoreTarget, binaries: &Binaries) -> Option<ThreadStacks> {
    let symbols = Symbols::new(target, binaries);
    ThreadStacks::name(&symbols, ThreadStacks::unwind(&symbols), Vec::new())
}

/// The outermost frame that one of `signals` has interrupted, with what the kernel has noted of that.
fn interruption(target: &CoreTarget, thread: &ThreadStack, fatal: Option<i32>) -> Option<(usize, Option<SignalInfo>)> {
    let frames = &thread.unwound.frames;
    let at = |level: usize| {
        let words = target.words(frames[level - 1].stack_pointer.wrapping_add(target.arch().signal_frame[1]), 3)?;
        let noted = SignalInfo { number: words[0] as i32, code: words[1] as i32, address: words[2] };
        let noted = Some(noted).filter(|noted| crash_causes::is_crash(noted.number) || noted.number == libc::SIGTERM);
        let is_ours =
            level >= 2 && target.mappings().module_at(frames[level - 2].pc.address).is_some_and(Module::is_recorder);
        (is_ours || fatal.is_some()).then_some((level, noted))
    };
    (1..frames.len()).rev().filter(|&level| !frames[level].pc.is_return).find_map(at)
}

impl Ending {
    /// `None` without any thread.
    pub fn of(process: &Process, core: &CoreTarget, binaries: &Binaries) -> Option<Self> {
        let of_core =
            (!process.is_dump).then(|| (core.contents().threads[0].0, FailureKind::Signal(core.contents().signal)));
        let (failed, mut kind) = process.failure.map(|failure| (failure.thread, failure.kind)).or(of_core).unzip();
        let fatal = if let Some(FailureKind::Signal(signal)) = kind {
            Some(signal.number).filter(|&number| crash_causes::is_crash(number))
        } else {
            None
        };
        let (whole, mut threads) = (stacks(core, binaries)?, core.threads().to_vec());
        let mut has_changed = false;
        for (stack, thread) in whole.threads.iter().zip(&mut threads) {
            let is_failed = Some(thread.id) == failed;
            let Some((level, noted)) = interruption(core, stack, fatal.filter(|_| is_failed)) else { continue };
            (thread.registers, has_changed) = (Some(stack.unwound.frames[level].registers), true);
            // A handler that aborts, or raises its signal again, hides the first one.
            kind = noted.filter(|_| is_failed && !process.is_dump).map(FailureKind::Signal).or(kind);
        }
        let (target, before) = (
            core.with_threads(threads),
            whole.threads.iter().map(|thread| thread.stack.user_levels.len()).collect::<Vec<_>>(),
        );
        let addresses =
            whole.threads.iter().flat_map(|thread| &thread.unwound.frames).map(|frame| frame.pc.address).collect();
        let mut stacks = if has_changed { stacks(&target, binaries)? } else { whole };
        let hidden_frames = before
            .iter()
            .zip(&stacks.threads)
            .map(|(all, thread)| all.saturating_sub(thread.stack.user_levels.len()))
            .collect();
        let index = stacks.threads.iter().position(|thread| Some(thread.id) == failed).unwrap_or(stacks.chosen);
        let thread = &stacks.threads[index];
        let other = |cause: &str, detail: Option<CrashDetail>| Some((Cause::Other(cause.to_owned()), detail));
        let crash = match kind {
            Some(FailureKind::Signal(signal)) => of_signal(&target, thread, signal),
            Some(FailureKind::Abort(code)) => other(Cause::ABORT, Some(CrashDetail::AbortCode(code.into()))),
            Some(FailureKind::MpiError(code)) => {
                let name = Family::of(&Symbols::new(&target, binaries)).error_name(code.into());
                other(Cause::MPI_ERROR, (code != 0).then_some(CrashDetail::MpiError(name)))
            }
            Some(FailureKind::Exit(_)) if thread.stack.mpi_call().is_some() => other(Cause::MPI_ERROR, None),
            Some(FailureKind::Exit(status)) => {
                other(crash_causes::of_fortran(&thread.stack).unwrap_or(&format!("{}{status}", Cause::EXIT)), None)
            }
            Some(FailureKind::Vanished) | None => None,
        };
        stacks.chosen = if crash.is_some() { index } else { stacks.chosen };
        let signal = if let Some(FailureKind::Signal(signal)) = kind { Some(signal.number) } else { None };
        let outside_signal =
            signal.filter(|&number| crash.is_none() && ![0, libc::SIGSTOP, libc::SIGTRAP].contains(&number));
        Some(Self { target, stacks, hidden_frames, addresses, crash, outside_signal })
    }
}

fn of_signal(
    target: &CoreTarget,
    thread: &ThreadStack,
    SignalInfo { number, code, address }: SignalInfo,
) -> Option<(Cause, Option<CrashDetail>)> {
    let raises = |name: &str| ["abort", "raise", "kill", "gsignal"].iter().any(|part| name.contains(part));
    let has_raised = thread.stack.library_frames().take(6).any(|frame| raises(&frame.function));
    // MPI's handler raises again whatever it gets, and only the stack then tells where a SIGABRT came from.
    let is_own = code > 0 || has_raised || (code == libc::SI_TKILL && number != libc::SIGABRT);
    // `gcore` gives a process that it has stopped itself that of a breakpoint.
    if !crash_causes::is_crash(number) || !is_own || number == libc::SIGTRAP {
        return None;
    }
    let name = system::signal_name(number);
    let stack_end = thread.unwound.frames.first().map(|frame| frame.stack_pointer);
    let stack =
        stack_end.map(|end| (end.cast_signed(), target.word(end).is_some() || target.contents().full_length.is_some()));
    let detail = (code > 0).then(|| crash_causes::of_fault(&name, address.cast_signed(), stack)).flatten();
    Some((Cause::Signal(name), detail))
}
