//! Gathers the evidence for `why` and `queues`, and hands it to `diagnose`.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::core::Session;
use super::startup;
use super::values;
use crate::diagnose::{self, Job};
use crate::model::{
    ByRank, Cause, Conduct, Diagnosis, Pending, RankSet, Sighting, Situation, Standing, State, Verdict,
};
use crate::transport::Contact;
use crate::wire::{Answer, Operation, Query};

/// Between the two looks at ranks that are known to have waited for `--hang-after` already.
const CONFIRMATION: Duration = Duration::from_millis(250);
/// An unattended job is asked when its time is up, and Slurm gives little more.
const LAST_WORDS: Duration = Duration::from_secs(2);
/// Within this time an agent learns that a rank has died.
const OBITUARY: Duration = Duration::from_secs(2);

pub type Sightings = Vec<(Sighting, RankSet)>;

/// Every first look is over before any second one begins, so ranks that are stuck were so at one time.
async fn sight(session: &mut Session, ranks: &RankSet, window: Option<Duration>) -> Sightings {
    if let Some(at_least) = window {
        let hard =
            session.ask_ranks(ranks, Operation::Watch).await.ranks_where(|outcome| *outcome == Ok(Answer::NeedsGdb));
        if !hard.is_empty() {
            session.ask_ranks(&hard, Operation::StartGdb).await;
            session.ask_ranks(&hard, Operation::Watch).await;
        }
        let id = session
            .fleet
            .send(|_, node| node.ranks.overlaps(ranks).then_some(Query::Settle { at_least, everyone: true }));
        session.gather(id).await;
    }
    let outcomes = session.ask_ranks(ranks, Operation::Sight).await;
    let mut sightings: Sightings = outcomes
        .into_iter()
        .filter_map(
            |(outcome, ranks)| {
                if let Ok(Answer::Sighting(sighting)) = outcome { Some((*sighting, ranks)) } else { None }
            },
        )
        .collect();
    let seen: RankSet = sightings.iter().map(|(_, ranks)| ranks).sum();
    for (standing, ranks) in session.fleet.standings.iter() {
        let conduct = if standing.state() == State::Exited { Conduct::Finished } else { Conduct::Unseen };
        sightings.push((Sighting::new(standing.situation.clone(), conduct), ranks - &seen));
    }
    sightings.push((Sighting::new(Arc::new(Situation::bare(State::Exited)), Conduct::Finished), session.gone.clone()));
    sightings.retain(|(_, ranks)| !ranks.is_empty());
    sightings
}

fn is_over(session: &Session) -> bool {
    session.fleet.standings.iter().any(|(standing, _)| matches!(standing.state(), State::Crashed | State::Lost))
}

/// Of a job that is over, one look tells all. A job may also end while it is watched.
async fn watch(session: &mut Session, window: Duration) -> Sightings {
    if !is_over(session) {
        let sightings = sight(session, &session.fleet.alive(), Some(window)).await;
        if sightings.iter().any(|(sighting, _)| sighting.conduct == Conduct::Unseen && sighting.detail.is_none()) {
            session.pump_while(Instant::now() + OBITUARY, |session| !is_over(session)).await;
        }
        if !is_over(session) {
            return sightings;
        }
    }
    sight(session, &session.fleet.alive(), None).await
}

fn size(session: &Session) -> u32 {
    session.job.as_ref().map_or(0, |job| job.size)
}

fn judge(session: &Session, sightings: &Sightings) -> Diagnosis {
    diagnose::diagnose(&Job::new(sightings, size(session)), &session.first_crash)
}

/// A rank that has entered or left a call between the looks may be on its way into the hang.
fn is_unsettled(sightings: &Sightings) -> bool {
    let some = |conduct: Conduct| sightings.iter().any(|(sighting, _)| sighting.conduct == conduct);
    (some(Conduct::Entered) || some(Conduct::Returning)) && (some(Conduct::Stuck) || !some(Conduct::Returning))
}

