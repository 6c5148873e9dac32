//! Whether a rank that stays in one MPI call moves data meanwhile.

use crate::model::Frame;
use crate::observe::stacks::{ThreadStack, ThreadStacks};
use crate::symbols::{RawFrame, Symbols};
use crate::target::Usage;

/// What a rank that only spins hardly adds to.
#[derive(Clone, Copy)]
pub struct Traffic {
    usage: Usage,
    copies: bool,
    reads_peer: bool,
    /// The processor time of the threads that run gloo's collectives. Its network thread spins when calls do not match.
    gloo_ticks: u64,
}

impl Traffic {
    pub fn of(symbols: &Symbols<'_>, stacks: &ThreadStacks) -> Self {
        let is_gloos = |thread: &&ThreadStack| {
            thread.stack.frames.iter().any(|raw| raw.frame.function.starts_with("c10d::ProcessGroupGloo"))
        };
        let mut innermost = stacks.blocked().map(|(thread, _)| &thread.stack.frames);
        Self {
            usage: symbols.target.usage(),
            gloo_ticks: stacks
                .threads
                .iter()
                .filter(is_gloos)
                .filter_map(|thread| Some(symbols.target.kernel()?.usage(thread.id).ticks))
                .sum(),
            copies: innermost
                .clone()
                .any(|frames| matches!(&frames[..], [first, second, ..] if copies(symbols, &first.frame, second))),
            reads_peer: innermost
                .any(|frames| frames.first().is_some_and(|raw| raw.frame.function.starts_with("process_vm_"))),
        }
    }

    pub fn flowed_since(self, before: Self) -> bool {
        self.usage.page_faults > before.usage.page_faults + 1024
            || self.usage.bytes > before.usage.bytes + (1 << 20)
            || self.gloo_ticks > before.gloo_ticks + 10
            || (self.copies && before.copies)
            || self.reads_peer
            || before.reads_peer
    }
}

/// A stripped C library has no names for its many versions of `memcpy`, and exports all else that MPI calls.
/// One of those may end in a tail call to an unnamed function, as `pthread_mutex_unlock` does.
fn copies(symbols: &Symbols<'_>, innermost: &Frame, RawFrame { address, frame: caller, .. }: &RawFrame) -> bool {
    let called =
        symbols.call_target(*address).and_then(|start| symbols.symbol_at(start)).unwrap_or(&innermost.function);
    let library = |frame: &Frame, start: &str| frame.library.as_ref().is_some_and(|name| name.starts_with(start));
    let is_string_function = ["??", "memcpy", "memmove"].iter().any(|name| called.contains(name));
    (is_string_function && library(innermost, "libc.") && !library(caller, "libc."))
        || library(innermost, "mca_op_")
        || innermost.function.starts_with("ompi_op_")
}
