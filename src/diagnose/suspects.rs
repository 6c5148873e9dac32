//! Which ranks of a deadlock to look at first: those at its root that differ from the crowd.

use std::cmp::{Ordering, Reverse};

use super::job::{Job, is_finished};
use super::waits::{Target, Waits};
use crate::model::{ByRank, Observation, Rank, RankSet, Task, TransferKind};

pub fn of_deadlock(job: &Job<'_>, waits: &Waits<'_>) -> RankSet {
    let is_live = |id: usize| id >= job.size() as usize || !is_finished(job.rank(id as Rank));
    let stuck = waits.released.iter().enumerate().map(|(id, &released)| !released && is_live(id)).collect();
    let cycles = waits.graph.cycles(stuck);
    let on_cycle: RankSet = waits.deadlocked.iter().filter(|&rank| cycles[rank as usize]).collect();
    let mut holders: Vec<RankSet> = waits.deadlocked.iter().map(|rank| waits.tasks.all_holders(rank)).collect();
    holders.extend(waits.blocking.iter().filter_map(|blocked| match &blocked.target {
        Target::All(ranks) if blocked.transfer?.kind.locks() && waits.deadlocked.contains(blocked.rank) => {
            Some(RankSet::clone(ranks))
        }
        _ => None,
    }));
    // A lock that is kept across a wait is the fault, however many ranks share that wait.
    let holders = &holders.iter().sum::<RankSet>() & &(&on_cycle | &job.ranks_where(is_finished));
    let roots = if holders.is_empty() { odd_ones(job, &waits.deadlocked, &on_cycle) } else { holders };
    let blocks_itself = |observation: &Observation| {
        observation.outside_task().is_some() && !observation.tasks.iter().any(Task::needs_rank)
    };
    let suspects = &(&roots | &left_behind(job, waits)) | &(&waits.deadlocked & &job.ranks_where(blocks_itself));
    if suspects.is_empty() { waits.deadlocked.clone() } else { suspects }
}

/// The ranks on a cycle, without those that are in the same call as most others.
fn odd_ones(job: &Job<'_>, deadlocked: &RankSet, on_cycle: &RankSet) -> RankSet {
    let likeness = |rank: Rank| {
        let call = job.rank(rank).calls.first()?;
        let collective = call.transfers.first().filter(|transfer| transfer.kind == TransferKind::Collective);
        Some((&call.name, &call.place, collective.map(|transfer| (transfer.comm.id, transfer.peer))))
    };
    let mut crowds = ByRank::of_each(deadlocked.iter().map(|rank| (likeness(rank), rank))).by_lowest_rank();
    crowds.retain(|(_, ranks)| ranks.overlaps(on_cycle));
    let weight = |(likeness, ranks): &(Option<(_, _, Option<_>)>, RankSet)| {
        (ranks.len(), likeness.is_some_and(|(_, _, collective)| collective.is_some()))
    };
    let name = |crowd: &(Option<(&String, _, _)>, RankSet)| crowd.0.map(|(name, ..)| name.clone());
    crowds.sort_by_key(|crowd| Reverse(weight(crowd)));
    match &crowds[..] {
        // Of two equal crowds in one call, with different roots say, neither is the likelier to be right.
        [first, second, ..] if weight(first) > weight(second) || (weight(first).1 && name(first) != name(second)) => {
            on_cycle - &first.1
        }
        _ => on_cycle.clone(),
    }
}

/// Of the ranks that wait for finished ones, and those finished ones, the smaller side.
fn left_behind(job: &Job<'_>, waits: &Waits<'_>) -> RankSet {
    let finished = job.ranks_where(is_finished);
    let (mut waiters, mut partners, mut in_collective) = (Vec::new(), RankSet::default(), false);
    for blocked in waits.blocking.iter().filter(|blocked| waits.deadlocked.contains(blocked.rank)) {
        let gone = match &blocked.target {
            Target::One(peer) => &RankSet::one(*peer) & &finished,
            Target::All(ranks) => &**ranks & &finished,
            Target::AnyOf(ranks) if (&**ranks - &finished).len() == 1 => &**ranks & &finished,
            Target::AnyOf(_) | Target::Unknown => continue,
        };
        if !gone.is_empty() {
            waiters.push(blocked.rank);
            partners |= &gone;
            in_collective |= matches!(blocked.target, Target::All(_));
        }
    }
    let waiters: RankSet = waiters.into_iter().collect();
    match waiters.len().cmp(&partners.len()) {
        Ordering::Less => waiters,
        Ordering::Equal if !in_collective => &waiters | &partners,
        _ => partners,
    }
}
