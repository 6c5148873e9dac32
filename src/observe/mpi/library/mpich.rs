//! The requests of the MPICH family. Their peers and tags lie with whatever carries them: MPICH's own queues, or UCX.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::mpich_comms::{Comms, Entry, OWN_CONTEXTS};
use super::mpich_pools::{Pool, Variables};
use super::objects::{Comm, Library, Purpose, Request, Requests};
use super::ucx;
use crate::model::{Given, Rank, TransferKind};
use crate::symbols::Symbols;
use crate::target::{Memory, Module};

const STATIC_REQUESTS: u32 = 0xac00_0000;
/// In a receive that waits, every negative source or tag is a wildcard.
const ANY: i32 = -1;
/// The library numbers its nonblocking collectives from about here.
const NONBLOCKING_TAGS: i32 = 256;

/// A request in use, as words: its handle, its kind, a pointer to its count of what is left to do, and such a count.
struct Raw {
    address: u64,
    words: Vec<u64>,
}

impl Raw {
    const COUNT_AT: u64 = 24;

    fn kind(&self) -> u32 {
        self.words[1] as u32
    }

    fn is_persistent(&self) -> bool {
        matches!(self.kind(), 3 | 4)
    }
}

pub struct Mpich<'a> {
    symbols: &'a Symbols<'a>,
    comms: Comms<'a>,
    /// It has the standard ABI, and so other constants.
    is_standard: bool,
    variables: Variables,
    pools: Vec<Pool>,
}

/// A message's context, source and tag.
type Envelope = (u16, i32, i32);

impl<'a> Mpich<'a> {
    pub fn find(symbols: &'a Symbols<'a>, own: Rank, is_standard: bool) -> Option<Self> {
        let is_core = |module: &&Module| {
            module.is_mpi() && symbols.binary(module).is_some_and(|binary| binary.offset_of("PMPI_Init").is_some())
        };
        let variables = Variables::of(symbols.target, symbols.mappings().modules().find(is_core)?);
        let comms = Comms::find(&symbols.memory, &variables, own)?;
        Some(Self { symbols, comms, pools: variables.pools(&symbols.memory, STATIC_REQUESTS), variables, is_standard })
    }

    /// The receives that MPICH has in its own queues, and the messages that wait there for one. Such a queue is a list
    /// that a variable leads to, and whose first entry also points to the last. Other requests keep links from earlier uses.
    fn queued(&self, all: &HashMap<u64, Raw>) -> HashSet<u64> {
        let list = |first: &Raw, next_at: usize| {
            let entries: Vec<&Raw> =
                std::iter::successors(Some(first), |raw| all.get(&raw.words[next_at])).take(all.len()).collect();
            let is_linked = entries
                .iter()
                .circular_tuple_windows()
                .all(|(before, after)| after.words[next_at + 1] == before.address);
            (is_linked && entries.last()?.words[next_at] == 0)
                .then(|| entries.iter().map(|raw| raw.address).collect_vec())
        };
        let firsts = self.variables.outside(&self.pools).filter_map(|word| all.get(&word));
        firsts
            .filter_map(|first| (8..first.words.len() - 1).find_map(|next_at| list(first, next_at)))
            .flatten()
            .collect()
    }

    /// Of a receive in those queues, which has the source and the tag in its status already.
    fn envelope(&self, raw: &Raw, comm: &Entry) -> Option<Envelope> {
        (raw.words[4] == comm.address).then_some(())?;
        // Its context comes just after its datatype.
        let halves: &[u32] = bytemuck::cast_slice(&raw.words);
        let datatype =
            halves.iter().rposition(|half| half >> 26 & 15 == 3 && half >> 30 > 0 && half & 0x0300_0000 == 0)?;
        let context = comm.contexts[1];
        let is_collective = halves.iter().skip(datatype + 1).take(2).any(|&half| half as u16 == context + 1);
        // Under the standard ABI, a status starts with these two.
        let at = if self.is_standard { 10 } else { 12 };
        Some((context + u16::from(is_collective), halves[at].cast_signed(), halves[at + 1].cast_signed()))
    }

    /// Its bits are a context of 16, a source of 16 and a tag of 32, of which the highest are flags.
    fn in_ucx(&self, raw: &Raw) -> Option<Envelope> {
        let is_mask = |mask: u64| {
            mask >> 48 == 0xffff
                && [0, 0xffff].contains(&(mask >> 32 & 0xffff))
                && [0, 0xffff].contains(&(mask & 0xffff))
        };
        let fits = |bits: u64, mask: u64| is_mask(mask) && self.comms.receiving((bits >> 48) as u16).is_some();
        let leads_back = |request: u64| {
            self.symbols.memory.words(request.saturating_sub(288), 37).is_some_and(|words| words.contains(&raw.address))
        };
        let mut requests = raw.words[8..].iter().copied().filter(|&word| {
            word >> 16 > 0 && word >> 56 == 0 && self.symbols.mappings().has_library("libucp") && leads_back(word)
        });
        let (bits, mask) = requests.find_map(|request| ucx::match_bits(&self.symbols.memory, request, fits))?;
        let source = if mask >> 32 & 0xffff == 0 { ANY } else { (bits >> 32) as u16 as i32 };
        Some(((bits >> 48) as u16, source, if mask & 0xffff == 0 { ANY } else { (bits & mask) as i32 }))
    }

