//! The particulars of a crash: the address, the abort code or the MPI error.

use super::crash_causes;
use super::failure::Failure;
use super::inferior::Inferior;
use crate::model::CrashDetail;
use crate::observe::mpi::{Abi, Family};
use crate::target::NATIVE;

/// A signal that a process has sent has a code of 0 or less, and no address.
pub async fn faulty_address(inferior: &mut Inferior, thread: u32) -> Result<Option<i64>, Failure> {
    let address = "$_siginfo.si_code > 0 ? (long) $_siginfo._sifields._sigfault.si_addr : -1";
    Ok(inferior.number::<i64>(thread, 0, address).await?.filter(|&address| address >= 0))
}

pub async fn of_signal(inferior: &mut Inferior, thread: u32, signal: &str) -> Result<Option<CrashDetail>, Failure> {
    let stack_end = inferior.number::<i64>(thread, 0, "(long) $sp").await?;
    let stack = stack_end.map(|end| (end, inferior.target().word(end.cast_unsigned()).is_some()));
    Ok(faulty_address(inferior, thread).await?.and_then(|address| crash_causes::of_fault(signal, address, stack)))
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
