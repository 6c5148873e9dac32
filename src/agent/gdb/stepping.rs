//! What a step needs beyond the stack: the debug information, the source, and traps where gdb would not stop.

use super::deep_stack::{self, Distance};
use super::failure::Failure;
use super::goal::{Action, Step, Targets};
use super::inferior::Inferior;
use super::scope::Scope;
use super::traps::{Trap, Traps};
use super::{locations, skipping};
use crate::model::Motion;
use crate::symbols::{Backtrace, RawFrame, Symbols, is_fortran};

/// `frame` is the number of the user's frame that the step is about.
pub async fn begin(
    inferior: &mut Inferior,
    motion: &Motion,
    (thread, frame): (u32, usize),
    stack: &Backtrace,
) -> Result<Step, Failure> {
    let begin = |stack: &Backtrace| Step::new(motion, thread, stack, frame);
    let mut step = deep_stack::begin(inferior, (thread, frame), stack, begin).await?.map_err(Failure::Refused)?;
    let (Motion::Until(location), Some((_, own))) = (motion, stack.user_frame(frame)) else { return Ok(step) };
    step.targets = Some(match location {
        Some(location) => {
            let target = locations::insert(inferior, location).await?;
            locations::remove(inferior, target.gdb_number).await?;
            let is_own = |function: &str| {
                function
                    .split('(')
                    .next()
                    .is_some_and(|name| name.ends_with(&own.function) || own.function.ends_with(name))
            };
            Targets {
                are_elsewhere: !target.place.is_some_and(|place| is_own(&place.function)),
                addresses: target.addresses,
            }
        }
        None => {
            let (scope, line) = (Scope::of(thread, stack, frame), own.line);
            let here = scope.instruction();
            let starts = inferior.with_symbols(move |symbols| symbols.line_starts(here)).await;
            let later = starts.into_iter().filter(|&(start, own)| start > here && Some(own) != line);
            Targets { addresses: later.map(|(start, _)| start).collect(), are_elsewhere: false }
        }
    });
    Ok(step)
}

/// `line_done`: gdb has got to the end of its own `next` or `step`.
pub async fn next_action(
    inferior: &mut Inferior,
    traps: &mut Traps,
    step: &mut Step,
    stack: &Backtrace,
    line_done: bool,
) -> Result<Action, Failure> {
    let RawFrame { address, frame, .. } = stack.frames.first().cloned().unwrap_or_default();
    let is_fortran = frame.file.as_deref().is_some_and(is_fortran);
    // gfortran spreads some calls over two of gdb's lines.
    if line_done && stack.is_user(0) && !(is_fortran && step.is_on_its_line(stack)) {
        let (patterns, frame) = (step.skipped.clone(), frame.clone());
        if !step.is_below(stack)
            || !inferior.with_symbols(move |symbols| skipping::is_skipped(symbols, &patterns, &frame, address)).await
        {
            return Ok(Action::Arrived);
        }
    }
    let action = match deep_stack::distance(inferior, step, stack).await? {
        Distance::Near(stack) => step.next_action(&stack),
        Distance::Far { address, earlier_returns } => {
            traps.set_at(inferior, Trap::StepEnd, address, Some(step.thread), earlier_returns).await?;
            Action::Continue
        }
    };
    let ends = match (&action, &step.targets) {
        (Action::Finish(_), Some(targets)) => targets.addresses.clone(),
        // And it gives several calls in a row one line.
        (Action::Next | Action::Step, _) if is_fortran => {
            let next_call = move |symbols: &Symbols<'_>| {
                let later = symbols
                    .call_lines(address)
                    .into_iter()
                    .filter(|call| call.code.start > address && Some(call.line) != frame.line);
                later.map(|call| call.code.start).min()
            };
            inferior.with_symbols(next_call).await.into_iter().collect()
        }
        _ => Vec::new(),
    };
    for end in ends {
        traps.set_at(inferior, Trap::StepEnd, end, Some(step.thread), 0).await?;
    }
    Ok(action)
}
