//! Ranks that have left a collective with an error, while others still wait in it.

use crate::diagnose::collective::{Attendance, attendance};
use crate::diagnose::job::Job;
use crate::diagnose::waits::{BlockingTransfer, Waits};
use crate::model::{Finding, RankSet, TransferKind, Verdict};

pub fn find(job: &Job<'_>, waits: &Waits<'_>, verdict: Verdict) -> Vec<Finding> {
    /// Each costs a pass over its communicator.
    const EXAMINED: usize = 64;
    let blocking = waits.blocking.iter().filter(|_| verdict != Verdict::Progressing);
    blocking.take(EXAMINED).find_map(|blocked| failure(job, blocked)).into_iter().collect()
}

fn failure(job: &Job<'_>, blocked: &BlockingTransfer<'_>) -> Option<Finding> {
    let ours = blocked.transfer.filter(|transfer| transfer.kind == TransferKind::Collective)?;
    let failed =
        |member| if let Attendance::Failed(past) = attendance(job.rank(member), ours) { Some(past) } else { None };
    let ranks: RankSet = job.members(&ours.comm.members).iter().filter(|&member| failed(member).is_some()).collect();
    Some(Finding::FailedCollective { call: failed(ranks.first()?)?.clone(), ranks })
}
