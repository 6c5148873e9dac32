//! The user's breakpoints in one gdb, under the session's numbers.
//!
//! gdb stops at every hit whose condition holds. Whether the rank stays stopped is decided here.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::conditions::Condition;
use super::failure::Failure;
use super::float_traps::FloatTraps;
use super::inferior::Inferior;
use super::locations::{Inserted, insert_or_defer, remove};
use super::patches::Patches;
use super::scope::Scope;
use super::watchpoints::{self, Watched};
use super::{arrays, inspect};
use crate::gdbmi::MiCommand;
use crate::model::{BreakKind, BreakRequest, Frame, HitDetail, Rank, first_unequal};
use crate::wire::rank_requests::Expect;
use crate::wire::{Effect, Hit};

const BETWEEN_COUNTS: Duration = Duration::from_millis(400);

type ExpectedHits = VecDeque<Arc<[String]>>;

#[derive(Default)]
pub struct Breakpoints {
    /// By gdb's number.
    entries: HashMap<u32, Entry>,
    pub patches: Patches,
    told_at: Option<Instant>,
    pub float_traps: FloatTraps,
    /// The user was told that `catch fpe` passes over one.
    pub has_met_old_nan: bool,
    /// For each trace that is compared, its tolerance and the values that are still to come. By the session's number.
    expected: HashMap<u32, (f64, ExpectedHits)>,
}

/// What comes of a hit of one of the user's breakpoints.
pub struct Outcome {
    /// The session's.
    pub number: u32,
    pub effect: Option<Effect>,
    pub stops: bool,
}

struct Entry {
    number: u32,
    kind: BreakKind,
    condition: Option<Condition>,
    /// How many of the condition's tests the session knows of.
    told: u64,
    is_enabled: bool,
    /// How many hits are still to be passed over.
    ignored: u64,
    watched: Option<Watched>,
}

impl Breakpoints {
    pub async fn add(
        &mut self,
        inferior: &mut Inferior,
        scope: Scope,
        number: u32,
        request: BreakRequest,
    ) -> Result<Option<Frame>, Failure> {
        let BreakRequest { location, condition, kind, .. } = request;
        let (Inserted { gdb_number, place, addresses }, watched) = match kind {
            _ if kind.is_watch() => {
                let taken =
                    self.entries.values().flat_map(|entry| &entry.watched).map(|watched| watched.registers).sum();
                let watched = watchpoints::watch(inferior, scope, (number, &kind), &location, taken).await?;
                (Inserted { gdb_number: watched.gdb_number, place: None, addresses: Vec::new() }, Some(watched))
            }
            BreakKind::FloatError => {
                self.float_traps.turn(inferior, true).await?;
                // gdb has no such breakpoint, and refuses whatever it is told about it.
                (Inserted { gdb_number: i32::MAX.cast_unsigned() - number, place: None, addresses: Vec::new() }, None)
            }
            BreakKind::Throw => (insert_or_defer(inferior, "__cxa_throw").await?, None),
            _ => (insert_or_defer(inferior, &location).await?, None),
        };
        let mut entry = Entry { number, kind, condition: None, told: 0, is_enabled: true, ignored: 0, watched };
        if let Some(text) = condition {
            let first = (place.as_ref(), addresses.first().copied());
            let condition =
                match Condition::set(inferior, scope, gdb_number, first, (text, entry.kind.is_watch())).await {
                    Ok(condition) => entry.condition.insert(condition),
                    Err(failure) => return remove(inferior, gdb_number).await.and(Err(failure)),
                };
            if condition.may_be_patched() {
                self.patches.prepare(inferior, gdb_number, addresses, &condition.text).await;
            }
        }
        self.entries.insert(gdb_number, entry);
        Ok(place)
    }

    /// Tells the session how often the conditions were tested since it was last told.
    pub async fn tell_tests(&mut self, inferior: &mut Inferior, rank: Rank, is_urgent: bool) -> Result<(), Failure> {
        if !is_urgent && self.told_at.is_some_and(|then| then.elapsed() < BETWEEN_COUNTS) {
            return Ok(());
        }
        self.told_at = Some(Instant::now());
        for (&gdb_number, entry) in &mut self.entries {
            let Some(condition) = &entry.condition else { continue };
            let all = condition.passes
                + condition.passes_by_gdb(inferior, gdb_number).await?
                + self.patches.count(inferior, gdb_number);
            if all > entry.told {
                let effect = Effect::Tested(all - std::mem::replace(&mut entry.told, all));
                inferior.context.outbox.post_hit(rank, Hit { breakpoint: entry.number, frame: None, effect });
            }
        }
        Ok(())
    }

