//! Folds the waits of many ranks into a few rows: a ring of any size is one.

use indexmap::IndexMap;
use itertools::Itertools;

use super::job::Job;
use super::waits::{Hindrance, Target, Waits};
use crate::model::{ByRank, Rank, RankSet, TransferKind, WaitFor};

/// More distinct tags or peers than this at one line are not told apart.
const VARIETY: usize = 4;

pub fn rows(job: &Job<'_>, waits: &Waits<'_>) -> Vec<WaitFor> {
    let mut alike: IndexMap<_, Vec<&Hindrance<'_>>> = IndexMap::new();
    for hindrance in &waits.hindrances {
        let Hindrance { call, transfer, .. } = hindrance;
        let nature = transfer.map(|transfer| (transfer.kind, &transfer.comm.name));
        alike.entry((&call.name, &call.place, nature)).or_default().push(hindrance);
    }
    let mut rows = Vec::new();
    for hindrances in alike.into_values() {
        let tag_of = |hindrance: &Hindrance<'_>| hindrance.transfer.and_then(|transfer| transfer.tag.value());
        let few_tags = hindrances.iter().map(|hindrance| tag_of(hindrance)).unique().count() <= VARIETY;
        let by_tag = hindrances.into_iter().into_group_map_by(|hindrance| tag_of(hindrance).filter(|_| few_tags));
        for (tag, hindrances) in by_tag {
            rows.extend(by_target(job, &hindrances, tag));
        }
    }
    rows.sort_by_key(|row| (row.ranks.first(), row.waits_for.first(), row.tag));
    rows
}

fn by_target(job: &Job<'_>, hindrances: &[&Hindrance<'_>], tag: Option<i32>) -> Vec<WaitFor> {
    let Hindrance { call, transfer, .. } = hindrances[0];
    let row = |ranks: RankSet, waits_for: RankSet| WaitFor {
        ranks,
        mpi_call: call.name.clone(),
        place: call.place.clone(),
        kind: transfer.map_or(TransferKind::Collective, |transfer| transfer.kind),
        waits_for,
        any: call.needs_one(),
        offset: None,
        tag,
        comm: transfer.and_then(|transfer| transfer.comm.name.clone()),
    };
    let targets = ByRank::of_each(hindrances.iter().map(|hindrance| (&hindrance.target, hindrance.rank)));
    let (mut rows, mut pairs) = (Vec::new(), Vec::new());
    for (target, ranks) in targets {
        match target {
            Target::One(peer) => pairs.push((*peer, ranks)),
            Target::All(missing) => rows.push(row(ranks, RankSet::clone(missing))),
            Target::AnyOf(members) => {
                let others = if ranks.len() == 1 { &**members - &ranks } else { RankSet::clone(members) };
                rows.push(WaitFor { any: true, ..row(ranks, others) });
            }
            Target::Unknown => rows.push(row(ranks, RankSet::default())),
        }
    }

    let size = i64::from(job.size());
    let offset = |rank: Rank, peer: Rank| (i64::from(peer) - i64::from(rank) + size / 2).rem_euclid(size) - size / 2;
    let each = pairs.iter().flat_map(|(peer, ranks)| ranks.iter().map(|rank| (offset(rank, *peer), rank)));
    let offsets = ByRank::of_each(each).by_lowest_rank();
    if pairs.len() > 2 && offsets.len() * 2 < pairs.len() && offsets.len() <= 2 * VARIETY {
        rows.extend(offsets.into_iter().map(|(offset, ranks)| {
            let peers = ranks.iter().map(|rank| (i64::from(rank) + offset).rem_euclid(size) as Rank).collect();
            WaitFor { offset: (ranks.len() > 1).then_some(offset), ..row(ranks, peers) }
        }));
    } else if pairs.len() > VARIETY {
        rows.push(row(pairs.iter().map(|(_, ranks)| ranks).sum(), pairs.iter().map(|&(peer, _)| peer).collect()));
    } else {
        rows.extend(pairs.into_iter().map(|(peer, ranks)| row(ranks, RankSet::one(peer))));
    }
    rows
}
