//! Which of the library's requests a thread's call waits for.

use std::ops::Range;
use std::rc::Rc;

use foldhash::HashSet;
use itertools::Itertools;

use super::mpich::Mpich;
use super::objects::{Comm, Library, Purpose, Request, Requests};
use super::open_mpi::OpenMpi;
use crate::model::{Awaited, BlockingCall, Evidence, Given, Ledger, Rank, Transfer, TransferKind};
use crate::observe::mpi::family::{Abi, Family};
use crate::observe::mpi::signatures;
use crate::observe::stacks::{ThreadStack, ThreadStacks};
use crate::symbols::Symbols;
use crate::target::Memory;

const DEEPEST_CALL: u64 = 64 << 10;

/// What a thread's MPI call holds. Parts of its frames may be left over from earlier calls.
struct Holdings {
    stack: Range<u64>,
    words: HashSet<u64>,
    /// Those that the call itself has put into registers.
    own_registers: Vec<u64>,
}

impl Holdings {
    fn of(symbols: &Symbols<'_>, thread: &ThreadStack) -> Option<Self> {
        let (frames, address) = (&thread.unwound.frames, thread.return_address()?);
        let level = frames.iter().position(|frame| frame.pc.address == address)?;
        let stack = frames.first()?.stack_pointer..frames[level].stack_pointer;
        let length = stack.end.checked_sub(stack.start).filter(|&length| length <= DEEPEST_CALL)?;
        let preserved = symbols.target.arch().preserved;
        let callers = preserved.iter().filter_map(|&number| frames[level].registers.get(number)).collect_vec();
        let registers = frames[..level]
            .iter()
            .flat_map(|frame| preserved.iter().filter_map(|&number| frame.registers.get(number)))
            .collect_vec();
        let words = symbols
            .memory
            .words(stack.start, length as usize / 8)?
            .into_iter()
            .chain(registers.iter().copied())
            .collect();
        Some(Self {
            stack,
            words,
            own_registers: registers.into_iter().filter(|value| !callers.contains(value)).collect(),
        })
    }

    fn has(&self, request: &Request) -> bool {
        request.addresses.iter().any(|address| self.words.contains(address))
    }
}

pub struct LibraryState<'a> {
    symbols: &'a Symbols<'a>,
    library: Box<dyn Library + 'a>,
    requests: Option<Requests>,
    /// Only one thread is inside the library.
    is_alone: bool,
}

impl<'a> LibraryState<'a> {
    pub fn read(symbols: &'a Symbols<'a>, stacks: &ThreadStacks, own: Rank) -> Option<Self> {
        let library: Box<dyn Library> = match Family::of(symbols).abi {
            Abi::OpenMpi => Box::new(OpenMpi::find(symbols, own)?),
            abi => Box::new(Mpich::find(symbols, own, abi == Abi::Standard)?),
        };
        let in_mpi = stacks.threads.iter().filter(|thread| thread.stack.communication.is_some());
        let is_alone = in_mpi.clone().count() == 1;
        let words =
            in_mpi.filter_map(|thread| Holdings::of(symbols, thread)).flat_map(|holdings| holdings.words).collect();
        Some(Self { symbols, requests: library.requests(&words), library, is_alone })
    }

    pub fn comm_of(&self, handle: i64, is_fortran: bool) -> Option<Rc<Comm>> {
        self.library.comm_of(handle, is_fortran)
    }

    fn with_purpose(&self, purpose: Purpose) -> impl Iterator<Item = &Request> {
        self.requests.iter().flat_map(|requests| &requests.found).filter(move |request| request.purpose == purpose)
    }

    /// The communicator of the collective that the thread is in: that of its messages, or the only one that it has at hand.
    pub fn comm_of_collective(&self, thread: &ThreadStack) -> Option<Rc<Comm>> {
        let holdings = Holdings::of(self.symbols, thread)?;
        let only = |all: &mut dyn Iterator<Item = Rc<Comm>>| all.unique_by(|comm| comm.known.id).exactly_one().ok();
        let messages =
            self.with_purpose(Purpose::BlockingCall).filter(|request| self.is_alone || holdings.has(request));
        only(&mut messages.filter_map(|request| self.library.whole_of(request.comm.as_ref()?)))
            .or_else(|| only(&mut holdings.own_registers.iter().filter_map(|&word| self.library.comm_behind(word))))
    }

