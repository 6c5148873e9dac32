//! A rank's stacks as the agent unwinds them itself, and the questions that they answer without a gdb.

use nix::unistd::Pid;

use super::rank::Context;
use super::stack::{self, AddressSpace, Backtrace, End, LOOK_DEPTH, Memory, Symboliser, Unwound};
use super::tracee::Tracee;
use crate::model::{Activity, Standing, State};
use crate::wire::{Answer, Operation, Outcome};

/// Bare addresses: all that needs the process to be held.
pub struct Unwinding {
    space: AddressSpace,
    memory: Memory,
    /// The main thread first.
    threads: Vec<Unwound>,
}

impl Unwinding {
    /// `None` if the main thread needs gdb to be unwound.
    pub fn of(pid: Pid, tracee: &Tracee, mut space: AddressSpace, context: &Context) -> Option<Self> {
        let mut memory = Memory::of(pid);
        let mut threads = tracee.threads();
        threads.sort_by_key(|&thread| (thread != pid, thread));
        let mut unwind = |space: &AddressSpace| -> Vec<Unwound> {
            threads
                .iter()
                .map(|&thread| stack::unwind(thread, LOOK_DEPTH as usize, space, &context.binaries, &mut memory))
                .collect()
        };
        let mut threads = unwind(&space);
        if threads.iter().any(|thread| thread.end == End::Failed) {
            // `space` was read while the process still ran, and may lack a library.
            space = AddressSpace::read(pid);
            threads = unwind(&space);
        }
        (threads.first()?.end != End::Failed).then_some(Self { space, memory, threads })
    }

    pub fn symbolise(mut self, context: &Context) -> Glimpse {
        let symboliser = Symboliser { space: &self.space, binaries: &context.binaries };
        let backtrace = |thread: &Unwound| {
            let frames = symboliser.frames(&thread.pcs, &mut self.memory);
            Backtrace::new(frames, thread.end != End::Outermost, &symboliser, &context.user_code)
        };
        let threads: Vec<Backtrace> = self.threads.iter().map(backtrace).collect();
        Glimpse { place: threads.iter().position(|stack| stack.mpi_call.is_some()).unwrap_or(0), threads, selected: 0 }
    }
}

pub struct Glimpse {
    threads: Vec<Backtrace>,
    /// The thread that gives the rank its place.
    place: usize,
    pub selected: usize,
}

impl Glimpse {
    pub fn standing(&self) -> Standing {
        let situation = self.threads[self.place].situation(State::Stopped, None);
        Standing { selected: self.selected, ..Standing::new(situation, Activity::Idle) }
    }

    /// For an operation that needs no gdb.
    pub fn perform(&mut self, operation: &Operation) -> Vec<Outcome> {
        match *operation {
            Operation::AllStacks => self.threads.iter().map(|stack| Ok(Answer::Stack(stack.whole()))).collect(),
            Operation::Select(choice) => vec![
                self.threads[self.place]
                    .choose_frame(&mut self.selected, choice)
                    .map(|frame| Answer::Frame(self.selected, frame)),
            ],
            _ => vec![Ok(Answer::Done)],
        }
    }
}
