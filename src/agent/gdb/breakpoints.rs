//! The user's breakpoints in one gdb, under the session's numbers.
//!
//! gdb stops at every hit whose condition holds. Whether the rank stays stopped is decided here.

use std::collections::HashMap;

use super::evaluation;
use super::failure::Failure;
use super::frames::frame;
use super::inferior::Inferior;
use super::inspect;
use super::scope::{self, Scope};
use super::{calls, fortran};
use crate::gdbmi::{Fields, MiCommand};
use crate::model::{BreakKind, BreakRequest, Frame, Rank, truth};
use crate::symbols::{Symbols, demangle, is_fortran};
use crate::target::{Module, Target};
use crate::wire::Effect;

/// The debug registers of x86-64, each of which watches up to 8 bytes.
const WATCH_REGISTERS: u64 = 4;

/// By gdb's number.
#[derive(Default)]
pub struct Breakpoints(HashMap<u32, Entry>);

struct Entry {
    number: u32,
    kind: BreakKind,
    /// Evaluated again at a hit, since gdb stops without a word where it cannot.
    condition: Option<String>,
    is_enabled: bool,
    /// How many hits are still to be passed over.
    ignored: u64,
    watched: Option<Watched>,
}

struct Watched {
    registers: u64,
    /// It has its meaning in any frame.
    expression: String,
    /// Where a breakpoint shares the stop, gdb may tell of no change.
    last: String,
}

/// A breakpoint that gdb has set.
pub struct Inserted {
    pub gdb_number: u32,
    /// Its first location; `None` while it waits for a library.
    pub place: Option<Frame>,
    /// Of its only location.
    address: Option<u64>,
}

