//! The crashes that the agent can name without a gdb.

use nix::sys::ptrace;
use nix::unistd::Pid;

use crate::agent::gdb::{Trap, crash_causes};
use crate::model::{Cause, CrashDetail};
use crate::observe::python::uncaught_exception;
use crate::symbols::{Backtrace, Symbols};
use crate::system;
use crate::target::{NATIVE, Registers, Target};

pub type Crash = (Cause, Option<CrashDetail>);

/// Of a traced thread that is about to get the signal.
pub fn of_signal(target: &dyn Target, thread: Pid, registers: &Registers) -> Option<Crash> {
    let info = ptrace::getsiginfo(thread).ok()?;
    let name = system::signal_name(info.si_signo);
    let stack = registers.get(NATIVE.stack_pointer).map(|end| (end.cast_signed(), target.word(end).is_some()));
    // SAFETY: a code above 0 is that of a fault, which has an address.
    let detail = (info.si_code > 0).then(|| crash_causes::of_fault(&name, unsafe { info.si_addr() } as i64, stack));
    Some((Cause::Signal(name), detail.flatten()))
}

pub fn of_trap(symbols: &Symbols<'_>, trap: Trap, stack: &Backtrace, registers: &Registers) -> Option<Crash> {
    let (cause, detail) = match trap {
        Trap::Abort => {
            let code = registers.get(NATIVE.arguments[1].0);
            (Cause::ABORT, code.map(|code| CrashDetail::AbortCode((code as i32).into())))
        }
        Trap::FatalError => (Cause::MPI_ERROR, None),
        Trap::Exit => (crash_causes::of_fortran(stack)?, None),
        Trap::ScriptEnd => (Cause::EXCEPTION, Some(uncaught_exception(symbols, stack)?)),
        _ => return None,
    };
    Some((Cause::Other(cause.to_owned()), detail))
}
