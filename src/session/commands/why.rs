//! Gathers the evidence for `why` and `queues`, and hands it to `diagnose`.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::{printed_exceptions, profiling, values};
use crate::diagnose::{self, Job};
use crate::model::{
    ByRank, Cause, CrashDetail, Diagnosis, MayProceed, NotRecorded, Observation, Pending, Progress, RankPlace, RankSet,
    State, Verdict,
};
use crate::report::{self, unknowns};
use crate::session::asking::{ask_nodes, ask_ranks, ask_ranks_at};
use crate::session::start::steps;
use crate::session::state::Session;
use crate::system;
use crate::transport::Contact;
use crate::wire::node_requests::Settle;
use crate::wire::rank_requests::{BeginObservation, EndObservation, Locals, StartGdb};

/// Between the two looks at ranks that are known to have waited for `--hang-after` already.
const CONFIRMATION: Duration = Duration::from_millis(250);
/// An unattended job is asked when its time is up, and Slurm gives little more.
const UNATTENDED_WINDOW: Duration = Duration::from_secs(2);
/// Within this time an agent learns that a rank has died.
const DEATH_NOTICE: Duration = Duration::from_secs(2);

type Observations = Vec<(Observation, RankSet)>;

/// Every first look is over before any second one begins, so ranks that are stuck were so at one time.
async fn observe(session: &mut Session, ranks: &RankSet, window: Option<Duration>) -> Observations {
    if let Some(at_least) = window {
        let need_gdb: RankSet =
            ask_ranks(session, ranks, BeginObservation {}).await.answers.iter().map(|(_, ranks)| ranks).sum();
        if !need_gdb.is_empty() {
            ask_ranks(session, &need_gdb, StartGdb {}).await;
            ask_ranks(session, &need_gdb, BeginObservation {}).await;
        }
        ask_nodes(session, Settle { at_least, everyone: true }, |node| node.ranks.overlaps(ranks)).await;
    }
    let answers = ask_ranks(session, ranks, EndObservation {}).await.answers;
    let mut observations: Observations =
        answers.into_iter().map(|(observation, ranks)| (*observation, ranks)).collect();
    let seen: RankSet = observations.iter().map(|(_, ranks)| ranks).sum();
    for (status, ranks) in session.ranks.statuses().iter() {
        let progress = if status.state() == State::Exited { Progress::Finished } else { Progress::Unseen };
        let crash = status.out_of_memory.map(CrashDetail::OutOfMemory);
        let failure = session
            .source
            .remains()
            .filter(|_| status.state() == State::Unknown)
            .map(|remains| format!("there is no {}", remains.noun()));
        observations
            .push((Observation { crash, failure, ..Observation::new(status.place.clone(), progress) }, ranks - &seen));
    }
    observations.push((
        Observation::new(Arc::new(RankPlace::bare(State::Exited)), Progress::Finished),
        session.ranks.gone().clone(),
    ));
    observations.retain(|(_, ranks)| !ranks.is_empty());
    observations
}

fn is_over(session: &Session) -> bool {
    session.ranks.statuses().iter().any(|(status, _)| matches!(status.state(), State::Crashed | State::Lost))
}

/// Of a job that is over, one look tells all. A job may also end while it is watched.
async fn watch(session: &mut Session, window: Duration) -> Observations {
    if !is_over(session) && session.source.remains().is_none() {
        let observations = observe(session, &session.ranks.alive(), Some(window)).await;
        if observations
            .iter()
            .any(|(observation, _)| observation.progress == Progress::Unseen && observation.failure.is_none())
        {
            session.pump_while(Instant::now() + DEATH_NOTICE, |session| !is_over(session)).await;
        }
        if !is_over(session) {
            return observations;
        }
    }
    observe(session, &session.ranks.alive(), None).await
}

fn judge(session: &Session, observations: &Observations) -> Diagnosis {
    let job = Job::new(observations, session.job.size());
    let mut analysis = diagnose::analyse(&job, session.ranks.first_crash());
    analysis.findings.splice(..0, session.faults.all(&analysis.suspects));
    let Some(remains) = session.source.remains() else { return report::explain(analysis) };
    // Only the recorder's times show that the calls of a dead job had stayed.
    analysis.is_unproved = analysis.verdict == Verdict::Deadlock && analysis.seconds.is_none();
    analysis.next_step = None;
    let mut diagnosis = report::explain(analysis);
    report::remains::conclude(&mut diagnosis, remains, system::local_time);
    diagnosis
}