/// Sets a breakpoint that must resolve now.
pub async fn insert(inferior: &mut Inferior, location: &str) -> Result<Inserted, Failure> {
    let inserted = insert_with(inferior, MiCommand::new("-break-insert"), location).await?;
    let is_line = location.rsplit(':').next().is_some_and(|line| line.parse::<u32>().is_ok());
    let is_in_fortran = inserted.place.as_ref().and_then(|place| place.file.as_deref()).is_some_and(is_fortran);
    let Some(address) = inserted.address.filter(|_| is_line && is_in_fortran) else { return Ok(inserted) };
    let Some(end) = inferior.with_symbols(move |symbols| fortran_end(symbols, address)).await else {
        return Ok(inserted);
    };
    remove(inferior, inserted.gdb_number).await?;
    insert_with(inferior, MiCommand::new("-break-insert"), &format!("*{end:#x}")).await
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
    let mut locations = fields.children().chain(breakpoint.into_iter().flat_map(|inner| inner.list("locations")));
    let mappings = inferior.target().mappings();
    let is_real = |address: u64| !mappings.module_at(address).is_some_and(Module::is_recorder);
    let first = locations.find(|location| location.address("addr").is_some_and(is_real));
    Ok(Inserted {
        gdb_number: gdb_number.ok_or_else(|| Failure::Refused(format!("gdb set no breakpoint at {location}")))?,
        place: first.map(place),
        address: breakpoint.and_then(|breakpoint| breakpoint.address("addr")),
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
async fn insert_or_defer(inferior: &mut Inferior, location: &str) -> Result<Inserted, Failure> {
    match insert(inferior, location).await {
        // A library that is not loaded yet may bring the file or the function, but no new line.
        Err(Failure::Refused(why)) if why.starts_with("No source file") || why.ends_with("not defined.") => {
            insert_with(inferior, MiCommand::new("-break-insert -f"), location).await
        }
        other => other,
    }
}

impl Breakpoints {
    pub async fn add(
        &mut self,
        inferior: &mut Inferior,
        scope: Scope,
        number: u32,
        request: BreakRequest,
    ) -> Result<Option<Frame>, Failure> {
        let BreakRequest { location, mut condition, kind, .. } = request;
        let (inserted, watched) = match kind {
            BreakKind::Watch => {
                self.watch(inferior, scope, number, &location).await.map(|(set, watched)| (set, Some(watched)))?
            }
            BreakKind::Throw => (insert_or_defer(inferior, "__cxa_throw").await?, None),
            _ => (insert_or_defer(inferior, &location).await?, None),
        };
        if let Some(text) = condition.clone().filter(|text| !scope.is_fortran || fortran::clashes(text).is_empty()) {
            let text = fortran::with_known_operators(inferior, scope, &text);
            let command = MiCommand::console(&format!("condition {} {text}", inserted.gdb_number));
            if let Err(failure) = inferior.run(&command.in_frame(scope.thread, scope.level)).await {
                return remove(inferior, inserted.gdb_number).await.and(Err(failure));
            }
            // These may count their evaluations, or need the frame that they were given in.
            let is_gdbs = watched.is_some() || ["$", "++", "--"].iter().any(|sign| text.contains(sign));
            match calls::may_hide_in(inferior, inserted.place.as_ref(), &text) {
                true if is_gdbs => {
                    let refusal = Failure::Refused(format!("{}, and needs gdb 9 to rule one out here", calls::REFUSAL));
                    return remove(inferior, inserted.gdb_number).await.and(Err(refusal));
                }
                // gdb has checked its names. It is evaluated at each hit, where calls can be kept out.
                true => drop(inferior.run(&MiCommand::console(&format!("condition {}", inserted.gdb_number))).await?),
                false => drop(condition.take_if(|_| is_gdbs)),
            }
        }
        self.0.insert(inserted.gdb_number, Entry { number, kind, condition, is_enabled: true, ignored: 0, watched });
        Ok(inserted.place)
    }

    /// gdb would watch anything else by single steps, thousands of times slower than the program runs.
    async fn watch(
        &self,
        inferior: &mut Inferior,
        scope: Scope,
        number: u32,
        expression: &str,
    ) -> Result<(Inserted, Watched), Failure> {
        // A path through a pointer that is not set yet would be watched at the wrong address.
        let last = inspect::print(inferior, scope, expression, None).await?.map_err(Failure::Refused)?;
        // A reference, or a path through a pointer or an index, is watched where it leads now, in any frame.
        let bind = format!("$pdbg_watched{number} = &({expression})");
        let has_address = Failure::tolerate(evaluation::evaluate(inferior, scope, &bind, None).await)?.is_ok();
        let target = if has_address { format!("*$pdbg_watched{number}") } else { expression.to_owned() };
        let size: u64 = evaluation::evaluate(inferior, scope, &format!("sizeof({target})"), None)
            .await?
            .parse()
            .unwrap_or(u64::MAX);
        let free = WATCH_REGISTERS
            - self.0.values().flat_map(|entry| &entry.watched).map(|watched| watched.registers).sum::<u64>();
        if size.div_ceil(8) > free {
            let cure = "watch one element, or delete a watchpoint";
            return Err(Failure::Refused(format!(
                "{expression} has {size} bytes, and the hardware can watch {} more; {cure}",
                8 * free
            )));
        }
        let is_name =
            fortran::respell(inferior, scope, expression).await?.chars().all(|c| c.is_alphanumeric() || c == '_')
                && !scope::console(inferior, scope, &format!("whatis {expression}")).await?.ends_with('&');
        let command = MiCommand::console(&match has_address {
            _ if is_name => format!("watch {expression}"),
            true => format!("watch {target}"),
            // A bit field. In Fortran, gdb fails on this form.
            false => format!("watch -location {target}"),
        });
        inferior.run(&command.in_frame(scope.thread, scope.level)).await?;
        let table = inferior.run(&MiCommand::new("-break-list")).await?.fields;
        let newest = table.child("BreakpointTable").into_iter().flat_map(|table| table.list("body")).last();
        let gdb_number = newest
            .and_then(|row| row.number("number"))
            .ok_or_else(|| Failure::Refused("gdb set no watchpoint".to_owned()))?;
        if newest.and_then(|row| row.text("type")) != Some("hw watchpoint") {
            remove(inferior, gdb_number).await?;
            return Err(Failure::Refused(format!(
                "the hardware cannot watch {expression}: it must lie in memory; compile with -O0"
            )));
        }
        Ok((
            Inserted { gdb_number, place: None, address: None },
            Watched { registers: size.div_ceil(8), expression: target, last },
        ))
    }

    fn chosen<'a>(&'a mut self, numbers: &'a [u32]) -> impl Iterator<Item = (&'a u32, &'a mut Entry)> {
        self.0.iter_mut().filter(|(_, entry)| numbers.contains(&entry.number))
    }

    pub async fn delete(&mut self, inferior: &mut Inferior, numbers: &[u32]) -> Result<(), Failure> {
        for (gdb_number, _) in self.0.extract_if(|_, entry| numbers.contains(&entry.number)) {
            remove(inferior, gdb_number).await?;
        }
        Ok(())
    }

    pub async fn enable(&mut self, inferior: &mut Inferior, numbers: &[u32], enabled: bool) -> Result<(), Failure> {
        for (&gdb_number, entry) in self.chosen(numbers) {
            entry.is_enabled = enabled;
            inferior.run(&switch(enabled).number(gdb_number)).await?;
        }
        Ok(())
    }

    /// Turns the enabled ones off for a while, or on again.
    pub async fn suspend(&self, inferior: &mut Inferior, suspended: bool) -> Result<(), Failure> {
        for (&gdb_number, _) in self.0.iter().filter(|(_, entry)| entry.is_enabled) {
            inferior.try_run(&switch(!suspended).number(gdb_number)).await?;
        }
        Ok(())
    }

    pub fn has_traces(&self) -> bool {
        self.0.values().any(|entry| entry.is_enabled && matches!(entry.kind, BreakKind::Trace(_)))
    }

    pub fn ignore(&mut self, number: u32, count: u64) {
        self.chosen(&[number]).for_each(|(_, entry)| entry.ignored = count);
    }

    /// The session's number for a watchpoint that gdb has dropped with its frame.
    pub fn expire(&mut self, gdb_number: u32) -> Option<u32> {
        Some(self.0.remove(&gdb_number)?.number)
    }

    /// The session's number and what comes of the hit, if anything, if the breakpoint is the user's.
    pub async fn on_hit(
        &mut self,
        inferior: &mut Inferior,
        (rank, scope): (Rank, Scope),
        gdb_number: u32,
        mut change: Option<(String, String)>,
    ) -> Result<Option<(u32, Option<Effect>)>, Failure> {
        let Some(entry) = self.0.get_mut(&gdb_number) else { return Ok(None) };
        let number = entry.number;
        if let Some(watched) = &mut entry.watched
            && let Ok(now) = inspect::print(inferior, scope, &watched.expression, None).await?
        {
            let before = std::mem::replace(&mut watched.last, now.clone());
            change.get_or_insert((before, now));
        }
        if let Some(condition) = &entry.condition {
            match inspect::print(inferior, scope, condition, None).await? {
                // In C, gdb has found it true, and another thread may have changed that since.
                Ok(text) if (scope.is_fortran || !inferior.forbids_calls) && truth(&text) == Some(false) => {
                    return Ok(Some((number, None)));
                }
                Ok(_) => {}
                Err(why) => inferior
                    .context
                    .outbox
                    .warn(rank, format!("breakpoint {number} stops because its condition cannot be evaluated: {why}")),
            }
        }
        let effect = match &entry.kind {
            _ if entry.ignored > 0 => {
                entry.ignored -= 1;
                Effect::Passed
            }
            BreakKind::Trace(expressions) => {
                let mut values = Vec::new();
                for expression in expressions {
                    let value = Failure::tolerate(inspect::print(inferior, scope, expression, None).await)?.flatten();
                    values.push((expression.clone(), value.unwrap_or_else(|why| format!("<{why}>"))));
                }
                Effect::Traced(values)
            }
            BreakKind::Once => self.delete(inferior, &[number]).await.map(|()| Effect::Stopped(None))?,
            kind => Effect::Stopped(change.filter(|_| *kind == BreakKind::Watch)),
        };
        Ok(Some((number, Some(effect))))
    }
}

fn switch(enabled: bool) -> MiCommand {
    MiCommand::new(if enabled { "-break-enable" } else { "-break-disable" })
}
