//! The recorder's tables in pdbg's own terms.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexMap;
use itertools::Itertools;

use super::family::Family;
use super::library;
use super::recorder::Recorder;
use super::recorder_layout::{self as layout, Operation};
use crate::model::{
    BlockingCall, Channel, CollectiveHistory, Communicator, Evidence, Frame, Given, Ledger, Members, NotRecorded,
    PastCollective, Payload, Rank, Transfer, TransferKind, Unknown, limits,
};
use crate::symbols::{self, Symbols};
use crate::target::ThreadId;

const MOST_COMMS: usize = 1 << 16;
/// Of a hash table that is at most half full. With more, a node's message could pass its limit.
const MOST_CHANNEL_ROWS: usize = 1 << 16;

fn kind(operation: &Operation) -> Option<TransferKind> {
    use TransferKind::{Collective, ExclusiveLock, Probe, Receive, Send, SharedLock, SyncSend};
    [Send, SyncSend, Receive, Probe, Collective, SharedLock, ExclusiveLock]
        .get(usize::try_from(operation.kind).ok()?.checked_sub(2)?)
        .copied()
}

struct Comm {
    raw: layout::Comm,
    known: Arc<Communicator>,
    history: Vec<layout::Collective>,
    /// World ranks by the communicator's own; `None` if they are the same.
    peers: Option<Vec<Rank>>,
}

impl Comm {
    fn peer(&self, rank: i64) -> Given<Rank> {
        match (rank, &self.peers) {
            (layout::ANY, _) => Given::Any,
            _ if rank.cast_unsigned() >= self.raw.peers => Given::Unknown,
            (_, None) => Given::Is(rank as Rank),
            (_, Some(peers)) => peers.get(rank as usize).copied().map_or(Given::Unknown, Given::Is),
        }
    }
}

pub struct Recorded<'a> {
    recorder: &'a Recorder<'a>,
    symbols: &'a Symbols<'a>,
    family: Family,
    comms: IndexMap<i64, Comm>,
    operations: Vec<Operation>,
    /// By address, so that many operations share each.
    names: RefCell<HashMap<u64, Arc<str>>>,
    sites: RefCell<HashMap<u64, Option<Arc<Frame>>>>,
}

impl<'a> Recorded<'a> {
    pub fn read(recorder: &'a Recorder<'a>, symbols: &'a Symbols<'a>) -> Result<Self, NotRecorded> {
        let comms: Vec<layout::Comm> = recorder.layout.rows(recorder.head.comms, MOST_COMMS)?;
        let mut operations: Vec<Operation> = recorder.layout.rows(recorder.head.operations, limits::OPERATIONS)?;
        operations.retain(|operation| kind(operation).is_some() && operation.is_active != 0);
        let (names, sites) = Default::default();
        let mut recorded =
            Self { recorder, symbols, family: Family::of(symbols), comms: IndexMap::new(), operations, names, sites };
        // A freed communicator may still have operations, and its id may be in use again.
        for raw in comms.into_iter().sorted_by_key(|comm| comm.handle != 0) {
            recorded.comms.extend(recorded.comm(raw).map(|comm| (raw.id, comm)));
        }
        Ok(recorded)
    }

    fn name(&self, address: u64) -> Arc<str> {
        self.names.borrow_mut().entry(address).or_insert_with(|| self.recorder.name_at(address).into()).clone()
    }

    fn site(&self, address: u64) -> Option<Arc<Frame>> {
        // The recorder sees only mpi4py's own address.
        let is_mpi4py =
            || self.symbols.mappings().module_at(address).is_some_and(|module| module.name().starts_with("MPI."));
        let read = || symbols::caller_at(self.symbols, address).filter(|_| address != 0 && !is_mpi4py()).map(Arc::new);
        self.sites.borrow_mut().entry(address).or_insert_with(read).clone()
    }

