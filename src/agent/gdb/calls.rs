//! Keeps gdb from calling the program's functions while it evaluates an expression.
//!
//! From version 9 on, gdb has a setting for that. gdb 8 is instead forbidden to write, which stops a call at
//! its first step. Looking at the text would not do: `a(2)` is an element in Fortran, and `v[2]` a call in C++.

use super::failure::Failure;
use super::inferior::Inferior;
use crate::evaluate::NO_CALLS;
use crate::gdbmi::{MiCommand, Response};
use crate::model::Frame;
use crate::symbols::is_fortran;

/// Runs a command that evaluates the user's text.
pub async fn run_without(inferior: &mut Inferior, command: &MiCommand) -> Result<Response, Failure> {
    let refuse = |result: Result<Response, String>, sign: &str| {
        result.map_err(|why| Failure::Refused(if why.contains(sign) { NO_CALLS.to_owned() } else { why }))
    };
    if inferior.forbids_calls {
        return refuse(Failure::tolerate(inferior.run(command).await)?, "may-call-functions");
    }
    inferior.run(&MiCommand::console("set may-write-memory off")).await?;
    let result = Failure::tolerate(inferior.run(command).await)?;
    inferior.run(&MiCommand::console("set may-write-memory on")).await?;
    match result.as_ref().err().and_then(|why| written_address(why)) {
        // A register. A call may set one first, and so does an assignment to a variable in one.
        Some(0) if command.to_string().contains(['(', '[']) || !command.to_string().contains('=') => {
            refuse(result, NOT_WRITTEN)
        }
        // A call builds its frame below the stack pointer, and an assignment writes elsewhere.
        Some(address) if !is_below_stack(inferior, address).await? => inferior.run(command).await,
        _ => refuse(result, NOT_WRITTEN),
    }
}

/// Whether gdb might call a function for a condition that it evaluates by itself, while the rank runs.
/// In C++ any operator can be one.
pub fn may_hide_in(inferior: &Inferior, place: Option<&Frame>, condition: &str) -> bool {
    let file = place.and_then(|place| place.file.as_deref());
    let has_operators = file.is_some_and(|file| !file.ends_with(".c") && !is_fortran(file)) && !condition.contains('$');
    !inferior.forbids_calls && (has_operators || condition.contains('('))
}

const NOT_WRITTEN: &str = "Writing to memory is not allowed (addr 0x";

fn written_address(error: &str) -> Option<u64> {
    u64::from_str_radix(error.split_once(NOT_WRITTEN)?.1.split(',').next()?, 16).ok()
}

async fn is_below_stack(inferior: &mut Inferior, address: u64) -> Result<bool, Failure> {
    /// A leaf function may keep its variables this far below.
    const RED_ZONE: u64 = 128;
    const LARGEST_FRAME: u64 = 1 << 17;
    for thread in inferior.threads() {
        let top = inferior.stack_pointer(thread, 0).await?;
        if top
            .and_then(|top| top.checked_sub(address))
            .is_some_and(|depth| (RED_ZONE + 1..LARGEST_FRAME).contains(&depth))
        {
            return Ok(true);
        }
    }
    Ok(false)
}
