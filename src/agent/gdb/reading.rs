//! Evaluates in one of gdb's frames with pdbg's own evaluator.

use super::failure::Failure;
use super::inferior::Inferior;
use super::scope::Scope;
use crate::evaluate::{Interpreter, Outcome, Problem, StackFrame};
use crate::symbols::frame_address;
use crate::target::NATIVE;

/// Gives `question` the frame and `text`.
pub async fn ask<T: Send + 'static>(
    inferior: &mut Inferior,
    scope: Scope,
    text: &str,
    question: impl FnOnce(&Interpreter<'_>, &str) -> Outcome<T> + Send + 'static,
) -> Result<Outcome<T>, Failure> {
    let (registers, text) = (inferior.registers(scope.thread, scope.level).await?, text.to_owned());
    let answer = inferior.with_symbols(move |symbols| {
        let instruction = scope.instruction();
        let frames = symbols.frames_at(instruction).len();
        let frame = StackFrame::at(symbols, instruction, frames - 1 - scope.sharers % frames);
        let frame = frame.filter(|frame| !frame.scopes.is_empty()).ok_or(Problem::Unsupported)?;
        // gdb gives a caller the registers of its callee, where it knows no better.
        let kept = [NATIVE.preserved, &[NATIVE.stack_pointer]].concat();
        let registers = registers.map(|all| if scope.is_caller { all.only(&kept) } else { all });
        let frame_address = registers.and_then(|registers| frame_address(symbols, instruction, &registers));
        question(&Interpreter::new(&StackFrame { registers, frame_address, ..frame }, &|_| None, true), &text)
    });
    Ok(answer.await)
}

/// `None` leaves `expression` to gdb.
pub fn verdict<T>(outcome: Outcome<T>, scope: Scope, expression: &str) -> Result<Option<T>, Failure> {
    Err(Failure::Refused(match outcome {
        Ok(answer) => return Ok(Some(answer)),
        // gdb would take one of the C library's functions for a name that a Fortran frame lacks.
        Err(Problem::Undeclared(name)) if scope.is_fortran => format!("No symbol \"{name}\" in current context."),
        Err(Problem::Unsupported | Problem::Undeclared(_)) => return Ok(None),
        Err(Problem::Absent(lack @ "no such key")) => format!("{expression}: {lack}"),
        Err(Problem::Absent(lack)) => format!("{expression} is {lack}"),
        Err(Problem::Refused(why)) => why,
    }))
}

/// `ask`, and its `verdict`.
pub async fn answer<T: Send + 'static>(
    inferior: &mut Inferior,
    scope: Scope,
    expression: &str,
    question: impl FnOnce(&Interpreter<'_>, &str) -> Outcome<T> + Send + 'static,
) -> Result<Option<T>, Failure> {
    verdict(ask(inferior, scope, expression, question).await?, scope, expression)
}
