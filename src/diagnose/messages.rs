//! Whether a send or a receive has met its other side.
//!
//! A pending request may have completed long ago, unseen, while `MPI_Waitall` waits for another. The
//! recorder's counts tell: the nth receive of a channel is matched once its peer has sent n times.

use foldhash::HashMap;

use super::job::{Job, transfers};
use crate::model::{Channel, Given, Progress, Rank, Transfer, TransferKind};

pub struct Messages<'a> {
    job: &'a Job<'a>,
    /// By owner, communicator, peer and class of tags.
    channels: HashMap<(Rank, i64, Option<Rank>, i32), &'a Channel>,
    /// By receiver and communicator: how many messages were sent to it, and how many receives it posted.
    totals: HashMap<(Rank, i64), (u64, u64)>,
    /// Every rank that can have sent anything has counted it.
    all_counted: bool,
    /// Transfers with their owners, by `Offer`.
    offers: HashMap<Offer, Vec<(Rank, &'a Transfer)>>,
    /// By owner and class: the one tag that its transfers have in that class, or `None` if they have several.
    tags: HashMap<(Rank, i32), Option<i32>>,
    /// By owner and communicator: how many receives are pending.
    receives: HashMap<(Rank, i64), usize>,
}

/// The owner, or `None` for all; the peer, or `None` for those that may have any; and whether they send.
type Offer = (Option<Rank>, Option<Rank>, bool);

impl<'a> Messages<'a> {
    pub fn of(job: &'a Job<'a>) -> Self {
        let (channels, totals, offers, tags, receives) = Default::default();
        let mut messages = Self { job, channels, totals, all_counted: true, offers, tags, receives };
        for (rank, observation) in job.each() {
            let channels = messages.channels_of(rank);
            messages.all_counted &= channels.is_some() && observation.progress != Progress::Unseen;
            for channel in channels.into_iter().flatten() {
                messages.channels.insert((rank, channel.comm, channel.peer, channel.tag_class), channel);
                messages.totals.entry((rank, channel.comm)).or_default().1 += channel.posted;
                if let Some(peer) = channel.peer {
                    messages.totals.entry((peer, channel.comm)).or_default().0 += channel.sent;
                }
            }
            for transfer in transfers(observation).filter(|transfer| transfer.kind.sends() || transfer.kind.receives())
            {
                for owner in [Some(rank), None] {
                    messages
                        .offers
                        .entry((owner, transfer.peer.value(), transfer.kind.sends()))
                        .or_default()
                        .push((rank, transfer));
                }
                if let Given::Is(tag) = transfer.tag {
                    messages
                        .tags
                        .entry((rank, Channel::class_of(tag)))
                        .or_insert(Some(tag))
                        .take_if(|only| *only != tag);
                }
                if let (TransferKind::Receive, Some(comm)) = (transfer.kind, transfer.comm.id) {
                    *messages.receives.entry((rank, comm)).or_default() += 1;
                }
            }
        }
        messages
    }

