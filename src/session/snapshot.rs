//! `pdbg stacks`: the stacks of a job that goes on running.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::core::Session;
use super::startup;
use crate::model::{ByRank, Cause, RankSet, Situation};
use crate::wire::{Answer, Leaving, Operation, Outcome, Query, Response};

/// Each rank's stack or stacks, and the longest that a rank was paused.
pub async fn take(session: &mut Session, all_threads: bool) -> (ByRank<Outcome>, Duration) {
    let key = session.key.clone();
    let query = |ranks: &RankSet| Query::Snapshot { key: key.clone(), ranks: ranks.clone(), all_threads };
    let id = session.fleet.send(|_, node| (!node.ranks.is_empty()).then(|| query(&node.ranks)));
    let (mut outcomes, mut pause) = (ByRank::default(), Duration::ZERO);
    let mut answered = RankSet::default();
    for (node, response) in session.gather(id).await.responses {
        if let Response::Snapshot { stacks, longest_pause } = response {
            answered |= &session.fleet.nodes[node].ranks;
            outcomes.extend(stacks);
            pause = pause.max(longest_pause);
        }
    }
    let hard = &answered - &outcomes.ranks();
    outcomes.add(Err("its node gave no answer".to_owned()), &(&session.fleet.all - &answered));
    if !hard.is_empty() {
        let start = Instant::now();
        outcomes.extend(through_gdb(session, &hard, all_threads).await);
        session.leave(Leaving::Release).await;
        pause = pause.max(start.elapsed());
    }
    (outcomes, pause)
}

/// Attaches to the ranks that the agents could not unwind.
async fn through_gdb(session: &mut Session, ranks: &RankSet, all_threads: bool) -> ByRank<Outcome> {
    if let Err(error) = startup::take(session, ranks, false).await {
        return ByRank::from_iter([(Err(format!("{error:#}")), ranks.clone())]);
    }
    if all_threads {
        return session.ask_ranks(ranks, Operation::AllStacks).await;
    }
    let outcome = |situation: &Arc<Situation>| match &situation.cause {
        Some(Cause::Other(why)) => Err(why.clone()),
        _ => Ok(Answer::Situation(situation.clone())),
    };
    session.fleet.standings.iter().map(|(standing, ranks)| (outcome(&standing.situation), ranks.clone())).collect()
}
