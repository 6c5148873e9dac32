//! A rank of a job that runs on. It is stopped for no longer than a look takes, and never gets a gdb.

use std::cell::Cell;
use std::sync::Arc;

use nix::unistd::Pid;

use super::unwinding::{Unwinding, capture, hold_briefly};
use crate::agent::context::Context;
use crate::agent::tracee::{HoldError, Tracee};
use crate::agent::watch::Watch;
use crate::model::{Needs, Observation, Progress, Rank, RankPlace, State, Task, TaskName, Wait};
use crate::observe::Interval;
use crate::target::LiveTarget;
use crate::wire::{RankAnswer, RankQuery, answers};

pub struct ObservedRank {
    rank: Rank,
    pid: Pid,
    watch: Option<Watch>,
}

impl ObservedRank {
    pub fn new(rank: Rank, pid: Pid) -> Self {
        Self { rank, pid, watch: None }
    }

    pub fn is_watched(&self) -> bool {
        self.watch.is_some()
    }

    pub async fn perform(&mut self, query: &RankQuery, context: &Context) -> Result<Vec<RankAnswer>, String> {
        let result = match query {
            RankQuery::BeginObservation(request) => self.look_first(context).await.map(|()| answers(request, None)),
            RankQuery::EndObservation(request) => {
                self.look_again(context).await.map(|seen| answers(request, [seen.into()]))
            }
            _ => return Err("it is only looked at; use `pdbg attach`".to_owned()),
        };
        result.or_else(|error| out_of_reach(query, error))
    }

    /// Reads the files that a look needs while the rank runs.
    async fn read_ahead(&self, context: &Context) {
        let unwind = async |tracee: &Tracee, target| Unwinding::of(context, tracee, target).await;
        if let Ok(unwinding) =
            hold_briefly(context, LiveTarget::of(self.pid), unwind).await.map(|(_, unwinding)| unwinding)
        {
            let _ = unwinding.name(context, self.rank).await;
        }
    }

    async fn look_first(&mut self, context: &Context) -> Result<(), HoldError> {
        context.has_read_ahead.get_or_init(|| self.read_ahead(context)).await;
        self.watch = None;
        let look = async |tracee: &Tracee, target| {
            let capture = capture(context, self.rank, tracee, target).await?;
            let mut watch = Watch::begin(context, self.rank, &capture).await;
            watch.notice_returns(&*capture.target);
            Ok(watch)
        };
        self.watch = Some(hold_briefly(context, LiveTarget::of(self.pid), look).await?.1.map_err(HoldError::Failed)?);
        Ok(())
    }

    async fn look_again(&mut self, context: &Context) -> Result<Observation, HoldError> {
        let (watch, is_first_try) = (self.watch.take(), Cell::new(true));
        let look = async |tracee: &Tracee, target| {
            let is_undisturbed = is_first_try.replace(false);
            let capture = capture(context, self.rank, tracee, target).await?;
            let stayed = watch.as_ref().map(Watch::stayed).unwrap_or_default();
            let interval = Interval {
                stayed,
                is_held: false,
                is_suspended: tracee.is_suspended,
                is_undisturbed,
                ..Interval::default()
            };
            Ok(Watch::end(watch.as_ref(), context, self.rank, &capture, interval).await)
        };
        hold_briefly(context, LiveTarget::of(self.pid), look).await?.1.map_err(HoldError::Failed)
    }
}

/// What can be said of a rank that cannot be stopped.
pub fn out_of_reach(query: &RankQuery, error: HoldError) -> Result<Vec<RankAnswer>, String> {
    let RankQuery::EndObservation(request) = query else { return Err(error.to_string()) };
    let bare = |progress: Progress| Observation::new(Arc::new(RankPlace::bare(State::Running)), progress);
    let observation = match error {
        HoldError::InKernel(wait) => {
            let wait = Some(wait.map_or(Wait::Kernel, |wait| Wait::FileSystem(wait.0)));
            let task =
                Task { name: TaskName::Thread(1), place: None, call: None, wait, needs: Needs::NoTask, is_sure: false };
            // No look could stop it for seconds.
            Observation { tasks: vec![task], has_free_task: true, is_still: true, ..bare(Progress::Outside) }
        }
        HoldError::Failed(why) => Observation { failure: Some(why), ..bare(Progress::Unseen) },
    };
    Ok(answers(request, [observation.into()]))
}
