//! What a query does to the rank's goal, its thread and its watch.

use super::GdbRank;
use crate::agent::gdb::failure::Failure;
use crate::agent::gdb::goal::Goal;
use crate::agent::gdb::scope::Scope;
use crate::agent::gdb::stall::StallWatch;
use crate::agent::gdb::{locations, stepping, threads};
use crate::agent::watch::Watch;
use crate::model::{CrashDetail, Motion, Observation, Position, State};
use crate::observe::{Interval, ReturnEvidence};
use crate::symbols::LOOK_DEPTH;
use crate::wire::{RankAnswer, RankQuery, answers, done};

impl GdbRank {
    /// Stops the rank for the query, unless it can be answered at once.
    pub async fn pause_for(&mut self, query: &RankQuery) -> Result<Option<Vec<RankAnswer>>, Failure> {
        if let Some(Goal::Return) = self.goal {
            self.pause().await?;
            // The goal goes, but what the watch has seen stays for the second look.
            self.goal = None;
        }
        match (query, &self.goal) {
            (RankQuery::StartGdb(request), _) => return Ok(Some(answers(request, None))),
            (RankQuery::Stop(request), None) => return Ok(Some(done(request))),
            (RankQuery::Look(request), goal) if goal.is_none() || self.watch.is_waiting() => {
                return Ok(Some(done(request)));
            }
            (RankQuery::Move(request), Some(Goal::Continue)) if request.motion == Motion::Continue => {
                return Ok(Some(done(request)));
            }
            (RankQuery::Move(request), Some(_))
                if matches!(request.motion, Motion::Next | Motion::Step | Motion::Finish | Motion::Until(_)) =>
            {
                let doing = if self.watch.is_waiting() { "waiting" } else { "running" };
                return Err(Failure::Refused(format!("still {doing} after an earlier command")));
            }
            _ => self.pause().await?,
        }
        self.looked_at = true;
        if self.has_ended() { Err(Failure::Refused("it has exited".to_owned())) } else { Ok(None) }
    }

    pub async fn scope(&mut self, Position { thread, frame }: Position) -> Result<Scope, Failure> {
        Ok(match thread.filter(|&thread| thread != self.thread) {
            Some(other) => Scope::of(other, &self.inferior.backtrace(other, LOOK_DEPTH).await?, frame),
            None => Scope::of(self.thread, &self.stack, frame),
        })
    }

    pub async fn stay(&mut self) -> Result<(), Failure> {
        if self.goal.is_some() { self.set_goal(None).await } else { Ok(()) }
    }

    pub async fn choose_thread(&mut self, number: u32) -> Result<(), Failure> {
        if !self.inferior.threads().contains(&number) || self.goal.is_some() {
            return Err(Failure::Refused(format!(
                "it is not stopped, or has no thread {number}; `threads` lists them"
            )));
        }
        self.read_stack(number).await
    }

    /// After a command of gdb's own, which may have done anything.
    pub async fn note_foreign_command(&mut self) -> Result<(), Failure> {
        if !self.inferior.is_running() {
            return self.read_stack(self.thread).await;
        }
        (self.goal, self.crash, self.looked_at) = (Some(Goal::Foreign), None, false);
        Ok(())
    }

    pub async fn look_first(&mut self) -> Result<(), Failure> {
        let capture = threads::capture(&mut self.inferior, self.thread).await?;
        let watch = Watch::begin(&self.inferior.context, self.number, &capture).await;
        if self.goal.is_none() {
            self.watch = StallWatch::new(self.inferior.context.settings.hang_after);
            if self.crash.is_none() && self.stack.blocking_call().is_some() {
                self.goal = Some(Goal::Return);
                self.watch.look(&self.stack);
            }
        }
        self.first_look = Some((watch, self.watch.instance()));
        Ok(())
    }

    pub async fn look_again(&mut self) -> Result<Observation, Failure> {
        let capture = threads::capture(&mut self.inferior, self.thread).await?;
        let (watch, instance) = self.first_look.take().unzip();
        let has_stayed = instance.flatten().is_some_and(|instance| Some(instance) == self.watch.instance());
        let stayed = has_stayed.then(|| (capture.stacks.chosen_thread().id, ReturnEvidence::Exact));
        let interval =
            Interval { stayed: stayed.into_iter().collect(), is_held: self.goal.is_none(), ..Interval::default() };
        let observation = Watch::end(watch.as_ref(), &self.inferior.context, self.number, &capture, interval).await;
        Ok(match self.crash {
            Some(_) => observation.crashed(self.status().place, self.traps.particulars.clone()),
            None => observation,
        })
    }

    /// A step is about the user's frame of this number.
    pub async fn set_out(&mut self, motion: &Motion, skipped: &[String], frame: usize) -> Result<(), Failure> {
        if self.crash.is_some() && *motion != Motion::Continue {
            return Err(Failure::Refused("it has crashed; continue lets the crash take its course".to_owned()));
        }
        let goal = match motion {
            Motion::Continue => Goal::Continue,
            Motion::Advance(location) => {
                let target = locations::insert(&mut self.inferior, location).await?;
                let here = self.stack.user_frame(0).map(|(_, frame)| (&frame.path, frame.line));
                let is_there =
                    target.place.is_some_and(|place| place.line.is_some() && here == Some((&place.path, place.line)));
                if is_there {
                    locations::remove(&mut self.inferior, target.gdb_number).await?;
                    return self.set_goal(None).await;
                }
                Goal::Advance(target.gdb_number)
            }
            Motion::Next | Motion::Step | Motion::Finish | Motion::Until(_) => {
                let mut step = stepping::begin(&mut self.inferior, motion, (self.thread, frame), &self.stack).await?;
                step.skipped = skipped.to_vec();
                Goal::Step(step)
            }
        };
        // A checker may let the program go on, to its next error.
        if self.crash.take().is_some() && !matches!(self.traps.particulars, Some(CrashDetail::Checker { .. })) {
            self.dying = Some(self.stack.place(State::Crashed, None).stack);
        }
        self.set_goal(Some(goal)).await
    }
}
