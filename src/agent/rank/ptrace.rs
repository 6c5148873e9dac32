//! A rank that has no gdb, and that the agent holds for the user.

use nix::sys::ptrace::Options;
use nix::unistd::Pid;

use super::observed::out_of_reach;
use super::unwinding::capture;
use crate::agent::capture::Capture;
use crate::agent::context::Context;
use crate::agent::held_requests;
use crate::agent::tracee::{Change, HoldError, Tracee};
use crate::agent::watch::Watch;
use crate::model::{Activity, Cause, Position, Rank, RankPlace, RankStatus, State};
use crate::observe::{Interval, ReturnEvidence};
use crate::target::{LiveTarget, ThreadId};
use crate::wire::rank_requests::{NeedsGdb, StartGdb};
use crate::wire::{RankAnswer, RankQuery, answers};

enum Hold {
    /// Its stacks are yet to be read.
    New,
    /// It is busy in the kernel, and stops when that is over.
    Delayed(HoldError),
    Stopped(Capture),
    /// It runs until one of its MPI calls returns. To the user it is stopped all along.
    InCall(Capture),
}

pub struct PtraceRank {
    rank: Rank,
    process: Pid,
    pub tracee: Tracee,
    hold: Hold,
    watch: Option<Watch>,
    stayed: Vec<(ThreadId, ReturnEvidence)>,
}

impl PtraceRank {
    /// `stop` must follow.
    pub fn seize(rank: Rank, process: Pid) -> Result<Self, HoldError> {
        let tracee = Tracee::seize(process, Options::empty())?;
        Ok(Self { rank, process, tracee, hold: Hold::New, watch: None, stayed: Vec::new() })
    }

    /// After its tracee was let go. A sample that is being taken has the rank for a moment.
    pub async fn seize_again(&mut self) -> Result<(), HoldError> {
        let mut tries = 0..200;
        *self = loop {
            match Self::seize(self.rank, self.process) {
                Err(_) if tries.next().is_some() => tokio::time::sleep(std::time::Duration::from_millis(10)).await,
                seized => break seized?,
            }
        };
        Ok(())
    }

    pub fn status(&self) -> RankStatus {
        let place = match &self.hold {
            Hold::Stopped(capture) | Hold::InCall(capture) => capture.stacks.place(State::Stopped),
            Hold::New | Hold::Delayed(_) => RankPlace::bare(State::Running),
        };
        RankStatus::new(place, Activity::Idle)
    }

    pub fn delay(&self) -> Option<&HoldError> {
        if let Hold::Delayed(delay) = &self.hold { Some(delay) } else { None }
    }

    /// Stops the rank, if it runs, and reads its stacks.
    pub async fn stop(&mut self, context: &Context) -> Result<(), String> {
        if matches!(self.hold, Hold::Stopped(_)) || (self.delay().is_some() && !self.tracee.is_stopped()) {
            return Ok(());
        }
        self.hold = match self.tracee.stop_every_thread().await {
            Ok(()) => {
                self.stayed = self.watch.as_mut().map(Watch::stop_watching).unwrap_or_default();
                Hold::Stopped(capture(context, self.rank, &self.tracee, LiveTarget::of(self.process)).await?)
            }
            Err(HoldError::Failed(why)) => return Err(why),
            Err(delay) => Hold::Delayed(delay),
        };
        Ok(())
    }

    /// After `stop`. `None` if the query needs a gdb.
    pub async fn perform(
        &mut self,
        query: &RankQuery,
        position: Position,
        context: &Context,
    ) -> Option<Result<Vec<RankAnswer>, String>> {
        let Hold::Stopped(capture) = &self.hold else {
            return Some(out_of_reach(query, self.delay().cloned().unwrap_or(HoldError::InKernel(None))));
        };
        if let Some(outcome) = held_requests::perform(context, self.rank, capture, position, query).await {
            return Some(outcome);
        }
        Some(Ok(match query {
            _ if query.may_do_without_gdb() => answers(&StartGdb {}, [NeedsGdb]),
            RankQuery::BeginObservation(request) => {
                let mut watch = Watch::begin(context, self.rank, capture).await;
                let calls = if self.tracee.is_suspended { Some(0) } else { watch.stop_at_returns(&*capture.target) };
                (self.watch, self.stayed) = (Some(watch), Vec::new());
                if calls > Some(0) {
                    self.hold = Hold::InCall(capture.clone());
                    self.tracee.threads().into_iter().for_each(|thread| self.tracee.resume(thread));
                }
                answers(request, calls.is_none().then_some(NeedsGdb))
            }
            RankQuery::EndObservation(request) => {
                let stayed = std::mem::take(&mut self.stayed);
                let interval = Interval {
                    stayed,
                    is_held: true,
                    is_suspended: self.tracee.is_suspended,
                    is_undisturbed: true,
                    ..Interval::default()
                };
                answers(
                    request,
                    [Watch::end(self.watch.take().as_ref(), context, self.rank, capture, interval).await.into()],
                )
            }
            _ => return None,
        }))
    }

    /// Waits until the rank has ended, with this cause, or `stop` is due. Safe to cancel.
    pub async fn next_event(&mut self) -> Option<Cause> {
        loop {
            match (self.tracee.next_change().await, &self.hold) {
                ((thread, Change::Ended(cause)), _) if thread == self.tracee.pid => return Some(cause),
                (_, Hold::Delayed(_)) if self.tracee.is_stopped() => return None,
                (_, Hold::InCall(_))
                    if self.tracee.is_suspended || self.watch.as_ref().is_some_and(Watch::has_seen_return) =>
                {
                    return None;
                }
                ((thread, _), Hold::InCall(_)) => self.tracee.resume(thread),
                _ => {}
            }
        }
    }
}