fn any_is(observations: &Observations, progress: Progress) -> bool {
    observations.iter().any(|(observation, _)| observation.progress == progress)
}

/// A rank whose call is younger than a deadlock may have joined it, which only a watch can tell.
fn is_whole((observations, diagnosis): &(Observations, Diagnosis)) -> bool {
    diagnosis.verdict != Verdict::Deadlock
        || !(any_is(observations, Progress::Entered) || any_is(observations, Progress::Returning))
}

/// A rank that has entered or left a call between the looks may be on its way into the hang. And one that
/// only spins is seen copying by chance, now and then.
fn is_unsettled(observations: &Observations, verdict: Verdict) -> bool {
    let some = |progress: Progress| any_is(observations, progress);
    if verdict == Verdict::Deadlock {
        return some(Progress::Entered);
    }
    observations.iter().any(|(observation, _)| observation.may_proceed == Some(MayProceed::MovesData))
        || ((some(Progress::Entered) || some(Progress::Returning))
            && (some(Progress::Stuck) || !some(Progress::Returning)))
}

async fn start_observing(session: &mut Session) -> Result<(), String> {
    if session.source.is_observed() && session.ranks.statuses().is_empty() {
        steps::take(session, &session.ranks.all().clone(), true).await.map_err(|error| format!("{error:#}"))?;
    }
    Ok(())
}

/// Of a job that runs on, if one look is enough: the recorder shows a deadlock of long standing, or a rank has crashed.
async fn at_first_look(session: &mut Session) -> Option<(Observations, Diagnosis)> {
    if !session.source.is_observed() {
        return None;
    }
    let observations = observe(session, &session.ranks.alive(), None).await;
    let diagnosis = judge(session, &observations);
    let is_proved =
        diagnosis.verdict == Verdict::Deadlock && diagnosis.seconds.is_some() && diagnosis.outside_waits.is_empty();
    let has_raised =
        |(observation, _): &(Observation, RankSet)| matches!(observation.crash, Some(CrashDetail::Exception { .. }));
    (is_proved || (diagnosis.verdict == Verdict::Crash && observations.iter().any(has_raised)))
        .then_some((observations, diagnosis))
}

/// For `pdbg stacks --save`.
pub async fn without_watching(session: &mut Session) -> Option<Diagnosis> {
    start_observing(session).await.ok()?;
    Some(at_first_look(session).await?.1)
}

/// A line for a job in which most ranks mostly wait.
async fn imbalance(session: &mut Session, ranks: &RankSet) -> Option<String> {
    const BAD_PERCENT: f64 = 40.0;
    let found = profiling::take(session, ranks, Duration::from_secs(1)).await.0?.imbalance?;
    (found.waiting.0 > BAD_PERCENT)
        .then(|| format!("\n{} `pdbg profile` says more.", report::profile::holding_up(&found)))
}

