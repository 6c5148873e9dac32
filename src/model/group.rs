//! Groups of ranks in the same situation, and which of them diverge.

use std::cmp::Reverse;
use std::sync::Arc;

use indexmap::IndexMap;

use super::{ByRank, Frame, RankSet, Situation, Standing};

#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    pub ranks: RankSet,
    pub situation: Arc<Situation>,
    pub diverged: bool,
    /// The frame chosen in the group's lowest rank.
    pub selected: usize,
}

impl Group {
    pub fn selected_frame(&self) -> Option<&Frame> {
        self.situation.stack.frames.get(self.selected)
    }
}

/// The groups of `focus`, ordered by lowest rank. The `expected` ranks take no part in divergence.
pub fn groups(standings: &ByRank<Standing>, focus: &RankSet, expected: &RankSet) -> Vec<Group> {
    let mut parts: Vec<(&Standing, RankSet)> = standings
        .iter()
        .map(|(standing, ranks)| (standing, ranks & focus))
        .filter(|(_, ranks)| !ranks.is_empty())
        .collect();
    parts.sort_by_key(|(_, ranks)| ranks.first());

    let mut merged: IndexMap<_, Group> = IndexMap::new();
    for (standing, ranks) in parts {
        let Situation { state, cause, mpi_call, stack } = &*standing.situation;
        let group =
            merged.entry((state, cause, mpi_call, standing.situation.own_frames(), stack.cut)).or_insert_with(|| {
                Group {
                    ranks: RankSet::default(),
                    situation: standing.situation.clone(),
                    diverged: true,
                    selected: standing.selected,
                }
            });
        group.ranks |= &ranks;
    }
    let mut groups: Vec<Group> = merged.into_values().collect();
    let weights: Vec<u64> = groups.iter().map(|group| group.ranks.len() - (&group.ranks & expected).len()).collect();
    let largest = (0..groups.len()).min_by_key(|&index| Reverse(weights[index]));
    for (index, group) in groups.iter_mut().enumerate() {
        group.diverged = weights[index] > 0 && Some(index) != largest;
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Activity, State};

    fn summary(parts: &[(State, Activity, &[u32])], focus: RankSet) -> Vec<(String, bool)> {
        let standings = parts
            .iter()
            .map(|&(state, activity, ranks)| {
                (Standing::new(Situation::bare(state), activity), ranks.iter().copied().collect())
            })
            .collect();
        groups(&standings, &focus, &RankSet::default()).iter().map(|g| (g.ranks.to_string(), g.diverged)).collect()
    }

    #[test]
    fn every_group_but_the_largest_of_the_focus_diverges() {
        let parts: &[(_, _, &[u32])] = &[
            (State::Waiting, Activity::Stepping, &[1, 2]),
            (State::Stopped, Activity::Idle, &[0, 4]),
            (State::Waiting, Activity::Continuing, &[3]),
        ];
        assert_eq!(summary(parts, RankSet::below(5)), [("0,4".into(), true), ("1-3".into(), false)]);
        let tie = RankSet::from_iter([0, 1, 2, 4]);
        assert_eq!(summary(parts, tie), [("0,4".into(), false), ("1-2".into(), true)]);
    }
}
