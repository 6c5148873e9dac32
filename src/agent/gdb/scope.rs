//! The frame in which gdb looks names up.

use super::failure::Failure;
use super::inferior::Inferior;
use crate::gdbmi::MiCommand;
use crate::model::limits;
use crate::symbols::{Backtrace, is_fortran};

#[derive(Clone, Copy)]
pub struct Scope {
    pub thread: u32,
    pub level: usize,
    pub is_fortran: bool,
}

impl Scope {
    /// The user's frame of number `selected`.
    pub fn of(thread: u32, stack: &Backtrace, selected: usize) -> Self {
        let (level, frame) = stack.user_frame(selected).unzip();
        Self {
            thread,
            level: level.unwrap_or(0),
            is_fortran: frame.and_then(|frame| frame.file.as_deref()).is_some_and(is_fortran),
        }
    }
}

pub fn bounded(mut text: String) -> String {
    if text.len() > limits::VALUE_BYTES {
        text.truncate(text.floor_char_boundary(limits::VALUE_BYTES));
        text += "... (cut)";
    }
    text
}

/// Runs one of gdb's own commands and returns what it prints.
pub async fn console(inferior: &mut Inferior, scope: Scope, line: &str) -> Result<String, Failure> {
    let response = inferior.run(&MiCommand::console(line).in_frame(scope.thread, scope.level)).await?;
    Ok(bounded(response.console.trim_end().to_owned()))
}
