//! Has a running rank test a condition by itself, in place of gdb's breakpoint.
//!
//! The jumps are in the program only while it runs. At every stop they are taken out and each thread is brought
//! back into the program's own code, so gdb and the user never see them.

use std::collections::{HashMap, HashSet};

use super::condition_code::{Patch, Site};
use super::failure::Failure;
use super::inferior::Inferior;
use super::stop::Stop;
use crate::evaluate::{self, Interpreter, StackFrame, Term};
use crate::gdbmi::MiCommand;
use crate::symbols::Symbols;
use crate::target::{Memory, NATIVE, ProcessMemory};

#[derive(Default)]
pub struct Patches {
    /// By gdb's number for the breakpoint.
    all: HashMap<u32, Patched>,
    /// The last stop came from a test.
    pub has_trapped: bool,
    /// The threads that met a trap while another one stopped the rank, each with its breakpoint and its way back.
    /// gdb tells of them later.
    unreported: HashMap<u32, (u32, u64)>,
    /// The threads that were taken back to a site whose test they had passed.
    tested: HashSet<u32>,
    /// Those that a pause or the end of a call has stopped at a site, before its test.
    untested: HashSet<u32>,
}

struct Patched {
    /// One for each of its locations, with the address of its counter.
    patches: Vec<(Patch, u64)>,
    /// The functions that hold them.
    functions: Vec<std::ops::Range<u64>>,
    is_in_place: bool,
}

fn site_and_term(symbols: &Symbols<'_>, address: u64, condition: &str) -> Option<(Site, Term)> {
    let frame = StackFrame::at(symbols, address, 0)?;
    let term = Interpreter::new(&frame, &|_| None, true)
        .condition_term(&evaluate::parse(condition, frame.is_fortran).ok()?)?;
    let (start, (name, own)) =
        (frame.module.range.start, frame.binary.function_at(address - frame.module.range.start)?);
    let other_name = name.strip_suffix(".cold").map_or(format!("{name}.cold"), str::to_owned);
    let other = frame.binary.offset_of(&other_name).and_then(|offset| Some(frame.binary.function_at(offset)?.1));
    let read = |part: std::ops::Range<u64>| {
        Some((start + part.start, symbols.target.copy(start + part.start, (part.end - part.start) as usize)?))
    };
    let line_starts = symbols.line_starts(address).into_iter().map(|(start, _)| start).collect();
    Some((Site { address, code: [own].into_iter().chain(other).map(read).collect::<Option<_>>()?, line_starts }, term))
}

async fn move_thread(inferior: &mut Inferior, thread: u32, address: u64) -> Result<(), Failure> {
    let assign = MiCommand::new("-data-evaluate-expression --language c").text(&format!("$pc = {address:#x}"));
    inferior.run(&assign.in_frame(thread, 0)).await.map(drop)
}

