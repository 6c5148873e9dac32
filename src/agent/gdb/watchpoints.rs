//! Watchpoints, which are set only where the hardware can hold them.

use super::failure::Failure;
use super::inferior::Inferior;
use super::locations::remove;
use super::scope::{self, Scope};
use super::{evaluation, inspect, respelling};
use crate::gdbmi::MiCommand;
use crate::model::BreakKind;

/// The debug registers of x86-64, each of which watches up to 8 bytes.
const WATCH_REGISTERS: u64 = 4;

pub struct Watched {
    pub gdb_number: u32,
    pub registers: u64,
    /// It has its meaning in any frame.
    pub expression: String,
    /// Where a breakpoint shares the stop, gdb may tell of no change.
    pub last: String,
}

/// gdb would watch anything else by single steps, thousands of times slower than the program runs.
/// Other watchpoints have `taken` registers.
pub async fn watch(
    inferior: &mut Inferior,
    scope: Scope,
    (number, kind): (u32, &BreakKind),
    expression: &str,
    taken: u64,
) -> Result<Watched, Failure> {
    // A path through a pointer that is not set yet would be watched at the wrong address.
    let last = inspect::print(inferior, scope, expression, None).await?.map_err(Failure::Refused)?;
    // A reference, or a path through a pointer or an index, is watched where it leads now, in any frame.
    let bind = format!("$pdbg_watched{number} = &({expression})");
    let has_address = Failure::tolerate(evaluation::evaluate(inferior, scope, &bind, None).await)?.is_ok();
    let target = if has_address { format!("*$pdbg_watched{number}") } else { expression.to_owned() };
    let size: u64 =
        evaluation::evaluate(inferior, scope, &format!("sizeof({target})"), None).await?.parse().unwrap_or(u64::MAX);
    let free = WATCH_REGISTERS - taken;
    if size.div_ceil(8) > free {
        let cure = "watch one element, or delete a watchpoint";
        return Err(Failure::Refused(format!(
            "{expression} has {size} bytes, and the hardware can watch {} more; {cure}",
            8 * free
        )));
    }
    let respelled = respelling::respell(inferior, scope, expression).await?;
    let is_name = respelled.chars().all(|c| c.is_alphanumeric() || c == '_')
        && !scope::console(inferior, scope, &format!("whatis {expression}")).await?.ends_with('&');
    let verb = kind.watch_command().unwrap_or("watch");
    let command = MiCommand::console(&match has_address {
        _ if is_name => format!("{verb} {expression}"),
        true => format!("{verb} {target}"),
        // A bit field. In Fortran, gdb fails on this form.
        false => format!("{verb} -location {target}"),
    });
    inferior.run(&command.in_frame(scope.thread, scope.level)).await?;
    let table = inferior.run(&MiCommand::new("-break-list")).await?.fields;
    let newest = table.child("BreakpointTable").into_iter().flat_map(|table| table.list("body")).last();
    let gdb_number = newest
        .and_then(|row| row.number("number"))
        .ok_or_else(|| Failure::Refused("gdb set no watchpoint".to_owned()))?;
    if newest.and_then(|row| row.text("type")) == Some("watchpoint") {
        remove(inferior, gdb_number).await?;
        return Err(Failure::Refused(format!(
            "the hardware cannot watch {expression}: it must lie in memory; compile with -O0"
        )));
    }
    Ok(Watched { gdb_number, registers: size.div_ceil(8), expression: target, last })
}
