//! The transfers that are under way, as `queues` lists them.

use foldhash::HashSet;

use super::job::Job;
use super::messages::Messages;
use crate::model::{Evidence, Given, Pending, RankSet, TransferKind};

/// Those of `ranks`, with the sends that have returned although nobody has received them.
pub fn queues(job: &Job<'_>, ranks: &RankSet) -> Vec<Pending> {
    let messages = Messages::of(job);
    let mut all = Vec::new();
    for rank in ranks.iter() {
        let Ok(ledger) = &job.rank(rank).ledger else { continue };
        let sends = ledger.pending.iter().filter(|transfer| transfer.kind.sends());
        let mut listed: HashSet<_> = sends.map(|send| (send.peer, send.tag.value())).collect();
        all.extend(ledger.pending.iter().map(|transfer| Pending {
            rank,
            kind: transfer.kind,
            mpi_call: Some(transfer.call.to_string()).filter(|call| !call.is_empty()),
            site: transfer.site.as_deref().cloned(),
            peer: transfer.peer,
            tag: transfer.tag.value(),
            comm: transfer.comm.name.clone(),
            matched: match ledger.evidence {
                Evidence::Recorded => messages.is_matched(rank, transfer),
                _ => {
                    (transfer.kind != TransferKind::Collective && !messages.is_offered(rank, transfer)).then_some(false)
                }
            },
        }));
        for (peer, channel, _) in messages.unreceived(rank) {
            let (peer, tag) = (Given::Is(peer), Some(channel.last_tag));
            if listed.insert((peer, tag)) {
                let history = ledger.histories.iter().find(|history| history.comm.id == Some(channel.comm));
                let (site, comm) =
                    (channel.last_site.as_deref().cloned(), history.and_then(|history| history.comm.name.clone()));
                let (kind, matched) = (TransferKind::Send, Some(false));
                all.push(Pending { rank, kind, mpi_call: None, site, peer, tag, comm, matched });
            }
        }
    }
    for (receiver, observation) in job.each() {
        for message in observation.ledger.iter().flat_map(|ledger| &ledger.arrived) {
            let Some(rank) = message.peer.value().filter(|&sender| ranks.contains(sender)) else { continue };
            let (peer, tag, comm) = (Given::Is(receiver), message.tag.value(), message.comm.name.clone());
            all.push(Pending {
                rank,
                kind: TransferKind::Send,
                mpi_call: None,
                site: None,
                peer,
                tag,
                comm,
                matched: Some(false),
            });
        }
    }
    all
}
