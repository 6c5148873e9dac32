//! `profile`: has the agents sample the ranks while those run.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::execution::Execution;
use super::pausing;
use crate::diagnose;
use crate::model::{Body, ByRank, Motion, Position, Profile, RankSet, State};
use crate::session::asking::ask_ranks;
use crate::session::state::Session;
use crate::transport::Contact;
use crate::wire::node_requests::SampleStacks;
use crate::wire::rank_requests::{Move, RunUntraced};

/// With the ranks that gave no sample, and why.
pub async fn take(session: &mut Session, ranks: &RankSet, span: Duration) -> (Option<Profile>, ByRank<String>) {
    /// For the files that the first look opens.
    const PATIENCE: Duration = Duration::from_secs(300);
    let key = session.job.key();
    session.notices.progress(format!("sampling the ranks for {} s", span.as_secs_f64()));
    let asked = session.nodes.send(SampleStacks { key, ranks: ranks.clone(), span }, |node| node.ranks.overlaps(ranks));
    session.pump_while(Instant::now() + span + PATIENCE, |session| !session.nodes.is_answered(&asked)).await;
    session.notices.progress(String::new());
    let answers = session.nodes.close(asked).answers;
    let nodes: Vec<_> =
        answers.into_iter().map(|(node, samples)| (session.nodes[node].host.name.clone(), samples)).collect();
    let mut failures: ByRank<String> = nodes.iter().flat_map(|(_, node)| node.failures.clone()).collect();
    let sampled: RankSet = nodes.iter().flat_map(|(_, node)| &node.ranks).map(|own| own.rank).collect();
    let why = if session.is_cancelled() { "interrupted" } else { "its node gave no answer" };
    failures.add(why.to_owned(), &(&(ranks - &sampled) - &failures.ranks()));
    (diagnose::profile(&nodes, span), failures)
}

/// Stopped ranks run for that time, and are stopped again.
pub async fn profile(execution: &mut Execution<'_>, span: Duration) -> Result<Body, String> {
    let ranks = execution.reachable(&execution.focus.clone());
    let session = &mut *execution.session;
    let stopped = &ranks & &session.ranks.in_state(State::Stopped);
    if !stopped.is_empty() {
        let with_gdb = &stopped & &session.ranks.matching(|status| status.has_gdb);
        ask_ranks(session, &with_gdb, Move { motion: Motion::Continue, skipped: Vec::new() }).await;
        ask_ranks(session, &(&stopped - &with_gdb), RunUntraced {}).await;
        session.selection.set_position(Position::default(), &stopped);
    }
    let (profile, failures) = take(session, &ranks, span).await;
    if !stopped.is_empty() {
        pausing::stop(session, &stopped).await;
    }
    execution.skipped.extend(failures);
    let profile = Arc::new(profile.ok_or_else(|| execution.why_nobody())?);
    execution.session.profile = Some(profile.clone());
    Ok(Body::Profile(profile))
}
