//! Without the recorder: the peer, tag and communicator of a blocking call, from its caller's frame, or else
//! from the library's requests.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use super::arguments::{self, Argument};
use super::family::Family;
use super::library::{Comm, LibraryState};
use super::recorded::Recorded;
use super::{mpi4py, signatures};
use crate::model::{
    BlockingCall, Communicator, Evidence, Given, Members, Parameter, Payload, Transfer, TransferKind, Unknown,
    Unreadable,
};
use crate::observe::moment::Moment;
use crate::observe::stacks::ThreadStack;
use crate::symbols::is_fortran;

/// From this many elements on, a call that has lost sight of its partners may just be finishing.
const BULK_COLLECTIVE: i64 = 1 << 22;
const BULK_MESSAGE: i64 = 1 << 26;

/// The call, and its number of elements if that alone may explain a long stay.
pub fn read(
    moment: &Moment<'_>,
    library: Option<&LibraryState<'_>>,
    recorded: Option<&Recorded<'_>>,
    thread: &ThreadStack,
    name: &str,
) -> (BlockingCall, Option<u64>) {
    let (symbols, mut call) = (moment.symbols, BlockingCall::bare(name, thread.frame().cloned()));
    let collectives_comm = || library.and_then(|library| library.comm_of_collective(thread));
    let mut bulk = None;
    if let Some((parameters, caller)) = signatures::parameters(name).zip(thread.caller()) {
        let family = Family::of(symbols);
        let read = |argument: &dyn Fn(usize, &str) -> Argument| {
            let is_fortran = caller.frame.file.as_deref().is_some_and(is_fortran);
            let uses = |wanted: fn(&str) -> bool| symbols.program_calls(wanted);
            let find_comm = |handle: Option<i64>| {
                let is_collective = !parameters.contains("tag");
                handle
                    .and_then(|handle| {
                        library.map_or_else(|| recorded?.comm_of(handle), |library| library.comm_of(handle, is_fortran))
                    })
                    .or_else(|| is_collective.then(collectives_comm)?)
            };
            Reading {
                parameters,
                argument,
                family: &family,
                is_fortran,
                find_comm: &find_comm,
                call: RefCell::new(&mut call),
            }
            .fill(&uses)
        };
        bulk = match thread.python_caller() {
            Some(_) => mpi4py::with_arguments(name, (thread, (moment.rank, moment.size)), symbols, &family, read),
            None => arguments::with_arguments(name, &caller, symbols, &family, read),
        };
    } else if let Some(comm) = signatures::is_other_collective(name).then(collectives_comm).flatten() {
        let (kind, site) = (TransferKind::Collective, call.place.clone().map(Arc::new));
        // A file or a window has a communicator of its own, of which its author has never heard.
        let is_hidden = name.starts_with("MPI_File") || name.starts_with("MPI_Win");
        let comm = Arc::new(Communicator {
            name: comm.known.name.clone().filter(|_| !is_hidden),
            ..Communicator::clone(&comm.known)
        });
        call.transfers = vec![Transfer { kind, site, comm, peer: Given::Any, ..Transfer::unknown(name) }];
        call.evidence = Evidence::Library;
    } else {
        call.unknown = match name {
            BlockingCall::FINALIZE => None,
            "MPI_Init" | "MPI_Init_thread" => Some(Unknown::Launcher),
            _ if name.starts_with("MPI_Wait") => Some(Unknown::Requests),
            _ => Some(Unknown::UnmodelledCall),
        };
    }
    let is_collective = call.transfers.iter().any(|transfer| transfer.kind == TransferKind::Collective);
    if call.unknown.is_some()
        && !is_collective
        && let Some((transfers, awaited)) = library.and_then(|library| library.awaited(thread, name))
    {
        let known = |transfers: &[Transfer]| {
            transfers.iter().filter(|transfer| transfer.peer != Given::Unknown).count().min(1)
                + transfers.iter().filter(|transfer| transfer.comm.id.is_some()).count().min(1)
        };
        if known(&transfers) >= known(&call.transfers) {
            let unknown =
                transfers.iter().any(|transfer| transfer.peer == Given::Unknown).then_some(Unknown::RequestPeer);
            call = BlockingCall { transfers, awaited, evidence: Evidence::Library, unknown, ..call };
        }
    }
    (call, bulk)
}

/// Whether the program can make any call that a test picks.
type Uses<'a> = &'a dyn Fn(fn(&str) -> bool) -> bool;

struct Reading<'a> {
    parameters: &'static str,
    argument: &'a dyn Fn(usize, &str) -> Argument,
    family: &'a Family,
    is_fortran: bool,
    /// In the library's memory, by the argument's value or without.
    find_comm: &'a dyn Fn(Option<i64>) -> Option<Rc<Comm>>,
    call: RefCell<&'a mut BlockingCall>,
}

