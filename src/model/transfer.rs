//! MPI's sends, receives and collectives, and what the recorder has counted of them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::shared_parts::{self, SharedParts};
use super::{Evidence, Frame, Payload, Rank, RankSet};

/// A send, a receive, a rank's part in a collective, or its lock on a window.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Transfer {
    pub kind: TransferKind,
    /// The call that started it, and where.
    pub call: Arc<str>,
    pub site: Option<Arc<Frame>>,
    pub comm: Arc<Communicator>,
    /// A rank of `MPI_COMM_WORLD`. For a collective: its root, or `Any` if it has none.
    pub peer: Given<Rank>,
    pub tag: Given<i32>,
    /// Its place in its channel, or among its communicator's collectives, from 1.
    pub number: Option<u64>,
    /// Of a collective that has one count.
    pub payload: Option<Arc<Payload>>,
}

impl Transfer {
    /// Something that pdbg does not model, and that may therefore end at any time.
    pub fn unknown(call: &str) -> Self {
        let (call, comm) = (call.into(), Arc::default());
        let (peer, tag) = (Given::Unknown, Given::Unknown);
        Self { kind: TransferKind::Unknown, call, site: None, comm, peer, tag, number: None, payload: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TransferKind {
    /// It may complete before it is received.
    Send,
    SyncSend,
    Receive,
    Probe,
    Collective,
    SharedLock,
    ExclusiveLock,
    Unknown,
}

impl TransferKind {
    pub fn sends(self) -> bool {
        matches!(self, Self::Send | Self::SyncSend)
    }

    pub fn locks(self) -> bool {
        matches!(self, Self::SharedLock | Self::ExclusiveLock)
    }

    pub fn receives(self) -> bool {
        matches!(self, Self::Receive | Self::Probe)
    }
}

/// An argument of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Given<T> {
    Is(T),
    Any,
    Unknown,
}

impl<T: PartialEq + Copy> Given<T> {
    pub fn value(self) -> Option<T> {
        if let Self::Is(value) = self { Some(value) } else { None }
    }

    pub fn may_equal(self, other: Self) -> bool {
        self.value().zip(other.value()).is_none_or(|(ours, theirs)| ours == theirs)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Communicator {
    /// The same in every member.
    pub id: Option<i64>,
    /// That id comes from the library's own number for it, and the recorder would give another.
    pub is_from_library: bool,
    pub name: Option<String>,
    pub members: Members,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Members {
    World,
    These(RankSet),
    #[default]
    Unknown,
}

impl Communicator {
    pub const WORLD: &str = "MPI_COMM_WORLD";

    pub fn world() -> Self {
        Self { id: Some(0), is_from_library: false, name: Some(Self::WORLD.to_owned()), members: Members::World }
    }

    pub fn may_equal(&self, other: &Self) -> bool {
        let are_comparable =
            |ours: i64, theirs: i64| self.is_from_library == other.is_from_library || ours == 0 || theirs == 0;
        self.id.zip(other.id).is_none_or(|(ours, theirs)| ours == theirs || !are_comparable(ours, theirs))
    }
}

/// What the recorder has kept in a rank, or as much of that as MPI keeps itself.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Ledger {
    pub evidence: Evidence,
    /// Started and not yet seen to complete.
    #[serde(with = "shared_parts")]
    pub pending: Vec<Transfer>,
    /// Messages that have come, and that no receive has asked for. Only the library knows them.
    #[serde(with = "shared_parts")]
    pub arrived: Vec<Transfer>,
    /// Messages are not counted, or wrongly, as after `MPI_Cancel`. So there are no `channels`.
    pub is_miscounted: bool,
    #[serde(with = "shared_parts")]
    pub channels: Vec<Channel>,
    pub histories: Vec<CollectiveHistory>,
}

/// The messages to and from one peer whose tags are of one class.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Channel {
    pub comm: i64,
    /// `None` counts the receives that have a wildcard.
    pub peer: Option<Rank>,
    pub tag_class: i32,
    pub sent: u64,
    pub posted: u64,
    pub last_tag: i32,
    pub last_site: Option<Arc<Frame>>,
}

impl Channel {
    /// Tags are often step numbers, so they are counted in classes to keep the table small.
    pub fn class_of(tag: i32) -> i32 {
        tag % 61
    }
}

/// The collectives that a rank has begun on one communicator.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CollectiveHistory {
    pub comm: Arc<Communicator>,
    pub begun: u64,
    /// The last few, newest first.
    pub recent: Vec<PastCollective>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PastCollective {
    pub call: Arc<str>,
    pub root: Given<Rank>,
    pub site: Option<Arc<Frame>>,
    pub payload: Option<Arc<Payload>>,
    /// It has returned an error.
    pub has_failed: bool,
}

impl SharedParts for Transfer {
    type Shared = (TransferKind, Arc<str>, Option<Arc<Frame>>, Arc<Communicator>, Option<Arc<Payload>>);
    type Own = (Given<Rank>, Given<i32>, Option<u64>);

    fn split(&self) -> (Self::Shared, Self::Own) {
        (
            (self.kind, self.call.clone(), self.site.clone(), self.comm.clone(), self.payload.clone()),
            (self.peer, self.tag, self.number),
        )
    }

    fn join((kind, call, site, comm, payload): Self::Shared, (peer, tag, number): Self::Own) -> Self {
        Self { kind, call, site, comm, peer, tag, number, payload }
    }
}

impl SharedParts for Channel {
    type Shared = (i64, Option<Arc<Frame>>);
    type Own = (Option<Rank>, i32, u64, u64, i32);

    fn split(&self) -> (Self::Shared, Self::Own) {
        ((self.comm, self.last_site.clone()), (self.peer, self.tag_class, self.sent, self.posted, self.last_tag))
    }

    fn join((comm, last_site): Self::Shared, (peer, tag_class, sent, posted, last_tag): Self::Own) -> Self {
        Self { comm, peer, tag_class, sent, posted, last_tag, last_site }
    }
}
