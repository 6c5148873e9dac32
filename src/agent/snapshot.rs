//! Every rank's stack, with the shortest pause: hold, unwind, release, and only then name the frames.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use futures_util::stream::{FuturesUnordered, StreamExt};
use nix::unistd::Pid;

use super::glimpse::Unwinding;
use super::rank::Context;
use super::stack::AddressSpace;
use super::tracee::Tracee;
use crate::model::{ByRank, Rank, RankSet};
use crate::wire::{Answer, Operation, Outcome, Response};

/// Ranks that are held together. Their stacks are of one moment, and they leave their processors to the agent.
const BATCH: usize = 32;
/// How long those that have stopped wait for the rest of their batch.
const STRAGGLERS: Duration = Duration::from_millis(20);

pub async fn take(context: &Context, ranks: Vec<(Rank, Pid)>, all_threads: bool) -> Response {
    let mut longest_pause = Duration::ZERO;
    let mut release = |held: &mut Vec<Tracee>| {
        let first = held.drain(..).map(|tracee| tracee.since).min();
        longest_pause = longest_pause.max(first.as_ref().map_or(Duration::ZERO, Instant::elapsed));
    };
    let mut stacks = ByRank::default();
    for batch in ranks.chunks(BATCH) {
        let spaces: Vec<AddressSpace> = batch.iter().map(|&(_, pid)| AddressSpace::read(pid)).collect();
        let hold = |(&(rank, pid), space)| async move { (rank, Unwinding::hold(pid, space, context).await) };
        let mut holding: FuturesUnordered<_> = batch.iter().zip(spaces).map(hold).collect();
        let (mut held, mut unwound) = (Vec::new(), Vec::new());
        while !holding.is_empty() {
            match tokio::time::timeout(STRAGGLERS, holding.next()).await {
                Ok(Some((rank, Ok((tracee, unwinding))))) => {
                    unwound.push(async move { (rank, answers(unwinding, all_threads, context).await) });
                    held.push(tracee);
                }
                Ok(Some((rank, Err(why)))) => stacks.add(Err(why.to_string()), &RankSet::one(rank)),
                Ok(None) | Err(_) => release(&mut held),
            }
        }
        release(&mut held);
        for (rank, outcomes) in join_all(unwound).await {
            stacks.extend(outcomes.into_iter().map(|outcome| (outcome, RankSet::one(rank))));
        }
    }
    Response::Snapshot { stacks, longest_pause }
}

async fn answers(unwinding: Unwinding, all_threads: bool, context: &Context) -> Vec<Outcome> {
    match unwinding.symbolise(context).await {
        Ok(mut glimpse) if all_threads => glimpse.perform(&Operation::AllStacks),
        Ok(glimpse) => vec![Ok(Answer::Situation(glimpse.standing().situation))],
        Err(why) => vec![Err(why)],
    }
}
