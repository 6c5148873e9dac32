//! What the readers of every MPI library give.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashSet;

use crate::model::{Communicator, Given, Members, Rank, RankSet, Transfer, TransferKind, count, limits};

pub struct Comm {
    pub known: Arc<Communicator>,
    /// World ranks by the communicator's own; `None` for `MPI_COMM_WORLD`.
    pub peers: Option<Vec<Rank>>,
}

impl Comm {
    pub fn world() -> Self {
        Self { known: Arc::new(Communicator::world()), peers: None }
    }

    /// `context` is the library's number for it, which disjoint communicators may share. The peers of an
    /// intercommunicator are the other group. `None` if they cannot be ranks of this job.
    pub fn new(context: u64, peers: Vec<Rank>, own: Rank, world_size: u32) -> Option<Self> {
        let members: RankSet = peers.iter().copied().filter(|&peer| peer < world_size.min(limits::RANKS)).collect();
        (members.len() == peers.len() as u64 && !peers.is_empty()).then_some(())?;
        let mut hasher = DefaultHasher::new();
        (context, members.contains(own).then_some(&members)).hash(&mut hasher);
        let (name, members) = match members.len() {
            _ if !members.contains(own) => ("an intercommunicator".to_owned(), Members::Unknown),
            size if size == u64::from(world_size) => ("another communicator of all ranks".to_owned(), Members::World),
            size => (format!("a communicator of {}", count(size, "rank")), Members::These(members)),
        };
        let known = Communicator {
            id: Some((hasher.finish() >> 1).cast_signed()),
            is_from_library: true,
            name: Some(name),
            members,
        };
        Some(Self { known: Arc::new(known), peers: Some(peers) })
    }

    pub fn peer(&self, rank: i64) -> Given<Rank> {
        let rank = Rank::try_from(rank).ok();
        self.peers.as_ref().map_or(rank, |peers| peers.get(rank? as usize).copied()).map_or(Given::Unknown, Given::Is)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// The program has started it.
    Program,
    /// A message of the blocking call that some thread is in.
    BlockingCall,
    /// A message of a nonblocking collective.
    Nonblocking,
}

/// One that has begun and is not complete.
pub struct Request {
    /// Those by which a waiting call may know it.
    pub addresses: Vec<u64>,
    /// An address on the stack of the thread that waits for it, if the library notes that.
    pub waiter: Option<u64>,
    pub purpose: Purpose,
    pub comm: Option<Rc<Comm>>,
    pub kind: TransferKind,
    pub peer: Given<Rank>,
    pub tag: Given<i32>,
}

impl Request {
    pub fn unknown(address: u64) -> Self {
        let (peer, tag) = (Given::Unknown, Given::Unknown);
        Self {
            addresses: vec![address],
            waiter: None,
            purpose: Purpose::Program,
            comm: None,
            kind: TransferKind::Unknown,
            peer,
            tag,
        }
    }

    /// It is not known which call has started it, nor where.
    pub fn transfer(&self) -> Transfer {
        let comm = self.comm.as_ref().map(|comm| comm.known.clone()).unwrap_or_default();
        let (comm, tag) = match self.purpose {
            Purpose::Program => (comm, self.tag),
            // The library's messages never meet the program's, and their tags mean nothing to its author.
            _ => (Arc::new(Communicator { id: comm.id.map(|id| !id), ..Communicator::clone(&comm) }), Given::Unknown),
        };
        Transfer { kind: self.kind, comm, peer: self.peer, tag, ..Transfer::unknown("") }
    }
}

pub struct Requests {
    pub found: Vec<Request>,
    /// Else there may be messages under way that no waiting call leads to.
    pub has_all_messages: bool,
    /// Those of files, of windows and of the program's own making too.
    pub has_all_kinds: bool,
}

pub trait Library {
    fn comm_of(&self, handle: i64, is_fortran: bool) -> Option<Rc<Comm>>;

    /// The program's communicator, if a word points to it or to one that the library has made for it.
    fn comm_behind(&self, word: u64) -> Option<Rc<Comm>>;

    /// The same for a communicator that a message is on.
    fn whole_of(&self, part: &Rc<Comm>) -> Option<Rc<Comm>> {
        Some(part.clone())
    }

    /// `words` are what the threads' MPI calls hold in their registers and frames.
    fn requests(&self, words: &HashSet<u64>) -> Option<Requests>;

    /// The tags of the messages that have come from the peer of a receive, and that nothing has asked for.
    fn unexpected_tags(&self, receive: &Request) -> Vec<i32>;
}
