//! A rank of which a core or a dump is left.

use std::fs::File;
use std::rc::Rc;
use std::sync::Arc;

use super::ending::Ending;
use crate::agent::capture::Capture;
use crate::agent::context::Context;
use crate::agent::gdb::{self, Failure, GdbRank, Inferior};
use crate::agent::held_requests;
use crate::model::{Activity, Cause, CrashDetail, Observation, Position, Rank, RankPlace, RankStatus, State};
use crate::observe::{Interval, ThreadStacks, single_look, waits_in_single_look};
use crate::target::{CoreTarget, Target};
use crate::wire::{RankAnswer, RankQuery, answers, done};

/// Any further gdb lasts for one request.
const KEPT_GDBS: usize = 8;

pub struct DeadRank {
    rank: Rank,
    core: CoreTarget,
    capture: Capture,
    hidden_frames: Vec<usize>,
    addresses: Vec<u64>,
    crash: Option<(Cause, Option<CrashDetail>)>,
    /// Or it lacks a rank. Then it does not matter for how long the others have waited.
    has_job_crashed: bool,
    /// With the core that it reads, and its share of `Context::kept_gdbs`.
    gdb: Option<((GdbRank, File), Rc<()>)>,
}

impl DeadRank {
    pub fn new(
        rank: Rank,
        Ending { target, stacks, hidden_frames, addresses, crash, .. }: Ending,
        has_job_crashed: bool,
    ) -> Self {
        Self {
            rank,
            capture: Capture { target: target.share(), stacks: Arc::new(stacks) },
            core: target,
            hidden_frames,
            addresses,
            crash,
            has_job_crashed,
            gdb: None,
        }
    }

    pub fn target(&self) -> Arc<dyn Target> {
        self.core.share()
    }

    pub fn status(&self) -> RankStatus {
        let cause = self.crash.as_ref().map(|(cause, _)| cause.clone());
        let state = if cause.is_some() { State::Crashed } else { State::Stopped };
        RankStatus::new(self.capture.stacks.chosen_thread().stack.place(state, cause), Activity::Idle)
    }

    /// Of one that its node's dump knows only to be gone.
    pub fn vanished() -> RankStatus {
        let cause = Some(Cause::Other("a kill that it could not catch, as the kernel's for memory".to_owned()));
        RankStatus::new(RankPlace { cause, ..RankPlace::bare(State::Crashed) }, Activity::Idle)
    }

    pub async fn perform(
        &mut self,
        context: &Rc<Context>,
        query: RankQuery,
        position: Position,
    ) -> Result<Vec<RankAnswer>, String> {
        let index = position.thread.map_or(self.capture.stacks.chosen, |number| number as usize - 1);
        match &query {
            RankQuery::EndObservation(request) => {
                return Ok(answers(request, [self.observation(context).await.into()]));
            }
            RankQuery::ChooseThread(request) => {
                let chosen =
                    (request.number as usize).checked_sub(1).filter(|&index| index < self.capture.stacks.threads.len());
                let chosen =
                    chosen.ok_or_else(|| format!("it has no thread {}; `threads` lists them", request.number))?;
                self.capture.stacks = Arc::new(ThreadStacks { chosen, threads: self.capture.stacks.threads.clone() });
                return Ok(done(request));
            }
            RankQuery::Threads(request) => {
                let rows = self.capture.stacks.threads.iter().enumerate();
                return Ok(answers(
                    request,
                    rows.map(|(own, thread)| thread.stack.thread_row(thread.number, own == index)),
                ));
            }
            _ => {}
        }
        if let Some(outcome) = held_requests::perform(context, self.rank, &self.capture, position, &query).await {
            return outcome;
        }
        // gdb numbers the threads as the core lists them, and sees into their handlers.
        let id = self.capture.stacks.threads.get(index).map(|thread| thread.id);
        let thread =
            self.core.contents().threads.iter().position(|(own, _)| Some(*own) == id).map(|index| index as u32 + 1);
        let position = Position { thread, frame: position.frame + self.hidden_frames.get(index).unwrap_or(&0) };
        let _turn = context.gdb_starts.acquire().await;
        let ((mut gdb, file), share) = match self.gdb.take() {
            Some(kept) => kept,
            None => (self.start_gdb(context).await.map_err(|failure| failure.to_string())?, context.kept_gdbs.clone()),
        };
        let outcome = gdb::perform(&mut gdb, position, query).await;
        match outcome {
            Ok(_) | Err(Failure::Refused(_)) if Rc::strong_count(&share) <= KEPT_GDBS + 1 => {
                self.gdb = Some(((gdb, file), share))
            }
            _ => gdb.inferior.discard().await,
        }
        outcome.map_err(|failure| failure.to_string())
    }

    async fn start_gdb(&self, context: &Rc<Context>) -> Result<(GdbRank, File), Failure> {
        let (inferior, file) = Inferior::open_core(self.core.clone(), self.addresses.clone(), context.clone()).await?;
        let mut gdb = GdbRank::new(inferior, self.rank);
        gdb.locate().await.map(|()| (gdb, file))
    }

    async fn observation(&self, context: &Context) -> Observation {
        let interval = Interval { hang_after: context.settings.hang_after, ..Interval::default() };
        let look = if self.has_job_crashed { waits_in_single_look } else { single_look };
        let observation = self.capture.observe(context, self.rank, move |moment| look(moment, &interval)).await;
        match &self.crash {
            Some((_, detail)) => observation.crashed(self.status().place, detail.clone()),
            None if self.has_job_crashed => Observation { may_proceed: None, ..observation },
            None => observation,
        }
    }

    pub async fn end(self) {
        if let Some(((mut gdb, _), _)) = self.gdb {
            gdb.inferior.discard().await;
        }
    }
}
