//! What the user has chosen: the focus, named sets, displays, and each rank's thread and frame.

use crate::model::{ByRank, Position, Rank, RankSet};

#[derive(Default)]
pub struct Selection {
    focus: RankSet,
    expected: RankSet,
    sets: Vec<(String, RankSet)>,
    displays: Vec<String>,
    /// The functions and files that `step` passes over.
    pub skipped: Vec<String>,
    /// Only those that are not the default.
    positions: Vec<(Position, RankSet)>,
}

impl Selection {
    pub fn focus(&self) -> &RankSet {
        &self.focus
    }

    pub fn set_focus(&mut self, ranks: RankSet) {
        self.focus = ranks;
    }

    /// The ranks that never count as diverged.
    pub fn expected(&self) -> &RankSet {
        &self.expected
    }

    pub fn set_expected(&mut self, ranks: RankSet) {
        self.expected = ranks;
    }

    pub fn sets(&self) -> &[(String, RankSet)] {
        &self.sets
    }

    pub fn set_named(&self, name: &str) -> Option<&RankSet> {
        self.sets.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, ranks)| ranks)
    }

    pub fn define_set(&mut self, name: String, ranks: RankSet) {
        self.sets.retain(|(known, _)| !known.eq_ignore_ascii_case(&name));
        self.sets.push((name, ranks));
    }

    pub fn displays(&self) -> &[String] {
        &self.displays
    }

    pub fn display(&mut self, expression: String) {
        if !self.displays.contains(&expression) {
            self.displays.push(expression);
        }
    }

    /// By its text or its number; without either, all.
    pub fn undisplay(&mut self, which: Option<&str>) -> Result<(), String> {
        let Some(which) = which else {
            self.displays.clear();
            return Ok(());
        };
        let by_number = || which.parse::<usize>().ok()?.checked_sub(1).filter(|&index| index < self.displays.len());
        let index = self.displays.iter().position(|known| known == which).or_else(by_number);
        self.displays.remove(index.ok_or_else(|| format!("{which} is not displayed; `display` lists what is"))?);
        Ok(())
    }

    /// Ranks that are not listed have the default one.
    pub fn positions(&self) -> &[(Position, RankSet)] {
        &self.positions
    }

    pub fn position_of(&self, rank: Rank) -> Position {
        self.positions.iter().find(|(_, ranks)| ranks.contains(rank)).map(|&(position, _)| position).unwrap_or_default()
    }

    pub fn set_position(&mut self, position: Position, ranks: &RankSet) {
        let others = self.positions.drain(..).map(|(position, its)| (position, &its - ranks));
        let own = (position != Position::default()).then(|| (position, ranks.clone()));
        self.positions = others.chain(own).collect::<ByRank<_>>().into_iter().collect();
    }
}

/// `ranks` by their positions, the default one included.
pub fn by_position(positions: &[(Position, RankSet)], ranks: &RankSet) -> Vec<(Position, RankSet)> {
    let rest = ranks - &positions.iter().map(|(_, its)| its).sum();
    let parts = positions.iter().map(|(position, its)| (*position, its & ranks)).chain([(Position::default(), rest)]);
    parts.filter(|(_, ranks)| !ranks.is_empty()).collect()
}
