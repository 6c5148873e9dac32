//! Two looks at a rank, some time apart, and what they show of its conduct.
//!
//! Two looks that both find `MPI_Allreduce` prove nothing. A thread is stuck only if the recorder
//! gives its call the same serial number, or if a watch on the call's return saw none.

pub mod returns;
mod signs;
pub mod start;

use std::sync::Arc;

use nix::unistd::Pid;

use self::signs::Traffic;
use super::arguments;
use super::glimpse::{Glimpse, Thread};
use super::rank::Context;
use super::recorder::{Recorded, Recorder};
use super::stack::{POLLING_CALLS, Symboliser};
use super::tracee::HoldError;
use crate::model::{Conduct, Leeway, MpiCall, Rank, Sighting, Situation, State};
use crate::wire::{Answer, Operation, Outcome};

const SAMPLED: &str = "only samples show that it has not returned, since pdbg can set no perf_event_open counter";

/// A rank at one moment.
pub struct Look<'a> {
    pid: Pid,
    glimpse: &'a Glimpse,
    recorder: Result<Recorder, String>,
    context: &'a Context,
}

impl<'a> Look<'a> {
    pub fn new(rank: Rank, pid: Pid, glimpse: &'a Glimpse, context: &'a Context) -> Self {
        let recorder =
            Recorder::find(&glimpse.space, &context.binaries).and_then(|recorder| match recorder.identity() {
                (own, _) if own == i64::from(rank) => Ok(recorder),
                (own, size) => Err(format!("MPI takes it for rank {own} of {size}")),
            });
        Self { pid, glimpse, recorder, context }
    }

    fn blocked(&self) -> impl Iterator<Item = (&'a Thread, &'a str)> + Clone + use<'a> {
        self.glimpse.threads.iter().filter_map(|thread| Some((thread, thread.stack.blocking_call()?)))
    }

    fn serial(&self, thread: &Thread, name: &str) -> Option<i64> {
        self.recorder.as_ref().ok()?.instance(thread.id, name)
    }

    /// Reads the sources that the second look will need while it holds the rank.
    pub fn read_ahead(&self) {
        for caller in self.blocked().filter_map(|(thread, _)| thread.caller()).filter(|_| self.recorder.is_err()) {
            arguments::read_ahead(&caller, &self.glimpse.space, self.context);
        }
    }

    fn is_polling(&self) -> bool {
        let mut calls = self.glimpse.threads.iter().filter_map(|thread| thread.stack.mpi_call.as_ref());
        calls.any(|(_, name)| POLLING_CALLS.contains(&name.as_str()))
    }

    fn traffic(&self) -> Traffic {
        Traffic::of(self.pid, self.blocked().map(|(thread, _)| thread))
    }

    /// The thread that gives the rank its place, unless that only waits for another of the user's.
    fn working_thread(&self) -> &'a Thread {
        let place = self.glimpse.place_thread();
        let works = |thread: &&Thread| !thread.stack.user_levels.is_empty() && !signs::is_parked(self.pid, thread);
        std::iter::once(place).chain(&self.glimpse.threads).find(works).unwrap_or(place)
    }

    /// A thread of the user's that is in no blocking call, and that may make one.
    fn lively_thread(&self, poller: Option<Pid>) -> Option<&'a Thread> {
        let may_call = || match &self.recorder {
            Ok(recorder) => recorder.is_multiple(),
            Err(_) => self.glimpse.space.program_calls(|call| call == "MPI_Init_thread", &self.context.binaries),
        };
        let is_lively = |thread: &&Thread| {
            let is_users = thread.id == self.pid || !thread.stack.user_levels.is_empty();
            is_users
                && Some(thread.id) != poller
                && thread.stack.blocking_call().is_none()
                && !signs::is_parked(self.pid, thread)
        };
        self.glimpse.threads.iter().find(is_lively).filter(|_| may_call())
    }
}

/// A call that a thread was in at the first look.
struct Instance {
    thread: Pid,
    name: String,
    serial: Option<i64>,
}

pub struct Watch {
    instances: Vec<Instance>,
    counts: Option<(i64, i64)>,
    traffic: Traffic,
    was_polling: bool,
}

/// What happened between the looks.
#[derive(Default)]
pub struct Interval {
    /// The threads whose calls were watched, and did not return.
    pub stayed: Vec<Pid>,
    /// Only samples show that.
    pub is_sampled: bool,
    /// The user has the rank stopped. Only threads that stayed have run.
    pub is_held: bool,
    /// A signal has stopped it, so the system did not run it.
    pub is_suspended: bool,
}

impl Watch {
    pub fn begin(look: &Look<'_>) -> Self {
        let instance = |(thread, name): (&Thread, &str)| Instance {
            thread: thread.id,
            name: name.to_owned(),
            serial: look.serial(thread, name),
        };
        Self {
            instances: look.blocked().map(instance).collect(),
            counts: look.recorder.as_ref().ok().map(Recorder::counts),
            traffic: look.traffic(),
            was_polling: look.is_polling(),
        }
    }

