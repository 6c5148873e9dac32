//! The particulars of a crash: the address, the abort code or the MPI error.

use super::failure::Failure;
use super::inferior::Inferior;
use crate::model::CrashDetail;
use crate::observe::mpi::{Abi, Family};
use crate::symbols::Backtrace;
use crate::target::{Memory, NATIVE};

/// A signal that a process has sent has a code of 0 or less, and no address.
pub async fn faulty_address(inferior: &mut Inferior, thread: u32) -> Result<Option<i64>, Failure> {
    let address = "$_siginfo.si_code > 0 ? (long) $_siginfo._sifields._sigfault.si_addr : -1";
    Ok(inferior.number::<i64>(thread, 0, address).await?.filter(|&address| address >= 0))
}

pub async fn of_signal(inferior: &mut Inferior, thread: u32, signal: &str) -> Result<Option<CrashDetail>, Failure> {
    /// An access this low is one through a null pointer, perhaps to a member.
    const FIRST_PAGE: i64 = 4096;
    /// The stack grows by itself, so an access this little below its pointer fails only when it is full.
    /// One above the pointer has run off the other end, unless a large frame has taken the pointer off the stack.
    const STACK_EDGE: i64 = 1 << 16;
    let stack_end = inferior.number::<i64>(thread, 0, "(long) $sp").await?;
    let has_stack = stack_end.is_none_or(|end| inferior.target().word(end.cast_unsigned()).is_some());
    Ok(faulty_address(inferior, thread).await?.and_then(|address| match signal {
        "SIGSEGV" if (1..FIRST_PAGE).contains(&address) => Some(CrashDetail::NearNull(address)),
        "SIGSEGV" if address == 0 => Some(CrashDetail::NullPointer),
        "SIGSEGV" if stack_end.is_some_and(|end| (1..STACK_EDGE).contains(&(end - address)) || !has_stack) => {
            Some(CrashDetail::StackOverflow)
        }
        "SIGSEGV" | "SIGBUS" => Some(CrashDetail::Access(address)),
        "SIGFPE" => Some(CrashDetail::Arithmetic),
        _ => None,
    }))
}

/// At the start of `exit`: the cause, if gfortran's runtime calls it for any reason but `stop`.
pub fn of_fortran(stack: &Backtrace) -> Option<&'static str> {
    let callee = &stack.frames.get(stack.user_levels.first()?.checked_sub(1)?)?.frame;
    callee.library.as_ref().filter(|library| library.starts_with("libgfortran"))?;
    match callee.function.trim_start_matches("_gfortran_") {
        name if name.starts_with("stop") || name.starts_with("exit") => None,
        name if name.starts_with("error_stop") => Some("an error stop"),
        _ => Some("a Fortran runtime error"),
    }
}

/// At the start of `MPI_Abort`.
pub async fn of_abort(inferior: &mut Inferior, thread: u32) -> Result<Option<CrashDetail>, Failure> {
    Ok(inferior
        .number::<i64>(thread, 0, &format!("(int) {}", NATIVE.arguments[1].1))
        .await?
        .map(CrashDetail::AbortCode))
}

/// At the start of Open MPI's fatal handler, which gets a pointer to the code, or of MPICH's way to any handler.
pub async fn of_error(inferior: &mut Inferior, thread: u32) -> Result<Option<CrashDetail>, Failure> {
    let family = inferior.with_symbols(Family::of).await;
    let code = if family.abi == Abi::OpenMpi {
        format!("*(int *) {}", NATIVE.arguments[1].1)
    } else {
        format!("(int) {}", NATIVE.arguments[2].1)
    };
    Ok(inferior.number::<i64>(thread, 0, &code).await?.map(|code| CrashDetail::MpiError(family.error_name(code))))
}
