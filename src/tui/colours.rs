//! Gives each group a colour that it keeps from step to step.

use std::cmp::Reverse;

use crate::model::{Group, Rank, RankSet};

/// Beyond this many groups the colours tell nothing, and the smallest share the last.
const TRACKED: usize = 32;

/// The ranks that have each colour.
#[derive(Default)]
pub struct Colours(Vec<RankSet>);

impl Colours {
    /// The largest group chooses first, and takes the colour that most of its ranks had.
    pub fn update<'a>(&mut self, groups: impl Iterator<Item = &'a Group>) {
        let mut groups: Vec<&RankSet> = groups.map(|group| &group.ranks).collect();
        groups.sort_by_key(|ranks| Reverse(ranks.len()));
        let before = std::mem::replace(&mut self.0, vec![RankSet::default(); TRACKED]);
        let mut newcomers = Vec::new();
        for ranks in groups.into_iter().take(TRACKED) {
            let shares = before.iter().enumerate().map(|(colour, had)| (colour, (had & ranks).len()));
            match shares
                .filter(|&(colour, share)| share > 0 && self.0[colour].is_empty())
                .min_by_key(|&(_, share)| Reverse(share))
            {
                Some((colour, _)) => self.0[colour] = ranks.clone(),
                None => newcomers.push(ranks),
            }
        }
        for (free, ranks) in self.0.iter_mut().filter(|ranks| ranks.is_empty()).zip(newcomers) {
            *free = ranks.clone();
        }
    }

    pub fn of(&self, rank: Rank) -> usize {
        self.0.iter().position(|ranks| ranks.contains(rank)).unwrap_or(TRACKED)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Situation, State};

    #[test]
    fn a_group_keeps_its_colour_when_another_splits_or_ends() {
        let mut colours = Colours::default();
        let mut step = |sets: &[&[Rank]]| {
            let group = |ranks: &&[Rank]| Group {
                ranks: ranks.iter().copied().collect(),
                situation: Situation::bare(State::Stopped).into(),
                diverged: false,
                selected: 0,
            };
            colours.update(sets.iter().map(group).collect::<Vec<_>>().iter());
            [0, 1, 2, 3, 4].map(|rank| colours.of(rank))
        };
        assert_eq!(step(&[&[0, 1, 2, 3], &[4]]), [0, 0, 0, 0, 1]);
        assert_eq!(step(&[&[0], &[1, 2, 3], &[4]]), [2, 0, 0, 0, 1]);
        assert_eq!(step(&[&[0], &[1, 2, 3, 4]]), [2, 0, 0, 0, 0]);
    }
}
