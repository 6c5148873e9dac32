//! Two looks at a rank, some time apart, and what they show of its progress.
//!
//! Two looks that both find `MPI_Allreduce` prove nothing. A thread is stuck only if the recorder
//! gives its call the same serial number, or if a watch on the call's return saw none.

use super::moment::Moment;
use super::mpi::{self, CallCounts, LibraryState, Recorded, Recorder};
use super::os::signal_handlers;
use super::os::traffic::Traffic;
use super::stacks::{CallerState, ThreadStack};
use super::tasks::{Comparison, Tasks};
use super::{milestones, other_calls, python};
use crate::model::{
    CallKind, Cause, CrashDetail, MayProceed, Needs, NotRecorded, Observation, Progress, RankPlace, State, Task,
    Unknown, Wait,
};
use crate::symbols::POLLING_CALLS;
use crate::target::{KernelView, ThreadId};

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
    /// Nothing but the two looks has stopped it.
    pub is_undisturbed: bool,
    /// For a single look: how long a call must have lasted.
    pub hang_after: std::time::Duration,
}

pub struct FirstLook {
    pub blocked: Vec<BlockedThread>,
    counts: Option<CallCounts>,
    traffic: Traffic,
    was_polling: bool,
    tasks: Tasks,
    crash: Option<RankPlace>,
}

impl FirstLook {
    pub fn at(moment: &Moment<'_>) -> Self {
        let blocked = |(thread, name): (&ThreadStack, &str)| BlockedThread {
            id: thread.id,
            name: name.to_owned(),
            serial: serial(moment, thread, name),
            return_address: thread.return_address(),
            caller: caller_state(moment, thread),
        };
        Self {
            blocked: moment.stacks.blocked().map(blocked).collect(),
            counts: moment.recorder.as_ref().ok().map(Recorder::counts),
            traffic: Traffic::of(moment.symbols, moment.stacks),
            was_polling: is_polling(moment),
            tasks: Tasks::at(moment),
            crash: crash_in_handler(moment),
        }
    }

    /// As if it had been taken some calls earlier.
    pub fn before_its_polls(self) -> Self {
        const POLLS: i64 = 16;
        Self { counts: self.counts.map(|counts| CallCounts { begun: counts.begun - POLLS, ..counts }), ..self }
    }