/// Of the whole job, whatever the focus.
pub async fn why(session: &mut Session) -> Result<Diagnosis, String> {
    if let Some(snapshot) = session.source.snapshot() {
        return Ok(snapshot
            .diagnosis
            .clone()
            .ok_or("this snapshot holds only stacks; `pdbg why --save FILE` saves a verdict too")?);
    }
    if let Some(before) = session.job.before_time_limit().and_then(|snapshot| snapshot.diagnosis.clone()) {
        return Ok(before);
    }
    start_observing(session).await?;
    let ranks = session.ranks.alive();
    let may_enter = session.ranks.matching(|status| {
        status.state() == State::Running || (status.state() == State::Stopped && status.place.is_in_communication())
    });
    let window = match session.options.hang_after {
        _ if may_enter.is_empty() => CONFIRMATION,
        hang_after if session.options.unattended => hang_after.min(UNATTENDED_WINDOW),
        hang_after => hang_after,
    };
    let is_dead = session.source.remains().is_some();
    let (mut observations, mut diagnosis) = match at_first_look(session).await.filter(is_whole) {
        Some(both) => both,
        None => {
            session.notices.progress(if is_dead || is_over(session) {
                String::new()
            } else {
                format!("watching the ranks for {:.1} s", window.as_secs_f64())
            });
            let mut observations = watch(session, window).await;
            let mut diagnosis = judge(session, &observations);
            if !is_over(session) && !is_dead && is_unsettled(&observations, diagnosis.verdict) {
                observations = watch(session, window).await;
                diagnosis = judge(session, &observations);
            }
            (observations, diagnosis)
        }
    };
    let may_have_raised = diagnosis.verdict == Verdict::Deadlock || (is_dead && diagnosis.verdict != Verdict::Crash);
    if may_have_raised && printed_exceptions::add(session, &mut observations).await {
        diagnosis = judge(session, &observations);
    }
    let may_wait = ranks.len() > 1 && observations.iter().any(|(observation, _)| observation.uses_mpi());
    if diagnosis.verdict == Verdict::Progressing && session.source.is_observed() && may_wait {
        diagnosis.explanation += &imbalance(session, &ranks).await.unwrap_or_default();
    }
    session.notices.progress(String::new());
    if session.is_cancelled() {
        return Err("interrupted".to_owned());
    }
    let is_blind =
        |(observation, unseen): &&(Observation, RankSet)| observation.progress == Progress::Unseen && *unseen == ranks;
    if let Some((blind, _)) = observations.iter().find(is_blind).filter(|_| !is_over(session)) {
        return Err(format!(
            "cannot look at {}: {}",
            ranks.named(),
            blind.failure.as_deref().unwrap_or("no answer came")
        ));
    }
    if let Some(rank) = diagnosis
        .suspects
        .first()
        .filter(|&rank| diagnosis.verdict == Verdict::Crash && !printed_exceptions::ended(&observations).contains(rank))
    {
        diagnosis.variables = values::variables(
            ask_ranks_at(session, &RankSet::one(rank), &[], Locals { only_arguments: false }).await.answers,
        );
    }
    if session.source.is_observed() {
        session.source.note_places(
            observations
                .iter()
                .map(|(observation, ranks)| (RankPlace::clone(&observation.place), ranks.clone()))
                .collect(),
        );
        session.note_trouble(diagnosis.verdict != Verdict::Progressing);
    }
    session.note_trouble(diagnosis.verdict == Verdict::Deadlock);
    session.keep_diagnosis(diagnosis.clone());
    Ok(diagnosis)
}

/// While a command waits. With `stalled_only`, ranks that are at work are not disturbed.
pub async fn check(session: &mut Session, stalled_only: bool) -> Option<Diagnosis> {
    let stalled = session.ranks.stalled();
    let ranks = if stalled_only { session.ranks.stalled_or_blocked() } else { session.ranks.alive() };
    let observations = observe(session, &ranks, Some(CONFIRMATION)).await;
    // So short a watch says nothing of a rank that has not waited for long.
    let has_waited = |(observation, ranks): &(Observation, RankSet)| {
        observation.progress != Progress::Stuck || (ranks - &stalled).is_empty()
    };
    let is_current = stalled == session.ranks.stalled() && observations.iter().all(has_waited);
    is_current.then(|| judge(session, &observations))
}

/// The pending operations of `focus`, and the ranks whose operations cannot be known, with the reason.
pub async fn queues(session: &mut Session, focus: &RankSet) -> Result<(Vec<Pending>, Vec<(String, RankSet)>), String> {
    if let Some(snapshot) = session.source.snapshot() {
        return Ok((
            snapshot.queues.clone()?.into_iter().filter(|operation| focus.contains(operation.rank)).collect(),
            Vec::new(),
        ));
    }
    let observations = observe(session, &session.ranks.alive(), None).await;
    let excuses = |words: fn(&NotRecorded) -> String| -> ByRank<String> {
        let excuse = |observation: &Observation| match (&observation.place.cause, observation.place.state) {
            (_, State::Exited) => Some("it has exited".to_owned()),
            _ if observation.place.is_killed() => Some("it was killed".to_owned()),
            (Some(Cause::Other(why)), State::Lost | State::Unknown) => Some(why.clone()),
            _ => observation.ledger.as_ref().err().map(words),
        };
        observations.iter().filter_map(|(observation, ranks)| Some((excuse(observation)?, ranks & focus))).collect()
    };
    let unknown = excuses(unknowns::not_recorded);
    if let Some((why, _)) = excuses(unknowns::no_queues).into_iter().next().filter(|_| unknown.ranks() == *focus) {
        return Err(format!("the queues cannot be known: {why}"));
    }
    Ok((diagnose::queues(&Job::new(&observations, session.job.size()), focus), unknown.by_lowest_rank()))
}
