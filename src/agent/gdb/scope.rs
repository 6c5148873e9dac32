//! The frame in which gdb looks names up.

use super::failure::Failure;
use super::inferior::Inferior;
use crate::gdbmi::MiCommand;
use crate::model::limits::bounded;
use crate::symbols::{Backtrace, is_fortran};

#[derive(Clone, Copy)]
pub struct Scope {
    pub thread: u32,
    pub level: usize,
    /// The frame, if it is one of Python's. gdb then knows only the interpreter's around it.
    pub python: Option<u64>,
    pub is_fortran: bool,
    /// Its program counter or return address.
    pub address: u64,
    /// It is in a call.
    pub is_caller: bool,
    /// How many of the frames outside it share its address: it is inlined in them, or they recurse.
    pub sharers: usize,
}

impl Scope {
    /// The user's frame of number `selected`.
    pub fn of(thread: u32, stack: &Backtrace, selected: usize) -> Self {
        let (level, frame) = stack.user_frame(selected).unzip();
        let (inner, outer) = stack.frames.split_at(level.unwrap_or(0));
        let address = outer.first().map_or(0, |raw| raw.address);
        Self {
            thread,
            level: stack.machine_level(inner.len()),
            python: stack.python_frame(selected),
            is_fortran: frame.and_then(|frame| frame.file.as_deref()).is_some_and(is_fortran),
            address,
            is_caller: inner.iter().any(|raw| raw.address != address),
            sharers: outer.iter().skip(1).take_while(|raw| raw.address == address).count(),
        }
    }

    /// An address inside the frame's instruction.
    pub fn instruction(&self) -> u64 {
        self.address.saturating_sub(self.is_caller.into())
    }
}

/// Runs one of gdb's own commands and returns what it prints.
pub async fn console(inferior: &mut Inferior, scope: Scope, line: &str) -> Result<String, Failure> {
    let response = inferior.run(&MiCommand::console(line).in_frame(scope.thread, scope.level)).await?;
    Ok(bounded(response.console.trim_end().to_owned()))
}