    pub fn channels_of(&self, rank: Rank) -> Option<&'a [Channel]> {
        Some(&self.job.rank(rank).ledger.as_ref().ok().filter(|ledger| !ledger.is_miscounted)?.channels)
    }

    fn has_wildcards(&self, rank: Rank, comm: i64) -> bool {
        self.channels.contains_key(&(rank, comm, None, 0))
    }

    /// Whether the other side has begun, if the counts show it.
    pub fn is_matched(&self, rank: Rank, transfer: &Transfer) -> Option<bool> {
        let comm = transfer.comm.id.filter(|_| !transfer.kind.locks())?;
        if transfer.kind == TransferKind::Receive && self.surely_unmatched(rank, comm, 1) {
            return Some(false);
        }
        let (peer, tag, number) = (transfer.peer.value()?, transfer.tag.value()?, transfer.number?);
        self.channels_of(rank).and(self.channels_of(peer))?;
        let shares_class =
            |owner: Rank| self.tags.get(&(owner, Channel::class_of(tag))).is_some_and(|&only| only != Some(tag));
        if shares_class(rank) || shares_class(peer) {
            return None;
        }
        let theirs = self.channels.get(&(peer, comm, Some(rank), Channel::class_of(tag)));
        // A wildcard takes a message from any channel, and is counted in none.
        if transfer.kind.sends() {
            let is_posted = theirs.is_some_and(|channel| channel.posted >= number);
            (is_posted || !self.has_wildcards(peer, comm)).then_some(is_posted)
        } else {
            match theirs.filter(|channel| channel.sent >= number) {
                Some(channel) => (channel.last_tag == tag && !self.has_wildcards(rank, comm)).then_some(true),
                None => Some(false),
            }
        }
    }

    /// Whether at least one of so many `awaited` receives lacks a message, whatever wildcards have taken:
    /// the rank has posted more receives than it was sent messages, and its other ones cannot explain that.
    pub fn surely_unmatched(&self, rank: Rank, comm: i64, awaited: usize) -> bool {
        self.all_counted && self.has_wildcards(rank, comm) && {
            let (sent, posted) = self.totals.get(&(rank, comm)).copied().unwrap_or_default();
            let others = self.receives.get(&(rank, comm)).map_or(0, |pending| pending.saturating_sub(awaited));
            posted > sent + others as u64
        }
    }

    /// The transfers of other direction that may have `rank` for their peer, from `transfer`'s peer.
    pub fn counterparts(&self, rank: Rank, transfer: &Transfer) -> impl Iterator<Item = (Rank, &'a Transfer)> {
        let offers = [Some(rank), None].map(|peer| (transfer.peer.value(), peer, !transfer.kind.sends()));
        offers.into_iter().filter_map(|offer| self.offers.get(&offer)).flatten().copied()
    }

    /// Whether some rank has a transfer under way that may fit this one.
    pub fn is_offered(&self, rank: Rank, transfer: &Transfer) -> bool {
        // With more messages than receives, a pending receive has likely taken another one.
        let receiver =
            transfer.peer.value().filter(|_| transfer.kind.sends() && self.all_counted).zip(transfer.comm.id);
        if receiver.and_then(|key| self.totals.get(&key)).is_some_and(|(sent, posted)| sent > posted) {
            return false;
        }
        self.counterparts(rank, transfer).any(|(owner, other)| {
            // An unknown peer is hardly the rank itself, or every MPI_Sendrecv would be its own partner.
            let is_guess = owner == rank && transfer.peer != Given::Is(rank) && other.peer != Given::Is(rank);
            other.tag.may_equal(transfer.tag)
                && other.comm.may_equal(&transfer.comm)
                && !is_guess
                && !self.is_taken(owner, other)
        })
    }

    /// Whether `send` is a send, and receives that name `owner` have returned with all that its channel has carried.
    fn is_taken(&self, owner: Rank, send: &Transfer) -> bool {
        let (true, Some(comm), Given::Is(peer), Given::Is(tag)) =
            (send.kind.sends(), send.comm.id, send.peer, send.tag)
        else {
            return false;
        };
        let channel = |of: Rank, with: Rank| self.channels.get(&(of, comm, Some(with), Channel::class_of(tag)));
        channel(owner, peer).zip(channel(peer, owner)).is_some_and(|(ours, theirs)| theirs.posted >= ours.sent)
            && !self.offers.contains_key(&(Some(peer), Some(owner), false))
    }

    /// The channels on which `sender` has sent more than their peers have asked for.
    pub fn unreceived(&self, sender: Rank) -> impl Iterator<Item = (Rank, &'a Channel, u64)> {
        self.channels_of(sender).into_iter().flatten().filter_map(move |channel| {
            let peer = channel.peer.filter(|&peer| !self.has_wildcards(peer, channel.comm))?;
            self.channels_of(peer)?;
            let theirs = self.channels.get(&(peer, channel.comm, Some(sender), channel.tag_class));
            let surplus = channel.sent.saturating_sub(theirs.map_or(0, |channel| channel.posted));
            (surplus > 0).then_some((peer, channel, surplus))
        })
    }
}
