//! Every thread's stack, and which thread gives the rank its place.

use crate::evaluate::StackFrame;
use crate::model::{Frame, RankPlace, State};
use crate::symbols::{
    self, Backtrace, CallerRegisters, End, LOOK_DEPTH, PythonFrames, RawFrame, Symbols, Unwinder, Unwound,
};
use crate::target::{Target, ThreadId};

#[derive(Clone)]
pub struct ThreadStack {
    pub id: ThreadId,
    pub number: u32,
    pub is_main: bool,
    pub stack: Backtrace,
    pub unwound: Unwound,
}

/// All of a thread that needs it to be stopped.
#[derive(Clone)]
pub struct HeldThread {
    pub unwound: Unwound,
    pub python: PythonFrames,
}

/// A frame that is in a call.
pub struct Caller<'a> {
    pub frame: &'a Frame,
    pub address: u64,
    /// How many inlined calls at that address lie inside the frame.
    pub inlined: usize,
    pub registers: Option<CallerRegisters>,
}

impl Caller<'_> {
    /// For evaluating its variables.
    pub fn stack_frame<'a>(&self, symbols: &'a Symbols<'a>) -> Option<StackFrame<'a>> {
        Some(StackFrame {
            registers: self.registers.as_ref().map(|registers| registers.preserved),
            frame_address: self.registers.as_ref().map(|registers| registers.frame_address),
            place: self.frame.clone(),
            ..StackFrame::at(symbols, self.address - 1, self.inlined)?
        })
    }
}

/// While a call lasts, its caller's registers and frames stay as they are.
pub struct CallerState {
    pub registers: CallerRegisters,
    pub frames: Vec<u8>,
}

impl CallerState {
    pub fn agrees_with(&self, other: &Self) -> bool {
        self.registers.preserved.agrees_with(&other.registers.preserved)
            && (&self.registers.outer_stack, &self.frames) == (&other.registers.outer_stack, &other.frames)
    }
}

impl ThreadStack {
    /// Of the frame that goes on at `address`.
    pub fn caller_state(&self, target: &dyn Target, address: u64) -> Option<CallerState> {
        const FRAME_BYTES: u64 = 256 << 10;
        let registers = self.unwound.caller_registers(address)?;
        let stack = &registers.outer_stack;
        let length = stack.end.saturating_sub(stack.start).min(FRAME_BYTES);
        Some(CallerState { frames: target.copy_up_to(stack.start, length as usize), registers })
    }

    /// The innermost frame of the user's code.
    pub fn frame(&self) -> Option<&Frame> {
        Some(self.stack.user_frame(0)?.1)
    }

    fn outside_mpi(&self) -> &[RawFrame] {
        self.stack.communication.as_ref().and_then(|(level, _)| self.stack.frames.get(level + 1..)).unwrap_or_default()
    }

    /// The Python frame that has called MPI through mpi4py.
    pub fn python_caller(&self) -> Option<&RawFrame> {
        let outer = self.outside_mpi();
        outer.first()?.frame.library.as_ref().filter(|library| library.starts_with("MPI."))?;
        outer.iter().find(|raw| raw.frame.is_python)
    }

