//! A message that would end a deadlock, but for its tag or its communicator.

use itertools::Itertools;

use crate::diagnose::job::{Job, transfers};
use crate::diagnose::waits::{BlockingTransfer, Waits};
use crate::model::{Channel, Finding, Given, Rank, Verdict};

/// A message that waits for its turn is no fault, so strays count only in a deadlock.
pub fn find(job: &Job<'_>, waits: &Waits<'_>, verdict: Verdict) -> Vec<Finding> {
    const TOLD: usize = 2;
    let deadlocked =
        waits.blocking.iter().filter(|blocked| verdict == Verdict::Deadlock && waits.deadlocked.contains(blocked.rank));
    let by_partner = deadlocked.unique_by(|blocked| {
        (blocked.rank, &blocked.target, blocked.transfer.map(|transfer| (transfer.tag, transfer.comm.id)))
    });
    by_partner.filter_map(|blocked| stray_for(job, waits, blocked)).take(TOLD).collect()
}

fn stray_for(job: &Job<'_>, waits: &Waits<'_>, blocked: &BlockingTransfer<'_>) -> Option<Finding> {
    let (receiver, wanted) = (blocked.rank, blocked.transfer.filter(|transfer| transfer.kind.receives())?);
    let sender = wanted.peer.value()?;
    let sent = waits.messages.unreceived(sender).filter(|(to, ..)| *to == receiver);
    let sent = sent.map(|(_, channel, _)| (Some(channel.comm), Given::Is(channel.last_tag), &channel.last_site));
    let arrived = job
        .rank(receiver)
        .ledger
        .iter()
        .flat_map(|ledger| &ledger.arrived)
        .filter(|message| message.peer == wanted.peer);
    let offered = waits.messages.counterparts(receiver, wanted).map(|(_, other)| other).chain(arrived);
    sent.chain(offered.map(|other| (other.comm.id, other.tag, &other.site))).find_map(|(comm, tag, site)| {
        let tags = match (tag, wanted.tag) {
            _ if comm.zip(wanted.comm.id).is_some_and(|(theirs, ours)| theirs != ours) => None,
            (Given::Is(sent), Given::Is(asked)) if sent != asked => Some((sent, asked)),
            _ => return None,
        };
        let odd_end = tags.and_then(|(sent, asked)| {
            match [sent, asked].map(|tag| is_used_by_others(job, tag, [sender, receiver])) {
                [false, true] => Some(sender),
                [true, false] => Some(receiver),
                _ => None,
            }
        });
        let (send_site, receive_site) =
            (site.clone(), wanted.site.clone().or(blocked.call.place.clone().map(Into::into)));
        Some(Finding::StrayMessage { sender, receiver, send_site, receive_site, tags, odd_end })
    })
}

/// Whether a rank other than these two is known to send or to receive with this tag.
fn is_used_by_others(job: &Job<'_>, tag: i32, ends: [Rank; 2]) -> bool {
    let is_its = |channel: &Channel| match channel.sent {
        0 => channel.peer.is_some() && channel.tag_class == Channel::class_of(tag),
        _ => channel.last_tag == tag,
    };
    job.each().any(|(rank, observation)| {
        !ends.contains(&rank)
            && (observation.ledger.iter().flat_map(|ledger| &ledger.channels).any(is_its)
                || transfers(observation).any(|transfer| transfer.tag == Given::Is(tag)))
    })
}
