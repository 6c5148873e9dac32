//! Reads what a checker inside the rank has found: pdbg's own, a sanitizer, gfortran's runtime, or valgrind.

use itertools::Itertools;

use super::failure::Failure;
use super::inferior::Inferior;
use crate::gdbmi::MiCommand;
use crate::model::{CrashDetail, Fault};
use crate::symbols::Backtrace;
use crate::target::{NATIVE, is_mpi_support};

/// A sanitizer calls this when it has printed a report.
pub const SANITIZER_SUMMARY: &str = "__sanitizer_report_error_summary";
pub const FORTRAN_CHECK: &str = "_gfortran_runtime_error_at";

async fn word(inferior: &mut Inferior, thread: u32, position: usize) -> Result<u64, Failure> {
    let Some((_, register)) = NATIVE.arguments.get(position) else { return Ok(0) };
    Ok(inferior.number(thread, 0, &format!("(unsigned long) {register}")).await?.unwrap_or(0))
}

/// At the start of `preload::FOUND`.
pub async fn of_own(inferior: &mut Inferior, thread: u32) -> Result<Option<Fault>, Failure> {
    let (address, bytes) = (word(inferior, thread, 0).await?, word(inferior, thread, 1).await?);
    Ok(postcard::from_bytes(&inferior.target().copy_up_to(address, bytes.min(1 << 12) as usize)).ok())
}

/// At the start of `SANITIZER_SUMMARY`, which gets `SUMMARY: AddressSanitizer: heap-buffer-overflow heap.c:8 in fill`.
pub async fn of_sanitizer(inferior: &mut Inferior, thread: u32) -> Result<CrashDetail, Failure> {
    let address = word(inferior, thread, 0).await?;
    let summary = inferior.target().c_string(address);
    let (checker, error) =
        summary.trim_start_matches("SUMMARY: ").split_once(": ").unwrap_or(("a sanitizer", &summary));
    let is_place = |word: &&str| word.contains(['/', ':', '(']);
    let error = error.split_whitespace().take_while(|word| !is_place(word)).join(" ");
    Ok(CrashDetail::Checker { checker: checker.to_owned(), error })
}

/// At the start of `FORTRAN_CHECK`, which gets the place, a format, and its values.
pub async fn of_fortran(inferior: &mut Inferior, thread: u32) -> Result<CrashDetail, Failure> {
    let format = word(inferior, thread, 1).await?;
    let format = inferior.target().c_string(format);
    let mut pieces = format.split('%');
    let mut error = pieces.next().unwrap_or_default().to_owned();
    for (position, piece) in (2..).zip(pieces) {
        let value = word(inferior, thread, position).await?;
        let mut rest = piece.trim_start_matches('l').chars();
        error += &match rest.next() {
            Some('s') => inferior.target().c_string(value),
            Some('d') if piece.starts_with('d') => (value as i32).to_string(),
            _ => value.cast_signed().to_string(),
        };
        error.extend(rest);
    }
    Ok(CrashDetail::Checker { checker: "gfortran's check".to_owned(), error })
}

/// Has valgrind stop at each new error, or at none: it would wait for a gdb that is gone.
pub async fn stop_at_valgrind_errors(inferior: &mut Inferior, stops: bool) -> Result<(), Failure> {
    let from = if stops { 1 } else { 999_999_999 };
    inferior.try_run(&MiCommand::console(&format!("monitor v.set vgdb-error {from}"))).await.map(drop)
}

/// How many different errors valgrind has shown.
pub async fn valgrind_errors(inferior: &mut Inferior) -> Result<u32, Failure> {
    let said = inferior.try_run(&MiCommand::console("monitor v.info n_errs_found")).await?;
    let shown = said.and_then(|said| said.console.split_once("n_errs_shown ")?.1.split(' ').next()?.parse().ok());
    Ok(shown.unwrap_or(0))
}

/// Its last error, unless that is MPI's own: every MPI sends bytes that were never set.
pub async fn of_valgrind(inferior: &mut Inferior, stack: &Backtrace) -> Result<Option<CrashDetail>, Failure> {
    let said = inferior.try_run(&MiCommand::console("monitor v.info last_error")).await?;
    let report = said.map(|said| said.console).unwrap_or_default();
    let lines = report.lines().map(|line| line.rsplit("==").next().unwrap_or(line).trim());
    let lines: Vec<&str> = lines.filter(|line| !line.is_empty() && !line.starts_with("Thread ")).collect();
    let is_frame = |line: &str| line.starts_with("at 0x") || line.starts_with("by 0x");
    let error = lines.iter().filter(|line| !is_frame(line)).take(2).join(". ");
    let is_in_mpi = stack.library_frames().any(|frame| frame.library.as_deref().is_some_and(is_mpi_support));
    let is_buffers = error.starts_with("Invalid")
        && !matches!(stack.mpi_call(), Some("MPI_Init" | "MPI_Init_thread" | "MPI_Finalize"));
    let place_of_block = lines.iter().skip_while(|line| !line.starts_with("Address")).find_map(|line| {
        let (_, place) = line.strip_prefix("by 0x")?.strip_suffix(')')?.rsplit_once('(')?;
        Some(format!(" at {place}"))
    });
    let error = error + &place_of_block.unwrap_or_default();
    let is_users = !stack.user_levels.is_empty() && (!is_in_mpi || is_buffers);
    Ok(is_users.then(|| CrashDetail::Checker { checker: "valgrind".to_owned(), error }))
}
