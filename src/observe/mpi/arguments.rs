//! The value of one argument of the call that a thread is in: from the compiler's own note of it,
//! or else from the source line.

use super::family::{Abi, Family};

use crate::evaluate::{Interpreter, StackFrame};
use crate::model::Unreadable;
use crate::observe::stacks::Caller;
use crate::symbols::tokens::{Token, spelled};
use crate::symbols::{Home, Site, SourceFile, Symbols, is_fortran};

pub struct Argument {
    pub value: Result<i64, Unreadable>,
    pub text: Option<String>,
}

/// Gives `use_them` a function from a parameter's position and name to its argument.
pub fn with_arguments<T>(
    call: &str,
    caller: &Caller<'_>,
    symbols: &Symbols<'_>,
    family: &Family,
    use_them: impl FnOnce(&dyn Fn(usize, &str) -> Argument) -> T,
) -> T {
    let Some((binary, offset)) = symbols.locate(caller.address) else {
        return use_them(&|_, _| Argument { value: Err(Unreadable::Caller), text: None });
    };
    let is_fortran = caller.frame.file.as_deref().is_some_and(is_fortran);
    let (site, line) = (binary.call_site(offset, call), caller.frame.line.unwrap_or(0));
    let frame = caller.stack_frame(symbols);
    let locator = frame.as_ref().map(StackFrame::locator);
    let constants = &|name: &str| family.constant(name, is_fortran);
    let source = symbols.source(caller.frame, caller.address);
    let noted = |position: usize, name: &str| {
        let (locator, (register, _)) = locator.zip(symbols.target.arch().arguments.get(position))?;
        let value = locator.compute(locator.scopes.first()?, *site.as_ref()?.values.get(register)?, None)?;
        Some(match is_fortran {
            true => (locator.read(&Home::Memory(value), 4)? as i32).into(),
            false if name == "comm" && family.abi != Abi::Mpich => value.cast_signed(),
            false => (value as i32).into(),
        })
    };
    use_them(&|position, name| {
        let written = source
            .as_deref()
            .map_err(Clone::clone)
            .and_then(|file| written(file, call, line, site.as_deref(), position, name));
        let text = written.as_ref().ok().map(|tokens| spelled(tokens).chars().take(60).collect::<String>());
        let from_source = || {
            let tokens = written?;
            frame
                .as_ref()
                .and_then(|frame| Interpreter::new(frame, constants, false).argument(tokens))
                .ok_or_else(|| Unreadable::Expression(text.clone().unwrap_or_default()))
        };
        Argument { value: noted(position, name).map_or_else(from_source, Ok), text }
    })
}

/// The argument's text, if every call that the instruction may stand for has the same.
fn written<'a>(
    file: &'a SourceFile,
    name: &'a str,
    line: u32,
    site: Option<&Site>,
    position: usize,
    keyword: &str,
) -> Result<&'a [Token], Unreadable> {
    let argument = |call| file.argument(call, position, keyword);
    let first = file.calls(name).find(|call| call.lines.contains(&line)).and_then(argument);
    let first = first.ok_or(Unreadable::CallNotOnLine)?;
    // The optimiser folds like calls of one function into one, and keeps the line of either.
    let is_folded = |lines: &std::ops::RangeInclusive<u32>| {
        site.filter(|site| !site.surviving_lines.is_empty()).is_some_and(|site| {
            site.function_around(line).contains(lines.start())
                && !site.surviving_lines.iter().any(|line| lines.contains(line))
        })
    };
    let mut rivals = file.calls(name).filter(|call| call.lines.contains(&line) || is_folded(&call.lines));
    match rivals.all(|call| argument(call).is_some_and(|other| spelled(other) == spelled(first))) {
        true => Ok(first),
        false => Err(Unreadable::SeveralCalls),
    }
}
