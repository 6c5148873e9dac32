//! How a move has split groups or brought them together.

use super::{ByRank, Frame, Group, RankSet};

#[derive(Clone, Debug)]
pub enum Regrouping {
    /// Ranks that were all at one place are now at these.
    Split {
        at: Frame,
        parts: Vec<(Frame, RankSet)>,
    },
    Rejoin {
        at: Frame,
        parts: Vec<RankSet>,
    },
}

/// Only places count: ranks that wait on a line are with those that are stopped on it.
pub fn regroupings(before: &[Group], after: &[Group]) -> Vec<Regrouping> {
    /// With more groups than this there is no story to tell.
    const GROUPS: usize = 64;
    fn places(groups: &[Group]) -> Vec<(&[Frame], RankSet)> {
        let placed = groups
            .iter()
            .map(|group| (group.place.own_frames(), group.ranks.clone()))
            .filter(|(frames, _)| !frames.is_empty());
        placed.collect::<ByRank<_>>().by_lowest_rank()
    }
    let shares = |places: &[(&[Frame], RankSet)], ranks: &RankSet| {
        let parts =
            places.iter().map(|(frames, its)| (frames[0].clone(), its & ranks)).filter(|(_, part)| !part.is_empty());
        Some(parts.collect::<Vec<_>>()).filter(|parts| parts.len() > 1)
    };
    if before.len().max(after.len()) > GROUPS {
        return Vec::new();
    }
    let (before, after) = (places(before), places(after));
    let splits = before
        .iter()
        .filter_map(|(frames, ranks)| Some(Regrouping::Split { parts: shares(&after, ranks)?, at: frames[0].clone() }));
    let rejoins = after.iter().filter_map(|(frames, ranks)| {
        Some(Regrouping::Rejoin {
            parts: shares(&before, ranks)?.into_iter().map(|(_, part)| part).collect(),
            at: frames[0].clone(),
        })
    });
    splits.chain(rejoins).collect()
}
