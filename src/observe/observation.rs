//! Two looks at a rank, some time apart, and what they show of its progress.
//!
//! Two looks that both find `MPI_Allreduce` prove nothing. A thread is stuck only if the recorder
//! gives its call the same serial number, or if a watch on the call's return saw none.

use super::moment::Moment;
use super::mpi::{self, CallCounts, Recorded, Recorder};
use super::observers;
use super::os::traffic::Traffic;
use super::stacks::ThreadStack;
use crate::model::{EndedBy, MayProceed, NotRecorded, Observation, Progress, State, Unknown, Wait};
use crate::symbols::{CallerRegisters, POLLING_CALLS};
use crate::target::ThreadId;

/// A thread that was in a blocking call at the first look.
pub struct BlockedThread {
    pub id: ThreadId,
    name: String,
    serial: Option<i64>,
    pub return_address: Option<u64>,
    caller: Option<CallerState>,
}

impl BlockedThread {
    /// The recorder tells whether the call returns.
    pub fn is_counted(&self) -> bool {
        self.serial.is_some()
    }

    /// The word of the stack that changes soon after the call has returned.
    pub fn return_slot(&self) -> Option<u64> {
        self.caller.as_ref()?.registers.return_slot
    }
}

/// While a call lasts, its caller's registers and frames stay as they are.
struct CallerState {
    registers: CallerRegisters,
    frames: Vec<u8>,
}

impl CallerState {
    fn of(moment: &Moment<'_>, thread: &ThreadStack) -> Option<Self> {
        const FRAME_BYTES: u64 = 256 << 10;
        let registers = thread.unwound.caller_registers(thread.return_address()?)?;
        let stack = &registers.outer_stack;
        let length = stack.end.saturating_sub(stack.start).min(FRAME_BYTES);
        Some(Self { frames: moment.symbols.target.copy_up_to(stack.start, length as usize), registers })
    }

