//! What a fault's address, or the stack at an exit, says about a crash.

use nix::sys::signal::Signal;

use crate::model::CrashDetail;
use crate::symbols::Backtrace;

pub const CRASH_SIGNALS: [Signal; 6] =
    [Signal::SIGSEGV, Signal::SIGBUS, Signal::SIGFPE, Signal::SIGILL, Signal::SIGABRT, Signal::SIGSYS];

/// Where no gdb takes it, SIGTRAP ends a program too.
pub fn is_crash(signal: i32) -> bool {
    Signal::try_from(signal).is_ok_and(|signal| signal == Signal::SIGTRAP || CRASH_SIGNALS.contains(&signal))
}

/// Only the recorder knows whether `MPI_Finalize` was called.
pub fn is_early_exit(is_finalized: Option<bool>, code: i32) -> bool {
    !is_finalized.unwrap_or(code == 0)
}

/// `stack` is the stack pointer, and whether there is memory at it.
pub fn of_fault(signal: &str, address: i64, stack: Option<(i64, bool)>) -> Option<CrashDetail> {
    /// An access this low is one through a null pointer, perhaps to a member.
    const FIRST_PAGE: i64 = 4096;
    /// The stack grows by itself, so an access this little below its pointer fails only when it is full.
    /// One above the pointer has run off the other end, unless a large frame has taken the pointer off the stack.
    const STACK_EDGE: i64 = 1 << 16;
    match signal {
        "SIGSEGV" if (1..FIRST_PAGE).contains(&address) => Some(CrashDetail::NearNull(address)),
        "SIGSEGV" if address == 0 => Some(CrashDetail::NullPointer),
        "SIGSEGV"
            if stack
                .is_some_and(|(end, is_mapped)| (1..STACK_EDGE).contains(&end.wrapping_sub(address)) || !is_mapped) =>
        {
            Some(CrashDetail::StackOverflow)
        }
        "SIGSEGV" | "SIGBUS" => Some(CrashDetail::Access(address)),
        "SIGFPE" => Some(CrashDetail::Arithmetic),
        _ => None,
    }
}

/// At the start of `exit`: the cause, if gfortran's runtime calls it for any reason but `stop`.
pub fn of_fortran(stack: &Backtrace) -> Option<&'static str> {
    let callee = &stack.frames.get(stack.user_levels.first()?.checked_sub(1)?)?.frame;
    let is_runtime = callee.library.as_ref().is_some_and(|library| library.starts_with("libgfortran"));
    (is_runtime || callee.function.starts_with("_gfortran_runtime_error")).then_some(())?;
    match callee.function.trim_start_matches("_gfortran_") {
        name if name.starts_with("stop") || name.starts_with("exit") => None,
        name if name.starts_with("error_stop") => Some("an error stop"),
        _ => Some("a Fortran runtime error"),
    }
}
