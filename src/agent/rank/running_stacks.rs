//! Every rank's stack, with the shortest pause: hold, unwind, release, and only then name the frames.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use futures_util::stream::{FuturesUnordered, StreamExt};
use nix::unistd::Pid;

use super::unwinding::{Unwinding, hold_briefly};
use crate::agent::context::Context;
use crate::agent::tracee::Tracee;
use crate::model::{Rank, RankSet, State};
use crate::target::LiveTarget;
use crate::wire::node_requests::RunningStacks;

/// Ranks that are held together. Their stacks are of one moment, and they leave their processors to the agent.
const BATCH: usize = 32;
/// How long those that have stopped wait for the rest of their batch.
const STRAGGLERS: Duration = Duration::from_millis(20);

/// `known` has those processes whose mappings were read a moment ago.
pub async fn read_stacks(
    context: &Context,
    ranks: &[(Rank, Pid)],
    mut known: HashMap<Pid, LiveTarget>,
    all_threads: bool,
) -> RunningStacks {
    let mut stacks = RunningStacks::default();
    let mut release = |held: &mut Vec<Tracee>| {
        let first = held.drain(..).map(|tracee| tracee.since).min();
        stacks.longest_pause = stacks.longest_pause.max(first.as_ref().map_or(Duration::ZERO, Instant::elapsed));
    };
    for batch in ranks.chunks(BATCH) {
        let hold = async |(rank, target): (Rank, LiveTarget)| {
            (
                rank,
                hold_briefly(context, target, async |tracee, target| Unwinding::of(context, tracee, target).await)
                    .await,
            )
        };
        let targets =
            batch.iter().map(|&(rank, pid)| (rank, known.remove(&pid).unwrap_or_else(|| LiveTarget::of(pid))));
        let mut holding: FuturesUnordered<_> = targets.map(hold).collect();
        let (mut held, mut naming) = (Vec::new(), Vec::new());
        while !holding.is_empty() {
            match tokio::time::timeout(STRAGGLERS, holding.next()).await {
                Ok(Some((rank, Ok((tracee, unwinding))))) => {
                    naming.push(async move { (rank, unwinding.name(context, rank).await) });
                    held.push(tracee);
                }
                Ok(Some((rank, Err(why)))) => stacks.failures.add(why.to_string(), &RankSet::one(rank)),
                Ok(None) | Err(_) => release(&mut held),
            }
        }
        release(&mut held);
        for (rank, capture) in join_all(naming).await {
            let rank = RankSet::one(rank);
            match capture {
                Ok(capture) => {
                    stacks.places.add(capture.stacks.place(State::Running), &rank);
                    let threads = capture.stacks.threads.iter().filter(|_| all_threads);
                    threads.for_each(|thread| stacks.threads.add(thread.stack.whole(), &rank));
                }
                Err(why) => stacks.failures.add(why, &rank),
            }
        }
    }
    stacks
}
