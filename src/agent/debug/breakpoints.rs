//! The user's breakpoints in one gdb, under the session's numbers.

use std::collections::HashMap;

use super::inferior::{Failure, Inferior, frame};
use super::inspect;
use crate::agent::stack::Module;
use crate::gdbmi::{Fields, MiCommand};
use crate::model::Frame;

/// By gdb's number.
#[derive(Default)]
pub struct Breakpoints(HashMap<u32, Entry>);

struct Entry {
    number: u32,
    temporary: bool,
}

/// A breakpoint that gdb has set.
pub struct Inserted {
    pub gdb_number: u32,
    /// Its first location; `None` while it waits for a library.
    pub place: Option<Frame>,
}

/// Sets a breakpoint that must resolve now.
pub async fn insert(inferior: &mut Inferior, location: &str) -> Result<Inserted, Failure> {
    inspect::refuse_calls(inferior, location.strip_prefix('*').unwrap_or_default())?;
    insert_with(inferior, MiCommand::new("-break-insert"), location).await
}

pub async fn insert_with(inferior: &mut Inferior, command: MiCommand, location: &str) -> Result<Inserted, Failure> {
    let fields = inferior.run(&command.flag("--").text(location)).await?.fields;
    let breakpoint = fields.child("bkpt");
    let gdb_number = breakpoint.and_then(|breakpoint| breakpoint.number("number"));
    // Several locations follow the breakpoint in mi2, and lie inside it in later dialects.
    let locations = fields.children().chain(breakpoint.into_iter().flat_map(|inner| inner.list("locations")));
    let mut first = None;
    for (location, address) in locations.filter_map(|location| Some((location, location.address("addr")?))) {
        // The recorder has MPI's names too, and one call must not stop twice.
        let is_twin = inferior.address_space().module_at(address).is_some_and(Module::is_recorder);
        match location.text("number").filter(|number| is_twin && number.contains('.')) {
            Some(number) => drop(inferior.try_run(&MiCommand::new("-break-disable").text(number)).await?),
            None => first = first.or(Some(location)),
        }
    }
    Ok(Inserted {
        gdb_number: gdb_number.ok_or_else(|| Failure::Refused(format!("gdb set no breakpoint at {location}")))?,
        place: first.map(place),
    })
}

fn place(location: &Fields) -> Frame {
    let mut place = frame(location);
    // Without line information gdb gives `at="<PMPI_Barrier+4>"`.
    if let Some(at) = location.text("at") {
        place.function = at.trim_matches(['<', '>']).split(['+', '@']).next().unwrap_or(at).to_owned();
    }
    place
}

pub async fn remove(inferior: &mut Inferior, gdb_number: u32) -> Result<(), Failure> {
    inferior.try_run(&MiCommand::new("-break-delete").number(gdb_number)).await.map(drop)
}

impl Breakpoints {
    pub async fn add(
        &mut self,
        inferior: &mut Inferior,
        number: u32,
        location: &str,
        condition: Option<&str>,
        temporary: bool,
    ) -> Result<Option<Frame>, Failure> {
        inspect::refuse_calls(inferior, location.strip_prefix('*').unwrap_or_default())?;
        let mut command = MiCommand::new("-break-insert");
        if temporary {
            command = command.flag("-t");
        }
        if let Some(condition) = condition {
            inspect::refuse_calls(inferior, condition)?;
            command = command.flag("-c").text(condition);
        }
        let inserted = match insert_with(inferior, command.clone(), location).await {
            // A library that is not loaded yet may bring the file or the function, but no new line.
            Err(Failure::Refused(why)) if why.starts_with("No source file") || why.ends_with("not defined.") => {
                insert_with(inferior, command.flag("-f"), location).await?
            }
            other => other?,
        };
        self.0.insert(inserted.gdb_number, Entry { number, temporary });
        Ok(inserted.place)
    }

    fn gdb_numbers(&self, numbers: &[u32]) -> Vec<u32> {
        self.0.iter().filter(|(_, entry)| numbers.contains(&entry.number)).map(|(&key, _)| key).collect()
    }

    pub async fn delete(&mut self, inferior: &mut Inferior, numbers: &[u32]) -> Result<(), Failure> {
        for gdb_number in self.gdb_numbers(numbers) {
            self.0.remove(&gdb_number);
            remove(inferior, gdb_number).await?;
        }
        Ok(())
    }

    pub async fn enable(&self, inferior: &mut Inferior, numbers: &[u32], enabled: bool) -> Result<(), Failure> {
        for gdb_number in self.gdb_numbers(numbers) {
            let command = MiCommand::new(if enabled { "-break-enable" } else { "-break-disable" });
            inferior.run(&command.number(gdb_number)).await?;
        }
        Ok(())
    }

    /// The session's number for a breakpoint that was hit, if it is the user's.
    pub fn note_hit(&mut self, gdb_number: u32) -> Option<u32> {
        let &Entry { number, temporary } = self.0.get(&gdb_number)?;
        if temporary {
            self.0.remove(&gdb_number);
        }
        Some(number)
    }
}
