//! A script that has ended, while its process has not.

use crate::evaluate::python::exception_text;
use crate::model::CrashDetail;
use crate::symbols::{Backtrace, Symbols};

/// `stack` is the main thread's.
pub fn uncaught_exception(symbols: &Symbols<'_>, stack: &Backtrace) -> Option<CrashDetail> {
    let exception = symbols.python().filter(|_| stack.has_traceback)?.last_exception()?;
    Some(CrashDetail::Exception { text: exception_text(exception), printed_in: None })
}

/// mpi4py calls `MPI_Finalize` after the interpreter has freed all of its objects.
pub fn has_ended_script(symbols: &Symbols<'_>) -> bool {
    symbols.python().is_some_and(|python| !python.is_alive()) && symbols.mappings().has_library("MPI.")
}