    /// `parents` has the persistent requests by the counts that they point to.
    fn request(&self, raw: &Raw, is_queued: bool, parents: &HashMap<u64, u64>) -> Request {
        let pointed = raw.words[4..6].iter().find_map(|&word| self.comms.at(word));
        let bare = Request {
            addresses: std::iter::once(raw.address).chain(parents.get(&raw.words[2]).copied()).collect(),
            comm: pointed.and_then(|entry| self.comms.comm(entry)),
            purpose: if pointed.is_some_and(|entry| entry.contexts[1] & OWN_CONTEXTS != 0) {
                Purpose::BlockingCall
            } else {
                Purpose::Program
            },
            ..Request::unknown(raw.address)
        };
        let envelope = match raw.kind() {
            1 => return Request { kind: TransferKind::Send, ..bare },
            2 => pointed.filter(|_| is_queued).and_then(|comm| self.envelope(raw, comm)).or_else(|| self.in_ucx(raw)),
            10 | 11 if bare.comm.is_some() => {
                return Request { kind: TransferKind::Collective, peer: Given::Any, ..bare };
            }
            _ => return bare,
        };
        let Some(((context, source, tag), entry)) =
            envelope.and_then(|envelope| Some((envelope, self.comms.receiving(envelope.0)?)))
        else {
            return Request { kind: TransferKind::Receive, ..bare };
        };
        let comm = self.comms.comm(entry);
        let purpose = match tag {
            _ if context & OWN_CONTEXTS == 0 => Purpose::Program,
            NONBLOCKING_TAGS.. => Purpose::Nonblocking,
            _ => Purpose::BlockingCall,
        };
        let peer =
            if source < 0 { Given::Any } else { comm.as_ref().map_or(Given::Unknown, |comm| comm.peer(source.into())) };
        let tag = if tag < 0 { Given::Any } else { Given::Is(tag) };
        Request { kind: TransferKind::Receive, purpose, comm, peer, tag, ..bare }
    }
}

impl Library for Mpich<'_> {
    fn comm_of(&self, handle: i64, _: bool) -> Option<Rc<Comm>> {
        let is_it = |entry: &&Entry| {
            if self.is_standard { entry.address == handle.cast_unsigned() } else { entry.handle == handle as u32 }
        };
        self.comms.comm(self.comms.entries.iter().find(is_it)?)
    }

    fn comm_behind(&self, word: u64) -> Option<Rc<Comm>> {
        self.comms.whole(self.comms.at(word)?)
    }

    fn whole_of(&self, part: &Rc<Comm>) -> Option<Rc<Comm>> {
        self.comms.whole(self.comms.entries.iter().find(|entry| entry.is(part))?)
    }

    fn requests(&self, _: &HashSet<u64>) -> Option<Requests> {
        let memory = &self.symbols.memory;
        let mut all = HashMap::default();
        for pool in self.pools.iter().filter(|pool| pool.object_bytes >= 128) {
            for (_, address) in pool.in_use(memory) {
                all.insert(address, Raw { address, words: memory.words(address, pool.object_bytes as usize / 8)? });
            }
        }
        let counts_itself = |raw: &Raw| raw.words[2] == raw.address + Raw::COUNT_AT;
        // Only a persistent request, or a part of another, counts elsewhere.
        let fits = |raw: &Raw| {
            (1..32).contains(&raw.kind())
                && (counts_itself(raw) || all.contains_key(&raw.words[2].wrapping_sub(Raw::COUNT_AT)))
        };
        (!self.pools.is_empty() && all.values().all(fits)).then_some(())?;
        let mut open: Vec<&Raw> =
            all.values().filter(|raw| !raw.is_persistent() && memory.half_word(raw.words[2]) != Some(0)).collect();
        let queued = self.queued(&all);
        // A message that has come unasked is kept as a receive without a communicator.
        open.retain(|raw| {
            !(queued.contains(&raw.address)
                && raw.kind() == 2
                && raw.words[4..6].iter().all(|&word| self.comms.at(word).is_none()))
        });
        open.sort_by_key(|raw| raw.address);
        let parents = all.values().filter(|raw| raw.is_persistent()).map(|raw| (raw.words[2], raw.address)).collect();
        Some(Requests {
            found: open.into_iter().map(|raw| self.request(raw, queued.contains(&raw.address), &parents)).collect(),
            has_all_messages: true,
            has_all_kinds: true,
        })
    }

    fn unexpected_tags(&self, _: &Request) -> Vec<i32> {
        Vec::new()
    }
}
