//! The communicators of the MPICH family. Their layout is found from what is known of the two predefined ones.

use std::cell::OnceCell;
use std::rc::Rc;

use super::mpich_pools::Variables;
use super::objects::Comm;
use crate::model::{Rank, limits};
use crate::target::Memory;

const WORLD: u32 = 0x4400_0000;
const STATIC_COMMS: u32 = 0x8400_0000;
const CONTEXT_OF_SELF: u16 = 16;
/// These bits of a context tell the library's own traffic, and its own parts of a communicator.
pub const OWN_CONTEXTS: u16 = 15;

/// How a communicator gives the world ranks of its peers.
#[derive(Clone, Copy)]
enum Peers {
    /// Up to MPICH 4.3: a rule of ch4's, at this offset.
    Map(u64),
    /// From MPICH 5 on: its group, or the remote one after it.
    Group(u64),
}

pub struct Entry {
    pub handle: u32,
    pub address: u64,
    /// For sending and for receiving, which differ in an intercommunicator.
    pub contexts: [u16; 2],
    comm: OnceCell<Option<Rc<Comm>>>,
}

impl Entry {
    pub fn is(&self, comm: &Rc<Comm>) -> bool {
        self.comm.get().and_then(Option::as_ref).is_some_and(|own| Rc::ptr_eq(own, comm))
    }
}

pub struct Comms<'a> {
    memory: &'a dyn Memory,
    own: Rank,
    world_size: u32,
    peers: Peers,
    pub entries: Vec<Entry>,
}

fn is_group(memory: &dyn Memory, address: u64) -> bool {
    memory.half_word(address).is_some_and(|handle| handle >> 26 & 15 == 2 && handle >> 30 > 0)
}

impl<'a> Comms<'a> {
    pub fn find(memory: &'a dyn Memory, variables: &Variables, own: Rank) -> Option<Self> {
        let pool = variables.pools(memory, STATIC_COMMS).into_iter().next()?;
        let (bytes, world) = (pool.object_bytes, variables.run_of(WORLD, pool.object_bytes)?);
        let itself = world + bytes;
        let short = |address: u64| memory.half_word(address).map(|half| half as u16);
        let mut places = (8..bytes.min(256))
            .step_by(2)
            .filter(|at| short(world + at) == Some(0) && short(itself + at) == Some(CONTEXT_OF_SELF));
        let contexts_at = [places.next()?, places.next()?];
        let halves = |address: u64| [0, 4, 8, 12].map(|at| memory.half_word(address + at).unwrap_or(0));
        // A rule is its kind, a table, the size and an offset.
        let map = (8..bytes).step_by(8).find(|at| {
            matches!(halves(world + at), [1, 0, size, _] if size > own)
                && matches!(halves(itself + at), [1 | 3, 0, 1, offset] if offset == own)
        });
        let group = || {
            (8..bytes).step_by(8).find(|at| {
                memory.word(world + at).is_some_and(|group| is_group(memory, group) && halves(group)[3] == own)
            })
        };
        let (peers, world_size) = match map {
            Some(at) => (Peers::Map(at), halves(world + at)[2]),
            None => group().and_then(|at| Some((Peers::Group(at), halves(memory.word(world + at)?)[2])))?,
        };
        let entry = |(handle, address): (u32, u64)| Entry {
            handle,
            address,
            contexts: contexts_at.map(|at| short(address + at).unwrap_or(0)),
            comm: OnceCell::new(),
        };
        let entries = [(WORLD, world), (WORLD + 1, itself)].into_iter().chain(pool.in_use(memory)).map(entry).collect();
        let comms = Self { memory, own, world_size, peers, entries };
        (world_size <= limits::RANKS && comms.peers_of(itself)? == [own]).then_some(comms)
    }

    fn peers_of(&self, comm: u64) -> Option<Vec<Rank>> {
        let memory = self.memory;
        let size_at = |address: u64| memory.half_word(address + 8).filter(|&size| size <= self.world_size);
        match self.peers {
            Peers::Map(at) => {
                let [kind, table, offset, stride, block] =
                    [0, 4, 12, 16, 20].map(|field| memory.half_word(comm + at + field).unwrap_or(u32::MAX));
                let peer = |rank: u32| match kind / 2 {
                    0 => Some(rank),
                    1 => rank.checked_add(offset),
                    2 => Some(rank.wrapping_mul(stride).wrapping_add(offset)),
                    3 => Some(
                        rank.checked_div(block)?.wrapping_mul(stride).wrapping_add(rank % block).wrapping_add(offset),
                    ),
                    4 => memory.half_word(memory.word(comm + at + 32)?.checked_add(4 * u64::from(rank))?),
                    _ => None,
                };
                (0..size_at(comm + at).filter(|_| table == 0)?).map(peer).collect()
            }
            Peers::Group(at) => {
                let group = [at + 8, at]
                    .into_iter()
                    .filter_map(|at| memory.word(comm + at))
                    .find(|&group| is_group(memory, group))?;
                let [has_list, first, stride] = memory.words(group + 16, 3)?[..] else { return None };
                let peer = |rank: u64| match has_list & 0xff {
                    0 => Some(first.wrapping_add(rank.wrapping_mul(stride))),
                    _ => memory.word(first.checked_add(8 * rank)?),
                };
                (0..u64::from(size_at(group)?)).map(|rank| peer(rank)?.try_into().ok()).collect()
            }
        }
    }

    pub fn comm(&self, entry: &Entry) -> Option<Rc<Comm>> {
        let read = || match entry.handle {
            WORLD => Some(Comm::world()),
            _ => {
                let [low, high] = [entry.contexts[0].min(entry.contexts[1]), entry.contexts[0].max(entry.contexts[1])];
                Comm::new(
                    u64::from(low) << 16 | u64::from(high),
                    self.peers_of(entry.address)?,
                    self.own,
                    self.world_size,
                )
            }
        };
        entry.comm.get_or_init(|| read().map(Rc::new)).clone()
    }

    pub fn at(&self, address: u64) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.address == address)
    }

    /// The lowest bit of a message's context is set in a collective.
    pub fn receiving(&self, context: u16) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.contexts[1] == context & !1)
    }

    /// The program's communicator, for one of its parts.
    pub fn whole(&self, part: &Entry) -> Option<Rc<Comm>> {
        self.comm(self.receiving(part.contexts[1] & !OWN_CONTEXTS)?)
    }
}
