//! Steps in a stack of any depth, at the cost of a shallow one.
//!
//! A step knows its frame by the distance from the outermost, and gdb takes a quarter of a millisecond to list a
//! frame. So in a deep stack a frame close by, known by its stack pointer, stands for the outermost. And a thread
//! that has gone far below the step's frame is brought back by the agent's own unwinder.

use std::borrow::Cow;

use super::failure::Failure;
use super::goal::Step;
use super::inferior::Inferior;

use crate::symbols::{Backtrace, Symbols, Unwinder};

/// For where the agent cannot unwind.
const WHOLE_DEPTH: u32 = 500_000;
/// How far outside the step's frame the anchor lies.
const ANCHOR_DISTANCE: usize = 32;

/// The step that `begin` makes of the thread's stack. `frame` is the number of the user's frame that it is about.
pub async fn begin<E>(
    inferior: &mut Inferior,
    (thread, frame): (u32, usize),
    stack: &Backtrace,
    begin: impl Fn(&Backtrace) -> Result<Step, E>,
) -> Result<Result<Step, E>, Failure> {
    if !stack.is_too_deep() {
        return Ok(begin(stack));
    }
    let level = stack.user_frame(frame + 1).or(stack.user_frame(frame)).map_or(0, |(level, _)| level) + ANCHOR_DISTANCE;
    if let Some(anchor) = inferior.stack_pointer(thread, stack.machine_level(level)).await?
        && let Some(inner) = up_to(inferior, thread, stack, anchor).await?
    {
        return Ok(begin(&inner).map(|mut step| {
            step.anchor = Some(anchor);
            step
        }));
    }
    Ok(begin(&inferior.backtrace(thread, WHOLE_DEPTH).await?))
}

pub enum Distance<'a> {
    /// The stack as the step is to see it.
    Near(Cow<'a, Backtrace>),
    /// The step's frame goes on at this address, which so many deeper frames return to first.
    Far { address: u64, earlier_returns: u32 },
}

pub async fn distance<'a>(inferior: &mut Inferior, step: &Step, stack: &'a Backtrace) -> Result<Distance<'a>, Failure> {
    let near = match step.anchor {
        Some(anchor) => up_to(inferior, step.thread, stack, anchor).await?.map(Cow::Owned),
        None => (!stack.is_too_deep()).then_some(Cow::Borrowed(stack)),
    };
    if let Some(near) = near {
        return Ok(Distance::Near(near));
    }
    let (registers, anchor, callers) =
        (inferior.registers(step.thread, 0).await?, step.anchor, step.callers().to_vec());
    let way_back = move |symbols: &Symbols<'_>| {
        let frames = Unwinder::new(symbols, registers)
            .take_while(|frame| anchor.is_none_or(|anchor| frame.stack_pointer <= anchor));
        way_back(&frames.map(|frame| frame.pc.address).collect::<Vec<_>>(), &callers)
    };
    if let Some(far) = inferior.with_symbols(way_back).await {
        return Ok(far);
    }
    let whole = inferior.backtrace(step.thread, WHOLE_DEPTH).await?;
    let near = if let Some(anchor) = anchor { up_to(inferior, step.thread, &whole, anchor).await? } else { None };
    Ok(Distance::Near(Cow::Owned(near.unwrap_or(whole))))
}

/// `addresses` are the thread's, from the innermost. `callers` have inlined frames too, which those lack.
fn way_back(addresses: &[u64], callers: &[u64]) -> Option<Distance<'static>> {
    let mut callers = callers.iter();
    let level = addresses.iter().rposition(|address| !callers.any(|caller| caller == address))?;
    // If not even the outermost is known, the stack was not unwound to its end.
    (level + 1 < addresses.len() && level > 0).then_some(())?;
    let earlier_returns = addresses[1..level].iter().filter(|&&address| address == addresses[level]).count();
    Some(Distance::Far { address: addresses[level], earlier_returns: earlier_returns.try_into().ok()? })
}

/// The frames whose stack pointers are not above `anchor`. `None` if they go on beyond `stack`.
async fn up_to(
    inferior: &mut Inferior,
    thread: u32,
    stack: &Backtrace,
    anchor: u64,
) -> Result<Option<Backtrace>, Failure> {
    let (mut low, mut high) = (0, stack.frames.len());
    while low < high {
        let middle = low.midpoint(high);
        match inferior.stack_pointer(thread, stack.machine_level(middle)).await? {
            Some(pointer) if pointer <= anchor => low = middle + 1,
            _ => high = middle,
        }
    }
    Ok((low < stack.frames.len() || !stack.is_too_deep()).then(|| stack.innermost(low)))
}
