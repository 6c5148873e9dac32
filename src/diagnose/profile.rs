//! From the ranks' samples to shares, the ranks that hold up the rest, and what hinders them.

use std::collections::HashMap;
use std::time::Duration;

use indexmap::IndexMap;
use itertools::Itertools;

use crate::model::{
    ByRank, Frame, Hindrance, Imbalance, Load, NodeSamples, Profile, Rank, RankSet, Sample, Share, Spot, TimeUse,
};

struct Sampled<'a> {
    rank: Rank,
    host: &'a str,
    load: &'a Load,
    total: f64,
    counts: Vec<(&'a Sample, u32)>,
}

impl Sampled<'_> {
    fn percent(&self, wanted: impl Fn(&Sample) -> bool) -> f64 {
        100.0 * f64::from(self.counts.iter().filter(|(sample, _)| wanted(sample)).map(|(_, count)| count).sum::<u32>())
            / self.total
    }

    fn waiting(&self) -> f64 {
        self.percent(|sample| sample.time_use == TimeUse::Mpi)
    }
}

fn spot(Sample { place, .. }: &Sample) -> Spot {
    let unknown = || Frame { function: "(not in your code)".to_owned(), ..Frame::default() };
    Spot {
        frame: place.frame().cloned().unwrap_or_else(unknown),
        call: place.call.clone(),
        mpi_call: place.mpi_call.clone(),
    }
}

/// Waits for other ranks stay apart from the function's own work.
fn function(sample: &Sample) -> Spot {
    let Spot { frame, call, mpi_call } = spot(sample);
    Spot { frame: Frame { line: None, ..frame }, call: call.filter(|_| sample.time_use == TimeUse::Mpi), mpi_call }
}

