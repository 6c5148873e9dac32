//! Answers one rank's questions.

use std::io::{self, Write};

use nix::unistd::Pid;
use procfs::process::Process;

use super::question::{self, Answer, Question, ReturnAddresses};
use super::{buffers, leaks};
use crate::agent::discover::Identity;
use crate::agent::preload;
use crate::model::{Fault, Frame, SourceMap};
use crate::observe::{ThreadStack, ThreadStacks};
use crate::symbols::{Binaries, Symbols, UserCode};
use crate::target::{LiveTarget, Module, Target, Thread};

pub struct Service {
    binaries: Binaries,
    is_launched: bool,
    /// With the heap's check, reading a rank's mappings takes long.
    target: Option<LiveTarget>,
    told: Vec<Fault>,
    /// Those not told yet, once they were looked for.
    leaks: Option<Vec<Fault>>,
}

impl Service {
    pub fn new(user_code: &[String], is_launched: bool) -> Self {
        let binaries = Binaries::new(UserCode::new(user_code), SourceMap::default(), preload::LIBRARIES.into());
        Self { binaries, is_launched, target: None, told: Vec::new(), leaks: None }
    }

    pub fn answer(&mut self, pid: Pid, question: &Question) -> Answer {
        let is_enough = |target: &LiveTarget| match question.topic {
            question::LABEL => target.mappings().module_at(question.stacks[0][0]).is_some(),
            topic => topic == question::BUFFER || (topic == question::LEAK && self.leaks.is_some()),
        };
        let known = self.target.take().filter(|target| target.process == pid && is_enough(target));
        let id = question.thread as i32;
        let thread = Thread { id, number: 1, is_main: id == pid.as_raw(), registers: question.registers() };
        let target = self.target.insert(known.unwrap_or_else(|| LiveTarget::of(pid))).with_threads([thread]);
        let symbols = Symbols::new(&target, &self.binaries);
        let stack = || ThreadStacks::name(&symbols, ThreadStacks::unwind(&symbols), Vec::new())?.threads.pop();
        let fault = match question.topic {
            question::LABEL => return Answer::of_bytes(label(&symbols, &question.stacks[0]).as_bytes()),
            question::CODE => return Answer::of_numbers(whose_code(&symbols, question.numbers[0])),
            question::BUFFER => stack().and_then(|stack| buffers::check(&symbols, &stack, question)),
            question::FINDING => stack().map(|stack| finding(&symbols, &stack, question)),
            question::LEAK => {
                let find = || leaks::find(&symbols, pid, stack(), question, &|calls| users_place(&symbols, calls));
                self.leaks.get_or_insert_with(find).pop()
            }
            _ => None,
        };
        let Some(fault) = fault.filter(|fault| !self.told.iter().any(|told| told.is_like(fault))) else {
            return Answer::of_bytes(&[]);
        };
        self.tell(pid, &fault);
        self.told.push(fault.clone());
        Answer::of_bytes(&postcard::to_stdvec(&fault).unwrap_or_default())
    }

    fn tell(&self, pid: Pid, Fault { kind, place, text }: &Fault) {
        if self.is_launched
            && Process::new(pid.as_raw()).and_then(|rank| rank.status()).is_ok_and(|rank| rank.tracerpid != 0)
        {
            return;
        }
        let rank = Identity::of_shim(&std::env::vars_os().collect()).rank;
        let at = place.as_ref().map(|place| format!(" at {}", place.label())).unwrap_or_default();
        let heading = if kind.is_empty() { String::new() } else { format!("{kind}{at}: ") };
        // One write, so that the lines of several ranks stay whole.
        let _ = io::stderr().write_all(format!("pdbg: {heading}rank {rank} {text}\n").as_bytes());
    }
}

/// The innermost frame of the user's code, or of a program without debug information.
fn users_place(symbols: &Symbols<'_>, calls: &ReturnAddresses) -> Option<Frame> {
    let frames = || {
        calls.iter().take_while(|&&address| address != 0).flat_map(|&address| {
            let module = symbols.mappings().module_at(address);
            symbols.frames_at(address - 1).to_vec().into_iter().map(move |frame| (frame, module))
        })
    };
    let is_programs = |module: &Module| module.is_executable && !module.is_runtime();
    let own = frames().find(|(frame, module)| symbols.user_code().covers(frame, *module));
    Some(own.or_else(|| frames().find(|(_, module)| module.is_some_and(is_programs)))?.0)
}

/// A library makes one call for many of the user's lines.
fn label(symbols: &Symbols<'_>, calls: &ReturnAddresses) -> String {
    match (users_place(symbols, calls), symbols.mappings().module_at(calls[0])) {
        (Some(place), _) => place.label(),
        (None, Some(module)) if module.name().starts_with("MPI.") => "in mpi4py".to_owned(),
        (None, Some(module)) => format!("in {}", module.name()),
        (None, None) => "an unknown place".to_owned(),
    }
}

/// The start and the end of the file at `address`, and 1 if that is the user's.
fn whose_code(symbols: &Symbols<'_>, address: u64) -> [u64; 3] {
    const PAGE: u64 = 4096;
    let Some(module) = symbols.mappings().module_at(address) else {
        return [address / PAGE * PAGE, (address / PAGE + 1) * PAGE, 0];
    };
    let has_lines = || symbols.binary(module).is_some_and(|binary| binary.has_own_debug_information());
    [module.range.start, module.range.end, (!module.is_runtime() && (module.is_executable || has_lines())).into()]
}

fn finding(symbols: &Symbols<'_>, stack: &ThreadStack, question: &Question) -> Fault {
    let [given, first, second] = &question.stacks;
    let is_here = given[0] == 0 || stack.unwound.frames.iter().any(|frame| frame.pc.address == given[0]);
    let earlier = || users_place(symbols, given);
    let is_finalizing = stack.stack.mpi_call() == Some("MPI_Finalize");
    let place =
        if is_here { stack.frame().cloned() } else { earlier().or(stack.frame().cloned().filter(|_| !is_finalizing)) };
    let text = question.text().replace("{1}", &label(symbols, first)).replace("{2}", &label(symbols, second));
    let kind = question.kind();
    Fault { place: place.filter(|_| !kind.is_empty()), kind, text }
}
