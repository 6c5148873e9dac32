//! What the runtime of C++ or Fortran says as it ends a program. The job's output has that too, but a core has no output.

use super::moment::Moment;
use super::stacks::ThreadStack;
use crate::model::CrashDetail;
use crate::symbols::{Symbols, demangle};
use crate::target::Memory;

pub fn of(moment: &Moment<'_>) -> Option<CrashDetail> {
    let thrown = moment.stacks.threads.iter().find_map(|thread| uncaught_exception(moment.symbols, thread));
    thrown.or_else(|| fortran_error(moment.symbols)).map(CrashDetail::LastWords)
}

/// `recorder/dumps.h` keeps it.
fn fortran_error(symbols: &Symbols<'_>) -> Option<String> {
    let recorder = symbols.mappings().recorder()?;
    let offset = symbols.binary(recorder)?.offset_of("pdbg_fortran_error")?;
    Some(symbols.memory.c_string(recorder.range.start + offset)).filter(|text| !text.is_empty())
}

/// The frames between the `throw` and `abort` have the exception in some register. The layouts are the Itanium ABI's.
fn uncaught_exception(symbols: &Symbols<'_>, thread: &ThreadStack) -> Option<String> {
    /// The start of an `_Unwind_Exception` of libstdc++'s, and the distances from that to its type and its object.
    const GNU_CLASS: u64 = u64::from_be_bytes(*b"GNUCC++\0");
    const TYPE: i64 = -80;
    const OBJECT: i64 = 32;
    const RECORD_START: i64 = -96;
    thread.stack.library_frames().find(|frame| frame.function == "std::terminate" || frame.function == "abort")?;
    let (memory, arch) = (&symbols.memory, symbols.target.arch());
    let is_runtime =
        |address| symbols.mappings().module_at(address).is_some_and(|module| module.name().starts_with("libstdc++"));
    let frames = thread.unwound.frames.iter().filter(|frame| is_runtime(frame.pc.address));
    let values = frames.flat_map(|frame| arch.preserved.iter().filter_map(|&number| frame.registers.get(number)));
    let mut headers = values.flat_map(|value| [0, OBJECT, RECORD_START].map(|to| value.wrapping_add_signed(-to)));
    let header = headers.find(|&header| memory.word(header) == Some(GNU_CLASS))?;
    let kind = memory.word(header.wrapping_add_signed(TYPE))?;
    let name = |kind: u64| Some(memory.c_string(memory.word(kind.wrapping_add(8))?));
    // A class with one base names that after itself. These two keep their message behind the table of virtual functions.
    let bases = std::iter::successors(Some(kind), |kind| memory.word(kind.wrapping_add(16))).take(8).map_while(name);
    let has_message = { bases }.any(|name| ["St13runtime_error", "St11logic_error"].contains(&&*name));
    let message = memory.word(header.wrapping_add_signed(OBJECT + 8)).filter(|_| has_message);
    let message = message.map(|text| format!(": {}", memory.c_string(text))).unwrap_or_default();
    let title = demangle(&format!("_ZTS{}", name(kind)?.trim_start_matches('*')));
    Some(format!("nothing caught an exception, {}{message}", title.strip_prefix("typeinfo name for ")?))
}
