//! Chooses what of a rank's memory goes into its dump: all that pdbg reads to explain the rank, and then its stacks, its
//! program's variables, and the start of what those point to.

use std::collections::VecDeque;
use std::fs::File;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use itertools::Itertools;

use crate::agent::python_requests;
use crate::model::Rank;
use crate::observe::{Interval, Moment, ThreadStacks, single_look};
use crate::symbols::{Binaries, Symbols};
use crate::target::{
    Arch, KernelView, LiveTarget, Mappings, Memory, Module, Root, Target, Thread, ThreadId, Usage, build_id,
};

/// What the guesses may fill a dump up to.
const BUDGET: u64 = 640 << 10;
const STACK_BYTES: u64 = 192 << 10;
const HELPER_STACK_BYTES: u64 = 4 << 10;
const VARIABLES_BYTES: u64 = 128 << 10;
/// Of what a pointer on the stack leads to, and of what those there lead to.
const POINTEE_BYTES: [u64; 2] = [4096, 256];
const MOST_PARTS: usize = 60_000;

/// Notes what is read of it.
#[derive(Clone)]
struct ReadLog {
    target: LiveTarget,
    reads: Arc<Mutex<Vec<Range<u64>>>>,
}

impl Memory for ReadLog {
    fn read(&self, address: u64, buffer: &mut [u8]) -> usize {
        let read = self.target.read(address, buffer);
        self.reads.lock().unwrap_or_else(PoisonError::into_inner).push(address..address + read as u64);
        read
    }
}

impl Target for ReadLog {
    fn arch(&self) -> &'static Arch {
        self.target.arch()
    }

    fn threads(&self) -> &[Thread] {
        self.target.threads()
    }

    fn mappings(&self) -> &Mappings {
        self.target.mappings()
    }

    fn open(&self, module: &Module) -> Option<File> {
        self.target.open(module)
    }

    fn root(&self) -> Root {
        self.target.root()
    }

    fn own_id(&self, thread: ThreadId) -> ThreadId {
        self.target.own_id(thread)
    }

    fn system_call(&self, thread: ThreadId) -> Vec<libc::c_long> {
        self.target.system_call(thread)
    }

    fn usage(&self) -> Usage {
        Usage::default()
    }

    /// As for whoever opens the dump.
    fn kernel(&self) -> Option<KernelView> {
        None
    }

    fn clock(&self) -> Option<i64> {
        self.target.clock()
    }

    fn share(&self) -> Arc<dyn Target> {
        Arc::new(self.clone())
    }
}

/// Of a rank that is held, by address.
pub fn choose(target: &LiveTarget, binaries: &Binaries, identity: (Rank, Option<u32>)) -> Vec<(u64, Vec<u8>)> {
    let log = ReadLog { target: target.clone(), reads: Arc::default() };
    let symbols = Symbols::new(&log, binaries);
    let Some(stacks) = ThreadStacks::name(&symbols, ThreadStacks::unwind(&symbols), Vec::new()) else {
        return Vec::new();
    };
    let interval = Interval { hang_after: Duration::ZERO, ..Interval::default() };
    single_look(&Moment::new(identity, &symbols, &stacks), &interval);
    for stack in stacks.threads.iter().map(|thread| &thread.stack) {
        (0..stack.user_levels.len().min(32))
            .filter_map(|number| stack.python_frame(number))
            .for_each(|frame| python_requests::read_variables(&symbols, frame));
    }
    for module in target.mappings().modules() {
        let _ = if module.is_vdso() {
            log.copy(module.range.start, (module.range.end - module.range.start) as usize)
        } else {
            build_id(&log, module.range.start)
        };
    }
    // The files have the code.
    let is_code = |range: &Range<u64>| {
        let module = target
            .mappings()
            .module_at(range.start)
            .filter(|module| !module.is_vdso() && range.start >= module.range.start + 4096);
        module.is_some_and(|module| module.code.iter().any(|(code, _)| code.contains(&range.start)))
    };
    let mut chosen = merged(
        log.reads.lock().unwrap_or_else(PoisonError::into_inner).drain(..).filter(|range| !is_code(range)).collect(),
    );
    let mut total: u64 = chosen.iter().map(|range| range.end - range.start).sum();
    let mut guesses = first_guesses(&symbols, &stacks);
    while let Some((range, depth)) = guesses.pop_front().filter(|_| total < BUDGET) {
        let bytes = target.copy_up_to(range.start, range.end.saturating_sub(range.start).min(BUDGET - total) as usize);
        let range = range.start..range.start + bytes.len() as u64;
        if depth > 0 && chosen.iter().any(|known| known.contains(&range.start) && known.end >= range.end) {
            continue;
        }
        total += bytes.len() as u64;
        chosen.push(range);
        let Some(&reach) = POINTEE_BYTES.get(depth) else { continue };
        let is_data = |&word: &u64| word > 1 << 16 && word >> 56 == 0 && target.mappings().module_at(word).is_none();
        let pointers = bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).filter(is_data).unique().take(512);
        guesses.extend(pointers.map(|address| (address..address + reach, depth + 1)));
    }
    let read = |range: Range<u64>| (range.start, target.copy_up_to(range.start, (range.end - range.start) as usize));
    merged(chosen).into_iter().take(MOST_PARTS).map(read).collect()
}

/// Each with how many pointers lead to it.
fn first_guesses(symbols: &Symbols<'_>, stacks: &ThreadStacks) -> VecDeque<(Range<u64>, usize)> {
    let mut guesses = VecDeque::new();
    for thread in stacks.threads.iter().sorted_by_key(|thread| thread.frame().is_none()) {
        let frames = &thread.unwound.frames;
        let is_users = |address: u64| {
            thread.stack.user_levels.iter().any(|&level| {
                thread.stack.frames[level].address == address && !thread.stack.frames[level].frame.is_python
            })
        };
        for (frame, caller) in frames.iter().tuple_windows().filter(|(frame, _)| is_users(frame.pc.address)).take(32) {
            // Scalars lie at either end of a frame with large arrays. A leaf keeps some below its stack pointer.
            let (start, end, half) =
                (frame.stack_pointer.saturating_sub(128), caller.stack_pointer + 64, STACK_BYTES / 4);
            guesses.extend([(start..end.min(start + half), 0), (end.saturating_sub(half).max(start + half)..end, 0)]);
        }
        let innermost = frames.first().map_or(0, |frame| frame.stack_pointer);
        guesses.push_back((innermost..innermost + HELPER_STACK_BYTES, POINTEE_BYTES.len()));
    }
    for module in symbols.mappings().own_modules() {
        let own = symbols.binary(module).filter(|binary| binary.has_debug_information());
        let sections = own.map(|binary| binary.variable_ranges()).unwrap_or_default().into_iter();
        let start = module.range.start;
        guesses.extend(
            sections.map(|range| (start + range.start..start + range.end.min(range.start + VARIABLES_BYTES), 0)),
        );
    }
    guesses
}

fn merged(ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    let sorted = ranges.into_iter().filter(|range| !range.is_empty()).sorted_by_key(|range| range.start);
    sorted
        .coalesce(
            |one, next| if next.start <= one.end { Ok(one.start..one.end.max(next.end)) } else { Err((one, next)) },
        )
        .collect()
}
