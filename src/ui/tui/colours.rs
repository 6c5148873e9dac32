//! Gives each group a colour that it keeps from step to step.

use std::cmp::Reverse;

use crate::model::{Group, Rank, RankSet};

/// Beyond this many groups the colours tell nothing, and the smallest share the last.
const TRACKED: usize = 32;

/// The ranks that have each colour.
#[derive(Default)]
pub struct Colours {
    shown: Vec<RankSet>,
    /// As they were when the last command was given. The groups that come and go while ranks arrive
    /// one by one thus leave no trace.
    kept: Vec<RankSet>,
}

impl Colours {
    pub fn keep(&mut self) {
        self.kept.clone_from(&self.shown);
    }

    /// The largest group chooses first, and takes the colour that most of its ranks had.
    pub fn update<'a>(&mut self, groups: impl Iterator<Item = &'a Group>) {
        let mut groups: Vec<&RankSet> = groups.map(|group| &group.ranks).collect();
        groups.sort_by_key(|ranks| Reverse(ranks.len()));
        self.shown = vec![RankSet::default(); TRACKED];
        let mut newcomers = Vec::new();
        for ranks in groups.into_iter().take(TRACKED) {
            let shares = self.kept.iter().enumerate().map(|(colour, had)| (colour, (had & ranks).len()));
            match shares
                .filter(|&(colour, share)| share > 0 && self.shown[colour].is_empty())
                .min_by_key(|&(_, share)| Reverse(share))
            {
                Some((colour, _)) => self.shown[colour] = ranks.clone(),
                None => newcomers.push(ranks),
            }
        }
        for (free, ranks) in self.shown.iter_mut().filter(|ranks| ranks.is_empty()).zip(newcomers) {
            *free = ranks.clone();
        }
    }

    pub fn of(&self, rank: Rank) -> usize {
        self.shown.iter().position(|ranks| ranks.contains(rank)).unwrap_or(TRACKED)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{RankPlace, State};

    fn show(colours: &mut Colours, sets: &[&[Rank]]) -> [usize; 5] {
        let group = |ranks: &&[Rank]| Group {
            ranks: ranks.iter().copied().collect(),
            place: RankPlace::bare(State::Stopped).into(),
            diverged: false,
            selected: 0,
        };
        colours.update(sets.iter().map(group).collect::<Vec<_>>().iter());
        [0, 1, 2, 3, 4].map(|rank| colours.of(rank))
    }

    #[test]
    fn a_group_keeps_its_colour_when_another_splits_or_ends() {
        let mut colours = Colours::default();
        let mut step = |sets: &[&[Rank]]| {
            colours.keep();
            show(&mut colours, sets)
        };
        assert_eq!(step(&[&[0, 1, 2, 3], &[4]]), [0, 0, 0, 0, 1]);
        assert_eq!(step(&[&[0], &[1, 2, 3], &[4]]), [2, 0, 0, 0, 1]);
        assert_eq!(step(&[&[0], &[1, 2, 3, 4]]), [2, 0, 0, 0, 0]);
    }

    #[test]
    fn the_order_in_which_ranks_arrive_changes_no_colour() {
        let mut colours = Colours::default();
        show(&mut colours, &[&[0, 1, 2, 3, 4]]);
        colours.keep();
        show(&mut colours, &[&[0, 1], &[3, 4], &[2]]);
        assert_eq!(show(&mut colours, &[&[0, 1, 3, 4], &[2]]), [0, 0, 1, 0, 0]);
    }
}
