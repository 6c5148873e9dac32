//! The stops and crashes that the user has not been told of yet.

use super::ranks::Ranks;
use crate::model::{ByRank, Event, HitDetail, RankSet};

#[derive(Default)]
pub struct Stops {
    hit_count: u64,
    hits: ByRank<(u32, Option<HitDetail>)>,
    /// The ranks that were moving when the user last heard of them.
    told_moving: RankSet,
    crashed: RankSet,
    has_new_crash: bool,
    has_new_halt: bool,
    has_new_finding: bool,
}

impl Stops {
    pub fn note_hit(&mut self, breakpoint: u32, detail: Option<HitDetail>, ranks: &RankSet) {
        self.hit_count += 1;
        self.hits.add((breakpoint, detail), ranks);
    }

    /// How often breakpoints have stopped ranks.
    pub fn hit_count(&self) -> u64 {
        self.hit_count
    }

    /// A breakpoint has stopped every rank.
    pub fn note_halt(&mut self) {
        self.has_new_halt = true;
    }

    /// It stops every rank too.
    pub fn note_finding(&mut self) {
        (self.has_new_halt, self.has_new_finding) = (true, true);
    }

    /// Gives whether there was one since the last time.
    pub fn take_finding(&mut self) -> bool {
        std::mem::take(&mut self.has_new_finding)
    }

    /// Gives whether any of them is new.
    pub fn note_crashed(&mut self, crashed: RankSet) -> bool {
        let is_new = !(&crashed - &self.crashed).is_empty();
        (self.crashed, self.has_new_crash) = (crashed, self.has_new_crash || is_new);
        is_new
    }

    pub fn has_new_crash(&self) -> bool {
        self.has_new_crash
    }

    pub fn has_new_halt(&self) -> bool {
        self.has_new_halt
    }

    /// A reply tells of them, or the user has moved on.
    pub fn forget_crash_and_halt(&mut self) {
        (self.has_new_crash, self.has_new_halt) = (false, false);
    }

    pub fn has_untold(&self, ranks: &Ranks) -> bool {
        !self.hits.is_empty() || self.told_moving.overlaps(&ranks.held())
    }

    /// The breakpoint hits, and with `others_too` the ranks that have stopped for another reason.
    pub fn take_untold(&mut self, ranks: &Ranks, others_too: bool) -> Vec<Event> {
        let others = &(&self.told_moving & &ranks.held()) - &self.hits.ranks();
        self.told_moving = ranks.moving();
        let hits = std::mem::take(&mut self.hits).by_lowest_rank().into_iter();
        let hits = hits.map(|((number, detail), ranks)| Event::Stopped { ranks, breakpoint: Some(number), detail });
        let others = (others_too && !others.is_empty()).then_some(Event::Stopped {
            ranks: others,
            breakpoint: None,
            detail: None,
        });
        hits.chain(others).collect()
    }
}