    fn is_same_call(&self, now: &Moment<'_>, interval: &Interval, (thread, name): (&ThreadStack, &str)) -> bool {
        self.blocked.iter().filter(|first| (first.id, first.name.as_str()) == (thread.id, name)).any(|first| {
            let is_counted = first.is_counted() && first.serial == serial(now, thread, name);
            let has_stayed = |&(id, evidence): &(ThreadId, ReturnEvidence)| {
                // A look that only gdb could unwind tells the call's place, and no more.
                let is_unchanged = || {
                    let both = first.caller.as_ref().zip(caller_state(now, thread));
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

        let library = now
            .symbols
            .mappings()
            .recorder()
            .is_none()
            .then(|| LibraryState::read(now.symbols, now.stacks, now.rank))
            .flatten();
        let tasks = Tasks::at(now);
        let thread =
            if progress == Progress::Outside { working_thread(now, &tasks) } else { now.stacks.chosen_thread() };
        let (mut calls, mut may_proceed, mut poller) = (Vec::new(), None, None);
        match progress {
            Progress::Stuck => {
                let is_sampled = interval.stayed.iter().any(|&(_, evidence)| evidence == ReturnEvidence::Sampled);
                for (thread, name) in now.stacks.blocked() {
                    let (mut call, bulk) = match CallKind::is_mpi(name) {
                        true => mpi::blocking_call(now, recorded.as_ref().ok(), library.as_ref(), thread, name),
                        false => (other_calls::blocking_call(now.symbols, thread, name), None),
                    };
                    call.unknown = call.unknown.or(is_sampled.then_some(Unknown::Return));
                    calls.push(call);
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
                calls.extend(polls.into_iter().map(|(call, _)| call));
            }
            _ => {}
        }
        if progress == Progress::Stuck {
            let other = lively_thread(now, &tasks, poller).map(|thread| MayProceed::Thread(thread.frame().cloned()));
            let flow = Traffic::of(now.symbols, now.stacks).flowed_since(self.traffic).then_some(MayProceed::MovesData);
            may_proceed = interval.is_suspended.then_some(MayProceed::Suspended).or(other).or(flow).or(may_proceed);
        }
        let state = match progress {
            _ if interval.is_held => State::Stopped,
            Progress::Stuck => State::Waiting,
            _ => State::Running,
        };
        let since =
            Comparison { before: &self.tasks, is_held: interval.is_held, is_undisturbed: interval.is_undisturbed };
        let (chain, has_free_task) = chain_of_tasks(now, &tasks, since, (progress, thread), interval.is_suspended);
        let is_at_rest = matches!(progress, Progress::Outside | Progress::Polling | Progress::Finished);
        let is_recorded = recorded.is_ok();
        let ledger = recorded
            .map(|recorded| recorded.ledger())
            .or_else(|why| library.and_then(|library| library.ledger(&calls)).ok_or(why));
        let is_still = is_at_rest
            && (interval.is_suspended || tasks.are_still(since, progress == Progress::Polling && is_recorded));
        // The time for which the user has held it says nothing.
        let ages = now.recorder.as_ref().ok().filter(|_| !interval.is_held).and_then(Recorder::ages);
        let in_handler = crash_in_handler(now).filter(|crash| self.crash.as_ref() == Some(crash));
        let (crash, detail) =
            in_handler.map(|place| (place, CrashDetail::HandlerHangs)).or_else(|| exception(now)).unzip();
        Observation {
            calls,
            tasks: chain,
            has_free_task,
            held_locks: now.symbols.target.kernel().map(KernelView::held_locks).unwrap_or_default(),
            is_still,
            milestones: if is_still || progress == Progress::Stuck {
                milestones::of(now.symbols, thread)
            } else {
                Vec::new()
            },
            may_proceed,
            ledger,
            callback_of: now.stacks.threads.iter().find_map(|thread| thread.stack.callback_of()),
            crash: detail.or_else(|| super::last_words::of(now)),
            seconds: ages.map(|ages| (ages.of_wait(now.stacks.blocked().next().is_some()) / 1_000_000_000) as u32),
            has_ended_script: python::has_ended_script(now.symbols),
            ..Observation::new(crash.unwrap_or_else(|| thread.stack.place(state, None)).into(), progress)
        }
    }
}

/// What holds the rank up outside MPI, and whether another of its tasks can move.
fn chain_of_tasks(
    now: &Moment<'_>,
    tasks: &Tasks,
    since: Comparison<'_>,
    (progress, working): (Progress, &ThreadStack),
    is_suspended: bool,
) -> (Vec<Task>, bool) {
    let (mut chain, has_free_task) = match progress {
        Progress::Stuck => tasks.beside_mpi(since),
        Progress::Outside | Progress::Held | Progress::Finished if now.stacks.blocked().next().is_none() => {
            tasks.behind(working.id, since)
        }
        _ => (Vec::new(), true),
    };
    if is_suspended {
        chain.truncate(usize::from(progress != Progress::Stuck));
        let suspended = |task: Task| Task { wait: Some(Wait::Suspended), needs: Needs::NoTask, is_sure: false, ..task };
        return (chain.into_iter().map(suspended).collect(), true);
    }
    // A thread that calls MPI meanwhile may free the rank that this one waits for.
    for task in chain.iter_mut().filter(|task| task.needs_rank()) {
        task.is_sure &= !(has_free_task && may_call_from_any_thread(now));
    }
    (chain, has_free_task)
}

fn caller_state(moment: &Moment<'_>, thread: &ThreadStack) -> Option<CallerState> {
    thread.caller_state(moment.symbols.target, thread.return_address()?)
}

fn crash_in_handler(moment: &Moment<'_>) -> Option<RankPlace> {
    moment.stacks.threads.iter().find_map(|thread| signal_handlers::crash_of(moment.symbols, thread))
}

fn exception(moment: &Moment<'_>) -> Option<(RankPlace, CrashDetail)> {
    let stack = &moment.stacks.threads.first()?.stack;
    let detail = python::uncaught_exception(moment.symbols, stack)?;
    let place = stack.place(State::Crashed, Some(Cause::Other(Cause::EXCEPTION.to_owned())));
    Some((RankPlace { call: None, ..place }, detail))
}

fn serial(moment: &Moment<'_>, thread: &ThreadStack, name: &str) -> Option<i64> {
    Some(moment.recorder.as_ref().ok()?.call_of(thread.id, name)?.serial)
}

fn is_polling(moment: &Moment<'_>) -> bool {
    let mut calls = moment.stacks.threads.iter().filter_map(|thread| thread.stack.communication.as_ref());
    calls.any(|(_, name)| POLLING_CALLS.contains(&name.as_str()))
}

/// The thread that gives the rank its place, unless that only waits for another of the user's.
fn working_thread<'a>(moment: &Moment<'a>, tasks: &Tasks) -> &'a ThreadStack {
    let chosen = moment.stacks.chosen_thread();
    let works = |thread: &&ThreadStack| thread.frame().is_some() && !tasks.is_parked(thread.id);
    std::iter::once(chosen).chain(&moment.stacks.threads).find(works).unwrap_or(chosen)
}

fn may_call_from_any_thread(moment: &Moment<'_>) -> bool {
    match &moment.recorder {
        Ok(recorder) => recorder.is_multiple(),
        Err(_) => moment.symbols.program_calls(|call| call == "MPI_Init_thread"),
    }
}

/// A thread of the user's that is in no blocking call, and that may make one.
fn lively_thread<'a>(moment: &Moment<'a>, tasks: &Tasks, poller: Option<ThreadId>) -> Option<&'a ThreadStack> {
    let is_lively = |thread: &&ThreadStack| {
        (thread.is_main || thread.frame().is_some())
            && Some(thread.id) != poller
            && thread.stack.blocking_call().is_none()
            && !tasks.is_parked(thread.id)
    };
    moment.stacks.threads.iter().find(is_lively).filter(|_| may_call_from_any_thread(moment))
}
