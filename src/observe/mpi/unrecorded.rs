//! Without the recorder: the peer, tag and communicator of a blocking call, from its caller's frame.

use std::cell::RefCell;
use std::sync::Arc;

use super::arguments::{self, Argument};
use super::family::Family;
use super::signatures;
use crate::model::{
    Communicator, Evidence, Given, Members, MpiCall, Parameter, Transfer, TransferKind, Unknown, Unreadable,
};
use crate::observe::stacks::ThreadStack;
use crate::symbols::{Symbols, is_fortran};

/// From this many elements on, a call that has lost sight of its partners may just be finishing.
const BULK_COLLECTIVE: i64 = 1 << 22;
const BULK_MESSAGE: i64 = 1 << 26;

/// The call, and its number of elements if that alone may explain a long stay.
pub fn read(symbols: &Symbols<'_>, thread: &ThreadStack, name: &str) -> (MpiCall, Option<u64>) {
    let (transfers, evidence) = (vec![Transfer::unknown(name)], Evidence::Stacks);
    let mut call =
        MpiCall { name: name.to_owned(), place: thread.frame().cloned(), transfers, evidence, unknown: None };
    let Some((parameters, caller)) = signatures::parameters(name).zip(thread.caller()) else {
        call.unknown = match name {
            MpiCall::FINALIZE => None,
            "MPI_Init" | "MPI_Init_thread" => Some(Unknown::Launcher),
            _ if name.starts_with("MPI_Wait") => Some(Unknown::Requests),
            _ => Some(Unknown::UnmodelledCall),
        };
        return (call, None);
    };
    let family = Family::of(symbols);
    let bulk = arguments::with_arguments(name, &caller, symbols, &family, |argument| {
        let is_fortran = caller.frame.file.as_deref().is_some_and(is_fortran);
        let uses = |wanted: fn(&str) -> bool| symbols.program_calls(wanted);
        Reading { parameters, argument, family: &family, is_fortran, call: RefCell::new(&mut call) }.fill(&uses)
    });
    (call, bulk)
}

/// Whether the program can make any call that a test picks.
type Uses<'a> = &'a dyn Fn(fn(&str) -> bool) -> bool;

struct Reading<'a> {
    parameters: &'static str,
    argument: &'a dyn Fn(usize, &str) -> Argument,
    family: &'a Family,
    is_fortran: bool,
    call: RefCell<&'a mut MpiCall>,
}

impl Reading<'_> {
    /// The first of `names` that the call has.
    fn argument(&self, names: &[&str]) -> Option<Argument> {
        let (position, name) = self.parameters.split(' ').enumerate().find(|(_, name)| names.contains(name))?;
        let argument = (self.argument)(position, name);
        if argument.value.is_ok() {
            self.call.borrow_mut().evidence = Evidence::Source;
        }
        Some(argument)
    }

    fn note_unknown(&self, what: Parameter, why: Unreadable) {
        self.call.borrow_mut().unknown.get_or_insert(Unknown::Argument(what, why));
    }

    fn number(&self, what: Parameter, names: &[&str]) -> Option<i64> {
        self.argument(names)?.value.map_err(|why| self.note_unknown(what, why)).ok()
    }

    /// A program that can make no communicator has only `MPI_COMM_WORLD` to block in.
    fn communicator(&self, uses: Uses<'_>) -> Communicator {
        let Some(Argument { value, text }) = self.argument(&["comm"]) else { return Communicator::default() };
        if value.as_ref().is_ok_and(|&handle| self.family.is_world(handle, self.is_fortran)) {
            return Communicator::world();
        }
        let members = match (uses(signatures::makes_communicator), uses(signatures::copies_communicator), &value) {
            (false, false, Err(_)) => return Communicator::world(),
            (false, true, _) => Members::World,
            _ => Members::Unknown,
        };
        self.note_unknown(Parameter::Communicator, value.err().unwrap_or(Unreadable::NotWorld));
        Communicator { id: None, name: text.map(|text| format!("`{text}`")), members }
    }

    fn fill(self, uses: Uses<'_>) -> Option<u64> {
        let comm = Arc::new(self.communicator(uses));
        let (name, site) = (self.call.borrow().name.clone(), self.call.borrow().place.clone().map(Arc::new));
        let has = |parameter: &str| self.parameters.split(' ').any(|name| name == parameter);
        let transfer = |kind: TransferKind, what: Parameter, peer: &str, tags: &[&str]| {
            let peer = match self.number(what, &[peer]) {
                _ if !has(peer) => Given::Any,
                Some(peer) if peer == self.family.proc_null => return None,
                Some(peer) if peer == self.family.any_source && kind.receives() => Given::Any,
                Some(peer) if comm.members == Members::World => peer.try_into().map_or(Given::Unknown, Given::Is),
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
                payload: None,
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
        let count = self.argument(&["count"])?.value.ok()?;
        let is_bulk = if is_collective {
            count >= BULK_COLLECTIVE
        } else {
            count >= BULK_MESSAGE && uses(signatures::starts_message)
        };
        is_bulk.then_some(count.cast_unsigned())
    }
}
