//! Puts the verdict together with all that supports it.

use itertools::Itertools;

use super::job::{Job, is_finished};
use super::waits::Waits;
use super::{behind, findings, fold, next_step, verdict};
use crate::model::{Analysis, End, Evidence, Finding, Observation, Progress, RankSet, Task, Verdict};

/// `first_crash` holds the ranks that are known to have crashed before any other.
pub fn analyse<'a>(job: &Job<'a>, first_crash: &RankSet) -> Analysis<'a> {
    let waits = Waits::of(job);
    let (verdict, suspects) = verdict::judge(job, &waits, first_crash);
    let (rows, findings) = (fold::rows(job, &waits), findings::all(job, &waits, verdict));
    // A finding that takes sides knows better than the shape of the graph, if it is the only one.
    let culprits = findings
        .iter()
        .exactly_one()
        .ok()
        .filter(|_| matches!(verdict, Verdict::Deadlock | Verdict::Stalled))
        .and_then(Finding::culprits);
    let (suspects, faulty_line) = culprits.map_or((suspects, None), |(ranks, line)| (ranks, line.cloned()));
    let evidence_of = |observation: &Observation| match observation.is_recorded() {
        true => Some(Evidence::Recorded),
        false => observation.calls.iter().map(|call| call.evidence).max(),
    };
    let not_waiting = &job.all - &rows.iter().map(|row| &row.ranks).sum();
    let ends = match verdict {
        Verdict::Lost | Verdict::Crash | Verdict::Held | Verdict::Straggler => suspects.clone(),
        Verdict::Deadlock => &rows.iter().map(|row| &row.waits_for).sum::<RankSet>() & &job.ranks_where(is_finished),
        Verdict::Stalled => &not_waiting | &job.ranks_where(|observation| observation.may_proceed.is_some()),
        Verdict::Progressing => not_waiting,
    };
    let has_tasks = job.ranks_where(|observation| !observation.tasks.is_empty());
    let behind_holders = job.ranks_where(|observation| observation.tasks.iter().any(Task::needs_rank));
    let ends = match verdict {
        Verdict::Lost | Verdict::Crash => ends,
        Verdict::Deadlock => &ends | &(&has_tasks & &waits.deadlocked),
        _ => &ends | &behind_holders,
    };
    let described = |ranks: &RankSet| {
        let end = |(observation, ranks): (&'a Observation, RankSet)| End {
            observation,
            holders: ranks.first().map(|rank| waits.tasks.all_holders(rank)).unwrap_or_default(),
            ranks,
        };
        job.among(ranks).into_iter().map(end).collect()
    };
    let resting_on = match verdict {
        Verdict::Deadlock => &waits.deadlocked,
        Verdict::Stalled => &job.all,
        _ => &RankSet::default(),
    };
    let calls = resting_on.iter().flat_map(|rank| job.rank(rank).calls.iter()).filter(|call| call.unknown.is_some());
    let doubtful_calls: Vec<_> = calls.unique_by(|&call| (&call.name, &call.place, &call.unknown)).collect();
    let pollers =
        job.ranks_where(|observation| observation.progress == Progress::Polling && !observation.is_recorded());
    let places = suspects.iter().filter_map(|rank| job.place_of(rank)).filter(|place| place.location().is_some());
    let involved = match verdict {
        Verdict::Deadlock => waits.deadlocked.clone(),
        Verdict::Straggler => suspects.clone(),
        _ => job.all.clone(),
    };
    let is_there = |observation: &&Observation| !matches!(observation.progress, Progress::Unseen | Progress::Finished);
    Analysis {
        is_unproved: false,
        seconds: involved
            .iter()
            .map(|rank| job.rank(rank))
            .filter(is_there)
            .map(|observation| observation.seconds)
            .min()
            .flatten(),
        verdict,
        evidence: job
            .observations
            .iter()
            .filter_map(|(observation, _)| evidence_of(observation))
            .max()
            .unwrap_or(Evidence::Stacks),
        place: faulty_line.clone().or_else(|| job.place_of(suspects.first()?).cloned()),
        suspect_places: faulty_line
            .map_or_else(|| places.unique_by(|place| place.location()).take(3).cloned().collect(), |line| vec![line]),
        ends: described(&ends),
        bystanders: if matches!(verdict, Verdict::Lost | Verdict::Crash) {
            described(&(&job.all - &suspects))
        } else {
            Vec::new()
        },

        has_unrecorded_polls: pollers.overlaps(if matches!(verdict, Verdict::Progressing | Verdict::Stalled) {
            &job.all
        } else {
            &suspects
        }),
        next_step: (verdict == Verdict::Stalled && findings.is_empty())
            .then(|| next_step::of_stalled(job, !doubtful_calls.is_empty())),
        behind: (verdict == Verdict::Stalled && suspects.is_empty()).then(|| behind::of(job)).flatten(),
        doubtful_calls,
        findings,
        suspects,
        waits: rows,
        deadlocked: waits.deadlocked,
    }
}
