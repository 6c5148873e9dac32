//! Reads the recorder's memory in a stopped rank. The program may have overwritten it, so every
//! count is bounded.

use std::collections::HashMap;
use std::ffi::CStr;
use std::sync::Arc;

use bytemuck::AnyBitPattern;
use nix::unistd::Pid;

use super::layout::{self, Head, Operation};
use crate::agent::processes;
use crate::agent::stack::{AddressSpace, Binaries, Memory, Symboliser};
use crate::model::{
    Channel, Communicator, Evidence, Frame, Given, Ledger, Members, MpiCall, PastCollective, Rank, Tally, Transfer,
    TransferKind, limits,
};

pub struct Recorder {
    head: Head,
    address: u64,
    start: u64,
    memory: Memory,
}

fn array<T: AnyBitPattern>(memory: &Memory, address: u64, count: usize) -> Vec<T> {
    let bytes = memory.copy(address, count * size_of::<T>()).unwrap_or_default();
    bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
}

impl Recorder {
    /// Or why nothing is recorded, as a clause.
    pub fn find(space: &AddressSpace, binaries: &Binaries) -> Result<Self, String> {
        let module = space.recorder().ok_or("it was started without the recorder")?;
        let offset = (module.name() == super::NAME).then(|| binaries.get(module)?.offset_of("pdbg_ledger")).flatten();
        let (start, memory) = (module.range.start, Memory::of(module.pid));
        let address = start + offset.ok_or("its recorder comes from another build of pdbg")?;
        let head: Head = array(&memory, address, 1).pop().ok_or("its memory cannot be read")?;
        match head.status {
            layout::NOT_STARTED => Err(super::NOT_STARTED.to_owned()),
            layout::UNKNOWN_MPI => Err("the recorder knows only Open MPI and the MPICH family".to_owned()),
            _ => Ok(Self { head, address, start, memory }),
        }
    }

    /// Its rank and size, as MPI gave them.
    pub fn identity(&self) -> (i64, i64) {
        (self.head.rank, self.head.size)
    }

    pub fn is_finalized(&self) -> bool {
        self.head.status == layout::FINALIZED
    }

    /// Several threads may be inside MPI at once.
    pub fn is_multiple(&self) -> bool {
        self.head.multiple != 0
    }

    /// How many calls have begun, and how many have returned other than from a poll in vain.
    pub fn counts(&self) -> (i64, i64) {
        (self.head.serial, self.head.progress)
    }

    fn call_of(&self, thread: Pid, name: &str) -> Option<&layout::Call> {
        let thread = i64::from(processes::own_number(thread));
        let is_it = |call: &&layout::Call| call.serial != 0 && call.thread == thread;
        self.head.calls.iter().find(is_it).filter(|call| self.text(call.name) == name)
    }

    /// The serial number of this instance of the call `name`, which `thread` is in.
    pub fn instance(&self, thread: Pid, name: &str) -> Option<i64> {
        Some(self.call_of(thread, name)?.serial)
    }

    /// A constant of the recorder's, which lies in its file as in memory.
    fn text(&self, address: u64) -> &'static str {
        let bytes = super::LIBRARY.get(address.wrapping_sub(self.start) as usize..).unwrap_or_default();
        CStr::from_bytes_until_nul(bytes).ok().and_then(|text| text.to_str().ok()).unwrap_or_default()
    }

    pub fn read<'a>(&'a self, symboliser: &'a Symboliser<'a>) -> Recorded<'a> {
        let at = |offset: usize| self.address + offset as u64;
        let comms: Vec<layout::Comm> =
            array(&self.memory, at(layout::COMMS_AT), layout::COMMS.min(self.head.comms_used as usize));
        let mut operations: Vec<Operation> =
            array(&self.memory, at(layout::OPERATIONS_AT), layout::OPERATIONS.min(self.head.operations_used as usize));
        operations.retain(|operation| kind(operation).is_some() && operation.active != 0);
        let mut recorded = Recorded { recorder: self, symboliser, comms: HashMap::new(), operations };
        // A freed communicator may still have operations, and its id may be in use again.
        for raw in comms.iter().filter(|comm| comm.handle == 0).chain(comms.iter().filter(|comm| comm.handle != 0)) {
            recorded.comms.extend(recorded.comm(raw).map(|comm| (raw.id, comm)));
        }
        recorded
    }
}

fn kind(operation: &Operation) -> Option<TransferKind> {
    use TransferKind::{Collective, Probe, Receive, Send, SyncSend};
    [Send, SyncSend, Receive, Probe, Collective].get(usize::try_from(operation.kind - 2).ok()?).copied()
}

struct Comm {
    raw: layout::Comm,
    known: Arc<Communicator>,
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

/// The recorder's tables in pdbg's own terms.
pub struct Recorded<'a> {
    recorder: &'a Recorder,
    symboliser: &'a Symboliser<'a>,
    comms: HashMap<i64, Comm>,
    operations: Vec<Operation>,
}

