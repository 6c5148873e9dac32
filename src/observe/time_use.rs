//! What a sample of a thread counts as.

use crate::model::{Frame, RankPlace, TimeUse};
use crate::symbols::LOCAL_CALLS;

/// Of the C library. A thread that the kernel copies data for shows no system call, and stops just after it.
const IO_FUNCTIONS: &[&str] =
    &["read", "write", "sync", "open", "close", "stat", "seek", "send", "recv", "truncate", "unlink", "rename"];
const WAITS: &[libc::c_long] = &[
    libc::SYS_nanosleep,
    libc::SYS_clock_nanosleep,
    libc::SYS_restart_syscall,
    libc::SYS_futex,
    libc::SYS_wait4,
    libc::SYS_waitid,
    libc::SYS_pselect6,
    libc::SYS_ppoll,
    libc::SYS_rt_sigsuspend,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_select,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_poll,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_pause,
];

/// `innermost` is the frame that it runs in, if that is a library's. `system_call` is the one that it slept in just before.
pub fn time_use(place: &RankPlace, innermost: Option<&Frame>, system_call: &[libc::c_long]) -> TimeUse {
    let in_libc = innermost.filter(|frame| {
        frame.library.as_deref().is_some_and(|name| {
            name.starts_with("libc.") || name.starts_with("libc-") || name.starts_with("libpthread")
        })
    });
    let function = in_libc
        .map(|frame| frame.function.as_str())
        .or(place.call.as_deref().filter(|_| innermost.is_none()))
        .unwrap_or_default();
    match system_call.first() {
        _ if place.mpi_call.as_deref().is_some_and(|call| call.starts_with("MPI_File")) => TimeUse::Io,
        _ if place.mpi_call.as_deref().is_some_and(|call| LOCAL_CALLS.contains(&call)) => TimeUse::Computing,
        _ if place.is_in_communication() => TimeUse::Mpi,
        _ if function.contains("sleep") => TimeUse::Sleep,
        _ if !function.contains("thread") && IO_FUNCTIONS.iter().any(|part| function.contains(part)) => TimeUse::Io,
        Some(call) if WAITS.contains(call) => TimeUse::Sleep,
        Some(_) => TimeUse::Io,
        None => TimeUse::Computing,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::State;

    #[test]
    fn a_call_of_mpi_that_waits_for_nobody_is_computing() {
        let inside = |call: &str| RankPlace { mpi_call: Some(call.to_owned()), ..RankPlace::bare(State::Running) };
        let uses = ["MPI_Wtime", "MPI_Test", "MPI_File_write"].map(|call| time_use(&inside(call), None, &[]));
        assert_eq!(uses, [TimeUse::Computing, TimeUse::Mpi, TimeUse::Io]);
    }
}
