//! A rank that has no gdb, and that the agent holds for the user.

use nix::sys::ptrace::Options;
use nix::unistd::Pid;

use super::glimpse::{Glimpse, Unwinding};
use super::rank::Context;
use super::tracee::{Change, HoldError, Tracee};
use super::watch::returns::ReturnCounter;
use super::watch::{Interval, Look, Watch};
use crate::model::{Activity, Cause, Rank, Situation, Standing, State};
use crate::wire::{Answer, Operation, Outcome};

pub struct Held {
    rank: Rank,
    pub tracee: Tracee,
    /// `None` until it has stopped.
    glimpse: Option<Glimpse>,
    /// What it does instead of stopping: `waits for the file system`.
    pub delay: Option<String>,
    watch: Option<(Watch, Interval)>,
    /// While there are any it runs, until one of its MPI calls returns.
    counters: Vec<ReturnCounter>,
}

impl Held {
    /// `capture` must follow.
    pub fn seize(rank: Rank, pid: Pid) -> Result<Self, HoldError> {
        let tracee = Tracee::seize(pid, Options::empty())?;
        Ok(Self { rank, tracee, glimpse: None, delay: None, watch: None, counters: Vec::new() })
    }

    pub fn standing(&self) -> Standing {
        match self.glimpse.as_ref().filter(|_| self.delay.is_none()) {
            Some(glimpse) => glimpse.standing(),
            None => Standing::new(Situation::bare(State::Running), Activity::Idle),
        }
    }

    pub fn selected(&self) -> usize {
        self.glimpse.as_ref().map_or(0, |glimpse| glimpse.selected)
    }

    /// Stops the rank, if it runs, and reads its stacks. One that is busy in the kernel gets a `delay`.
    pub async fn capture(&mut self, context: &Context) -> Result<(), String> {
        let is_due = match self.delay {
            Some(_) => self.tracee.is_stopped(),
            None => self.glimpse.is_none() || !self.counters.is_empty(),
        };
        if !is_due {
            return Ok(());
        }
        self.delay = match self.tracee.stop_every_thread().await {
            Ok(()) => None,
            Err(HoldError::Failed(why)) => return Err(why),
            Err(HoldError::InKernel(delay)) => Some(delay),
        };
        if self.delay.is_some() {
            return Ok(());
        }
        let has_returned = std::mem::take(&mut self.counters).iter().any(ReturnCounter::has_returned);
        if let Some((_, interval)) = self.watch.as_mut().filter(|_| has_returned) {
            interval.stayed.clear();
        }
        let selected = if has_returned { 0 } else { self.selected() };
        self.glimpse =
            Some(Glimpse { selected, ..Unwinding::of(&self.tracee, context).await.symbolise(context).await? });
        Ok(())
    }

    /// For an operation that needs no gdb, after `capture`.
    pub fn perform(&mut self, operation: &Operation, context: &Context) -> Vec<Outcome> {
        let pid = self.tracee.pid;
        let Some(glimpse) = self.glimpse.as_mut().filter(|_| self.delay.is_none()) else {
            let delay = HoldError::InKernel(self.delay.clone().unwrap_or_default());
            return vec![super::watch::out_of_reach(operation, &delay)];
        };
        let first = |look: &Look<'_>| (Watch::begin(look), Interval { is_held: true, ..Interval::default() });
        vec![Ok(match operation {
            Operation::Sight => {
                let look = Look::new(self.rank, pid, glimpse, context);
                let (watch, interval) = self.watch.take().unwrap_or_else(|| first(&look));
                let interval = Interval { is_suspended: self.tracee.is_suspended, ..interval };
                Answer::Sighting(Box::new(watch.finish(&look, interval)))
            }
            Operation::Watch => {
                let look = Look::new(self.rank, pid, glimpse, context);
                let (watch, mut interval) = first(&look);
                let threads = if self.tracee.is_suspended { Vec::new() } else { watch.threads(&look, true) };
                let counters = threads.iter().map(|thread| ReturnCounter::start(pid, thread, true));
                let Some(counters) = counters.collect() else { return vec![Ok(Answer::NeedsGdb)] };
                interval.stayed = threads.iter().map(|thread| thread.id).collect();
                (self.counters, self.watch) = (counters, Some((watch, interval)));
                if !self.counters.is_empty() {
                    self.tracee.threads().into_iter().for_each(|thread| self.tracee.resume(thread));
                }
                Answer::Done
            }
            _ => return glimpse.perform(operation),
        })]
    }

    /// Waits until the rank has ended, with this cause, or must be captured. Safe to cancel.
    pub async fn next_event(&mut self) -> Option<Cause> {
        loop {
            match self.tracee.next_change().await {
                (thread, Change::Ended(cause)) if thread == self.tracee.pid => return Some(cause),
                _ if self.delay.is_some() && self.tracee.is_stopped() => return None,
                _ if self.delay.is_some() || self.counters.is_empty() => {}
                _ if self.tracee.is_suspended || self.counters.iter().any(ReturnCounter::has_returned) => return None,
                (thread, _) => self.tracee.resume(thread),
            }
        }
    }
}
