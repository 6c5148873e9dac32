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

/// `through_gdb` gives the place of a rank that has one. The others are paused here.
pub async fn sample(
    context: &Context,
    ranks: &[(Rank, Pid)],
    span: Duration,
    through_gdb: impl AsyncFn(Rank) -> Result<RankPlace, String>,
) -> NodeSamples {
    let has_gdb = |rank: Rank| context.outbox.status(rank).is_some_and(|status| status.has_gdb);
    let look = async |(rank, target): &mut (Rank, LiveTarget)| -> Look {
        let (start, call) = (Instant::now(), system::system_call(target.pid, target.pid));
        if !has_gdb(*rank) {
            return paused_look(context, target, &call).await;
        }
        let place = RankPlace { state: State::Running, cause: None, ..through_gdb(*rank).await? };
        Ok((Sample { time_use: time_use(&place, None, &call), place }, start.elapsed()))
    };
    let mut targets: Vec<(Rank, LiveTarget)> = ranks.iter().map(|&(rank, pid)| (rank, LiveTarget::of(pid))).collect();
    // The first look opens the files, so it tells nothing of the cost.
    let untraced: Vec<(Rank, Pid)> = ranks.iter().copied().filter(|&(rank, _)| !has_gdb(rank)).collect();
    drop(super::read_stacks(context, &untraced, false).await);
    let (mut node, mut distinct) = (NodeSamples::default(), IndexSet::new());
    let (mut counts, mut failures) = (BTreeMap::<Rank, BTreeMap<usize, u32>>::new(), BTreeMap::new());
    let rounds = async {
        let (end, mut least_pause) = (Instant::now() + span, Duration::MAX);
        while Instant::now() < end {
            let (start, mut paused) = (Instant::now(), Duration::ZERO);
            for batch in targets.chunks_mut(BATCH) {
                let looks = join_all(batch.iter_mut().map(&look)).await;
                paused += looks.iter().flatten().map(|(_, pause)| *pause).max().unwrap_or_default();
                for ((rank, _), look) in batch.iter().zip(looks) {
                    match look {
                        Ok((sample, _)) => {
                            *counts.entry(*rank).or_default().entry(distinct.insert_full(sample).0).or_default() += 1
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
    let (loads, ()) = tokio::join!(join_all(ranks.iter().map(|&(_, pid)| load::measure(pid, span))), rounds);
    for (&(rank, _), load) in ranks.iter().zip(loads) {
        match counts.remove(&rank) {
            Some(counts) => node.ranks.push(RankSamples { rank, counts: counts.into_iter().collect(), load }),
            None => node.failures.add(failures.remove(&rank).unwrap_or_default(), &RankSet::one(rank)),
        }
    }
    NodeSamples { samples: distinct.into_iter().collect(), ..node }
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
