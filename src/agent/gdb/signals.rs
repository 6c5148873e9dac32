//! What a signal means that has stopped a rank.

use super::breakpoints::Breakpoints;
use super::crash;
use super::failure::Failure;
use super::float_traps::FloatTrap;
use super::inferior::Inferior;
use super::traps::{Consequence, Trap, Traps};
use crate::agent::preload;
use crate::model::{Cause, CrashDetail, Rank};
use crate::symbols::{LOOK_DEPTH, Symbols};
use crate::target::Memory;
use crate::wire::{Effect, Hit};

pub async fn judge(
    (inferior, breakpoints, traps): (&mut Inferior, &mut Breakpoints, &mut Traps),
    (rank, thread): (Rank, u32),
    signal: String,
) -> Result<Consequence, Failure> {
    if signal == "SIGSEGV" && is_at_guard(inferior, thread).await? {
        return Ok(Consequence::RunsOn);
    }
    if signal == "SIGFPE" {
        let (stack, context) = (inferior.backtrace(thread, LOOK_DEPTH).await?, inferior.context.clone());
        match breakpoints.float_traps.judge(inferior, thread, &stack).await? {
            FloatTrap::Programs => {}
            FloatTrap::Made(text) => {
                let Some((breakpoint, effect)) = breakpoints.on_float_error(&text) else {
                    return Ok(Consequence::RunsOn);
                };
                let stops = effect != Effect::Passed;
                context.outbox.post_hit(rank, Hit { breakpoint, frame: None, effect });
                // Nobody is there to look, so the job is explained and ended.
                if stops && context.settings.is_unattended {
                    traps.particulars = Some(CrashDetail::Operation(text));
                    return Ok(Consequence::Crashes(Cause::Signal(signal)));
                }
                return Ok(if stops { Consequence::Stops } else { Consequence::RunsOn });
            }
            FloatTrap::Used if !std::mem::replace(&mut breakpoints.has_met_old_nan, true) => {
                let place = stack.user_frame(0).map(|(_, frame)| frame.label()).unwrap_or_default();
                let text = format!(
                    "{place} compares or converts a number that is NaN or out of range already; catch fpe passes over that, which is slow"
                );
                context.outbox.warn(rank, text);
                return Ok(Consequence::RunsOn);
            }
            FloatTrap::InLibrary(Some(address)) => {
                traps.set_at(inferior, Trap::LibraryEnd, address, Some(thread), 0).await?;
                return Ok(Consequence::RunsOn);
            }
            _ => return Ok(Consequence::RunsOn),
        }
    }
    traps.particulars = crash::of_signal(inferior, thread, &signal).await?;
    Ok(Consequence::Crashes(Cause::Signal(signal)))
}

/// The handler of `--check heap` makes a finding of such a fault, and lets the program go on.
async fn is_at_guard(inferior: &mut Inferior, thread: u32) -> Result<bool, Failure> {
    let bounds = |symbols: &Symbols<'_>| symbols.memory.words(*symbols.addresses_of(preload::HEAP).first()?, 2);
    let Some(bounds) = inferior.with_symbols(bounds).await else { return Ok(false) };
    let address = crash::faulty_address(inferior, thread).await?;
    Ok(address.is_some_and(|address| (bounds[0]..bounds[1]).contains(&address.cast_unsigned())))
}
