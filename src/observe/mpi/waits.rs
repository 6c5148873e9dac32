//! The MPI call that a thread stays in, from the best evidence that there is.

use super::library::LibraryState;
use super::polling::PollingLoops;
use super::recorded::Recorded;
use super::{signatures, unrecorded};
use crate::model::BlockingCall;
use crate::observe::moment::Moment;
use crate::observe::stacks::ThreadStack;
use crate::symbols::Symbols;

/// The call `name`, and its number of elements if that alone may explain a long stay.
pub fn blocking_call(
    moment: &Moment<'_>,
    recorded: Option<&Recorded<'_>>,
    library: Option<&LibraryState<'_>>,
    thread: &ThreadStack,
    name: &str,
) -> (BlockingCall, Option<u64>) {
    match recorded.and_then(|recorded| recorded.waiting(thread.id, name, thread.frame())) {
        Some(call) => (call, None),
        None => unrecorded::read(moment, library, recorded, thread, name),
    }
}

/// Whether the polling call that returns to `address` stands in a loop that is as good as a wait.
pub fn only_polls(symbols: &Symbols<'_>, call: &BlockingCall, address: u64) -> bool {
    let Some((frame, flag)) = call.place.as_ref().zip(signatures::flag_position(&call.name)) else { return false };
    let Some((file, line)) = symbols.source(frame, address).ok().zip(frame.line) else { return false };
    let mut written =
        file.calls(&call.name).filter(|written| PollingLoops(&file).may_stand_at(written, line)).peekable();
    written.peek().is_some() && written.all(|written| PollingLoops(&file).only_polls(written, flag))
}
