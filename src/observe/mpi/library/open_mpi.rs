//! The communicators and requests of Open MPI 4 and 5.

use std::cell::RefCell;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::objects::{Comm, Library, Purpose, Request, Requests};
use super::open_mpi_objects::Objects;
use super::ucx;
use crate::model::{Given, Rank, TransferKind, limits};
use crate::symbols::Symbols;
use crate::target::Memory;

const COMM: &str = "ompi_communicator_t";
const GROUP: &str = "ompi_group_t";
const REQUEST: &str = "ompi_request_t";
const MESSAGE: &str = "mca_pml_base_request_t";
const ANY: i32 = -1;
const MOST_COMMS: usize = 1 << 16;
/// Of an array of requests that only a waiting call leads to.
const LONGEST_ARRAY: usize = 1 << 12;

pub struct OpenMpi<'a> {
    symbols: &'a Symbols<'a>,
    objects: Objects<'a>,
    own: Rank,
    world: u64,
    world_size: u32,
    /// Every member has a communicator at the same index.
    table: Vec<u64>,
    comms: RefCell<HashMap<u64, Option<Rc<Comm>>>>,
}

/// The entries of one of the library's tables of pointers.
fn table(symbols: &Symbols<'_>, objects: &Objects<'_>, name: &str) -> Option<Vec<u64>> {
    let fields = symbols
        .addresses_of(name)
        .into_iter()
        .map(|at| objects.fields(at, "opal_pointer_array_t"))
        .find(|fields| !fields.is_empty())?;
    let [.., (_, sizes), _, _, (_, entries)] = fields[..] else { return None };
    symbols.memory.words(entries, (sizes as u32 as usize).min(MOST_COMMS))
}

impl<'a> OpenMpi<'a> {
    pub fn find(symbols: &'a Symbols<'a>, own: Rank) -> Option<Self> {
        let objects = Objects::new(symbols);
        let table = table(symbols, &objects, "ompi_mpi_communicators")?;
        let world = *table.first().filter(|world| symbols.addresses_of("ompi_mpi_comm_world").contains(world))?;
        let group = *objects.pointed_to(world, COMM, GROUP).first()?;
        let [size, rank] = [16, 20].map(|at| symbols.memory.half_word(group + at));
        let library = Self {
            symbols,
            objects,
            own,
            world,
            world_size: size.filter(|&size| size <= limits::RANKS)?,
            table,
            comms: RefCell::default(),
        };
        let itself =
            library.symbols.memory.word(library.symbols.memory.word(group + 32)?.checked_add(8 * u64::from(own))?)?;
        (rank == Some(own) && library.rank_of(itself) == Some(own)).then_some(library)
    }

    /// A process that has not been talked to yet is only a number, with its lowest bit set.
    fn rank_of(&self, process: u64) -> Option<Rank> {
        match process & 1 {
            1 => Some((process >> 32) as Rank),
            _ => self
                .symbols
                .memory
                .half_word(process + self.objects.class_of(process, "ompi_proc_t")?.size_of("opal_list_item_t")? + 4),
        }
    }

    fn comm_at(&self, address: u64) -> Option<Rc<Comm>> {
        let (memory, index) =
            (&self.symbols.memory, self.table.iter().position(|&entry| entry == address && entry != 0)?);
        let read = || {
            if address == self.world {
                return Some(Comm::world());
            }
            // The second is the remote one, or the same again.
            let group = *self.objects.pointed_to(address, COMM, GROUP).get(1)?;
            let size = memory.half_word(group + 16).filter(|&size| size <= self.world_size)?;
            let processes = memory.words(memory.word(group + 32)?, size as usize)?;
            let peers = processes.into_iter().map(|process| self.rank_of(process)).collect::<Option<_>>()?;
            Comm::new(index as u64, peers, self.own, self.world_size)
        };
        self.comms.borrow_mut().entry(address).or_insert_with(|| read().map(Rc::new)).clone()
    }

    /// `None` unless it has begun and is not complete.
    fn request(&self, address: u64) -> Option<Request> {
        const ACTIVE: u32 = 2;
        const COMPLETE: u64 = 1;
        const POINT_TO_POINT: u32 = 0;
        const COLLECTIVE: u32 = 4;
        let (memory, class) = (&self.symbols.memory, self.objects.class_of(address, REQUEST)?);
        // Its type, a status of 24 bytes, its completion and its state. It ends with its communicator.
        let start = address + class.size_of("opal_free_list_item_t")?;
        let completion = memory.word(start + 32).filter(|&completion| completion != COMPLETE)?;
        memory.half_word(start + 40).filter(|&state| state == ACTIVE)?;
        let comm = self.comm_at(memory.word(address + class.size_of(REQUEST)? - 8)?);
        let bare = Request {
            waiter: (completion != 0).then_some(completion),
            comm: comm.clone(),
            ..Request::unknown(address)
        };
        let (Some(comm), Some(kind)) = (comm, memory.half_word(start)) else { return Some(bare) };
        let ends = match (kind, class.size_of(MESSAGE)) {
            (COLLECTIVE, _) => return Some(Request { kind: TransferKind::Collective, peer: Given::Any, ..bare }),
            (POINT_TO_POINT, Some(size)) => {
                self.message(address + size, &comm, class.size_of("mca_pml_base_send_request_t").is_some())
            }
            (POINT_TO_POINT, None) if class.size_of("mca_pml_cm_request_t").is_none() => {
                self.ucx_message(address, &comm)
            }
            _ => None,
        };
        let Some((kind, peer, tag)) = ends else { return Some(bare) };
        let purpose = match tag {
            Given::Is(-26..ANY) => Purpose::BlockingCall,
            Given::Is(..-26) => Purpose::Nonblocking,
            _ => Purpose::Program,
        };
        Some(Request { kind, peer, tag, purpose, ..bare })
    }