    /// The frame that has called MPI.
    pub fn caller(&self) -> Option<Caller<'_>> {
        self.caller_at(self.stack.communication.as_ref()?.0 + 1)
    }

    pub fn caller_at(&self, level: usize) -> Option<Caller<'_>> {
        let RawFrame { address, frame, .. } = self.stack.frames.get(level)?;
        let inlined = self.stack.frames[..level].iter().rev().take_while(|raw| raw.address == *address).count();
        Some(Caller { frame, address: *address, inlined, registers: self.unwound.caller_registers(*address) })
    }

    /// The user's frame of this number, and whether it is in a call. `None` without its registers or its debug information.
    pub fn user_stack_frame<'a>(&self, symbols: &'a Symbols<'a>, number: usize) -> Option<(StackFrame<'a>, bool)> {
        let (level, place) = self.stack.user_frame(number)?;
        let address = self.stack.frames[level].address;
        let mut alike = self.unwound.frames.iter().enumerate().filter(|(_, frame)| frame.pc.address == address);
        let instruction = alike.clone().next()?.1.pc.instruction();
        // Frames share an address if they are inlined in each other, or recurse.
        let inner =
            self.stack.frames[..level].iter().filter(|raw| raw.address == address && !raw.frame.is_python).count();
        let inlined = symbols.frames_at(instruction).len();
        let (index, own) = alike.nth(inner / inlined)?;
        let arch = symbols.target.arch();
        let registers = if own.pc.is_return {
            own.registers.only(&[arch.preserved, &[arch.stack_pointer]].concat())
        } else {
            own.registers
        };
        let frame_address = self.unwound.frames.get(index + 1).map(|caller| caller.stack_pointer);
        let frame = StackFrame::at(symbols, instruction, inner % inlined)
            .filter(|frame| !frame.scopes.is_empty() && frame.place == *place)?;
        Some((StackFrame { registers: Some(registers), frame_address, ..frame }, own.pc.is_return))
    }

    /// Where its MPI call returns to. A frame that made a tail call is shown, but never returned to.
    pub fn return_address(&self) -> Option<u64> {
        let is_on_stack = |&address: &u64| self.unwound.frames.iter().any(|frame| frame.pc.address == address);
        let by_gdb = || Some(self.outside_mpi().first().filter(|_| self.unwound.end == End::Failed)?.address);
        self.outside_mpi().iter().map(|raw| raw.address).find(is_on_stack).or_else(by_gdb)
    }
}

/// At least one.
pub struct ThreadStacks {
    pub threads: Vec<ThreadStack>,
    /// The index of the thread that gives the rank its place.
    pub chosen: usize,
}

impl ThreadStacks {
    /// For each of the target's threads.
    pub fn unwind(symbols: &Symbols<'_>) -> Vec<HeldThread> {
        symbols.open_files_on_stacks();
        Self::unwind_without_read_ahead(symbols)
    }

    /// Quicker where most of the files are open already.
    pub fn unwind_without_read_ahead(symbols: &Symbols<'_>) -> Vec<HeldThread> {
        let threads = symbols.target.threads().iter();
        threads
            .map(|thread| HeldThread {
                unwound: Unwinder::new(symbols, thread.registers).up_to(LOOK_DEPTH as usize),
                python: PythonFrames::of(symbols, thread.id, thread.is_main),
            })
            .collect()
    }

    /// `by_gdb` has the stacks that are to be gdb's, in the order of the threads. `None` without any thread.
    pub fn name(symbols: &Symbols<'_>, held: Vec<HeldThread>, by_gdb: Vec<Option<Backtrace>>) -> Option<Self> {
        let mut by_gdb = by_gdb.into_iter();
        let threads = symbols.target.threads().iter().zip(held).map(|(thread, HeldThread { unwound, python })| {
            let own = || {
                Backtrace::new(symbols::frames(symbols, &unwound.pcs()), unwound.end != End::Outermost, python, symbols)
            };
            ThreadStack {
                id: thread.id,
                number: thread.number,
                is_main: thread.is_main,
                stack: by_gdb.next().flatten().unwrap_or_else(own),
                unwound,
            }
        });
        let threads: Vec<ThreadStack> = threads.collect();
        let chosen = (0..threads.len()).min_by_key(|&index| threads[index].stack.unfitness_for_place())?;
        Some(Self { threads, chosen })
    }

    pub fn chosen_thread(&self) -> &ThreadStack {
        &self.threads[self.chosen]
    }

    pub fn place(&self, state: State) -> RankPlace {
        self.chosen_thread().stack.place(state, None)
    }

    /// The threads that are in a blocking MPI call, with its name.
    pub fn blocked(&self) -> impl Iterator<Item = (&ThreadStack, &str)> + Clone {
        self.threads.iter().filter_map(|thread| Some((thread, thread.stack.blocking_call()?)))
    }
}
