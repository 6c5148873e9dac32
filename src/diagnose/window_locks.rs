//! Who is in the way of a rank that waits for the lock on a window.
//!
//! MPI may put off taking a lock until its first transfer, so a rank that has asked for one need not have it.

use super::graph::{Node, NodeId};
use super::job::{Job, needs_another_rank, transfers};
use crate::model::{Rank, RankSet, Transfer, TransferKind};

/// Every rank's locks, but for those that it is still waiting for.
pub struct WindowLocks<'a>(Vec<(Rank, &'a Transfer)>);

impl<'a> WindowLocks<'a> {
    pub fn of(job: &Job<'a>) -> Self {
        let mut claims = Vec::new();
        for (rank, observation) in job.each() {
            let is_awaited = |lock: &Transfer| observation.calls.iter().any(|call| call.transfers.contains(lock));
            claims.extend(
                transfers(observation).filter(|lock| lock.kind.locks() && !is_awaited(lock)).map(|lock| (rank, lock)),
            );
        }
        Self(claims)
    }

    /// The ranks that may hold what `wanted` needs, and the node for the wait if there are any.
    pub fn holders(&self, job: &Job<'_>, rank: Rank, wanted: &Transfer) -> Option<(RankSet, Node)> {
        let excludes = |held: &Transfer| {
            held.comm.id == wanted.comm.id
                && held.peer.may_equal(wanted.peer)
                && [held.kind, wanted.kind].contains(&TransferKind::ExclusiveLock)
        };
        let holders: RankSet =
            self.0.iter().filter(|(owner, held)| *owner != rank && excludes(held)).map(|&(owner, _)| owner).collect();
        // A target may have to call MPI before a lock is granted or a transfer ends.
        let targets = wanted.peer.value().map_or_else(|| job.members(&wanted.comm.members), RankSet::one);
        let absent = targets.iter().filter(|&target| !needs_another_rank(job.rank(target)));
        let blames: Vec<NodeId> = holders.iter().map(|holder| holder as NodeId).collect();
        let needs = blames.iter().copied().chain(absent.map(|target| target as NodeId)).collect();
        (!holders.is_empty()).then(|| (holders.clone(), Node { blames, ..Node::one_of(needs) }))
    }
}
