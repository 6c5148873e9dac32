//! The verdict on a job, and its suspects.

use super::job::Job;
use super::suspects;
use super::waits::Waits;
use crate::model::{MayProceed, Progress, RankSet, State, Verdict};

pub fn judge(job: &Job<'_>, waits: &Waits<'_>, first_crash: &RankSet) -> (Verdict, RankSet) {
    let in_state = |state: State| job.ranks_where(|observation| observation.place.state == state);
    let doing = |progress: Progress| job.ranks_where(|observation| observation.progress == progress);
    let (lost, crashed) = (in_state(State::Lost), in_state(State::Crashed));
    if !lost.is_empty() {
        return (Verdict::Lost, lost);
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
    let held = &waits.awaited & &doing(Progress::Held);
    if !held.is_empty() {
        return (Verdict::Held, held);
    }
    let outside = job.ranks_where(|observation| {
        matches!(observation.progress, Progress::Outside | Progress::Polling)
            || matches!(observation.may_proceed, Some(MayProceed::Thread(_)))
    });
    let stragglers = &waits.awaited & &outside;
    if !stragglers.is_empty() {
        // A rank that polls is itself waiting, most likely for one that does not.
        let busy = &stragglers - &doing(Progress::Polling);
        return (Verdict::Straggler, if busy.is_empty() { stragglers } else { busy });
    }
    let moving = &doing(Progress::Returning) | &doing(Progress::Entered);
    if doing(Progress::Stuck).is_empty() || waits.awaited.overlaps(&moving) {
        return (Verdict::Progressing, RankSet::default());
    }
    (Verdict::Stalled, job.ranks_where(|observation| observation.may_proceed == Some(MayProceed::Suspended)))
}