    fn agrees_with(&self, other: &Self) -> bool {
        self.registers.preserved.agrees_with(&other.registers.preserved)
            && (&self.registers.outer_stack, &self.frames) == (&other.registers.outer_stack, &other.frames)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum ReturnEvidence {
    Exact,
    /// With the caller's state, samples miss only a loop that changes none of that, and whose other calls
    /// fall between all of them.
    Sampled,
}

/// What happened between the looks.
#[derive(Clone, Default)]
pub struct Interval {
    /// The threads whose calls were watched, and not seen to return.
    pub stayed: Vec<(ThreadId, ReturnEvidence)>,
    /// The user has the rank stopped. Only threads that stayed have run.
    pub is_held: bool,
    /// A signal has stopped it, so the system did not run it.
    pub is_suspended: bool,
}

pub struct FirstLook {
    pub blocked: Vec<BlockedThread>,
    counts: Option<CallCounts>,
    traffic: Traffic,
    was_polling: bool,
}

impl FirstLook {
    pub fn at(moment: &Moment<'_>) -> Self {
        let blocked = |(thread, name): (&ThreadStack, &str)| BlockedThread {
            id: thread.id,
            name: name.to_owned(),
            serial: serial(moment, thread, name),
            return_address: thread.return_address(),
            caller: CallerState::of(moment, thread),
        };
        Self {
            blocked: moment.stacks.blocked().map(blocked).collect(),
            counts: moment.recorder.as_ref().ok().map(Recorder::counts),
            traffic: Traffic::of(moment.symbols.target, moment.stacks),
            was_polling: is_polling(moment),
        }
    }

    fn is_same_call(&self, now: &Moment<'_>, interval: &Interval, (thread, name): (&ThreadStack, &str)) -> bool {
        self.blocked.iter().filter(|first| (first.id, first.name.as_str()) == (thread.id, name)).any(|first| {
            let is_counted = first.is_counted() && first.serial == serial(now, thread, name);
            let has_stayed = |&(id, evidence): &(ThreadId, ReturnEvidence)| {
                // A look that only gdb could unwind tells the call's place, and no more.
                let is_unchanged = || {
                    let both = first.caller.as_ref().zip(CallerState::of(now, thread));
                    first.return_address == thread.return_address()
                        && both.is_none_or(|(first, now)| first.agrees_with(&now))
                };
                id == thread.id && (evidence == ReturnEvidence::Exact || is_unchanged())
            };
            interval.stayed.iter().any(has_stayed) || (!interval.is_held && (is_counted || interval.is_suspended))
        })
    }

    fn progress(&self, now: &Moment<'_>, interval: &Interval) -> Progress {
        let counts = self.counts.zip(now.recorder.as_ref().ok().map(Recorder::counts));
        let blocked = now.stacks.blocked().count();
        let same = now.stacks.blocked().filter(|&call| self.is_same_call(now, interval, call)).count();
        match counts {
            _ if now.recorder.as_ref().is_ok_and(Recorder::is_finalized) && !interval.is_held => Progress::Finished,
            Some((before, now)) if now.returned != before.returned && !interval.is_held => Progress::Returning,
            _ if blocked > 0 && same == blocked && same == self.blocked.len() => Progress::Stuck,
            _ if interval.is_held => Progress::Held,
            _ if same < self.blocked.len() => Progress::Returning,
            _ if blocked > 0 => Progress::Entered,
            Some((before, now)) if now.begun != before.begun => Progress::Polling,
            _ if self.was_polling || is_polling(now) => Progress::Polling,
            _ => Progress::Outside,
        }
    }

    /// With the second look.
    pub fn conclude(&self, now: &Moment<'_>, interval: &Interval) -> Observation {
        let recorded = match now.stacks.blocked().find_map(|(thread, _)| thread.stack.callback_of()) {
            Some(outer) => Err(NotRecorded::Callback(outer)),
            None => {
                now.recorder.as_ref().map_err(Clone::clone).and_then(|recorder| Recorded::read(recorder, now.symbols))
            }
        };
        let mut progress = self.progress(now, interval);
        let thread = if progress == Progress::Outside { working_thread(now) } else { now.stacks.chosen_thread() };
        let (mut waits, mut may_proceed, mut poller) = (Vec::new(), None, None);
        match progress {
            Progress::Stuck => {
                let is_sampled = interval.stayed.iter().any(|&(_, evidence)| evidence == ReturnEvidence::Sampled);
                for (thread, name) in now.stacks.blocked() {
                    let (mut call, bulk) = mpi::blocking_call(now.symbols, recorded.as_ref().ok(), thread, name);
                    call.unknown = call.unknown.or(is_sampled.then_some(Unknown::Return));
                    waits.push(Wait::Mpi(call));
                    may_proceed = may_proceed.or(bulk.map(MayProceed::Bulk));
                }
            }
            Progress::Polling => {
                let polls =
                    recorded.as_ref().ok().zip(self.counts).map(|(recorded, before)| recorded.polls(before.begun));
                let polls = polls.unwrap_or_default();
                if matches!(&polls[..], [(call, site)] if mpi::only_polls(now.symbols, call, *site)) {
                    (progress, poller) = (Progress::Stuck, Some(thread.id));
                }
                waits.extend(polls.into_iter().map(|(call, _)| Wait::Mpi(call)));
            }
            Progress::Outside if interval.is_suspended => waits.push(Wait::Suspended),
            Progress::Outside => waits.extend(observers::wait_of(now.symbols, thread)),
            _ => {}
        }
        if progress == Progress::Stuck {
            let other = lively_thread(now, poller).map(|thread| MayProceed::Thread(thread.frame().cloned()));
            let flow =
                Traffic::of(now.symbols.target, now.stacks).flowed_since(self.traffic).then_some(MayProceed::MovesData);
            may_proceed = interval.is_suspended.then_some(MayProceed::Suspended).or(other).or(flow).or(may_proceed);
        }
        let state = match progress {
            _ if interval.is_held => State::Stopped,
            Progress::Stuck => State::Waiting,
            _ => State::Running,
        };
        Observation {
            waits,
            may_proceed,
            ledger: recorded.map(|recorded| recorded.ledger()),
            callback_of: now.stacks.threads.iter().find_map(|thread| thread.stack.callback_of()),
            ..Observation::new(thread.stack.place(state, None).into(), progress)
        }
    }
}

fn serial(moment: &Moment<'_>, thread: &ThreadStack, name: &str) -> Option<i64> {
    Some(moment.recorder.as_ref().ok()?.call_of(thread.id, name)?.serial)
}

fn is_polling(moment: &Moment<'_>) -> bool {
    let mut calls = moment.stacks.threads.iter().filter_map(|thread| thread.stack.mpi_call.as_ref());
    calls.any(|(_, name)| POLLING_CALLS.contains(&name.as_str()))
}

/// Whether only another thread of the process can wake this one.
fn is_parked(moment: &Moment<'_>, thread: &ThreadStack) -> bool {
    observers::wait_of(moment.symbols, thread).is_some_and(|wait| wait.ended_by() == EndedBy::OwnThreads)
}

/// The thread that gives the rank its place, unless that only waits for another of the user's.
fn working_thread<'a>(moment: &Moment<'a>) -> &'a ThreadStack {
    let chosen = moment.stacks.chosen_thread();
    let works = |thread: &&ThreadStack| thread.frame().is_some() && !is_parked(moment, thread);
    std::iter::once(chosen).chain(&moment.stacks.threads).find(works).unwrap_or(chosen)
}

/// A thread of the user's that is in no blocking call, and that may make one.
fn lively_thread<'a>(moment: &Moment<'a>, poller: Option<ThreadId>) -> Option<&'a ThreadStack> {
    let may_call = || match &moment.recorder {
        Ok(recorder) => recorder.is_multiple(),
        Err(_) => moment.symbols.program_calls(|call| call == "MPI_Init_thread"),
    };
    let is_lively = |thread: &&ThreadStack| {
        (thread.is_main || thread.frame().is_some())
            && Some(thread.id) != poller
            && thread.stack.blocking_call().is_none()
            && !is_parked(moment, thread)
    };
    moment.stacks.threads.iter().find(is_lively).filter(|_| may_call())
}
