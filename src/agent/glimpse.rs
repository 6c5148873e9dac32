//! A rank's stacks as the agent unwinds them itself, and the questions that they answer without a gdb.

use std::time::Duration;

use itertools::Itertools;
use nix::unistd::Pid;

use super::rank::Context;
use super::stack::{
    self, AddressSpace, Backtrace, CallerRegisters, CoreFile, End, LOOK_DEPTH, Memory, Module, RETURN_ADDRESS,
    RawFrame, Registers, STACK_POINTER, Symboliser, Unwound,
};
use super::tracee::{HoldError, Tracee};
use super::{debug, valgrind};
use crate::model::{Activity, Frame, Standing, State};
use crate::wire::{Answer, Operation, Outcome};

/// How long a rank that is only looked at stays held while its files are opened.
const OPENING_PATIENCE: Duration = Duration::from_millis(100);

/// Bare addresses: all that needs the process to be held.
pub struct Unwinding {
    space: AddressSpace,
    memory: Memory,
    /// The main thread first.
    threads: Vec<(Pid, Unwound)>,
    /// For gdb, if the agent could not unwind the main thread.
    core: Option<CoreFile>,
}

impl Unwinding {
    /// Holds a running process and unwinds it. It runs again while a slow file system is waited for.
    pub async fn hold(pid: Pid, mut space: AddressSpace, context: &Context) -> Result<(Tracee, Self), HoldError> {
        loop {
            let tracee = Tracee::hold(pid).await?;
            let files = unopened_files(&tracee, &space, context);
            let mut opening = std::pin::pin!(context.binaries.open(&files));
            if tokio::time::timeout(OPENING_PATIENCE, &mut opening).await.is_ok() {
                let unwinding = Self::read(&tracee, space, context);
                return Ok((tracee, unwinding));
            }
            drop(tracee);
            opening.await;
            space = AddressSpace::read(pid);
        }
    }

    /// Of a process that is to stay held.
    pub async fn of(tracee: &Tracee, context: &Context) -> Self {
        let space = AddressSpace::read(tracee.pid);
        context.binaries.open(&unopened_files(tracee, &space, context)).await;
        Self::read(tracee, space, context)
    }

    fn read(tracee: &Tracee, mut space: AddressSpace, context: &Context) -> Self {
        let (pid, mut memory) = (tracee.pid, Memory::of(tracee.pid));
        let ids: Vec<Pid> = tracee.threads().into_iter().sorted_by_key(|&thread| (thread != pid, thread)).collect();
        let mut unwind = |space: &AddressSpace| -> Vec<(Pid, Unwound)> {
            let innermost = ids.iter().copied().zip(registers(pid, &ids, space, &mut memory));
            let depth = LOOK_DEPTH as usize;
            innermost
                .map(|(id, first)| (id, stack::unwind(first, depth, space, &context.binaries, &mut memory)))
                .collect()
        };
        let mut threads = unwind(&space);
        if threads.iter().any(|(_, thread)| thread.end == End::Failed) {
            // `space` was read while the process still ran, and may lack a library.
            space = AddressSpace::read(pid);
            threads = unwind(&space);
        }
        let needs_gdb = threads.first().is_some_and(|(_, main)| main.end == End::Failed) && !valgrind::runs(pid);
        Self { core: needs_gdb.then(|| CoreFile::of(pid, &ids, &space)).flatten(), space, memory, threads }
    }

    /// Whether the frames outside MPI and the runtimes have all been named before, so that no file is needed.
    pub fn is_familiar(&self, context: &Context) -> bool {
        let addresses = self.threads.iter().flat_map(|(_, unwound)| &unwound.pcs).map(|pc| pc.instruction());
        let own = addresses.filter(|&address| self.space.module_at(address).is_some_and(|module| !module.is_runtime()));
        own.filter_map(|address| self.space.locate(address, &context.binaries)).all(|(binary, at)| binary.has_named(at))
    }

