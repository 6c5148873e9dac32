//! Folds the waits of many ranks into a few rows: a ring of any size is one.

use indexmap::IndexMap;
use itertools::Itertools;

use super::job::Job;
use super::waits::{BlockingTransfer, Target, Waits};
use crate::model::{ByRank, Rank, RankSet, TransferKind, WaitFor};

/// More distinct tags or peers than this at one line are not told apart.
const VARIETY: usize = 4;

pub fn rows(job: &Job<'_>, waits: &Waits<'_>) -> Vec<WaitFor> {
    let mut alike: IndexMap<_, Vec<&BlockingTransfer<'_>>> = IndexMap::new();
    for blocked in &waits.blocking {
        let BlockingTransfer { call, transfer, .. } = blocked;
        let has_holder = matches!(blocked.target, Target::All(_));
        let nature = transfer.map(|transfer| (transfer.kind, &transfer.comm.name, has_holder));
        alike.entry((&call.name, &call.place, nature)).or_default().push(blocked);
    }
    let mut rows = Vec::new();
    for blocking in alike.into_values() {
        let tag_of = |blocked: &BlockingTransfer<'_>| blocked.transfer.and_then(|transfer| transfer.tag.value());
        let few_tags = blocking.iter().map(|blocked| tag_of(blocked)).unique().count() <= VARIETY;
        let by_tag = blocking.into_iter().into_group_map_by(|blocked| tag_of(blocked).filter(|_| few_tags));
        for (tag, blocking) in by_tag {
            rows.extend(by_target(job, &blocking, tag));
        }
    }
    rows.sort_by_key(|row| (row.ranks.first(), row.waits_for.first(), row.tag));
    rows
}

fn by_target(job: &Job<'_>, blocking: &[&BlockingTransfer<'_>], tag: Option<i32>) -> Vec<WaitFor> {
    let BlockingTransfer { call, transfer, .. } = blocking[0];
    let row = |ranks: RankSet, waits_for: RankSet| WaitFor {
        seconds: ranks.iter().map(|rank| job.rank(rank).seconds).min().flatten(),
        ranks,
        call: blocking
            .iter()
            .map(|blocked| &job.rank(blocked.rank).place)
            .map(|place| place.mpi_call.as_ref().and(place.call.as_ref()))
            .all_equal_value()
            .ok()
            .flatten()
            .cloned(),
        name: call.name.clone(),
        place: call.place.clone(),
        kind: match transfer.map_or(TransferKind::Collective, |transfer| transfer.kind) {
            // Nobody else has asked for that lock, so the call waits for something else.
            kind if kind.locks() && !matches!(blocking[0].target, Target::All(_)) => TransferKind::Unknown,
            kind => kind,
        },
        waits_for,
        any: call.needs_one(),
        offset: None,
        tag,
        comm: transfer.and_then(|transfer| transfer.comm.name.clone()),
    };
    let targets = ByRank::of_each(blocking.iter().map(|blocked| (&blocked.target, blocked.rank)));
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