    /// What the call `name` waits for, if it is no collective.
    pub fn awaited(&self, thread: &ThreadStack, name: &str) -> Option<(Vec<Transfer>, Awaited)> {
        let (holdings, requests) = (Holdings::of(self.symbols, thread)?, self.requests.as_ref()?);
        let marked = requests
            .found
            .iter()
            .filter(|request| request.waiter.is_some_and(|waiter| holdings.stack.contains(&waiter)))
            .collect_vec();
        let has_role = |request: &&Request| match name {
            "MPI_Recv" | "MPI_Probe" | "MPI_Mprobe" => request.kind.receives(),
            "MPI_Send" | "MPI_Ssend" | "MPI_Rsend" => request.kind.sends(),
            _ => true,
        };
        let (found, awaited) = match name {
            _ if !marked.is_empty() => (marked, Awaited::Incomplete),
            "MPI_Waitall" | "MPI_Waitany" | "MPI_Waitsome" if requests.has_all_kinds => {
                (self.with_purpose(Purpose::Program).collect(), Awaited::Some)
            }
            "MPI_Wait"
            | "MPI_Recv"
            | "MPI_Send"
            | "MPI_Ssend"
            | "MPI_Rsend"
            | "MPI_Sendrecv"
            | "MPI_Sendrecv_replace"
            | "MPI_Probe"
            | "MPI_Mprobe" => (
                self.with_purpose(Purpose::Program).filter(|request| holdings.has(request)).filter(has_role).collect(),
                Awaited::Some,
            ),
            _ if self.is_alone && signatures::meets_by_messages(name) => (
                requests
                    .found
                    .iter()
                    .filter(|request| request.purpose != Purpose::Nonblocking && holdings.has(request))
                    .collect(),
                Awaited::Some,
            ),
            _ => return None,
        };
        // A probe needs no request, so one that it seems to hold may be left over.
        let is_sure = !(name.to_lowercase().ends_with("probe")
            && awaited == Awaited::Some
            && !found.iter().all(|request| holdings.stack.contains(&request.addresses[0])));
        (is_sure && !found.is_empty()).then(|| (found.into_iter().map(Request::transfer).collect(), awaited))
    }

    /// `None` unless every message that is under way is known.
    pub fn ledger(&self, calls: &[BlockingCall]) -> Option<Ledger> {
        const MOST_ARRIVED: usize = 256;
        self.requests.as_ref().filter(|requests| requests.has_all_messages)?;
        let own =
            self.with_purpose(Purpose::Program).filter(|request| request.kind != TransferKind::Unknown).collect_vec();
        let receives = own.iter().filter(|request| request.kind.receives() && request.peer.value().is_some());
        let arrived = receives
            .unique_by(|request| (request.peer, request.comm.as_ref().map(|comm| comm.known.id)))
            .flat_map(|request| {
                let message =
                    |tag: i32| Transfer { kind: TransferKind::Send, tag: Given::Is(tag), ..request.transfer() };
                self.library.unexpected_tags(request).into_iter().map(message)
            });
        let arrived = arrived.take(MOST_ARRIVED).collect();
        // A blocking call's own transfer says more than its request.
        let named = calls
            .iter()
            .flat_map(|call| &call.transfers)
            .filter(|transfer| !transfer.call.is_empty() && transfer.kind != TransferKind::Unknown)
            .collect_vec();
        let is_named = |request: &Transfer| {
            named.iter().any(|other| {
                other.kind.sends() == request.kind.sends()
                    && other.kind.receives() == request.kind.receives()
                    && other.comm.may_equal(&request.comm)
                    && other.peer.may_equal(request.peer)
                    && other.tag.may_equal(request.tag)
            })
        };
        let mut pending = own.into_iter().map(Request::transfer).collect_vec();
        if let Ok(only) = pending.iter().positions(is_named).exactly_one() {
            pending.remove(only);
        }
        pending.extend(named.into_iter().cloned());
        Some(Ledger {
            evidence: Evidence::Library,
            pending,
            arrived,
            is_miscounted: true,
            channels: Vec::new(),
            histories: Vec::new(),
        })
    }
}
