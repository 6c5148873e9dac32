//! Samples the stacks of running ranks, so seldom that the pauses cost the job little.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use indexmap::IndexSet;
use nix::time::ClockId;
use nix::unistd::Pid;

use super::sampled_look::{Look, SampledRank};
use super::sampling_pace::Pace;
use crate::agent::context::Context;
use crate::agent::load;
use crate::model::{NodeSamples, Rank, RankPlace, RankSamples, RankSet, Sample, State};
use crate::observe::time_use;
use crate::system;

/// Ranks that are paused together delay a job only once.
const BATCH: usize = 8;
const NAMED_TOGETHER: usize = 32;

/// How often a rank was seen at each sample: while it could run, and while it was blocked in the kernel.
type Counts = [BTreeMap<usize, u32>; 2];

#[derive(Default)]
struct Tally {
    /// Each with the system call that its rank was in.
    unnamed: Vec<(Rank, Look, Vec<libc::c_long>)>,
    distinct: IndexSet<Sample>,
    counts: BTreeMap<Rank, Counts>,
}

impl Tally {
    /// Gives the ranks whose mappings may be out of date.
    async fn name_looks(&mut self, context: &Context) -> RankSet {
        let looks = std::mem::take(&mut self.unnamed);
        let named = context.symbols.run(|binaries| {
            let name =
                |(rank, look, call): (Rank, Look, Vec<_>)| Some((rank, look.name(binaries, &call)?, !call.is_empty()));
            looks.into_iter().filter_map(name).collect::<Vec<_>>()
        });
        let mut outdated = Vec::new();
        for (rank, (sample, is_outdated), is_blocked) in named.await {
            let own = &mut self.counts.entry(rank).or_default()[usize::from(is_blocked)];
            *own.entry(self.distinct.insert_full(sample).0).or_default() += 1;
            outdated.extend(is_outdated.then_some(rank));
        }
        outdated.into_iter().collect()
    }
}

fn processor_time() -> Duration {
    ClockId::CLOCK_PROCESS_CPUTIME_ID.now().map_or(Duration::ZERO, Duration::from)
}

/// `through_gdb` gives the place of a rank that has one. The others are paused here.
pub async fn sample(
    context: &Context,
    ranks: &[(Rank, Pid)],
    span: Duration,
    through_gdb: impl AsyncFn(Rank) -> Result<RankPlace, String>,
) -> NodeSamples {
    let has_gdb = |rank: Rank| context.outbox.status(rank).is_some_and(|status| status.has_gdb);
    let look = async |(rank, sampled): &(Rank, SampledRank)| -> Result<(Vec<libc::c_long>, (Look, Duration)), String> {
        let (start, call) = (Instant::now(), system::system_call(sampled.target.pid, sampled.target.pid));
        let look = if has_gdb(*rank) {
            let place = RankPlace { state: State::Running, cause: None, ..through_gdb(*rank).await? };
            (Look::Named(Sample { time_use: time_use(&place, None, &call), place }), start.elapsed())
        } else {
            sampled.look(context, &call).await?
        };
        Ok((call, look))
    };
    let mut targets: Vec<(Rank, SampledRank)> = ranks.iter().map(|&(rank, pid)| (rank, SampledRank::of(pid))).collect();
    // The first look opens the files, so it tells nothing of the cost.
    let untraced: Vec<(Rank, Pid)> = ranks.iter().copied().filter(|&(rank, _)| !has_gdb(rank)).collect();
    drop(super::read_stacks(context, &untraced, Default::default(), false).await);
    let (mut node, mut tally, mut failures) = (NodeSamples::default(), Tally::default(), BTreeMap::new());
    let rounds = async {
        let mut pace = Pace::new(span);
        while pace.is_due().await {
            let (used, mut paused) = (processor_time(), Duration::ZERO);
            for batch in targets.chunks(BATCH) {
                let looks = join_all(batch.iter().map(&look)).await;
                paused += looks.iter().flatten().map(|(_, (_, pause))| *pause).max().unwrap_or_default();
                for (&(rank, _), look) in batch.iter().zip(looks) {
                    match look {
                        Ok((call, (look, _))) => tally.unnamed.push((rank, look, call)),
                        Err(why) => drop(failures.insert(rank, why)),
                    }
                }
            }
            if tally.unnamed.len() >= NAMED_TOGETHER {
                let outdated = tally.name_looks(context).await;
                for (_, sampled) in targets.iter_mut().filter(|(rank, _)| outdated.contains(*rank)) {
                    *sampled = SampledRank::of(sampled.target.process);
                }
            }
            pace.note_round(paused, processor_time() - used);
        }
        tally.name_looks(context).await;
    };
    let loads = join_all(ranks.iter().map(|&(_, pid)| load::measure(pid, span)));
    let (loads, stolen, ()) = tokio::join!(loads, load::stolen(span), rounds);
    for (&(rank, _), load) in ranks.iter().zip(loads) {
        match tally.counts.remove(&rank) {
            Some(counts) => node.ranks.push(RankSamples {
                rank,
                counts: weighted(counts, load.on_core * (1.0 + stolen) + load.queued),
                load,
            }),
            None => node.failures.add(failures.remove(&rank).unwrap_or_default(), &RankSet::one(rank)),
        }
    }
    NodeSamples { samples: tally.distinct.into_iter().collect(), ..node }
}

/// The agent gets a core sooner while a rank is blocked, so it sees that too often. The kernel has counted the true part,
/// `runnable`, or else says 0. The number of samples stays.
fn weighted(counts: Counts, runnable: f64) -> Vec<(usize, u32)> {
    let seen = counts.each_ref().map(|own| f64::from(own.values().sum::<u32>()));
    let (all, runnable) = (seen[0] + seen[1], runnable.min(1.0));
    let weights = if runnable == 0.0 || seen.contains(&0.0) {
        [1.0; 2]
    } else {
        [all * runnable / seen[0], all * (1.0 - runnable) / seen[1]]
    };
    let (mut result, mut sum) = (BTreeMap::<usize, u32>::new(), 0.0_f64);
    for (own, weight) in counts.into_iter().zip(weights) {
        for (sample, count) in own {
            let before = sum.round();
            sum += f64::from(count) * weight;
            *result.entry(sample).or_default() += (sum.round() - before) as u32;
        }
    }
    result.into_iter().filter(|&(_, count)| count > 0).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernels_count_sets_the_share_of_blocked_samples() {
        let counts = || [BTreeMap::from([(0, 45), (1, 15)]), BTreeMap::from([(2, 40)])];
        assert_eq!(weighted(counts(), 0.8), [(0, 60), (1, 20), (2, 20)]);
        assert_eq!(weighted(counts(), 0.0), [(0, 45), (1, 15), (2, 40)]);
        assert_eq!(weighted([BTreeMap::from([(0, 9)]), BTreeMap::new()], 0.9), [(0, 9)]);
    }
}
