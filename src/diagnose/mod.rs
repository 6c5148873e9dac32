//! From what the agents saw to a verdict. No I/O.
//!
//! Whatever is unknown is taken in the job's favour. So `deadlock` means that under no reading of
//! the evidence can these ranks move again.

mod collective;
mod explain;
mod fold;
mod graph;
mod job;
mod messages;
mod queues;
mod suspects;
mod waits;

pub use job::Job;
pub use queues::queues;

use self::waits::Waits;
use crate::model::{Conduct, Diagnosis, Evidence, Leeway, RankSet, Sighting, State, Verdict};

/// `first_crash` holds the ranks that are known to have crashed before any other.
pub fn diagnose(job: &Job<'_>, first_crash: &RankSet) -> Diagnosis {
    let waits = Waits::of(job);
    let (verdict, suspects) = judge(job, &waits, first_crash);
    let evidence_of = |sighting: &Sighting| match sighting.ledger {
        Ok(_) => Some(Evidence::Recorded),
        Err(_) => sighting.calls.iter().map(|call| call.evidence).max(),
    };
    let evidence = job.sightings.iter().filter_map(|(sighting, _)| evidence_of(sighting)).max();
    let mut diagnosis = Diagnosis {
        verdict,
        evidence: evidence.unwrap_or(Evidence::Stacks),
        place: suspects.first().and_then(|rank| job.place_of(rank)).cloned(),
        suspects,
        explanation: String::new(),
        waits: fold::rows(job, &waits),
        ends: Vec::new(),
        variables: Vec::new(),
    };
    explain::explain(job, &waits, &mut diagnosis);
    diagnosis
}

fn judge(job: &Job<'_>, waits: &Waits<'_>, first_crash: &RankSet) -> (Verdict, RankSet) {
    let in_state = |state: State| job.ranks_where(|sighting| sighting.situation.state == state);
    let doing = |conduct: Conduct| job.ranks_where(|sighting| sighting.conduct == conduct);
    let (lost, crashed) = (in_state(State::Lost), in_state(State::Crashed));
    if !lost.is_empty() {
        return (Verdict::Lost, lost);
    }
    let failed = job.ranks_where(|sighting| sighting.situation.has_failed());
    let killed = job.ranks_where(|sighting| sighting.situation.is_killed());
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
    let held = &waits.awaited & &doing(Conduct::Held);
    if !held.is_empty() {
        return (Verdict::Held, held);
    }
    let outside = job.ranks_where(|sighting| {
        matches!(sighting.conduct, Conduct::Outside | Conduct::Polling)
            || matches!(sighting.leeway, Some(Leeway::Thread(_)))
    });
    let stragglers = &waits.awaited & &outside;
    if !stragglers.is_empty() {
        // A rank that polls is itself waiting, most likely for one that does not.
        let busy = &stragglers - &doing(Conduct::Polling);
        return (Verdict::Straggler, if busy.is_empty() { stragglers } else { busy });
    }
    let moving = &doing(Conduct::Returning) | &doing(Conduct::Entered);
    if doing(Conduct::Stuck).is_empty() || waits.awaited.overlaps(&moving) {
        return (Verdict::Progressing, RankSet::default());
    }
    (Verdict::Stalled, job.ranks_where(|sighting| matches!(sighting.leeway, Some(Leeway::Suspended(_)))))
}