    /// Fails only if gdb is needed and does not work.
    pub async fn symbolise(mut self, context: &Context) -> Result<Glimpse, String> {
        let mut by_gdb = match &self.core {
            Some(core) => debug::unwind_core(core, self.threads.len(), &self.space, context).await?.into_iter(),
            None => Vec::new().into_iter(),
        };
        let symboliser = Symboliser { space: &self.space, binaries: &context.binaries };
        let thread = |(id, unwound): (Pid, Unwound)| {
            let stack = by_gdb.next().filter(|_| unwound.end == End::Failed).unwrap_or_else(|| {
                let frames = symboliser.frames(&unwound.pcs, &mut self.memory);
                Backtrace::new(frames, unwound.end != End::Outermost, &symboliser, &context.user_code)
            });
            Thread { id, stack, unwound }
        };
        let threads: Vec<Thread> = self.threads.into_iter().map(thread).collect();
        let place = threads.iter().position(|thread| thread.stack.mpi_call.is_some()).unwrap_or(0);
        Ok(Glimpse { space: self.space, threads, place, selected: 0 })
    }
}

fn registers(pid: Pid, threads: &[Pid], space: &AddressSpace, memory: &mut Memory) -> Vec<Option<Registers>> {
    let is_translated = valgrind::runs(pid);
    let read = |&thread: &Pid| match is_translated {
        true => valgrind::registers(thread, space, memory),
        false => stack::registers(thread),
    };
    threads.iter().map(read).collect()
}

/// The files that the inner parts of the stacks point into, and that the agent has not opened yet.
fn unopened_files(tracee: &Tracee, space: &AddressSpace, context: &Context) -> Vec<Module> {
    const INNER_BYTES: usize = 16 << 10;
    let (mut memory, mut words) = (Memory::of(tracee.pid), Vec::new());
    for registers in registers(tracee.pid, &tracee.threads(), space, &mut memory).into_iter().flatten() {
        let stack = memory.copy_up_to(registers[STACK_POINTER].unwrap_or(0), INNER_BYTES);
        words.extend(stack.chunks_exact(8).map(bytemuck::pod_read_unaligned::<u64>).chain(registers[RETURN_ADDRESS]));
    }
    let in_code =
        |word: u64| space.module_at(word).filter(|module| module.code.iter().any(|(code, _)| code.contains(&word)));
    let modules = words.into_iter().filter(|&word| word != 0).filter_map(in_code).chain(space.executable_module());
    modules.unique_by(|module| module.file_id).filter(|module| !context.binaries.is_open(module)).cloned().collect()
}

pub struct Thread {
    pub id: Pid,
    pub stack: Backtrace,
    pub unwound: Unwound,
}

/// The frame that has called MPI.
pub struct Caller<'a> {
    pub frame: &'a Frame,
    pub address: u64,
    pub registers: Option<CallerRegisters>,
}

impl Thread {
    fn outside_mpi(&self) -> &[RawFrame] {
        self.stack.mpi_call.as_ref().and_then(|(level, _)| self.stack.frames.get(level + 1..)).unwrap_or_default()
    }

    pub fn caller(&self) -> Option<Caller<'_>> {
        let RawFrame { address, frame } = self.outside_mpi().first()?;
        Some(Caller { frame, address: *address, registers: self.unwound.caller_registers(*address) })
    }

    /// Where its MPI call returns to. A frame that made a tail call is shown, but never returned to.
    pub fn return_address(&self) -> Option<u64> {
        self.outside_mpi()
            .iter()
            .map(|raw| raw.address)
            .find(|&address| self.unwound.pcs.iter().any(|pc| pc.address == address))
            .or_else(|| Some(self.outside_mpi().first().filter(|_| self.unwound.end == End::Failed)?.address))
    }
}

pub struct Glimpse {
    pub space: AddressSpace,
    pub threads: Vec<Thread>,
    /// The thread that gives the rank its place.
    pub place: usize,
    pub selected: usize,
}

impl Glimpse {
    pub fn place_thread(&self) -> &Thread {
        &self.threads[self.place]
    }

    pub fn standing(&self) -> Standing {
        let situation = self.place_thread().stack.situation(State::Stopped, None);
        Standing { selected: self.selected, ..Standing::new(situation, Activity::Idle) }
    }

    /// For an operation that needs no gdb.
    pub fn perform(&mut self, operation: &Operation) -> Vec<Outcome> {
        match *operation {
            Operation::AllStacks => self.threads.iter().map(|thread| Ok(Answer::Stack(thread.stack.whole()))).collect(),
            Operation::Select(choice) => vec![
                self.threads[self.place]
                    .stack
                    .choose_frame(&mut self.selected, choice)
                    .map(|frame| Answer::Frame(self.selected, frame)),
            ],
            _ => vec![Ok(Answer::Done)],
        }
    }
}
