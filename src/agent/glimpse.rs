//! A rank's stacks as the agent unwinds them itself, and the questions that they answer without a gdb.

use nix::unistd::Pid;

use super::rank::Context;
use super::stack::{
    self, AddressSpace, Backtrace, CallerRegisters, End, LOOK_DEPTH, Memory, RawFrame, Symboliser, Unwound,
};
use super::tracee::Tracee;
use crate::model::{Activity, Frame, Standing, State};
use crate::wire::{Answer, Operation, Outcome};

/// Bare addresses: all that needs the process to be held.
pub struct Unwinding {
    space: AddressSpace,
    memory: Memory,
    /// The main thread first.
    threads: Vec<(Pid, Unwound)>,
}

impl Unwinding {
    /// `None` if the main thread needs gdb to be unwound.
    pub fn of(pid: Pid, tracee: &Tracee, mut space: AddressSpace, context: &Context) -> Option<Self> {
        let mut memory = Memory::of(pid);
        let mut threads = tracee.threads();
        threads.sort_by_key(|&thread| (thread != pid, thread));
        let mut unwind = |space: &AddressSpace| -> Vec<(Pid, Unwound)> {
            threads
                .iter()
                .map(|&thread| {
                    (
                        thread,
                        stack::unwind(
                            stack::registers(thread),
                            LOOK_DEPTH as usize,
                            space,
                            &context.binaries,
                            &mut memory,
                        ),
                    )
                })
                .collect()
        };
        let mut threads = unwind(&space);
        if threads.iter().any(|(_, thread)| thread.end == End::Failed) {
            // `space` was read while the process still ran, and may lack a library.
            space = AddressSpace::read(pid);
            threads = unwind(&space);
        }
        (threads.first()?.1.end != End::Failed).then_some(Self { space, memory, threads })
    }

    pub fn symbolise(mut self, context: &Context) -> Glimpse {
        let symboliser = Symboliser { space: &self.space, binaries: &context.binaries };
        let thread = |(id, unwound): (Pid, Unwound)| {
            let frames = symboliser.frames(&unwound.pcs, &mut self.memory);
            Thread {
                id,
                stack: Backtrace::new(frames, unwound.end != End::Outermost, &symboliser, &context.user_code),
                unwound,
            }
        };
        let threads: Vec<Thread> = self.threads.into_iter().map(thread).collect();
        let place = threads.iter().position(|thread| thread.stack.mpi_call.is_some()).unwrap_or(0);
        Glimpse { space: self.space, threads, place, selected: 0 }
    }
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
