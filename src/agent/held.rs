//! A rank that has no gdb: held by the agent, or left running between the looks of `pdbg why`.

use std::sync::Arc;

use nix::unistd::Pid;

use super::glimpse::{Glimpse, Unwinding};
use super::processes;
use super::rank::Context;
use super::stack::AddressSpace;
use super::tracee::{Change, Tracee};
use super::watch::{Interval, Look, Watch};
use crate::model::{Cause, Conduct, Rank, Sighting, Situation, Standing, State};
use crate::wire::{Answer, Operation, Outcome};

pub struct Held {
    rank: Rank,
    pid: Pid,
    /// It belongs to a job that is only observed, and is stopped for no longer than a look takes.
    pub is_free: bool,
    pub tracee: Option<Tracee>,
    /// `None` if only gdb can tell where it is.
    glimpse: Option<Glimpse>,
    watch: Option<(Watch, Interval)>,
}

impl Held {
    pub fn new(rank: Rank, pid: Pid, is_free: bool, tracee: Option<Tracee>) -> Self {
        Self { rank, pid, is_free, tracee, glimpse: None, watch: None }
    }

    pub fn standing(&self) -> Option<Standing> {
        self.glimpse.as_ref().map(Glimpse::standing)
    }

    pub fn selected(&self) -> usize {
        self.glimpse.as_ref().map_or(0, |glimpse| glimpse.selected)
    }

    /// Stops the rank, if it runs, and reads its stacks.
    pub async fn capture(&mut self, context: &Context) -> Result<(), String> {
        let has_returned = match &mut self.tracee {
            Some(tracee) if !tracee.is_armed() => return Ok(()),
            Some(tracee) => tracee.disarm(self.pid).await?,
            None => {
                self.tracee = Some(Tracee::hold(self.pid).await?);
                false
            }
        };
        if let Some((_, interval)) = self.watch.as_mut().filter(|_| has_returned) {
            interval.stayed.clear();
        }
        let selected = if has_returned { 0 } else { self.selected() };
        let unwinding = self
            .tracee
            .as_ref()
            .and_then(|tracee| Unwinding::of(self.pid, tracee, AddressSpace::read(self.pid), context));
        self.glimpse = unwinding.map(|unwinding| unwinding.symbolise(context));
        self.glimpse.iter_mut().for_each(|glimpse| glimpse.selected = selected);
        Ok(())
    }

    /// For an operation that needs no gdb, after `capture`.
    pub fn perform(&mut self, operation: &Operation, context: &Context) -> Vec<Outcome> {
        let (Some(glimpse), Some(tracee)) = (&mut self.glimpse, &mut self.tracee) else {
            return vec![Ok(Answer::NeedsGdb)];
        };
        match operation {
            Operation::Watch | Operation::Sight => {
                let look = Look::new(self.rank, self.pid, glimpse, context);
                let suspension = tracee
                    .is_suspended
                    .then(|| "a signal such as SIGSTOP has stopped it; SIGCONT resumes it".to_owned());
                let first = || (Watch::begin(&look), Interval { is_held: !self.is_free, ..Interval::default() });
                if let Operation::Sight = operation {
                    let (watch, interval) = self.watch.take().unwrap_or_else(first);
                    vec![Ok(Answer::Sighting(Box::new(watch.finish(&look, Interval { suspension, ..interval }))))]
                } else {
                    let (watch, mut interval) = first();
                    let returns = watch.returns(!self.is_free).filter(|_| suspension.is_none()).unwrap_or_default();
                    if tracee.run_until(&returns) {
                        interval.stayed = returns.into_iter().map(|(thread, _)| thread).collect();
                    }
                    self.watch = Some((watch, interval));
                    vec![Ok(Answer::Done)]
                }
            }
            _ => glimpse.perform(operation),
        }
    }

    pub fn let_run(&mut self) {
        self.tracee.take_if(|tracee| self.is_free && !tracee.is_armed());
    }

    /// What can be said of a free rank that cannot be stopped.
    pub fn out_of_reach(&self, operation: &Operation, why: String) -> Outcome {
        let Operation::Sight = operation else { return Err(why) };
        let (conduct, detail) = match processes::stat(self.pid).map(|stat| stat.state) {
            Some('D') => (Conduct::Outside, "is stuck in the kernel, most likely on a file system".to_owned()),
            _ => (Conduct::Unseen, why),
        };
        let sighting = Sighting::new(Arc::new(Situation::bare(State::Running)), conduct);
        Ok(Answer::Sighting(Box::new(Sighting { detail: Some(detail), ..sighting })))
    }

    /// Waits until the rank has ended, with this cause, or must be captured. Safe to cancel.
    pub async fn next_event(&mut self) -> Option<Cause> {
        let Some(tracee) = &mut self.tracee else { return std::future::pending().await };
        loop {
            match tracee.next_change().await {
                (thread, Change::Ended(cause)) if thread == self.pid => return Some(cause),
                _ if !tracee.is_armed() => {}
                _ if tracee.has_tripped || tracee.is_suspended => return None,
                (thread, _) => tracee.resume(thread),
            }
        }
    }

    /// A debug register that stayed set would kill the rank when its call returns.
    pub async fn release(&mut self) {
        if let Some(tracee) = &mut self.tracee {
            while tracee.is_armed() && tracee.disarm(self.pid).await.is_err() && tracee.threads().contains(&self.pid) {}
        }
        self.tracee = None;
    }
}