    /// `None` if some member is outside `MPI_COMM_WORLD`.
    fn comm(&self, raw: layout::Comm) -> Option<Comm> {
        let size = Some(raw.size).filter(|&size| size <= limits::RANKS.into())? as usize;
        let peers: Option<Vec<Rank>> = match raw.members {
            0 => None,
            members => Some(
                self.symbols
                    .target
                    .copy(members, 4 * size)?
                    .as_chunks()
                    .0
                    .iter()
                    .copied()
                    .map(Rank::from_ne_bytes)
                    .collect(),
            ),
        };
        let members = match &peers {
            Some(ranks) if ranks.iter().any(|&rank| rank >= limits::RANKS) => return None,
            Some(ranks) if size as i64 != self.recorder.head.size => Members::These(ranks.iter().copied().collect()),
            _ => Members::World,
        };
        let maker = self.name(raw.name);
        let noun = match maker.split('_').nth(1) {
            Some("Win") => "window",
            Some("File") => "file",
            _ => "communicator",
        };
        let name = match self.site(raw.site).and_then(|site| site.location()) {
            _ if raw.is_meeting != 0 => format!("tag {}", raw.tag),
            _ if raw.site == 0 => maker.to_string(),
            Some(location) => format!("the {noun} of {maker} ({location})"),
            None => format!("a {noun} of {maker}"),
        };
        let history = self.recorder.layout.records(raw.history, layout::HISTORY).unwrap_or_default();
        Some(Comm {
            raw,
            history,
            known: Arc::new(Communicator { id: Some(raw.id), is_from_library: false, name: Some(name), members }),
            peers,
        })
    }

    fn transfer(&self, operation: &Operation) -> Transfer {
        let (comm, kind) = (self.comms.get(&operation.comm), kind(operation).unwrap_or(TransferKind::Unknown));
        Transfer {
            kind,
            call: self.name(operation.name),
            site: self.site(operation.site),
            comm: comm.map(|comm| comm.known.clone()).unwrap_or_default(),
            peer: comm.map_or(Given::Unknown, |comm| comm.peer(operation.peer)),
            tag: match operation.tag {
                _ if kind == TransferKind::Collective || kind.locks() => Given::Unknown,
                layout::ANY => Given::Any,
                tag => Given::Is(tag as i32),
            },
            number: (operation.number > 0).then_some(operation.number),
            payload: comm
                .filter(|_| kind == TransferKind::Collective)
                .and_then(|comm| self.payload(&self.collective(comm, operation.number)?)),
        }
    }

    /// `None` if it is no longer kept.
    fn collective(&self, comm: &Comm, number: u64) -> Option<layout::Collective> {
        comm.raw.collectives.checked_sub(number).filter(|&since| number > 0 && since < layout::HISTORY as u64)?;
        comm.history.get(number as usize % layout::HISTORY).copied()
    }

    fn payload(&self, raw: &layout::Collective) -> Option<Arc<Payload>> {
        let memory = &self.symbols.memory;
        (raw.datatype != 0).then(|| {
            Arc::new(Payload {
                count: raw.count,
                datatype: self.family.datatype(memory, raw.datatype),
                is_reduction: raw.op != 0,
                operation: self.family.operation(memory, raw.op),
            })
        })
    }

    fn call(&self, name: &str, place: Option<&Frame>, operations: &[&Operation], lacks_some: bool) -> BlockingCall {
        let mut transfers: Vec<Transfer> = operations.iter().map(|operation| self.transfer(operation)).collect();
        transfers
            .iter_mut()
            .filter(|transfer| transfer.site.is_none() && *transfer.call == *name)
            .for_each(|transfer| transfer.site = place.cloned().map(Arc::new));
        let has_wildcard = transfers.iter().any(|transfer| transfer.kind.receives() && transfer.peer == Given::Any);
        let unknown = match () {
            () if lacks_some => Some(Unknown::SomeRequests),
            () if transfers.iter().any(|transfer| transfer.comm.id.is_none()) => Some(Unknown::Communicator),
            () => (transfers.len() > 1 && has_wildcard).then_some(Unknown::WildcardMessage),
        };
        transfers.extend(lacks_some.then(|| Transfer::unknown(name)));
        BlockingCall { transfers, evidence: Evidence::Recorded, unknown, ..BlockingCall::bare(name, place.cloned()) }
    }