    fn chosen<'a>(&'a mut self, numbers: &'a [u32]) -> impl Iterator<Item = (&'a u32, &'a mut Entry)> {
        self.entries.iter_mut().filter(|(_, entry)| numbers.contains(&entry.number))
    }

    pub async fn delete(&mut self, inferior: &mut Inferior, numbers: &[u32]) -> Result<(), Failure> {
        for (gdb_number, _) in self.entries.extract_if(|_, entry| numbers.contains(&entry.number)) {
            self.patches.forget(gdb_number);
            remove(inferior, gdb_number).await?;
        }
        self.expected.retain(|number, _| !numbers.contains(number));
        self.update_float_traps(inferior).await
    }

    fn float_catch(&mut self) -> Option<&mut Entry> {
        self.entries
            .values_mut()
            .filter(|entry| entry.is_enabled && entry.kind == BreakKind::FloatError)
            .min_by_key(|entry| entry.number)
    }

    async fn update_float_traps(&mut self, inferior: &mut Inferior) -> Result<(), Failure> {
        let is_wanted = self.float_catch().is_some();
        self.float_traps.turn(inferior, is_wanted).await
    }

    /// The session's number for `catch fpe`, and what comes of this operation.
    pub fn on_float_error(&mut self, operation: &str) -> Option<(u32, Effect)> {
        let entry = self.float_catch()?;
        let is_ignored = entry.ignored.checked_sub(1).map(|left| entry.ignored = left).is_some();
        Some((
            entry.number,
            if is_ignored { Effect::Passed } else { Effect::Stopped(Some(HitDetail::Operation(operation.to_owned()))) },
        ))
    }

    pub fn expect(&mut self, rank: Rank, Expect { number, tolerance, hits }: &Expect) {
        let own = hits.iter().filter(|(_, ranks)| ranks.contains(rank)).map(|(values, _)| values.clone());
        self.expected.entry(*number).or_insert((*tolerance, VecDeque::new())).1.extend(own);
    }

    pub async fn enable(&mut self, inferior: &mut Inferior, numbers: &[u32], enabled: bool) -> Result<(), Failure> {
        for (&gdb_number, entry) in self.chosen(numbers) {
            entry.is_enabled = enabled;
            if entry.kind != BreakKind::FloatError {
                inferior.run(&switch(enabled).number(gdb_number)).await?;
            }
        }
        self.update_float_traps(inferior).await
    }

    /// Turns the enabled ones off for a while, or on again.
    pub async fn suspend(&self, inferior: &mut Inferior, suspended: bool) -> Result<(), Failure> {
        for (&gdb_number, _) in self.entries.iter().filter(|(_, entry)| entry.is_enabled) {
            inferior.try_run(&switch(!suspended).number(gdb_number)).await?;
        }
        Ok(())
    }

    pub fn has_traces(&self) -> bool {
        self.entries.values().any(|entry| entry.is_enabled && matches!(entry.kind, BreakKind::Trace(_)))
    }

    pub fn ignore(&mut self, number: u32, count: u64) {
        self.chosen(&[number]).for_each(|(_, entry)| entry.ignored = count);
    }

    /// The session's number for a watchpoint that gdb has dropped with its frame.
    pub fn expire(&mut self, gdb_number: u32) -> Option<u32> {
        Some(self.entries.remove(&gdb_number)?.number)
    }

    /// `None` unless the breakpoint is the user's.
    pub async fn on_hit(
        &mut self,
        inferior: &mut Inferior,
        (rank, scope): (Rank, Scope),
        gdb_number: u32,
        mut change: Option<(String, String)>,
    ) -> Result<Option<Outcome>, Failure> {
        let Some(entry) = self.entries.get_mut(&gdb_number) else { return Ok(None) };
        let number = entry.number;
        if !entry.is_enabled {
            return Ok(Some(Outcome { number, effect: None, stops: false }));
        }
        if let Some(watched) = &mut entry.watched
            && let Ok(now) = inspect::print(inferior, scope, &watched.expression, None).await?
        {
            let before = std::mem::replace(&mut watched.last, now.clone());
            // gdb prints the old value of a string from the characters that it has now.
            change = change.filter(|(old, _)| !old.contains('"')).or(Some((before, now)));
        }
        if let Some(condition) = &mut entry.condition {
            match condition.holds(inferior, scope, self.patches.has_trapped).await? {
                Ok(false) => return Ok(Some(Outcome { number, effect: None, stops: false })),
                Ok(true) => {}
                Err(why) => inferior
                    .context
                    .outbox
                    .warn(rank, format!("breakpoint {number} stops because its condition cannot be evaluated: {why}")),
            }
        }
        let mut differs = false;
        let effect = match &entry.kind {
            _ if entry.ignored > 0 => {
                entry.ignored -= 1;
                Effect::Passed
            }
            BreakKind::Trace(expressions) => {
                let mut values = Vec::new();
                for expression in expressions {
                    let value = Failure::tolerate(arrays::print(inferior, scope, expression, None).await)?.flatten();
                    values.push(value.unwrap_or_else(|why| format!("<{why}>")));
                }
                differs = self.expected.get_mut(&number).is_some_and(|(tolerance, hits)| {
                    first_unequal(expressions, hits.pop_front().as_deref(), &values, *tolerance).is_some()
                });
                Effect::Traced(expressions.iter().cloned().zip(values).collect())
            }
            BreakKind::Once => self.delete(inferior, &[number]).await.map(|()| Effect::Stopped(None))?,
            kind => Effect::Stopped(change.filter(|_| kind.is_watch()).map(|(old, new)| HitDetail::Change(old, new))),
        };
        Ok(Some(Outcome { number, stops: differs || matches!(effect, Effect::Stopped(_)), effect: Some(effect) }))
    }
}

fn switch(enabled: bool) -> MiCommand {
    MiCommand::new(if enabled { "-break-enable" } else { "-break-disable" })
}
