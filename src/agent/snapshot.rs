//! Every rank's stack, with the shortest pause: hold, unwind, release, and only then name the frames.

use std::time::{Duration, Instant};

use futures_util::stream::{FuturesUnordered, StreamExt};
use nix::unistd::Pid;

use super::glimpse::Unwinding;
use super::rank::Context;
use super::stack::AddressSpace;
use super::tracee::Tracee;
use crate::model::{ByRank, Rank, RankSet};
use crate::wire::{Answer, Operation, Response};

/// Ranks that are held together. Their stacks are of one moment, and they leave their processors to the agent.
const BATCH: usize = 32;
/// How long those that have stopped wait for the rest of their batch.
const STRAGGLERS: Duration = Duration::from_millis(20);

/// Ranks that need gdb to be unwound are left out of the answer.
pub async fn take(context: &Context, ranks: Vec<(Rank, Pid)>, all_threads: bool) -> Response {
    let mut stacks = ByRank::default();
    let mut longest_pause = Duration::ZERO;
    for batch in ranks.chunks(BATCH) {
        let spaces: Vec<AddressSpace> = batch.iter().map(|&(_, pid)| AddressSpace::read(pid)).collect();
        let start = Instant::now();
        let hold = |(&(rank, pid), space)| async move { (rank, pid, space, Tracee::hold(pid).await) };
        let mut holding: FuturesUnordered<_> = batch.iter().zip(spaces).map(hold).collect();
        let (mut held, mut unwound) = (Vec::new(), Vec::new());
        while !holding.is_empty() {
            match tokio::time::timeout(STRAGGLERS, holding.next()).await {
                Ok(Some((rank, pid, space, Ok(tracee)))) => {
                    unwound.extend(Unwinding::of(pid, &tracee, space, context).map(|unwinding| (rank, unwinding)));
                    held.push(tracee);
                }
                Ok(Some((rank, _, _, Err(why)))) => stacks.add(Err(why), &RankSet::one(rank)),
                Ok(None) | Err(_) => held.clear(),
            }
        }
        drop(held);
        longest_pause = longest_pause.max(start.elapsed());

        for (rank, unwinding) in unwound {
            let mut glimpse = unwinding.symbolise(context);
            let outcomes = match all_threads {
                true => glimpse.perform(&Operation::AllStacks),
                false => vec![Ok(Answer::Situation(glimpse.standing().situation))],
            };
            stacks.extend(outcomes.into_iter().map(|outcome| (outcome, RankSet::one(rank))));
        }
    }
    Response::Snapshot { stacks, longest_pause }
}
