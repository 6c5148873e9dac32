//! `pdbg stacks`: the stacks of a job that goes on running.

use std::time::Duration;

use super::core::Session;
use crate::model::{ByRank, RankSet};
use crate::wire::{Outcome, Query, Response};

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
    outcomes.add(Err("its node gave no answer".to_owned()), &(&session.fleet.all - &answered));
    (outcomes, pause)
}
