//! A stopped rank, as every observer is given it.

use super::mpi::Recorder;
use super::stacks::{ThreadStack, ThreadStacks};
use crate::model::{NotRecorded, Rank};
use crate::symbols::{End, Symbols};
use crate::target::Module;

pub struct Moment<'a> {
    pub rank: Rank,
    /// Of the job, if its launcher tells.
    pub size: Option<u32>,
    pub symbols: &'a Symbols<'a>,
    pub stacks: &'a ThreadStacks,
    pub recorder: Result<Recorder<'a>, NotRecorded>,
}

impl<'a> Moment<'a> {
    pub fn new((rank, size): (Rank, Option<u32>), symbols: &'a Symbols<'a>, stacks: &'a ThreadStacks) -> Self {
        let has_left = |recorder: &Recorder<'_>, thread: &ThreadStack| {
            recorder.caller_frame(thread.id).is_some_and(|frame| has_left_call(symbols, thread, frame))
        };
        let recorder = Recorder::find(symbols.target).and_then(|recorder| match recorder.identity() {
            (own, size) if own != i64::from(rank) => Err(NotRecorded::OtherRank { rank: own, size }),
            _ if stacks.threads.iter().any(|thread| has_left(&recorder, thread)) => Err(NotRecorded::AbandonedCall),
            _ => Ok(recorder),
        });
        let recorder = recorder.map_err(|why| if symbols.uses_mpi() { why } else { NotRecorded::NoMpi });
        Self { rank, size, symbols, stacks, recorder }
    }
}

/// Whether the stack shows that no wrapper of the recorder's is called from this stack pointer any more.
fn has_left_call(symbols: &Symbols<'_>, thread: &ThreadStack, stack_pointer: u64) -> bool {
    let frames = &thread.unwound.frames;
    let is_wrapper = |address: u64| symbols.mappings().module_at(address).is_some_and(Module::is_recorder);
    let is_in_sight =
        thread.unwound.end == End::Outermost || frames.last().is_some_and(|last| last.stack_pointer >= stack_pointer);
    is_in_sight
        && !frames.windows(2).any(|pair| pair[1].stack_pointer == stack_pointer && is_wrapper(pair[0].pc.address))
}
