//! The particulars of a crash: the address, the abort code or the MPI error.

use super::inferior::{Failure, Inferior};
use crate::agent::arguments::Family;
use crate::agent::stack::Backtrace;
use crate::gdbmi::MiCommand;

/// The registers of a function's second and third argument, at its first instruction.
const ARGUMENTS: [&str; 2] = match () {
    () if cfg!(target_arch = "x86_64") => ["$rsi", "$rdx"],
    () if cfg!(target_arch = "aarch64") => ["$x1", "$x2"],
    () => ["$r4", "$r5"],
};

async fn number(inferior: &mut Inferior, thread: u32, expression: &str) -> Result<Option<i64>, Failure> {
    let evaluate = MiCommand::new("-data-evaluate-expression --language c").text(expression).in_frame(thread, 0);
    Ok(inferior.try_run(&evaluate).await?.and_then(|response| response.fields.text("value")?.parse().ok()))
}

pub async fn of_signal(inferior: &mut Inferior, thread: u32, signal: &str) -> Result<Option<String>, Failure> {
    /// An access this low is one through a null pointer, perhaps to a member.
    const FIRST_PAGE: i64 = 4096;
    /// The stack grows by itself, so an access this near its end fails only when it is full.
    const STACK_EDGE: u64 = 1 << 16;
    let stack_end = number(inferior, thread, "(long) $sp").await?;
    // A signal that a process has sent has a code of 0 or less, and no address.
    let address =
        number(inferior, thread, "$_siginfo.si_code > 0 ? (long) $_siginfo._sifields._sigfault.si_addr : -1").await?;
    Ok(address.filter(|&address| address >= 0).and_then(|address| match signal {
        "SIGSEGV" if (1..FIRST_PAGE).contains(&address) => {
            Some(format!("an access to address {address:#x}, likely through a null pointer"))
        }
        "SIGSEGV" if address == 0 => Some("an access through a null or wild pointer".to_owned()),
        "SIGSEGV" if stack_end.is_some_and(|end| end.abs_diff(address) < STACK_EDGE) => {
            Some("a stack overflow, from deep recursion or large local arrays (ulimit -s)".to_owned())
        }
        "SIGSEGV" | "SIGBUS" => Some(format!("an access to address {address:#x}")),
        "SIGFPE" => Some("a division by zero, or a floating-point trap".to_owned()),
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
pub async fn of_abort(inferior: &mut Inferior, thread: u32) -> Result<Option<String>, Failure> {
    Ok(number(inferior, thread, &format!("(int) {}", ARGUMENTS[0])).await?.map(|code| format!("error code {code}")))
}

/// At the start of Open MPI's fatal handler, which gets a pointer to the code, or of MPICH's way to any handler.
pub async fn of_error(inferior: &mut Inferior, thread: u32) -> Result<Option<String>, Failure> {
    let context = inferior.context.clone();
    let family = Family::of(inferior.address_space(), &context.binaries);
    let code =
        if family.is_open_mpi { format!("*(int *) {}", ARGUMENTS[0]) } else { format!("(int) {}", ARGUMENTS[1]) };
    Ok(number(inferior, thread, &code).await?.map(|code| family.error_name(code)))
}
