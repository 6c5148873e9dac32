//! What an agent saw of a rank over a while: the evidence that a diagnosis rests on.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Frame, Rank, RankSet, Situation};

/// From weakest to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Evidence {
    Stacks,
    Source,
    Recorded,
}

impl Evidence {
    pub fn name(self) -> &'static str {
        match self {
            Self::Stacks => "stacks",
            Self::Source => "source",
            Self::Recorded => "recorded",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Sighting {
    pub situation: Arc<Situation>,
    pub conduct: Conduct,
    /// One for each thread inside MPI; of a polling rank, what it polls for.
    pub calls: Vec<MpiCall>,
    /// Why a stuck rank may get on without any other's help.
    pub leeway: Option<Leeway>,
    /// The MPI call that has called the user's code back, as a reduction does.
    pub callback_of: Option<String>,
    /// Or why there is none.
    pub ledger: Result<Ledger, String>,
    /// What a rank outside MPI does (`is asleep`), or the particulars of a crash.
    pub detail: Option<String>,
}

impl Sighting {
    pub const ASLEEP: &str = "is asleep";

    pub fn new(situation: Arc<Situation>, conduct: Conduct) -> Self {
        let ledger = Err("pdbg cannot see it".to_owned());
        Self { situation, conduct, calls: Vec::new(), leeway: None, callback_of: None, ledger, detail: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Conduct {
    /// Shown to have stayed in the same instance of its calls.
    Stuck,
    /// Inside a call that may be new.
    Entered,
    /// Its calls return.
    Returning,
    Outside,
    Polling,
    /// Stopped by the user.
    Held,
    /// It has exited, or left `MPI_Finalize`.
    Finished,
    Unseen,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Leeway {
    MovesData,
    /// Its call has this many elements, and nothing shows that its partners are not done with it.
    Bulk(u64),
    /// The system does not run it; with the reason.
    Suspended(String),
    /// Another thread runs, at this place, and may call MPI.
    Thread(Option<Frame>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MpiCall {
    pub name: String,
    pub place: Option<Frame>,
    pub transfers: Vec<Transfer>,
    pub evidence: Evidence,
    /// What is unknown about it, as a clause.
    pub doubt: Option<String>,
}

impl MpiCall {
    pub const FINALIZE: &str = "MPI_Finalize";

    /// One of its transfers is enough to end it.
    pub fn needs_one(&self) -> bool {
        self.name.ends_with("any") || self.name.ends_with("some")
    }
}

/// A send, a receive, or a rank's part in a collective.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Transfer {
    pub kind: TransferKind,
    /// The call that started it, and where.
    pub call: String,
    pub site: Option<Frame>,
    pub comm: Arc<Communicator>,
    /// A rank of `MPI_COMM_WORLD`. For a collective: its root, or `Any` if it has none.
    pub peer: Given<Rank>,
    pub tag: Given<i32>,
    /// Its place in its channel, or among its communicator's collectives, from 1.
    pub number: Option<u64>,
}

impl Transfer {
    /// Something that pdbg does not model, and that may therefore end at any time.
    pub fn unknown(call: &str) -> Self {
        let (call, comm) = (call.to_owned(), Arc::default());
        let (peer, tag) = (Given::Unknown, Given::Unknown);
        Self { kind: TransferKind::Unknown, call, site: None, comm, peer, tag, number: None }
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
    Unknown,
}

impl TransferKind {
    pub fn sends(self) -> bool {
        matches!(self, Self::Send | Self::SyncSend)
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
        Self { id: Some(0), name: Some(Self::WORLD.to_owned()), members: Members::World }
    }

    pub fn may_equal(&self, other: &Self) -> bool {
        self.id.zip(other.id).is_none_or(|(ours, theirs)| ours == theirs)
    }
}

/// What the recorder has kept in a rank.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Ledger {
    /// Started and not yet seen to complete.
    pub pending: Vec<Transfer>,
    /// `None` if the counts are off, as after `MPI_Cancel`.
    pub channels: Option<Vec<Channel>>,
    pub tallies: Vec<Tally>,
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
    pub last_site: Option<Frame>,
}

impl Channel {
    /// Tags are often step numbers, so they are counted in classes to keep the table small.
    pub fn class_of(tag: i32) -> i32 {
        tag % 61
    }
}

/// The collectives that a rank has begun on one communicator.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tally {
    pub comm: Arc<Communicator>,
    pub begun: u64,
    /// The last few, newest first.
    pub recent: Vec<PastCollective>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PastCollective {
    pub call: String,
    pub root: Given<Rank>,
    pub site: Option<Frame>,
}