impl Reading<'_> {
    /// The first of `names` that the call has.
    fn argument(&self, names: &[&str]) -> Option<Argument> {
        let (position, name) = self.parameters.split(' ').enumerate().find(|(_, name)| names.contains(name))?;
        let argument = (self.argument)(position, name);
        if argument.value.is_ok() {
            self.note_evidence(Evidence::Source);
        }
        Some(argument)
    }

    fn note_evidence(&self, evidence: Evidence) {
        let mut call = self.call.borrow_mut();
        call.evidence = call.evidence.max(evidence);
    }

    fn note_unknown(&self, what: Parameter, why: Unreadable) {
        self.call.borrow_mut().unknown.get_or_insert(Unknown::Argument(what, why));
    }

    fn number(&self, what: Parameter, names: &[&str]) -> Option<i64> {
        self.argument(names)?.value.map_err(|why| self.note_unknown(what, why)).ok()
    }

    /// A program that can make no communicator has only `MPI_COMM_WORLD` to block in.
    fn communicator(&self, uses: Uses<'_>) -> (Arc<Communicator>, Option<Rc<Comm>>) {
        let world = || (Arc::new(Communicator::world()), Some(Rc::new(Comm::world())));
        let Some(Argument { value, text }) = self.argument(&["comm"]) else { return (Arc::default(), None) };
        if value.as_ref().is_ok_and(|&handle| self.family.is_world(handle, self.is_fortran)) {
            return world();
        }
        let (makes, copies, name) = (
            uses(signatures::makes_communicator),
            uses(signatures::copies_communicator),
            text.map(|text| format!("`{text}`")),
        );
        if !makes && !copies && value.is_err() {
            return world();
        }
        if let Some(comm) = (self.find_comm)(value.as_ref().ok().copied()) {
            self.note_evidence(Evidence::Library);
            let name = name.filter(|_| comm.known.id != Some(0)).or(comm.known.name.clone());
            return (Arc::new(Communicator { name, ..Communicator::clone(&comm.known) }), Some(comm));
        }
        self.note_unknown(Parameter::Communicator, value.err().unwrap_or(Unreadable::NotWorld));
        let is_copy = !makes && copies;
        let members = if is_copy { Members::World } else { Members::Unknown };
        (Arc::new(Communicator { name, members, ..Communicator::default() }), is_copy.then(|| Rc::new(Comm::world())))
    }

    fn fill(self, uses: Uses<'_>) -> Option<u64> {
        let (comm, peers) = self.communicator(uses);
        let count = self.argument(&["count"]).and_then(|count| count.value.ok());
        let (name, site) = (self.call.borrow().name.clone(), self.call.borrow().place.clone().map(Arc::new));
        let has = |parameter: &str| self.parameters.split(' ').any(|name| name == parameter);
        let transfer = |kind: TransferKind, what: Parameter, peer: &str, tags: &[&str]| {
            let peer = match self.number(what, &[peer]) {
                _ if !has(peer) => Given::Any,
                Some(peer) if peer == self.family.proc_null => return None,
                Some(peer) if peer == self.family.any_source && kind.receives() => Given::Any,
                Some(peer) if let Some(peers) = &peers => peers.peer(peer),
                _ => Given::Unknown,
            };
            let tag = match self.number(Parameter::Tag, tags) {
                Some(tag) if tag == self.family.any_tag => Given::Any,
                tag => tag.and_then(|tag| tag.try_into().ok()).map_or(Given::Unknown, Given::Is),
            };
            Some(Transfer {
                kind,
                call: name.as_str().into(),
                site: site.clone(),
                comm: comm.clone(),
                peer,
                tag,
                number: None,
                payload: count
                    .filter(|_| has("op"))
                    .map(|count| Arc::new(Payload { count, datatype: None, is_reduction: true, operation: None })),
            })
        };
        let is_collective = !has("dest") && !has("source");
        let send = if name == "MPI_Ssend" { TransferKind::SyncSend } else { TransferKind::Send };
        let transfers = [
            has("source").then(|| transfer(TransferKind::Receive, Parameter::Source, "source", &["tag", "recvtag"])),
            has("dest").then(|| transfer(send, Parameter::Destination, "dest", &["tag", "sendtag"])),
            is_collective.then(|| transfer(TransferKind::Collective, Parameter::Root, "root", &[])),
        ];
        self.call.borrow_mut().transfers = transfers.into_iter().flatten().flatten().collect();
        let count = count?;
        let is_bulk = if is_collective {
            count >= BULK_COLLECTIVE
        } else {
            count >= BULK_MESSAGE && uses(signatures::starts_message)
        };
        is_bulk.then_some(count.cast_unsigned())
    }
}
