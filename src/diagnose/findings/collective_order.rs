//! Ranks that have made different collective calls in the same turn.

use crate::diagnose::collective::{Attendance, attendance};
use crate::diagnose::job::Job;
use crate::diagnose::waits::{BlockingTransfer, Waits};
use crate::model::{ByRank, Finding, PastCollective, Progress, TransferKind, Verdict};

pub fn find(job: &Job<'_>, waits: &Waits<'_>, verdict: Verdict) -> Vec<Finding> {
    /// Each costs a pass over its communicator.
    const EXAMINED: usize = 64;
    let matters = matches!(verdict, Verdict::Deadlock | Verdict::Held | Verdict::Straggler);
    let stuck = waits.blocking.iter().filter(|blocked| matters && job.rank(blocked.rank).progress == Progress::Stuck);
    stuck.take(EXAMINED).find_map(|blocked| out_of_turn(job, blocked)).into_iter().collect()
}

fn out_of_turn(job: &Job<'_>, blocked: &BlockingTransfer<'_>) -> Option<Finding> {
    let ours = blocked.transfer.filter(|transfer| transfer.kind == TransferKind::Collective)?;
    let members = job.members(&ours.comm.members);
    let differing = members.iter().filter_map(|member| match attendance(job.rank(member), ours) {
        Attendance::Differs(past) => Some((PastCollective { payload: None, ..past.clone() }, member)),
        _ => None,
    });
    let (theirs, others) = ByRank::of_each(differing).into_iter().next()?;
    Some(Finding::CollectiveOrder {
        number: ours.number?,
        comm: ours.comm.name.clone()?,
        rank: blocked.rank,
        ours: PastCollective {
            call: ours.call.clone(),
            root: ours.peer,
            site: ours.site.clone(),
            payload: None,
            has_failed: false,
        },
        others,
        theirs,
    })
}
