//! The transfers that are under way, as `queues` lists them.

use super::job::Job;
use super::messages::Messages;
use crate::model::{Given, Pending, RankSet, TransferKind};

/// Those of `ranks`, with the sends that have returned although nobody has received them.
pub fn queues(job: &Job<'_>, ranks: &RankSet) -> Vec<Pending> {
    let messages = Messages::of(job);
    let mut all = Vec::new();
    for rank in ranks.iter() {
        let Ok(ledger) = &job.rank(rank).ledger else { continue };
        let own = all.len();
        all.extend(ledger.pending.iter().map(|transfer| Pending {
            rank,
            kind: transfer.kind,
            mpi_call: Some(transfer.call.clone()),
            site: transfer.site.clone(),
            peer: transfer.peer,
            tag: transfer.tag.value(),
            comm: transfer.comm.name.clone(),
            matched: messages.is_matched(rank, transfer),
        }));
        for (peer, channel, _) in messages.unreceived(rank) {
            let (peer, tag) = (Given::Is(peer), Some(channel.last_tag));
            if !all[own..].iter().any(|known| known.kind.sends() && (known.peer, known.tag) == (peer, tag)) {
                let tally = ledger.tallies.iter().find(|tally| tally.comm.id == Some(channel.comm));
                let (site, comm) = (channel.last_site.clone(), tally.and_then(|tally| tally.comm.name.clone()));
                let (kind, matched) = (TransferKind::Send, Some(false));
                all.push(Pending { rank, kind, mpi_call: None, site, peer, tag, comm, matched });
            }
        }
    }
    all
}
