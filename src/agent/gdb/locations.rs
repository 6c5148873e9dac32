//! Sets one of gdb's breakpoints at a location that the user names.

use super::calls;
use super::failure::Failure;
use super::frames::frame;
use super::inferior::Inferior;
use crate::gdbmi::{Fields, MiCommand};
use crate::model::Frame;
use crate::symbols::{Symbols, demangle, is_fortran};
use crate::target::Module;

/// A breakpoint that gdb has set.
pub struct Inserted {
    pub gdb_number: u32,
    /// Its first location; `None` while it waits for a library.
    pub place: Option<Frame>,
    /// Of each of its locations.
    pub addresses: Vec<u64>,
}

/// Sets a breakpoint that must resolve now.
pub async fn insert(inferior: &mut Inferior, location: &str) -> Result<Inserted, Failure> {
    let inserted = insert_with(inferior, MiCommand::new("-break-insert"), location).await?;
    let line = location.rsplit(':').next().and_then(|line| line.parse::<u32>().ok());
    let is_in_fortran = inserted.place.as_ref().and_then(|place| place.file.as_deref()).is_some_and(is_fortran);
    let (&[address], Some(line), true) = (&inserted.addresses[..], line, is_in_fortran) else { return Ok(inserted) };
    let Some(better) = inferior
        .with_symbols(move |symbols| fortran_call(symbols, address, line).or_else(|| fortran_end(symbols, address)))
        .await
    else {
        return Ok(inserted);
    };
    remove(inferior, inserted.gdb_number).await?;
    let mut inserted = insert_with(inferior, MiCommand::new("-break-insert"), &format!("*{better:#x}")).await?;
    let own_line = inferior.with_symbols(move |symbols| symbols.call_line_at(better)).await;
    inserted.place.iter_mut().for_each(|place| place.line = own_line.or(place.line));
    Ok(inserted)
}

/// For a call to which gfortran has given no line, gdb takes the next line that has code.
fn fortran_call(symbols: &Symbols<'_>, address: u64, line: u32) -> Option<u64> {
    let taken = symbols.frames_at(address).first()?.line?;
    let calls = symbols.call_lines(address).into_iter().filter(|call| (line..taken).contains(&call.line));
    calls.min_by_key(|call| call.line).map(|call| call.code.start)
}

/// gfortran credits the setting up of allocatables to the `end` line, so gdb stops at that before the first statement.
fn fortran_end(symbols: &Symbols<'_>, address: u64) -> Option<u64> {
    let (binary, offset) = symbols.locate(address)?;
    let end = binary.debug_info()?.closing_line_again(offset, &binary.function_at(offset)?.1)?;
    Some(address - offset + end)
}

/// On the function of exactly this name, and not on C++ members that share it. It may wait for a library.
/// Gives gdb's number.
pub async fn insert_qualified(inferior: &mut Inferior, function: &str) -> Result<u32, Failure> {
    // MI has an option for this only from gdb 11 on.
    for line in ["set breakpoint pending on", &format!("break -qualified {function}"), "set breakpoint pending auto"] {
        inferior.run(&MiCommand::console(line)).await?;
    }
    let newest = inferior.run(&MiCommand::new("-data-evaluate-expression $bpnum")).await?.fields.number("value");
    newest.ok_or_else(|| Failure::Refused(format!("gdb set no breakpoint at {function}")))
}

async fn insert_with(inferior: &mut Inferior, command: MiCommand, location: &str) -> Result<Inserted, Failure> {
    let command = command.flag("--").text(location);
    let fields = match location.starts_with('*') {
        true => calls::run_without(inferior, &command).await?.fields,
        false => inferior.run(&command).await?.fields,
    };
    let breakpoint = fields.child("bkpt");
    let gdb_number = breakpoint.and_then(|breakpoint| breakpoint.number("number"));
    // Several locations follow the breakpoint in mi2, and lie inside it in later dialects.
    let locations = fields.children().chain(breakpoint.into_iter().flat_map(|inner| inner.list("locations")));
    let mappings = inferior.target().mappings();
    let is_real = |address: u64| !mappings.module_at(address).is_some_and(Module::is_recorder);
    let real: Vec<&Fields> = locations.filter(|location| location.address("addr").is_some_and(is_real)).collect();
    Ok(Inserted {
        gdb_number: gdb_number.ok_or_else(|| Failure::Refused(format!("gdb set no breakpoint at {location}")))?,
        place: real.first().copied().map(place),
        addresses: real.iter().filter_map(|location| location.address("addr")).collect(),
    })
}

fn place(location: &Fields) -> Frame {
    let mut place = frame(location);
    // Without line information gdb gives `at="<PMPI_Barrier+4>"`.
    if let Some(at) = location.text("at") {
        place.function = at.trim_matches(['<', '>']).split(['+', '@']).next().unwrap_or(at).to_owned();
    } else if place.function.starts_with("_Z") {
        // gdb cannot demangle the name of a parallel region.
        place.function = demangle(place.function.split('(').next().unwrap_or_default());
    }
    place
}

pub async fn remove(inferior: &mut Inferior, gdb_number: u32) -> Result<(), Failure> {
    inferior.try_run(&MiCommand::new("-break-delete").number(gdb_number)).await.map(drop)
}

/// The source line of a location, unless that waits for a library.
pub async fn resolve(inferior: &mut Inferior, location: &str) -> Result<Option<Frame>, Failure> {
    let inserted = insert(inferior, location).await?;
    remove(inferior, inserted.gdb_number).await.map(|()| inserted.place)
}

/// Sets a breakpoint that may wait for a library.
pub async fn insert_or_defer(inferior: &mut Inferior, location: &str) -> Result<Inserted, Failure> {
    match insert(inferior, location).await {
        // A library that is not loaded yet may bring the file or the function, but no new line.
        Err(Failure::Refused(why)) if why.starts_with("No source file") || why.ends_with("not defined.") => {
            inferior.read_libraries().await?;
            insert_with(inferior, MiCommand::new("-break-insert -f"), location).await
        }
        other => other,
    }
}
