//! Groups of ranks in the same state and place, and which of them diverge.

use std::cmp::Reverse;
use std::sync::Arc;

use indexmap::IndexMap;

use super::{ByRank, Frame, RankPlace, RankSet, RankStatus, State};

#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    pub ranks: RankSet,
    pub place: Arc<RankPlace>,
    pub diverged: bool,
    /// The frame chosen in the group's lowest rank.
    pub selected: usize,
}

impl Group {
    pub fn selected_frame(&self) -> Option<&Frame> {
        self.place.stack.frames.get(self.selected)
    }
}

/// The groups of `focus`, ordered by lowest rank. The `expected` ranks take no part in divergence.
pub fn groups(statuses: &ByRank<RankStatus>, focus: &RankSet, expected: &RankSet) -> Vec<Group> {
    let mut parts: Vec<(&RankStatus, RankSet)> =
        statuses.iter().map(|(status, ranks)| (status, ranks & focus)).filter(|(_, ranks)| !ranks.is_empty()).collect();
    parts.sort_by_key(|(_, ranks)| ranks.first());

    let mut merged: IndexMap<_, Group> = IndexMap::new();
    for (status, ranks) in parts {
        let RankPlace { state, cause, mpi_call, stack, call } = &*status.place;
        let group = merged.entry((state, cause, mpi_call, status.place.own_frames(), stack.cut)).or_insert_with(|| {
            Group { ranks: RankSet::default(), place: status.place.clone(), diverged: true, selected: 0 }
        });
        group.ranks |= &ranks;
        if group.place.call.is_some() && group.place.call != *call {
            std::sync::Arc::make_mut(&mut group.place).call = None;
        }
    }
    let mut groups: Vec<Group> = merged.into_values().collect();
    let weight = |group: &Group| {
        if group.place.state == State::Unknown { 0 } else { group.ranks.len() - (&group.ranks & expected).len() }
    };
    let weights: Vec<u64> = groups.iter().map(weight).collect();
    let largest = (0..groups.len()).min_by_key(|&index| Reverse(weights[index]));
    for (index, group) in groups.iter_mut().enumerate() {
        group.diverged = weights[index] > 0 && Some(index) != largest;
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Activity;

    fn summary(parts: &[(State, Activity, &[u32])], focus: RankSet) -> Vec<(String, bool)> {
        let statuses = parts
            .iter()
            .map(|&(state, activity, ranks)| {
                (RankStatus::new(RankPlace::bare(state), activity), ranks.iter().copied().collect())
            })
            .collect();
        groups(&statuses, &focus, &RankSet::default()).iter().map(|g| (g.ranks.to_string(), g.diverged)).collect()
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
