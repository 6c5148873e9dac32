//! A message that would end a deadlock, but for its tag or its communicator.

use itertools::Itertools;

use crate::diagnose::job::Job;
use crate::diagnose::waits::{BlockingTransfer, Waits};
use crate::model::{Finding, Given, Verdict};

/// A message that waits for its turn is no fault, so strays count only in a deadlock.
pub fn find(_: &Job<'_>, waits: &Waits<'_>, verdict: Verdict) -> Vec<Finding> {
    const TOLD: usize = 2;
    let deadlocked =
        waits.blocking.iter().filter(|blocked| verdict == Verdict::Deadlock && waits.deadlocked.contains(blocked.rank));
    let by_partner = deadlocked.unique_by(|blocked| {
        (blocked.rank, &blocked.target, blocked.transfer.map(|transfer| (transfer.tag, transfer.comm.id)))
    });
    by_partner.filter_map(|blocked| stray_for(waits, blocked)).take(TOLD).collect()
}

fn stray_for(waits: &Waits<'_>, blocked: &BlockingTransfer<'_>) -> Option<Finding> {
    let (receiver, wanted) = (blocked.rank, blocked.transfer.filter(|transfer| transfer.kind.receives())?);
    let sender = wanted.peer.value()?;
    let sent = waits.messages.unreceived(sender).filter(|(to, ..)| *to == receiver);
    let sent = sent.map(|(_, channel, _)| (Some(channel.comm), Given::Is(channel.last_tag), &channel.last_site));
    let offered =
        waits.messages.counterparts(receiver, wanted).map(|(_, other)| (other.comm.id, other.tag, &other.site));
    sent.chain(offered).find_map(|(comm, tag, site)| {
        let tags = match (tag, wanted.tag) {
            _ if comm.zip(wanted.comm.id).is_some_and(|(theirs, ours)| theirs != ours) => None,
            (Given::Is(sent), Given::Is(asked)) if sent != asked => Some((sent, asked)),
            _ => return None,
        };
        Some(Finding::StrayMessage { sender, receiver, site: site.clone(), tags })
    })
}