    /// For a call that the recorder knows under another name.
    pub fn comm_of(&self, handle: i64) -> Option<Rc<library::Comm>> {
        // MPICH's handles have 32 bits.
        let comm =
            self.comms.values().find(|comm| [handle, i64::from(handle as u32)].contains(&(comm.raw.handle as i64)))?;
        Some(Rc::new(library::Comm { known: comm.known.clone(), peers: comm.peers.clone() }))
    }

    /// The call `name` that `thread` is in, if the recorder knows what it waits for.
    pub fn waiting(&self, thread: ThreadId, name: &str, place: Option<&Frame>) -> Option<BlockingCall> {
        let raw = self.recorder.call_of(thread, name)?;
        let awaited = self.operations.iter().filter(|operation| operation.awaited == raw.serial).collect_vec();
        Some(self.call(name, place, &awaited, raw.unknown_requests > 0)).filter(|call| !call.transfers.is_empty())
    }

    /// The calls that have tested for something since call number `since`, each with its return address.
    pub fn polls(&self, since: i64) -> Vec<(BlockingCall, u64)> {
        let mut sites: IndexMap<(u64, u64), Vec<&Operation>> = IndexMap::new();
        for operation in self.operations.iter().filter(|operation| operation.awaited > since) {
            sites.entry((operation.awaited_by, operation.awaited_at)).or_default().push(operation);
        }
        let poll = |((name, site), operations): ((u64, u64), Vec<&Operation>)| {
            (self.call(&self.name(name), self.site(site).as_deref(), &operations, false), site)
        };
        sites.into_iter().map(poll).collect()
    }

    pub fn ledger(&self) -> Ledger {
        let Recorder { head, layout, calls, .. } = self.recorder;
        let is_over = |operation: &Operation| {
            kind(operation) == Some(TransferKind::Probe) && !calls.iter().any(|call| call.serial == operation.awaited)
        };
        let channel = |layout::Channel { comm, peer, tag_class, sent, posted, last_tag, last_site }| {
            let peer = self.comms.get(&comm).filter(|_| sent | posted != 0)?.peer(peer);
            let last_site = self.site(last_site);
            (peer != Given::Unknown).then_some(Channel {
                comm,
                peer: peer.value(),
                tag_class,
                sent,
                posted,
                last_tag,
                last_site,
            })
        };
        let channels = (head.is_miscounted == 0).then(|| layout.rows(head.channels, MOST_CHANNEL_ROWS).ok()).flatten();
        Ledger {
            evidence: Evidence::Recorded,
            arrived: Vec::new(),
            pending: self
                .operations
                .iter()
                .filter(|operation| !is_over(operation))
                .map(|operation| self.transfer(operation))
                .collect(),
            is_miscounted: channels.is_none(),
            channels: channels.into_iter().flatten().filter_map(channel).collect(),
            histories: self.comms.values().map(|comm| self.history(comm)).collect(),
        }
    }

    fn history(&self, comm: &Comm) -> CollectiveHistory {
        let past = |number: u64| {
            let raw = self.collective(comm, number)?;
            Some(PastCollective {
                call: self.name(raw.name),
                root: comm.peer(raw.root),
                site: self.site(raw.site),
                payload: self.payload(&raw),
                has_failed: raw.has_failed != 0,
            })
        };
        let begun = comm.raw.collectives;
        let recent = (1..=begun).rev().take(layout::HISTORY).map_while(past).collect();
        CollectiveHistory { comm: comm.known.clone(), begun, recent }
    }
}