impl Patches {
    /// Does nothing unless the rank can test `condition` at all of these addresses.
    pub async fn prepare(&mut self, inferior: &mut Inferior, gdb_number: u32, addresses: Vec<u64>, condition: &str) {
        let (Some(space), pid, condition) = (inferior.patch_space, inferior.pid, condition.to_owned()) else {
            return;
        };
        if !inferior.can_step_alone().await {
            return;
        }
        let all = move |symbols: &Symbols<'_>| {
            addresses.iter().map(|&address| site_and_term(symbols, address, &condition)).collect::<Option<Vec<_>>>()
        };
        let sites = inferior.with_symbols(all).await.unwrap_or_default();
        let write = |(site, term): &(Site, Term)| {
            let slot = space.free_slot(pid, site.address)?;
            let patch = site.patch(term, slot.code, space.data, slot.counter)?;
            slot.fill(pid, patch.site, &patch.original, &patch.code, patch.after_trap() - 1)
                .map(|()| (patch, slot.counter))
        };
        let functions = sites
            .iter()
            .flat_map(|(site, _)| &site.code)
            .map(|(start, code)| *start..start + code.len() as u64)
            .collect();
        let patches = sites.iter().map(write).collect::<Option<Vec<_>>>().filter(|patches| !patches.is_empty());
        self.all.extend(patches.map(|patches| (gdb_number, Patched { patches, functions, is_in_place: false })));
    }

    pub fn are_in_place(&self) -> bool {
        self.all.values().any(|patched| patched.is_in_place)
    }

    pub fn forget(&mut self, gdb_number: u32) {
        self.all.remove(&gdb_number);
    }

    /// How often the rank has tested the breakpoint's condition. It may be running.
    pub fn count(&self, inferior: &Inferior, gdb_number: u32) -> u64 {
        let patches = self.all.get(&gdb_number).into_iter().flat_map(|patched| &patched.patches);
        patches.filter_map(|(_, counter)| ProcessMemory::of(inferior.pid).word(*counter)).sum()
    }

    /// Comes just before the rank is resumed. `thread` has had its turn at the place where it stands, unless it is `untested`.
    /// If it will be stepped, its own function is left to gdb.
    pub async fn put_in(&mut self, inferior: &mut Inferior, thread: u32, is_stepped: bool) -> Result<(), Failure> {
        let mut tested = std::mem::take(&mut self.tested);
        tested.extend(Some(thread).filter(|thread| !self.untested.contains(thread)));
        self.untested.clear();
        let Some(space) = inferior.patch_space.filter(|_| !self.all.is_empty()) else { return Ok(()) };
        let table = inferior.run(&MiCommand::new("-break-list")).await?.fields;
        let (mut enabled, mut threads) = (Vec::new(), Vec::new());
        let rows = table.child("BreakpointTable").into_iter().flat_map(|table| table.list("body"));
        for row in rows
            .flat_map(|row| std::iter::once(row).chain(row.list("locations")))
            .filter(|row| row.text("enabled") == Some("y"))
        {
            // The test's own reads would set it off.
            if row.text("type").is_some_and(|kind| kind.starts_with("read") || kind.starts_with("acc")) {
                return Ok(());
            }
            enabled.extend(row.text("number").and_then(|number| {
                Some((number.split('.').next()?.parse::<u32>().ok()?, number.contains('.'), row.address("addr")))
            }));
        }
        for number in inferior.threads() {
            let Some(registers) = inferior.registers(number, 0).await? else { return Ok(()) };
            threads.push((number, registers.program_counter, registers.get(NATIVE.stack_pointer).unwrap_or(0)));
        }
        let (memory, mut stacks) = (ProcessMemory::for_writing(inferior.pid), None);
        for (&number, patched) in &mut self.all {
            let mut is_free = |patch: &Patch| {
                let is_rival = |&(other, _, address): &(u32, bool, Option<u64>)| {
                    other != number && address.is_some_and(|at| (patch.site..patch.end).contains(&at))
                };
                // A signal handler may be about to return between the replaced instructions.
                let stacks = stacks.get_or_insert_with(|| {
                    threads.iter().flat_map(|&(.., top)| memory.copy_up_to(top & !7, 1 << 16)).collect::<Vec<u8>>()
                });
                let mut words = stacks.chunks_exact(8).map(bytemuck::pod_read_unaligned::<u64>);
                let is_loaded = memory.copy(patch.site, patch.original.len()).is_some_and(|now| now == patch.original);
                is_loaded
                    && !enabled.iter().any(is_rival)
                    && !words.any(|word| (patch.site + 1..patch.end).contains(&word))
            };
            let is_inside = |&(other, at, _): &(u32, u64, u64)| {
                other == thread && patched.functions.iter().any(|function| function.contains(&at))
            };
            let is_enabled = enabled.iter().any(|&(other, is_location, _)| other == number && !is_location);
            if !is_enabled
                || (is_stepped && threads.iter().any(is_inside))
                || !patched.patches.iter().all(|(patch, _)| is_free(patch))
            {
                continue;
            }
            patched.is_in_place = true;
            inferior.run(&MiCommand::new("-break-disable").number(number)).await?;
            memory.write(space.data, &[1]).map_err(Failure::Broken)?;
            for (patch, _) in &patched.patches {
                for &(other, at, _) in threads
                    .iter()
                    .filter(|&&(other, at, _)| at < patch.end && (at != patch.site || tested.contains(&other)))
                {
                    if let Some(&(_, copy)) = patch.copies.iter().find(|(own, _)| *own == at) {
                        move_thread(inferior, other, copy).await?;
                    }
                }
                memory.write(patch.site, &patch.jump).map_err(Failure::Broken)?;
            }
        }
        Ok(())
    }

    /// Comes first after every stop. Gives what the stop means: a test's trap is a hit of its breakpoint.
    pub async fn take_out(&mut self, inferior: &mut Inferior, mut stop: Stop) -> Result<Stop, Failure> {
        let take =
            |(&number, patched): (&u32, &mut Patched)| std::mem::take(&mut patched.is_in_place).then_some(number);
        let numbers: Vec<u32> = self.all.iter_mut().filter_map(take).collect();
        self.has_trapped = false;
        self.untested.clear();
        let late = match &stop {
            Stop::Signal { thread, name } if name == "SIGTRAP" => self.unreported.remove_entry(thread),
            Stop::Breakpoint { thread, .. } => self.unreported.remove(thread).and(None),
            _ => None,
        };
        if let Some((thread, (number, way_back))) = late {
            self.has_trapped = self.all.contains_key(&number);
            stop = if self.has_trapped {
                Stop::Breakpoint { thread, numbers: vec![number], change: None }
            } else {
                Stop::Paused
            };
            if numbers.contains(&number) {
                move_thread(inferior, thread, way_back).await?;
            }
        }
        if numbers.is_empty() || matches!(stop, Stop::Exited(_)) {
            return Ok(stop);
        }
        let patches: Vec<(u32, &Patch)> = numbers
            .iter()
            .flat_map(|&number| self.all[&number].patches.iter().map(move |(patch, _)| (number, patch)))
            .collect();
        let memory = ProcessMemory::for_writing(inferior.pid);
        for (_, patch) in patches
            .iter()
            .filter(|(_, patch)| memory.copy(patch.site, patch.jump.len()).is_some_and(|now| now == patch.jump))
        {
            memory.write(patch.site, &patch.original).map_err(Failure::Broken)?;
        }
        for thread in inferior.threads() {
            let mut signal = if let Stop::Signal { thread: own, name } = &stop {
                (*own == thread).then(|| name.clone())
            } else {
                None
            };
            while let Some(at) = inferior.registers(thread, 0).await?.map(|registers| registers.program_counter) {
                let is_hit = self.has_trapped && matches!(stop, Stop::Breakpoint { thread: own, .. } if own == thread);
                if !is_hit
                    && !self.unreported.contains_key(&thread)
                    && patches.iter().any(|(_, patch)| patch.site == at)
                {
                    self.untested.insert(thread);
                }
                let Some(&(number, patch)) = patches.iter().find(|(_, patch)| patch.holds(at)) else { break };
                if at == patch.after_trap() && signal.as_deref() == Some("SIGTRAP") {
                    (stop, self.has_trapped) = (Stop::Breakpoint { thread, numbers: vec![number], change: None }, true);
                    // gdb takes a thread off a breakpoint only if it saw the thread arrive there.
                    move_thread(inferior, thread, patch.way_back).await?;
                    signal = None;
                    continue;
                } else if at == patch.after_trap() {
                    self.unreported.insert(thread, (number, patch.way_back));
                } else if at == patch.copies[0].1 {
                    self.tested.insert(thread);
                }
                match patch.in_program(at) {
                    Some(own) => move_thread(inferior, thread, own).await?,
                    // A step would deliver the signal.
                    None if signal.is_some() => break,
                    None => {
                        if let ended @ Stop::Exited(_) = inferior.step_alone(thread).await? {
                            return Ok(ended);
                        }
                    }
                }
            }
        }
        inferior.try_run(&MiCommand::new("-break-enable").numbers(numbers)).await?;
        Ok(stop)
    }
}
