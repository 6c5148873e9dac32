//! A rank between the two looks of an observation.

use std::sync::Arc;

use nix::unistd::Pid;

use super::capture::Capture;
use super::context::Context;
use super::returns::{ReturnCounter, ReturnSampler};
use crate::model::{Observation, Rank};
use crate::observe::{BlockedThread, FirstLook, Interval, ReturnEvidence, single_look};
use crate::target::{Target, ThreadId};

enum ReturnWatch {
    Counter(ReturnCounter),
    Sampler(ReturnSampler),
}

pub struct Watch {
    first: Arc<FirstLook>,
    returns: Vec<(ThreadId, ReturnWatch)>,
}

fn counter(target: &dyn Target, thread: &BlockedThread, stops: bool) -> Option<ReturnWatch> {
    let address = thread.return_address.filter(|_| !target.mappings().is_under_valgrind)?;
    ReturnCounter::start(Pid::from_raw(thread.id), address, stops).map(ReturnWatch::Counter)
}

impl Watch {
    pub async fn begin(context: &Context, rank: Rank, capture: &Capture) -> Self {
        Self { first: capture.observe(context, rank, FirstLook::at).await.into(), returns: Vec::new() }
    }

    /// For a rank that runs on: watches for the returns that the recorder does not count.
    pub fn notice_returns(&mut self, target: &dyn Target) {
        let watch = |thread: &BlockedThread| {
            let sampler = || ReturnWatch::Sampler(ReturnSampler::start(target, thread.return_slot()));
            (thread.id, counter(target, thread, false).unwrap_or_else(sampler))
        };
        self.returns = self.first.blocked.iter().filter(|thread| !thread.is_counted()).map(watch).collect();
    }

    /// For a traced rank: has it stop when any call returns. Gives how many calls there are, if that can be done.
    pub fn stop_at_returns(&mut self, target: &dyn Target) -> Option<usize> {
        let watch = |thread: &BlockedThread| Some((thread.id, counter(target, thread, true)?));
        self.returns = self.first.blocked.iter().map(watch).collect::<Option<_>>()?;
        Some(self.returns.len())
    }

    /// The watched threads that have not been seen to return.
    pub fn stayed(&self) -> Vec<(ThreadId, ReturnEvidence)> {
        let stayed = |(id, watch): &(ThreadId, ReturnWatch)| match watch {
            ReturnWatch::Counter(counter) => (!counter.has_returned()).then_some((*id, ReturnEvidence::Exact)),
            ReturnWatch::Sampler(sampler) => (!sampler.has_returned()).then_some((*id, ReturnEvidence::Sampled)),
        };
        self.returns.iter().filter_map(stayed).collect()
    }

    pub fn has_seen_return(&self) -> bool {
        self.stayed().len() < self.returns.len()
    }

    /// Frees the processor's debug registers, and gives the threads that stayed if all did.
    pub fn stop_watching(&mut self) -> Vec<(ThreadId, ReturnEvidence)> {
        let stayed = if self.has_seen_return() { Vec::new() } else { self.stayed() };
        self.returns.clear();
        stayed
    }

    /// Without an earlier look, this one is the first too.
    pub async fn end(
        earlier: Option<&Self>,
        context: &Context,
        rank: Rank,
        capture: &Capture,
        interval: Interval,
    ) -> Observation {
        let interval = Interval { hang_after: context.settings.hang_after, ..interval };
        let first = earlier.map(|watch| watch.first.clone());
        capture
            .observe(context, rank, move |now| match first {
                Some(first) => first.conclude(now, &interval),
                None if interval.is_held => FirstLook::at(now).conclude(now, &interval),
                None => single_look(now, &interval),
            })
            .await
    }
}
