//! Samples the stacks of running ranks, so seldom that the pauses cost the job little.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use indexmap::IndexSet;
use nix::unistd::Pid;

use super::unwinding::with_registers;
use crate::agent::capture::Capture;
use crate::agent::context::Context;
use crate::agent::tracee::{HoldError, Tracee};
use crate::agent::{load, processes};
use crate::model::{NodeSamples, Rank, RankPlace, RankSamples, RankSet, Sample, State, TimeUse};
use crate::observe::{ThreadStacks, time_use};
use crate::symbols::End;
use crate::system;
use crate::target::LiveTarget;

/// Ranks that are paused together delay a job only once.
const BATCH: usize = 8;
/// The time from one round to the next, in times the pauses of the quickest round. Where the ranks use every core, a round with
/// the agent's own work costs them about four such pauses.
const REST: u32 = 300;
const SHORTEST_TICK: Duration = Duration::from_millis(30);
const FEWEST_ROUNDS: u32 = 25;

/// What one look has found, and for how long it has paused the rank.
type Look = Result<(Sample, Duration), String>;
/// How often a rank was seen at each sample: while it could run, and while it was blocked in the kernel.
type Counts = [BTreeMap<usize, u32>; 2];

/// `through_gdb` gives the place of a rank that has one. The others are paused here.
pub async fn sample(
    context: &Context,
    ranks: &[(Rank, Pid)],
    span: Duration,
    through_gdb: impl AsyncFn(Rank) -> Result<RankPlace, String>,
) -> NodeSamples {
    let has_gdb = |rank: Rank| context.outbox.status(rank).is_some_and(|status| status.has_gdb);
    let look = async |(rank, target): &mut (Rank, LiveTarget)| -> Result<(bool, (Sample, Duration)), String> {
        let (start, call) = (Instant::now(), system::system_call(target.pid, target.pid));
        if !has_gdb(*rank) {
            return Ok((!call.is_empty(), paused_look(context, target, &call).await?));
        }
        let place = RankPlace { state: State::Running, cause: None, ..through_gdb(*rank).await? };
        Ok((!call.is_empty(), (Sample { time_use: time_use(&place, None, &call), place }, start.elapsed())))
    };
    let mut targets: Vec<(Rank, LiveTarget)> = ranks.iter().map(|&(rank, pid)| (rank, LiveTarget::of(pid))).collect();
    // The first look opens the files, so it tells nothing of the cost.
    let untraced: Vec<(Rank, Pid)> = ranks.iter().copied().filter(|&(rank, _)| !has_gdb(rank)).collect();
    drop(super::read_stacks(context, &untraced, false).await);
    let (mut node, mut distinct) = (NodeSamples::default(), IndexSet::new());
    let (mut counts, mut failures) = (BTreeMap::<Rank, Counts>::new(), BTreeMap::new());
    let rounds = async {
        let (end, mut least_pause) = (Instant::now() + span, Duration::MAX);
        while Instant::now() < end {
            let (start, mut paused) = (Instant::now(), Duration::ZERO);
            for batch in targets.chunks_mut(BATCH) {
                let looks = join_all(batch.iter_mut().map(&look)).await;
                paused += looks.iter().flatten().map(|(_, (_, pause))| *pause).max().unwrap_or_default();
                for ((rank, _), look) in batch.iter().zip(looks) {
                    match look {
                        Ok((is_blocked, (sample, _))) => {
                            let own = &mut counts.entry(*rank).or_default()[usize::from(is_blocked)];
                            *own.entry(distinct.insert_full(sample).0).or_default() += 1;
                        }
                        Err(why) => drop(failures.insert(*rank, why)),
                    }
                }
            }
            // Most of a long pause is the wait for a core, which the rank has had anyway. And a tick that followed it would
            // favour the places after short ones.
            least_pause = least_pause.min(paused);
            let tick = (least_pause * REST).min(span / FEWEST_ROUNDS).max(SHORTEST_TICK);
            // Chance keeps it out of step with the program's loop.
            tokio::time::sleep_until((start + tick.mul_f64(0.75 + fastrand::f64() / 2.0)).min(end).into()).await;
        }
    };
    let loads = join_all(ranks.iter().map(|&(_, pid)| load::measure(pid, span)));
    let (loads, stolen, ()) = tokio::join!(loads, load::stolen(span), rounds);
    for (&(rank, _), load) in ranks.iter().zip(loads) {
        match counts.remove(&rank) {
            Some(counts) => node.ranks.push(RankSamples {
                rank,
                counts: weighted(counts, load.on_core * (1.0 + stolen) + load.queued),
                load,
            }),
            None => node.failures.add(failures.remove(&rank).unwrap_or_default(), &RankSet::one(rank)),
        }
    }
    NodeSamples { samples: distinct.into_iter().collect(), ..node }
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

/// Of the main thread, which is in the system call `call`, if any. The other threads run on.
async fn paused_look(context: &Context, target: &mut LiveTarget, call: &[libc::c_long]) -> Look {
    let unseen = |time_use: TimeUse| Ok((Sample { place: RankPlace::bare(State::Running), time_use }, Duration::ZERO));
    if processes::pause_would_show(target.pid) {
        return unseen(TimeUse::Sleep);
    }
    // A thread in the kernel stops only when that is done with it, which the other ranks' samples must not wait for.
    let patience = if call.is_empty() { Duration::from_secs(1) } else { Duration::from_millis(30) };
    let tracee = match Tracee::hold_one_thread(target.process, patience).await {
        Ok(tracee) => tracee,
        Err(HoldError::InKernel(_)) => return unseen(if call.is_empty() { TimeUse::Computing } else { TimeUse::Io }),
        Err(why) => return Err(why.to_string()),
    };
    let held = with_registers(target, &tracee);
    // A file that is slow to open must not keep the rank.
    let unwound =
        tokio::time::timeout(Duration::from_millis(100), context.symbols.read(&held, ThreadStacks::unwind)).await;
    let pause = tracee.since.elapsed();
    drop(tracee);
    let threads = unwound.map_err(|_| "its files were slow to read")?;
    if threads.iter().any(|thread| thread.unwound.end == End::Failed) {
        // It may have loaded a library.
        *target = LiveTarget::of(target.process);
    }
    let capture = Capture::name(context, &held, threads, Vec::new(), None).await?;
    let (place, innermost) =
        (capture.stacks.place(State::Running), capture.stacks.chosen_thread().stack.library_frames().next());
    Ok((Sample { time_use: time_use(&place, innermost, call), place }, pause))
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