impl Recorded<'_> {
    fn site(&self, address: u64) -> Option<Frame> {
        (address != 0).then(|| self.symboliser.caller_at(address))?
    }

    /// `None` if some member is outside `MPI_COMM_WORLD`.
    fn comm(&self, raw: &layout::Comm) -> Option<Comm> {
        let size = Some(raw.size).filter(|&size| size <= limits::RANKS.into())? as usize;
        let peers: Option<Vec<Rank>> = (raw.members != 0).then(|| array(&self.recorder.memory, raw.members, size));
        let members = match &peers {
            Some(ranks) if ranks.len() != size || ranks.iter().any(|&rank| rank >= limits::RANKS) => return None,
            Some(ranks) if size as i64 != self.recorder.head.size => Members::These(ranks.iter().copied().collect()),
            _ => Members::World,
        };
        let maker = self.recorder.text(raw.name);
        let noun = match maker.split('_').nth(1) {
            Some("Win") => "window",
            Some("File") => "file",
            _ => "communicator",
        };
        let name = match self.site(raw.site).and_then(|site| site.location()) {
            _ if raw.site == 0 => maker.to_owned(),
            Some(location) => format!("the {noun} of {maker} ({location})"),
            None => format!("a {noun} of {maker}"),
        };
        Some(Comm { raw: *raw, known: Arc::new(Communicator { id: Some(raw.id), name: Some(name), members }), peers })
    }

    fn transfer(&self, operation: &Operation) -> Transfer {
        let (comm, kind) = (self.comms.get(&operation.comm), kind(operation).unwrap_or(TransferKind::Unknown));
        Transfer {
            kind,
            call: self.recorder.text(operation.name).to_owned(),
            site: self.site(operation.site),
            comm: comm.map(|comm| comm.known.clone()).unwrap_or_default(),
            peer: comm.map_or(Given::Unknown, |comm| comm.peer(operation.peer)),
            tag: match operation.tag {
                _ if kind == TransferKind::Collective => Given::Unknown,
                layout::ANY => Given::Any,
                tag => Given::Is(tag as i32),
            },
            number: (operation.number > 0).then_some(operation.number),
        }
    }

    fn call<'o>(
        &self,
        name: &str,
        place: Option<Frame>,
        operations: impl Iterator<Item = &'o Operation>,
        strangers: bool,
    ) -> MpiCall {
        let mut transfers: Vec<Transfer> = operations.map(|operation| self.transfer(operation)).collect();
        let doubt = match transfers.iter().any(|transfer| transfer.comm.id.is_none()) {
            _ if strangers => Some("some requests are unknown: calls that pdbg does not model have started them"),
            true => Some("the communicator is unknown: a call that pdbg does not model has made it"),
            false
                if transfers.len() > 1
                    && transfers.iter().any(|transfer| transfer.kind.receives() && transfer.peer == Given::Any) =>
            {
                Some("it is unknown which message a wildcard has taken")
            }
            false => None,
        };
        transfers.extend(strangers.then(|| Transfer::unknown(name)));
        MpiCall {
            name: name.to_owned(),
            place,
            transfers,
            evidence: Evidence::Recorded,
            doubt: doubt.map(str::to_owned),
        }
    }

    /// The call `name` that `thread` is in, if the recorder knows what it waits for.
    pub fn waiting(&self, thread: Pid, name: &str, place: Option<&Frame>) -> Option<MpiCall> {
        let raw = self.recorder.call_of(thread, name)?;
        let awaited = self.operations.iter().filter(|operation| operation.awaited == raw.serial);
        Some(self.call(name, place.cloned(), awaited, raw.strangers > 0)).filter(|call| !call.transfers.is_empty())
    }

    /// The calls that have tested for something since call number `since`, each with its return address.
    pub fn polls(&self, since: i64) -> Vec<(MpiCall, u64)> {
        let mut sites: indexmap::IndexMap<(u64, u64), Vec<&Operation>> = indexmap::IndexMap::new();
        for operation in self.operations.iter().filter(|operation| operation.awaited > since) {
            sites.entry((operation.awaited_by, operation.awaited_at)).or_default().push(operation);
        }
        let poll = |((name, site), operations): ((u64, u64), Vec<&Operation>)| {
            (self.call(self.recorder.text(name), self.site(site), operations.into_iter(), false), site)
        };
        sites.into_iter().map(poll).collect()
    }

    pub fn ledger(&self) -> Ledger {
        let Recorder { head, address, memory, .. } = self.recorder;
        let is_over = |operation: &&Operation| {
            kind(operation) == Some(TransferKind::Probe)
                && !head.calls.iter().any(|call| call.serial == operation.awaited)
        };
        let channel = |raw: layout::Channel| {
            let peer = self.comms.get(&raw.comm).filter(|_| raw.sent | raw.posted != 0)?.peer(raw.peer);
            let (tag_class, last_tag, last_site) =
                (raw.tag_class as i32, raw.last_tag as i32, self.site(raw.last_site));
            let channel = Channel {
                comm: raw.comm,
                peer: peer.value(),
                tag_class,
                sent: raw.sent,
                posted: raw.posted,
                last_tag,
                last_site,
            };
            (peer != Given::Unknown).then_some(channel)
        };
        let channels = || {
            array(memory, address + layout::CHANNELS_AT as u64, layout::CHANNELS)
                .into_iter()
                .filter_map(channel)
                .collect()
        };
        Ledger {
            pending: self
                .operations
                .iter()
                .filter(|operation| !is_over(operation))
                .map(|operation| self.transfer(operation))
                .collect(),
            channels: (head.unsure == 0).then(channels),
            tallies: self.comms.values().map(|comm| self.tally(comm)).collect(),
        }
    }

    fn tally(&self, comm: &Comm) -> Tally {
        let past = |number: u64| {
            let raw = comm.raw.history[number as usize % layout::HISTORY];
            PastCollective {
                call: self.recorder.text(raw.name).to_owned(),
                root: comm.peer(raw.root),
                site: self.site(raw.site),
            }
        };
        let begun = comm.raw.collectives;
        Tally { comm: comm.known.clone(), begun, recent: (1..=begun).rev().take(layout::HISTORY).map(past).collect() }
    }
}
