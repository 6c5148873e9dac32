//! From addresses to frames. gdb's stacks get their names here too, so that a rank is in the same
//! group with a gdb as without one.

use super::lookup::Symbols;
use super::names::{is_system_header, mpi_call};
use super::raw_frame::{FrameKind, RawFrame};
use super::unwind::Pc;
use crate::model::Frame;

/// The line of the call that returns to `address`, outside the headers that were inlined there.
pub fn caller_at(symbols: &Symbols<'_>, address: u64) -> Option<Frame> {
    let frames = symbols.frames_at(address.wrapping_sub(1));
    frames.iter().find(|frame| !frame.path.as_deref().is_some_and(is_system_header)).or(frames.last()).cloned()
}

/// The frames of an unwound stack, with those that inlining and tail calls took out of it.
pub fn frames(symbols: &Symbols<'_>, pcs: &[Pc]) -> Vec<RawFrame> {
    let mut frames = Vec::new();
    for (level, &pc) in pcs.iter().enumerate() {
        let skipped = level.checked_sub(1).and_then(|inner| tail_calls(symbols, pcs[inner], pc));
        for pc in skipped.unwrap_or_default().into_iter().chain([pc]) {
            frames.extend(symbols.frames_at(pc.instruction()).iter().map(|frame| RawFrame {
                address: pc.address,
                frame: frame.clone(),
                kind: FrameKind::Machine,
            }));
        }
    }
    frames
}

/// The jumps, innermost first, by which the function that `caller` called became that of `inner`.
/// Only where there is just one way.
fn tail_calls(symbols: &Symbols<'_>, inner: Pc, caller: Pc) -> Option<Vec<Pc>> {
    symbols.mappings().module_at(caller.address).filter(|module| caller.is_return && !module.is_runtime())?;
    symbols.locate(caller.address).filter(|(binary, _)| binary.has_debug_information())?;
    let called = symbols.call_target(caller.address)?;
    symbols.mappings().module_at(called).filter(|module| !module.is_runtime())?;
    let (binary, offset) = symbols.locate(called)?;
    let reached =
        symbols.symbol_at(inner.instruction()).filter(|&reached| Some(reached) != symbols.symbol_at(called))?;
    let [chain] = binary.tail_call_chains(offset, reached).try_into().ok()?;
    Some(chain.into_iter().map(|after| Pc { address: called - offset + after, is_return: true }).collect())
}

/// The MPI function that the instruction before `return_address` calls.
pub fn mpi_function_called(symbols: &Symbols<'_>, return_address: u64) -> Option<String> {
    symbols.mappings().modules().find(|module| module.serves_mpi())?;
    let called = symbols.call_target(return_address)?;
    symbols.mappings().module_at(called).filter(|module| module.serves_mpi())?;
    mpi_call(symbols.symbol_at(called)?)
}

/// Gives gdb's frames our names. Their number and most lines stay gdb's: it hides an inlined
/// frame that a step has not entered yet.
pub fn rename(symbols: &Symbols<'_>, frames: &mut [RawFrame]) {
    let mut level = 0;
    while let Some(address) = frames.get(level).map(|raw| raw.address) {
        let instruction = Pc { address, is_return: level > 0 }.instruction();
        let ours = symbols.frames_at(instruction);
        let call_line = symbols.call_line_at(instruction).filter(|_| ours.len() == 1);
        let count = frames[level..].iter().take(ours.len()).take_while(|raw| raw.address == address).count();
        for (theirs, ours) in
            frames[level..level + count].iter_mut().map(|raw| &mut raw.frame).zip(&ours[ours.len() - count..])
        {
            if ours.function != Frame::UNKNOWN && ours.line.is_some() == theirs.line.is_some() {
                theirs.function.clone_from(&ours.function);
                theirs.line = call_line.or(theirs.line);
                if ours.location() == theirs.location() {
                    (theirs.file, theirs.path) = (ours.file.clone(), ours.path.clone());
                }
            }
        }
        level += count;
    }
}
