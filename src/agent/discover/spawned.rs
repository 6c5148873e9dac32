//! The ranks that a Python script has started by itself, as with `torch.multiprocessing.spawn`.

use std::collections::HashMap;

use itertools::Itertools;

use crate::model::Rank;
use crate::observe::python::TorchRank;

/// Each worker's rank, by its process, and the size if a worker knows it. `None` unless the script is a launcher.
/// `family` is the script, and then all Python processes below it. `position` is the script's own rank.
pub fn workers(family: &[(i32, TorchRank)], position: Rank) -> Option<(HashMap<i32, Rank>, Option<u32>)> {
    let joined = || family.iter().filter_map(|(_, own)| own.rank);
    let starts_others = !family.first()?.1.is_known() || !joined().all_equal();
    let started = family.iter().filter_map(|(_, own)| own.spawned_as).unique().count() as u32;
    // One that has not come to the rendezvous is numbered like its siblings.
    let first =
        family.iter().find_map(|(_, own)| own.rank?.0.checked_sub(own.spawned_as?)).unwrap_or(position * started);
    let rank = |(pid, own): &(i32, TorchRank)| {
        Some((*pid, own.rank.map(|(rank, _)| rank).or(own.spawned_as.map(|index| first + index))?))
    };
    let ranks: HashMap<i32, Rank> = family.iter().filter_map(rank).collect();
    (starts_others && !ranks.is_empty()).then(|| (ranks, joined().map(|(_, size)| size).max()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launcher_is_told_from_a_rank_with_loaders() {
        let (nothing, joined) = (TorchRank::default(), |rank| TorchRank { rank: Some((rank, 8)), spawned_as: None });
        assert_eq!(workers(&[(1, joined(3)), (2, joined(3)), (3, nothing)], 3), None);
        assert_eq!(workers(&[(1, nothing), (2, nothing)], 3), None);
        let family = [
            (1, nothing),
            (2, TorchRank { spawned_as: Some(1), ..joined(5) }),
            (3, TorchRank { spawned_as: Some(0), ..nothing }),
        ];
        assert_eq!(workers(&family, 0), Some((HashMap::from([(2, 5), (3, 4)]), Some(8))));
    }
}
