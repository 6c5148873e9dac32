//! From addresses to frames. gdb's stacks get their names here too, so that a rank is in the same
//! group with a gdb as without one.

use std::rc::Rc;

use super::address_space::AddressSpace;
use super::backtrace::RawFrame;
use super::binary::Binaries;
use super::memory::Memory;
use super::names::{is_system_header, mpi_call};
use super::unwind::Pc;
use crate::model::Frame;

pub struct Symboliser<'a> {
    pub space: &'a AddressSpace,
    pub binaries: &'a Binaries,
}

impl Symboliser<'_> {
    fn frames_at(&self, address: u64) -> Rc<[Frame]> {
        let unknown = || [Frame { function: Frame::UNKNOWN.to_owned(), ..Frame::default() }].into();
        self.space.locate(address, self.binaries).map_or_else(unknown, |(binary, offset)| binary.frames_at(offset))
    }

    /// The line of the call that returns to `address`, outside the headers that were inlined there.
    pub fn caller_at(&self, address: u64) -> Option<Frame> {
        let frames = self.frames_at(address - 1);
        frames.iter().find(|frame| !frame.path.as_deref().is_some_and(is_system_header)).or(frames.last()).cloned()
    }

    fn symbol_at(&self, address: u64) -> Option<&'static str> {
        let (binary, offset) = self.space.locate(address, self.binaries)?;
        Some(binary.function_at(offset)?.0)
    }

    /// The frames of an unwound stack, with those that inlining and tail calls took out of it.
    pub fn frames(&self, pcs: &[Pc], memory: &mut Memory) -> Vec<RawFrame> {
        let mut frames = Vec::new();
        for (level, &pc) in pcs.iter().enumerate() {
            let skipped = level.checked_sub(1).and_then(|inner| self.tail_calls(pcs[inner], pc, memory));
            for pc in skipped.unwrap_or_default().into_iter().chain([pc]) {
                frames.extend(
                    self.frames_at(pc.instruction())
                        .iter()
                        .map(|frame| RawFrame { address: pc.address, frame: frame.clone() }),
                );
            }
        }
        frames
    }

    /// The jumps, innermost first, by which the function that `caller` called became that of `inner`.
    /// Only where there is just one way.
    fn tail_calls(&self, inner: Pc, caller: Pc, memory: &mut Memory) -> Option<Vec<Pc>> {
        self.space.module_at(caller.address).filter(|module| caller.is_return && !module.is_runtime())?;
        let called = memory.call_target(caller.address)?;
        self.space.module_at(called).filter(|module| !module.is_runtime())?;
        let (binary, offset) = self.space.locate(called, self.binaries)?;
        let reached = self.symbol_at(inner.instruction()).filter(|&reached| Some(reached) != self.symbol_at(called))?;
        let [chain] = binary.tail_call_chains(offset, reached).try_into().ok()?;
        Some(chain.into_iter().map(|after| Pc { address: called - offset + after, is_return: true }).collect())
    }

    /// The MPI function that the instruction before `return_address` calls.
    pub fn mpi_function_called(&self, return_address: u64) -> Option<String> {
        let called = Memory::of(self.space.module_at(return_address)?.pid).call_target(return_address)?;
        self.space.module_at(called).filter(|module| module.serves_mpi())?;
        mpi_call(self.symbol_at(called)?)
    }

    /// Gives gdb's frames our names. Their number and their lines stay gdb's: it hides an inlined
    /// frame that a step has not entered yet.
    pub fn rename(&self, frames: &mut [RawFrame]) {
        let mut level = 0;
        while let Some(address) = frames.get(level).map(|raw| raw.address) {
            let ours = self.frames_at(Pc { address, is_return: level > 0 }.instruction());
            let count = frames[level..].iter().take(ours.len()).take_while(|raw| raw.address == address).count();
            for (theirs, ours) in
                frames[level..level + count].iter_mut().map(|raw| &mut raw.frame).zip(&ours[ours.len() - count..])
            {
                if ours.function != Frame::UNKNOWN && ours.line.is_some() == theirs.line.is_some() {
                    theirs.function.clone_from(&ours.function);
                    if ours.location() == theirs.location() {
                        (theirs.file, theirs.path) = (ours.file.clone(), ours.path.clone());
                    }
                }
            }
            level += count;
        }
    }
}