    /// The threads whose returns are to be watched for: those that the recorder does not count, or `all`.
    pub fn threads<'a>(&self, look: &Look<'a>, all: bool) -> Vec<&'a Thread> {
        let is_wanted = |thread: &&Thread| {
            self.instances.iter().any(|instance| instance.thread == thread.id && (all || instance.serial.is_none()))
        };
        look.blocked().map(|(thread, _)| thread).filter(is_wanted).collect()
    }

    fn is_same(&self, look: &Look<'_>, interval: &Interval, (thread, name): (&Thread, &str)) -> bool {
        self.instances.iter().any(|first| {
            let is_counted = first.serial.is_some() && first.serial == look.serial(thread, name);
            (first.thread, first.name.as_str()) == (thread.id, name)
                && (interval.stayed.contains(&thread.id)
                    || (!interval.is_held && (is_counted || interval.is_suspended)))
        })
    }

    fn conduct(&self, look: &Look<'_>, interval: &Interval) -> Conduct {
        let counts = self.counts.zip(look.recorder.as_ref().ok().map(Recorder::counts));
        let same = look.blocked().filter(|&call| self.is_same(look, interval, call)).count();
        let is_blocked = look.blocked().next().is_some();
        match counts {
            _ if look.recorder.as_ref().is_ok_and(Recorder::is_finalized) && !interval.is_held => Conduct::Finished,
            Some((before, now)) if now.1 != before.1 && !interval.is_held => Conduct::Returning,
            _ if is_blocked && same == look.blocked().count() && same == self.instances.len() => Conduct::Stuck,
            _ if interval.is_held => Conduct::Held,
            _ if same < self.instances.len() => Conduct::Returning,
            _ if is_blocked => Conduct::Entered,
            Some((before, now)) if now.0 != before.0 => Conduct::Polling,
            _ if self.was_polling || look.is_polling() => Conduct::Polling,
            _ => Conduct::Outside,
        }
    }

    pub fn finish(&self, look: &Look<'_>, interval: Interval) -> Sighting {
        let Look { pid, glimpse, context, .. } = *look;
        let symboliser = Symboliser { space: &glimpse.space, binaries: &context.binaries };
        // The recorder sees only the outermost call, so its counts say nothing of one made in a callback.
        let recorded = match look.blocked().find_map(|(thread, _)| thread.stack.callback_of()) {
            Some(outer) => Err(format!("the calls in a callback of {outer} are not recorded")),
            None => look.recorder.as_ref().map(|recorder| recorder.read(&symboliser)).map_err(String::clone),
        };
        let conduct = self.conduct(look, &interval);
        let thread = if conduct == Conduct::Outside { look.working_thread() } else { glimpse.place_thread() };
        let mut sighting = Sighting {
            ledger: recorded.as_ref().map(Recorded::ledger).map_err(String::clone),
            callback_of: glimpse.threads.iter().find_map(|thread| thread.stack.callback_of()),
            ..Sighting::new(Arc::new(thread.stack.situation(State::Running, None)), conduct)
        };
        let recorded = recorded.ok();
        let mut poller = None;
        match conduct {
            Conduct::Stuck => {
                for (thread, name) in look.blocked() {
                    let place = thread.stack.user_frame(0).map(|(_, frame)| frame);
                    let (mut call, bulk) =
                        match recorded.as_ref().and_then(|recorded| recorded.waiting(thread.id, name, place)) {
                            Some(call) => (call, None),
                            None => arguments::read(name, place, thread.caller().as_ref(), &glimpse.space, context),
                        };
                    call.doubt = call.doubt.or(interval.is_sampled.then(|| SAMPLED.to_owned()));
                    sighting.calls.push(call);
                    sighting.leeway = sighting.leeway.or(bulk.map(Leeway::Bulk));
                }
            }
            Conduct::Polling => {
                let polls =
                    recorded.zip(self.counts).map(|(recorded, (since, _))| recorded.polls(since)).unwrap_or_default();
                let is_wait = |call: &MpiCall, site: u64| {
                    call.place
                        .as_ref()
                        .is_some_and(|frame| arguments::only_polls(&call.name, frame, site, &glimpse.space, context))
                };
                if matches!(&polls[..], [(call, site)] if is_wait(call, *site)) {
                    (sighting.conduct, poller) = (Conduct::Stuck, Some(thread.id));
                }
                sighting.calls = polls.into_iter().map(|(call, _)| call).collect();
            }
            _ => {}
        }
        if sighting.conduct == Conduct::Stuck {
            let other = look
                .lively_thread(poller)
                .map(|thread| Leeway::Thread(thread.stack.user_frame(0).map(|(_, frame)| frame.clone())));
            let flow = look.traffic().flowed_since(self.traffic).then_some(Leeway::MovesData);
            let suspended =
                || Leeway::Suspended("a signal such as SIGSTOP has stopped it; SIGCONT resumes it".to_owned());
            sighting.leeway = interval.is_suspended.then(suspended).or(other).or(flow).or(sighting.leeway);
        } else if conduct == Conduct::Outside {
            let occupation =
                if interval.is_suspended { "is stopped by a signal" } else { signs::occupation(pid, thread) };
            sighting.detail = Some(occupation.to_owned());
        }
        let state = match sighting.conduct {
            _ if interval.is_held => State::Stopped,
            Conduct::Stuck => State::Waiting,
            _ => State::Running,
        };
        Sighting { situation: Arc::new(Situation { state, ..Situation::clone(&sighting.situation) }), ..sighting }
    }
}

/// What can be said of a rank that cannot be stopped.
pub fn out_of_reach(operation: &Operation, error: &HoldError) -> Outcome {
    let (conduct, detail) = match (operation, error) {
        (Operation::Sight, HoldError::InKernel(wait)) => (Conduct::Outside, wait),
        (Operation::Sight, HoldError::Failed(why)) => (Conduct::Unseen, why),
        _ => return Err(error.to_string()),
    };
    let sighting = Sighting::new(Arc::new(Situation::bare(State::Running)), conduct);
    Ok(Answer::Sighting(Box::new(Sighting { detail: Some(detail.clone()), ..sighting })))
}
