//! The verdict on a job, and its suspects.

use super::job::Job;
use super::suspects;
use super::waits::Waits;
use crate::model::{CallKind, CrashDetail, MayProceed, Observation, Progress, RankSet, State, Verdict};

pub fn judge(job: &Job<'_>, waits: &Waits<'_>, first_crash: &RankSet) -> (Verdict, RankSet) {
    let in_state = |state: State| job.ranks_where(|observation| observation.place.state == state);
    let doing = |progress: Progress| job.ranks_where(|observation| observation.progress == progress);
    let (lost, crashed) = (in_state(State::Lost), in_state(State::Crashed));
    if !lost.is_empty() {
        return (Verdict::Lost, lost);
    }
    let out_of_memory = job.ranks_where(|observation| matches!(observation.crash, Some(CrashDetail::OutOfMemory(_))));
    if !out_of_memory.is_empty() {
        return (Verdict::Crash, out_of_memory);
    }
    let failed = job.ranks_where(|observation| observation.place.has_failed());
    let killed = job.ranks_where(|observation| observation.place.is_killed());
    let is_over = !crashed.is_empty() || in_state(State::Exited) == job.all;
    if !failed.is_empty() && is_over && (&crashed - &killed).is_empty() {
        return (Verdict::Crash, failed);
    }
    if !crashed.is_empty() {
        return (Verdict::Crash, if crashed.overlaps(first_crash) { &crashed & first_crash } else { crashed });
    }
    if !waits.deadlocked.is_empty() {
        return (Verdict::Deadlock, suspects::of_deadlock(job, waits));
    }
    let behind_holders: RankSet = job.all.iter().filter(|&rank| !waits.tasks.all_holders(rank).is_empty()).collect();
    let awaited = &waits.awaited - &behind_holders;
    let held = &awaited & &doing(Progress::Held);
    if !held.is_empty() {
        return (Verdict::Held, held);
    }
    let waits_for_gpu = |observation: &Observation| observation.calls.iter().any(|call| call.kind() == CallKind::Gpu);
    let others_wait = !(&doing(Progress::Stuck) - &job.ranks_where(waits_for_gpu)).is_empty();
    let outside = job.ranks_where(|observation| {
        matches!(observation.progress, Progress::Outside | Progress::Polling)
            || matches!(observation.may_proceed, Some(MayProceed::Thread(_)))
            || (waits_for_gpu(observation) && others_wait)
    });
    let stragglers = &awaited & &outside;
    if !stragglers.is_empty() {
        // A rank that polls is itself waiting, most likely for one that does not.
        let busy = &stragglers - &doing(Progress::Polling);
        return (Verdict::Straggler, if busy.is_empty() { stragglers } else { busy });
    }
    let moving = &doing(Progress::Returning) | &doing(Progress::Entered);
    let working = job.ranks_where(|observation| {
        let is_alive = observation.place.state != State::Exited;
        matches!(observation.progress, Progress::Outside | Progress::Polling | Progress::Finished)
            && is_alive
            && !observation.is_still
    });
    let is_outside_mpi = doing(Progress::Stuck).is_empty();
    if waits.awaited.overlaps(&moving) || (is_outside_mpi && !(&moving | &working).is_empty()) {
        return (Verdict::Progressing, RankSet::default());
    }
    // Its wait for a lock may end by itself.
    if waits.awaited.overlaps(&behind_holders) {
        return (Verdict::Straggler, &waits.awaited & &behind_holders);
    }
    if is_outside_mpi && !doing(Progress::Held).is_empty() {
        return (Verdict::Held, doing(Progress::Held));
    }
    (Verdict::Stalled, job.ranks_where(|observation| observation.may_proceed == Some(MayProceed::Suspended)))
}
