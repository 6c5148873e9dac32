//! Ranks in one collective that disagree about its count, its datatype or its operation.

use itertools::Itertools;

use crate::diagnose::collective::same_turn;
use crate::diagnose::job::Job;
use crate::diagnose::waits::Waits;
use crate::model::{ByRank, Finding, Progress, Transfer, TransferKind, Verdict};

pub fn find(job: &Job<'_>, waits: &Waits<'_>, _: Verdict) -> Vec<Finding> {
    /// Each costs a pass over its communicator.
    const EXAMINED: usize = 64;
    let stuck = waits.blocking.iter().filter(|blocked| job.rank(blocked.rank).progress == Progress::Stuck);
    let collectives = stuck
        .filter_map(|blocked| blocked.transfer)
        .filter(|transfer| transfer.kind == TransferKind::Collective && transfer.payload.is_some());
    let turns = collectives.unique_by(|transfer| (&transfer.comm, &transfer.call, transfer.number));
    turns.take(EXAMINED).find_map(|transfer| disagreement(job, transfer)).into_iter().collect()
}

fn disagreement(job: &Job<'_>, transfer: &Transfer) -> Option<Finding> {
    let members = job.members(&transfer.comm.members);
    let parts = members.iter().filter_map(|member| Some((same_turn(job.rank(member), transfer)?, member)));
    let mut parts = ByRank::of_each(parts).by_lowest_rank();
    parts.sort_by_key(|(_, ranks)| std::cmp::Reverse(ranks.len()));
    let ((usual, _), others) = parts.first()?;
    let (what, (odd, site), ranks) =
        parts.iter().find_map(|(part, ranks)| Some((part.0.disagreement(usual)?, part, ranks)))?;
    Some(Finding::CollectiveArguments {
        what,
        call: transfer.call.clone(),
        ranks: ranks.clone(),
        site: Option::clone(site),
        odd: (*odd).clone(),
        others: others.clone(),
        usual: (*usual).clone(),
    })
}