fn mean(ranks: &[&Sampled<'_>], wanted: impl Fn(&Sample) -> bool) -> f64 {
    ranks.iter().map(|rank| rank.percent(&wanted)).sum::<f64>() / ranks.len() as f64
}

/// By falling share, of the samples that `key` gives a spot.
fn shares(ranks: &[&Sampled<'_>], key: impl Fn(&Sample) -> Option<Spot>) -> Vec<Share> {
    let mut all: IndexMap<Spot, IndexMap<Rank, f64>> = IndexMap::new();
    for rank in ranks {
        for (spot, count) in rank.counts.iter().filter_map(|(sample, count)| Some((key(sample)?, *count))) {
            *all.entry(spot).or_default().entry(rank.rank).or_default() += 100.0 * f64::from(count) / rank.total;
        }
    }
    let share = |(spot, own): (Spot, IndexMap<Rank, f64>)| {
        let max = own.values().copied().fold(0.0, f64::max);
        Share {
            spot,
            mean: own.values().sum::<f64>() / ranks.len() as f64,
            min: if own.len() < ranks.len() { 0.0 } else { own.values().copied().fold(max, f64::min) },
            max,
            max_ranks: own.iter().filter(|(_, percent)| **percent > max - 0.5).map(|(&rank, _)| rank).collect(),
        }
    };
    all.into_iter().map(share).sorted_by(|one, other| other.mean.total_cmp(&one.mean)).collect()
}

/// Each node with its name. `None` without any sample.
pub fn profile(nodes: &[(String, NodeSamples)], span: Duration) -> Option<Profile> {
    let mut all = Vec::new();
    for (host, node) in nodes {
        for own in &node.ranks {
            let counts =
                own.counts.iter().filter_map(|&(index, count)| Some((node.samples.get(index)?, count))).collect_vec();
            let total = counts.iter().map(|&(_, count)| f64::from(count)).sum();
            all.extend((total > 0.0).then_some(Sampled { rank: own.rank, host, load: &own.load, total, counts }));
        }
    }
    let ranks = all.iter().sorted_by_key(|rank| rank.rank).collect_vec();
    let mut stacks: IndexMap<&Sample, u64> = IndexMap::new();
    // Each node has its own number of rounds, and each rank must weigh the same.
    let most = ranks.iter().map(|rank| rank.total).fold(0.0, f64::max);
    for rank in &ranks {
        for &(sample, count) in &rank.counts {
            *stacks.entry(sample).or_default() += (f64::from(count) * most / rank.total).round() as u64;
        }
    }
    let growing = ranks.iter().filter_map(|rank| Some((rank.rank, rank.load.growth?)));
    ranks.first().map(|_| Profile {
        span,
        samples: ranks.iter().map(|rank| rank.total as u64).sum(),
        uses: TimeUse::ALL.map(|time_use| mean(&ranks, |sample| sample.time_use == time_use)),
        places: shares(&ranks, |sample| Some(spot(sample))),
        functions: shares(&ranks, |sample| Some(function(sample))),
        stacks: stacks.iter().map(|(&sample, &count)| (sample.clone(), count)).collect(),
        waiting: ranks.iter().map(|rank| (rank.rank, rank.waiting())).collect(),
        imbalance: imbalance(&ranks),
        hindrances: hindrances(&ranks),
        growing: growing
            .clone()
            .map(|(_, bytes)| bytes)
            .max()
            .map(|most| (growing.map(|(rank, _)| rank).collect(), most)),
    })
}

/// A rank holds up the others if it waits less than half as much as they do, and chance does not explain that.
fn imbalance(ranks: &[&Sampled<'_>]) -> Option<Imbalance> {
    const LEAST_GAP: f64 = 15.0;
    let usual = ranks.iter().map(|rank| rank.waiting()).sorted_by(f64::total_cmp).nth(ranks.len() * 3 / 4)?;
    // The more ranks, the further chance takes the oddest.
    let deviations = 1.5 + (2.0 * (ranks.len() as f64).ln()).sqrt();
    let is_slow = |rank: &&Sampled<'_>| {
        let chance = deviations * (usual * (100.0 - usual) / rank.total).sqrt();
        usual - rank.waiting() > LEAST_GAP.max(chance).max(usual / 2.0)
    };
    let (slow, others): (Vec<&Sampled<'_>>, Vec<&Sampled<'_>>) = ranks.iter().copied().partition(is_slow);
    slow.first()?;
    let is_wait = |sample: &Sample| sample.time_use == TimeUse::Mpi;
    let wait = shares(&others, |sample| is_wait(sample).then(|| spot(sample))).into_iter().next()?;
    let work = |ranks: &[&Sampled<'_>]| shares(ranks, |sample| (!is_wait(sample)).then(|| function(sample)));
    let elsewhere: HashMap<Spot, f64> = work(&others).into_iter().map(|share| (share.spot, share.mean)).collect();
    let both = work(&slow).into_iter().map(|share| (elsewhere.get(&share.spot).copied().unwrap_or(0.0), share));
    let excess = both.max_by(|one, other| (one.1.mean - one.0).total_cmp(&(other.1.mean - other.0))).and_then(
        |(theirs, own)| {
            let line =
                shares(&slow, |sample| (function(sample) == own.spot).then(|| spot(sample))).into_iter().next()?;
            Some((line.spot, own.mean, theirs))
        },
    );
    let hosts = slow.iter().map(|rank| rank.host).counts();
    let are_whole = hosts.values().all(|&count| count > 1) && others.iter().all(|rank| !hosts.contains_key(rank.host));
    Some(Imbalance {
        slowest: slow.iter().map(|rank| rank.rank).collect(),
        waiting: (mean(&others, is_wait), wait.spot),
        excess,
        hosts: hosts.into_keys().filter(|_| are_whole).map(str::to_owned).sorted().collect(),
    })
}

fn hindrances(ranks: &[&Sampled<'_>]) -> Vec<(Hindrance, RankSet)> {
    const LONG_QUEUE: f64 = 0.25;
    const MANY_PAGES: f64 = 20.0;
    let by_host = ranks.iter().into_group_map_by(|rank| rank.host);
    let hindrance = |rank: &&Sampled<'_>| {
        let Load { queued, busy_threads: threads, ref cores, swapped_in, .. } = *rank.load;
        let rivals = || {
            by_host[rank.host].iter().filter(|other| other.load.busy_threads > 0 && other.load.cores.overlaps(cores))
        };
        let found = match cores.len() {
            _ if swapped_in > MANY_PAGES => Hindrance::Swapping,
            _ if queued < LONG_QUEUE || threads == 0 => return None,
            cores if u64::from(threads) > cores => Hindrance::TooManyThreads { threads, cores },
            cores if rivals().map(|other| u64::from(other.load.busy_threads)).sum::<u64>() > cores => {
                Hindrance::SharedCores { ranks: rivals().count() as u64, cores }
            }
            _ => Hindrance::OtherProcesses,
        };
        Some((found, rank.rank))
    };
    ByRank::of_each(ranks.iter().filter_map(hindrance)).by_lowest_rank()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{RankPlace, RankSamples, State};

    /// Two ranks a node, each with its samples in MPI out of `total`.
    fn of(waits: &[u32], total: u32, load: impl Fn(Rank) -> Load) -> Profile {
        let samples = [TimeUse::Computing, TimeUse::Mpi]
            .map(|time_use| Sample { place: RankPlace::bare(State::Running), time_use });
        let ranks = (0..).zip(waits).map(|(rank, &wait)| RankSamples {
            rank,
            counts: vec![(0, total - wait), (1, wait)],
            load: load(rank),
        });
        let node = |(index, ranks): (usize, &[RankSamples])| {
            (
                format!("n{index}"),
                NodeSamples { samples: samples.to_vec(), ranks: ranks.to_vec(), ..Default::default() },
            )
        };
        profile(&ranks.collect_vec().chunks(2).enumerate().map(node).collect_vec(), Duration::ZERO).unwrap()
    }

    #[test]
    fn only_a_gap_that_is_large_and_no_chance_is_an_imbalance() {
        for (waits, total, expected) in [
            (&[75, 2, 74, 73][..], 100, Some("1 ")),
            (&[60, 61, 3, 5], 100, Some("2-3 n1")),
            (&[10, 0, 12, 9], 100, None),
            (&[90, 70, 92, 88], 100, None),
            (&[3, 1, 3, 3], 6, None),
            (&[50], 100, None),
        ] {
            let found = of(waits, total, |_| Load::default())
                .imbalance
                .map(|found| format!("{} {}", found.slowest, found.hosts.concat()));
            assert_eq!(found.as_deref(), expected, "{waits:?}");
        }
    }

    #[test]
    fn each_hindrance_is_told_from_the_others() {
        let load = |rank: Rank| Load {
            on_core: 0.0,
            queued: if rank == 5 { 0.0 } else { 0.5 },
            busy_threads: if rank == 2 { 4 } else { 1 },
            cores: RankSet::one(rank.max(1)),
            swapped_in: if rank == 4 { 500.0 } else { 0.0 },
            growth: None,
        };
        let found = of(&[0; 6], 10, load).hindrances.iter().map(|(kind, ranks)| format!("{ranks} {kind:?}")).join("; ");
        assert_eq!(
            found,
            "0-1 SharedCores { ranks: 2, cores: 1 }; 2 TooManyThreads { threads: 4, cores: 1 }; 3 OtherProcesses; 4 Swapping"
        );
    }
}
