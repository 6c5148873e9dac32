//! Without the recorder: the peer, tag and communicator of a blocking call, from its caller's frame.

mod entry;
mod expression;
mod family;
mod location;
mod macros;
mod polling;
mod reader;
mod signatures;
mod site;
mod source;
mod tokens;
mod variables;

use std::cell::RefCell;
use std::sync::Arc;

pub use family::Family;
pub use reader::Library;

use self::reader::Argument;
use super::glimpse::Caller;
use super::rank::Context;
use super::stack::{AddressSpace, is_fortran};
use crate::model::{Communicator, Evidence, Frame, Given, Members, MpiCall, Transfer, TransferKind};

/// From this many elements on, a call that has lost sight of its partners may just be finishing.
const BULK_COLLECTIVE: i64 = 1 << 22;
const BULK_MESSAGE: i64 = 1 << 26;

/// The call, and its number of elements if that alone may explain a long stay.
pub fn read(
    name: &str,
    place: Option<&Frame>,
    caller: Option<&Caller<'_>>,
    space: &AddressSpace,
    context: &Context,
) -> (MpiCall, Option<u64>) {
    let (transfers, evidence) = (vec![Transfer::unknown(name)], Evidence::Stacks);
    let mut call = MpiCall { name: name.to_owned(), place: place.cloned(), transfers, evidence, doubt: None };
    let Some((parameters, caller)) = signatures::parameters(name).zip(caller) else {
        call.doubt = match name {
            MpiCall::FINALIZE => None,
            "MPI_Init" | "MPI_Init_thread" => {
                Some("it is known only that it waits for the launcher, and for every rank to call it".to_owned())
            }
            _ if name.starts_with("MPI_Wait") => Some("it is unknown which requests it waits for".to_owned()),
            _ => Some("it is unknown whom it waits for: pdbg does not model that call".to_owned()),
        };
        return (call, None);
    };
    let family = Family::of(space, &context.binaries);
    let bulk = reader::with_arguments(name, caller, space, &family, context, |argument| {
        let is_fortran = caller.frame.file.as_deref().is_some_and(is_fortran);
        let uses = |wanted: fn(&str) -> bool| space.program_calls(wanted, &context.binaries);
        Reading { parameters, argument, family: &family, is_fortran, call: RefCell::new(&mut call) }.fill(&uses)
    });
    (call, bulk)
}

pub fn read_ahead(caller: &Caller<'_>, space: &AddressSpace, context: &Context) {
    let map = &context.settings.source_map;
    let _ = space.module_at(caller.address).map(|module| context.library.source(caller.frame, module, map));
}

/// Whether the polling call that returns to `address` stands in a loop that is as good as a wait.
pub fn only_polls(name: &str, frame: &Frame, address: u64, space: &AddressSpace, context: &Context) -> bool {
    let file = space
        .module_at(address)
        .and_then(|module| context.library.source(frame, module, &context.settings.source_map).ok());
    let Some(((file, line), flag)) = file.zip(frame.line).zip(signatures::flag_position(name)) else { return false };
    let mut calls = file.calls(name).filter(|call| file.may_stand_at(call, line)).peekable();
    calls.peek().is_some() && calls.all(|call| file.only_polls(call, flag))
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

    fn doubt(&self, what: &str, why: &str) {
        self.call.borrow_mut().doubt.get_or_insert_with(|| format!("the {what} is unknown: {why}"));
    }

    fn number(&self, what: &str, names: &[&str]) -> Option<i64> {
        self.argument(names)?.value.inspect_err(|why| self.doubt(what, why)).ok()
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
        self.doubt("communicator", value.err().as_deref().unwrap_or("it is not MPI_COMM_WORLD"));
        Communicator { id: None, name: text.map(|text| format!("`{text}`")), members }
    }

    fn fill(self, uses: Uses<'_>) -> Option<u64> {
        let comm = Arc::new(self.communicator(uses));
        let (name, site) = (self.call.borrow().name.clone(), self.call.borrow().place.clone());
        let has = |parameter: &str| self.parameters.split(' ').any(|name| name == parameter);
        let transfer = |kind: TransferKind, what: &str, peer: &str, tags: &[&str]| {
            let peer = match self.number(what, &[peer]) {
                _ if !has(peer) => Given::Any,
                Some(peer) if peer == self.family.proc_null => return None,
                Some(peer) if peer == self.family.any_source && kind.receives() => Given::Any,
                Some(peer) if comm.members == Members::World => peer.try_into().map_or(Given::Unknown, Given::Is),
                _ => Given::Unknown,
            };
            let tag = match self.number("tag", tags) {
                Some(tag) if tag == self.family.any_tag => Given::Any,
                tag => tag.and_then(|tag| tag.try_into().ok()).map_or(Given::Unknown, Given::Is),
            };
            Some(Transfer { kind, call: name.clone(), site: site.clone(), comm: comm.clone(), peer, tag, number: None })
        };
        let is_collective = !has("dest") && !has("source");
        let send = if name == "MPI_Ssend" { TransferKind::SyncSend } else { TransferKind::Send };
        let transfers = [
            has("source").then(|| transfer(TransferKind::Receive, "source", "source", &["tag", "recvtag"])),
            has("dest").then(|| transfer(send, "destination", "dest", &["tag", "sendtag"])),
            is_collective.then(|| transfer(TransferKind::Collective, "root", "root", &[])),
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