    /// The common part of a message's request ends with its peer, its tag, the peer's process and a number.
    fn message(&self, end: u64, comm: &Comm, sends: bool) -> Option<(TransferKind, Given<Rank>, Given<i32>)> {
        let memory = &self.symbols.memory;
        let [peer, tag] = [24, 20].map(|before| memory.half_word(end - before).map(u32::cast_signed));
        let peer = match peer? {
            ANY if !sends => Given::Any,
            peer => Some(comm.peer(peer.into())).filter(|peer| {
                peer.value().is_some()
                    && peer.value() == memory.word(end - 16).and_then(|process| self.rank_of(process))
            })?,
        };
        let tag = if tag? == ANY { Given::Any } else { Given::Is(tag?) };
        Some((if sends { TransferKind::Send } else { TransferKind::Receive }, peer, tag))
    }

    /// Its bits are a tag of 24, a source of 20 and a context of 20. Of a send nothing can be checked.
    fn ucx_message(&self, address: u64, comm: &Comm) -> Option<(TransferKind, Given<Rank>, Given<i32>)> {
        const FIELD: u64 = (1 << 20) - 1;
        self.symbols.mappings().has_library("libucp").then_some(())?;
        let index = self
            .table
            .iter()
            .position(|&entry| self.comm_at(entry).is_some_and(|other| other.known.id == comm.known.id))?
            as u64;
        let is_mask = |mask: u64| {
            mask & FIELD == FIELD
                && [0, FIELD].contains(&(mask >> 20 & FIELD))
                && [0x80_0000, 0xff_ffff].contains(&(mask >> 40))
        };
        let Some((bits, mask)) =
            ucx::match_bits(&self.symbols.memory, address, |bits, mask| is_mask(mask) && bits & FIELD == index)
        else {
            return Some((TransferKind::Send, Given::Unknown, Given::Unknown));
        };
        let peer = if mask >> 20 & FIELD == 0 { Given::Any } else { comm.peer((bits >> 20 & FIELD).cast_signed()) };
        Some((
            TransferKind::Receive,
            peer,
            if mask >> 40 == 0x80_0000 { Given::Any } else { Given::Is((bits.cast_signed() >> 40) as i32) },
        ))
    }

    /// The requests in the array that a word may point to.
    fn array_at(&self, word: u64) -> impl Iterator<Item = u64> {
        let entries = (0..LONGEST_ARRAY as u64).map_while(move |index| {
            self.symbols.memory.word(word.checked_add(8 * index).filter(|at| at.is_multiple_of(8) && *at >> 16 > 0)?)
        });
        entries.take_while(|&entry| self.objects.class_of(entry, REQUEST).is_some())
    }
}

impl Library for OpenMpi<'_> {
    fn comm_of(&self, handle: i64, is_fortran: bool) -> Option<Rc<Comm>> {
        match is_fortran {
            true => self.comm_at(
                *table(self.symbols, &self.objects, "ompi_comm_f_to_c_table")?.get(usize::try_from(handle).ok()?)?,
            ),
            false => self.comm_at(handle.cast_unsigned()),
        }
    }

    /// Its calls keep `MPI_COMM_WORLD` at hand for their errors, so a pointer proves nothing.
    fn comm_behind(&self, _: u64) -> Option<Rc<Comm>> {
        None
    }

    fn requests(&self, words: &HashSet<u64>) -> Option<Requests> {
        let made = |list: &str| self.symbols.addresses_of(list).into_iter().find_map(|list| self.objects.made_by(list));
        let messages = made("mca_pml_base_send_requests")
            .zip(made("mca_pml_base_recv_requests"))
            .map(|(sends, receives)| [sends, receives].concat());
        let messages = messages.filter(|all| !all.is_empty() && all.len() <= limits::OPERATIONS);
        let has_all_messages = messages.is_some();
        let in_arrays = words.iter().flat_map(|&word| self.array_at(word));
        let addresses = messages.into_iter().flatten().chain(words.iter().copied()).chain(in_arrays).sorted().dedup();
        Some(Requests {
            found: addresses.filter_map(|address| self.request(address)).collect(),
            has_all_messages,
            has_all_kinds: false,
        })
    }

    fn unexpected_tags(&self, receive: &Request) -> Vec<i32> {
        const PEER: &str = "mca_pml_ob1_comm_proc_t";
        let (memory, objects) = (&self.symbols.memory, &self.objects);
        let read = || {
            let (request, class) = (receive.addresses[0], objects.class_of(receive.addresses[0], MESSAGE)?);
            let source = memory.half_word(request + class.size_of(MESSAGE)? - 24)?;
            let queues = *objects
                .pointed_to(memory.word(request + class.size_of(REQUEST)? - 8)?, COMM, "mca_pml_ob1_comm_t")
                .first()?;
            let mut entries = objects
                .fields(queues, "mca_pml_ob1_comm_t")
                .into_iter()
                .filter_map(|(_, array)| memory.word(array.checked_add(8 * u64::from(source))?));
            let peer = entries.find(|&entry| objects.class_of(entry, PEER).is_some())?;
            // A header is its type and flags, the context, the source and the tag.
            let tag = |item: u64| {
                objects.class_of(item, "mca_pml_ob1_recv_frag_t")?;
                let header = item + class.size_of("opal_free_list_item_t")?;
                memory.half_word(header + 4).filter(|&own| own == source)?;
                i32::try_from(memory.half_word(header + 8)?).ok()
            };
            Some(objects.items_inside(peer, PEER).into_iter().filter_map(tag).collect())
        };
        read().unwrap_or_default()
    }
}