/// Of the whole job, whatever the focus.
pub async fn why(session: &mut Session) -> Result<Diagnosis, String> {
    if session.observes {
        startup::take(session, &session.fleet.all.clone(), true).await.map_err(|error| format!("{error:#}"))?;
    }
    let ranks = session.fleet.alive();
    let may_enter = session.fleet.ranks_where(|standing| {
        standing.state() == State::Running
            || (standing.state() == State::Stopped && standing.situation.mpi_call.is_some())
    });
    let window = match session.options.hang_after {
        _ if may_enter.is_empty() => CONFIRMATION,
        hang_after if session.options.unattended => hang_after.min(LAST_WORDS),
        hang_after => hang_after,
    };
    session.notices.progress(format!("watching the ranks for {:.1} s", window.as_secs_f64()));
    let mut sightings = watch(session, window).await;
    let mut diagnosis = judge(session, &sightings);
    if !is_over(session) && diagnosis.verdict != Verdict::Deadlock && is_unsettled(&sightings) {
        sightings = watch(session, window).await;
        diagnosis = judge(session, &sightings);
    }
    session.notices.progress(String::new());
    if session.is_cancelled() {
        return Err("interrupted".to_owned());
    }
    let is_blind = |(sighting, unseen): &&(Sighting, RankSet)| sighting.conduct == Conduct::Unseen && *unseen == ranks;
    if let Some((blind, _)) = sightings.iter().find(is_blind).filter(|_| !is_over(session)) {
        return Err(format!(
            "cannot look at {}: {}",
            ranks.named(),
            blind.detail.as_deref().unwrap_or("no answer came")
        ));
    }
    if let Some(rank) = diagnosis.suspects.first().filter(|_| diagnosis.verdict == Verdict::Crash) {
        diagnosis.variables = values::readable(session, &RankSet::one(rank), Operation::Locals).await;
    }
    if session.observes {
        let places = sightings.iter().map(|(sighting, ranks)| (Situation::clone(&sighting.situation), ranks.clone()));
        session.observed = places.collect();
    }
    session.ending.trouble |= if session.observes {
        diagnosis.verdict != Verdict::Progressing
    } else {
        diagnosis.verdict == Verdict::Deadlock
    };
    session.diagnosis = Some((session.fleet.standings.clone(), diagnosis.clone()));
    Ok(diagnosis)
}

/// While a command waits. With `stalled_only`, ranks that are at work are not disturbed.
pub async fn check(session: &mut Session, stalled_only: bool) -> Option<Diagnosis> {
    let stalled = session.fleet.ranks_where(Standing::is_stalled);
    let ranks = if stalled_only { stalled.clone() } else { session.fleet.alive() };
    let sightings = sight(session, &ranks, Some(CONFIRMATION)).await;
    // So short a watch says nothing of a rank that has not waited for long.
    let has_waited =
        |(sighting, ranks): &(Sighting, RankSet)| sighting.conduct != Conduct::Stuck || (ranks - &stalled).is_empty();
    let is_current = stalled == session.fleet.ranks_where(Standing::is_stalled) && sightings.iter().all(has_waited);
    is_current.then(|| judge(session, &sightings))
}

/// The pending operations of `focus`, and the ranks whose operations cannot be known, with the reason.
pub async fn queues(session: &mut Session, focus: &RankSet) -> Result<(Vec<Pending>, Vec<(String, RankSet)>), String> {
    let sightings = sight(session, &session.fleet.alive(), None).await;
    let excuse = |sighting: &Sighting| match (&sighting.situation.cause, sighting.situation.state) {
        (_, State::Exited) => Some("it has exited".to_owned()),
        _ if sighting.situation.is_killed() => Some("it was killed".to_owned()),
        (Some(Cause::Other(why)), State::Lost) => Some(why.clone()),
        _ => sighting.ledger.as_ref().err().cloned(),
    };
    let unknown = sightings.iter().filter_map(|(sighting, ranks)| Some((excuse(sighting)?, ranks & focus)));
    let unknown = unknown.collect::<ByRank<String>>();
    if let Some((why, _)) = unknown.iter().next().filter(|_| unknown.ranks() == *focus) {
        let cure = if why.contains("recorder") {
            ". `pdbg run` and `pdbg exec` record MPI calls from MPI_Init on"
        } else {
            ""
        };
        return Err(format!("the queues cannot be known: {why}{cure}"));
    }
    Ok((diagnose::queues(&Job::new(&sightings, size(session)), focus), unknown.by_lowest_rank()))
}
