//! A rank of a job that runs on. It is stopped for no longer than a look takes, and never gets a gdb.

use nix::unistd::Pid;

use super::glimpse::Unwinding;
use super::rank::Context;
use super::stack::AddressSpace;
use super::tracee::HoldError;
use super::watch::returns::{ReturnCounter, ReturnSampler};
use super::watch::{self, Interval, Look, Watch};
use crate::model::Rank;
use crate::wire::{Answer, Operation, Outcome};

enum ReturnWatch {
    Counter(ReturnCounter),
    Sampler(ReturnSampler),
}

pub struct Observed {
    rank: Rank,
    pid: Pid,
    first_look: Option<(Watch, Vec<(Pid, ReturnWatch)>)>,
}

impl Observed {
    pub fn new(rank: Rank, pid: Pid) -> Self {
        Self { rank, pid, first_look: None }
    }

    pub async fn perform(&mut self, operation: &Operation, context: &Context) -> Outcome {
        let result = match operation {
            Operation::Watch => self.look_first(context).await,
            Operation::Sight => self.look_again(context).await,
            _ => return Err("it is only looked at; use `pdbg attach`".to_owned()),
        };
        result.or_else(|error| watch::out_of_reach(operation, &error))
    }

    /// Reads the files that a look needs while the rank runs.
    async fn read_ahead(&self, context: &Context) -> Result<(), HoldError> {
        let holding = context.brief_holds.read().await;
        let (tracee, unwinding) = Unwinding::hold(self.pid, AddressSpace::read(self.pid), context).await?;
        drop((tracee, holding));
        drop(context.brief_holds.write().await);
        let glimpse = unwinding.symbolise(context).await.map_err(HoldError::Failed)?;
        Look::new(self.rank, self.pid, &glimpse, context).read_ahead();
        Ok(())
    }

    async fn look_first(&mut self, context: &Context) -> Result<Answer, HoldError> {
        let pid = self.pid;
        let hold = async || {
            let holding = context.brief_holds.read().await;
            Ok((Unwinding::hold(pid, AddressSpace::read(pid), context).await?, holding))
        };
        // Most ranks of a node need the same files as the first.
        context.has_read_ahead.get_or_init(async || drop(self.read_ahead(context).await)).await;
        let mut held = hold().await?;
        if !held.0.1.is_familiar(context) {
            drop(held);
            self.read_ahead(context).await?;
            held = hold().await?;
        }
        let ((_tracee, unwinding), _holding) = held;
        let glimpse = unwinding.symbolise(context).await.map_err(HoldError::Failed)?;
        let look = Look::new(self.rank, pid, &glimpse, context);
        let watch = Watch::begin(&look);
        let returns = watch.threads(&look, false).into_iter().map(|thread| {
            let counter = ReturnCounter::start(pid, thread, false).map(ReturnWatch::Counter);
            (thread.id, counter.unwrap_or_else(|| ReturnWatch::Sampler(ReturnSampler::start(pid, thread))))
        });
        let returns = returns.collect();
        self.first_look = Some((watch, returns));
        Ok(Answer::Done)
    }

    async fn look_again(&mut self, context: &Context) -> Result<Answer, HoldError> {
        let pid = self.pid;
        let (tracee, unwinding) = Unwinding::hold(pid, AddressSpace::read(pid), context).await?;
        let glimpse = unwinding.symbolise(context).await.map_err(HoldError::Failed)?;
        let look = Look::new(self.rank, pid, &glimpse, context);
        let (watch, returns) = self.first_look.take().unwrap_or_else(|| (Watch::begin(&look), Vec::new()));
        let has_stayed = |(id, returns): &&(Pid, ReturnWatch)| {
            let now = glimpse.threads.iter().find(|thread| thread.id == *id);
            now.is_some_and(|now| match returns {
                ReturnWatch::Counter(counter) => !counter.has_returned(),
                ReturnWatch::Sampler(sampler) => !sampler.has_returned(pid, now),
            })
        };
        let interval = Interval {
            stayed: returns.iter().filter(has_stayed).map(|&(id, _)| id).collect(),
            is_sampled: returns.iter().any(|(_, returns)| matches!(returns, ReturnWatch::Sampler(_))),
            is_held: false,
            is_suspended: tracee.is_suspended,
        };
        Ok(Answer::Sighting(Box::new(watch.finish(&look, interval))))
    }
}
