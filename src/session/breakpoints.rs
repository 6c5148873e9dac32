//! The session's breakpoints: one number for the same breakpoint in many gdbs.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::kept::Kept;
use crate::model::{BreakKind, BreakRequest, Breakpoint, LineAnchor, RankSet};
use crate::wire::{Effect, Hit};

#[derive(Default)]
pub struct BreakpointTable {
    table: BTreeMap<u32, Breakpoint>,
    last_number: u32,
    /// As `ignore` has last set them.
    ignore_counts: BTreeMap<u32, u64>,
    /// Of those that were set on a line: the file's path, and the line.
    lines: BTreeMap<u32, (String, LineAnchor)>,
    /// The last session's, once they are read.
    pub earlier: Option<Result<Kept, String>>,
    /// For the next session.
    pub are_kept: bool,
}

impl BreakpointTable {
    pub fn all(&self) -> Vec<Breakpoint> {
        self.table.values().cloned().collect()
    }

    /// Enters a breakpoint before the ranks have it, since a running rank may hit it at once.
    pub fn add(&mut self, request: BreakRequest, ranks: RankSet) -> Breakpoint {
        self.last_number += 1;
        let number = self.last_number;
        let breakpoint = Breakpoint { number, request, enabled: true, ranks, hits: 0, tested: 0, resolved: None };
        self.table.insert(number, breakpoint.clone());
        breakpoint
    }

    pub fn get_mut(&mut self, number: u32) -> Option<&mut Breakpoint> {
        self.table.get_mut(&number)
    }

    pub fn is_enabled(&self, number: u32) -> bool {
        self.table.get(&number).is_some_and(|breakpoint| breakpoint.enabled)
    }

    pub fn set_ignore_count(&mut self, number: u32, count: u64) {
        self.ignore_counts.insert(number, count);
    }

    pub fn ignore_count(&self, number: u32) -> Option<u64> {
        self.ignore_counts.get(&number).copied()
    }

    /// Each enabled breakpoint whose condition was tested, and how often.
    pub fn tests(&self) -> Vec<(u32, u64)> {
        self.table
            .values()
            .filter(|point| point.enabled && point.tested > 0)
            .map(|point| (point.number, point.tested))
            .collect()
    }

    pub fn line_of(&self, number: u32) -> Option<&(String, LineAnchor)> {
        self.lines.get(&number)
    }

    pub fn set_line(&mut self, number: u32, line: Option<(String, LineAnchor)>) {
        self.lines.remove(&number);
        self.lines.extend(line.map(|line| (number, line)));
    }

    pub fn remove(&mut self, number: u32) {
        self.lines.remove(&number);
        self.ignore_counts.remove(&number);
        self.table.remove(&number);
    }

    /// Takes back the breakpoint just added, which no rank accepted.
    pub fn withdraw(&mut self, number: u32) {
        self.remove(number);
        self.last_number = number - 1;
    }

    /// `numbers`, or every number if there are none, and the ranks that have those breakpoints.
    pub fn select(&self, numbers: Vec<u32>) -> Result<(Vec<u32>, RankSet), String> {
        if let Some(unknown) = numbers.iter().find(|number| !self.table.contains_key(number)) {
            let known = if self.table.is_empty() { "none".to_owned() } else { self.table.keys().join(", ") };
            return Err(format!("there is no breakpoint {unknown}; the breakpoints are: {known}"));
        }
        let numbers = if numbers.is_empty() { self.table.keys().copied().collect() } else { numbers };
        let ranks = numbers.iter().map(|number| &self.table[number].ranks).sum();
        Ok((numbers, ranks))
    }

    /// Returns whether the hit stops every rank.
    pub fn note_hit(&mut self, hit: &Hit, ranks: &RankSet) -> bool {
        let Some(breakpoint) = self.table.get_mut(&hit.breakpoint) else { return false };
        let (kind, stops) = (&breakpoint.request.kind, matches!(hit.effect, Effect::Stopped(_)));
        let stops_all = stops && breakpoint.request.stops_all;
        match hit.effect {
            Effect::Expired => {}
            Effect::Tested(times) => breakpoint.tested += times * ranks.len(),
            _ => breakpoint.hits += ranks.len(),
        }
        if breakpoint.resolved.is_none() && !kind.is_watch() {
            breakpoint.resolved.clone_from(&hit.frame);
        }
        if hit.effect == Effect::Expired || (stops && *kind == BreakKind::Once) {
            breakpoint.ranks -= ranks;
            if breakpoint.ranks.is_empty() {
                self.remove(hit.breakpoint);
            }
        }
        stops_all
    }
}
