//! Gives ranks their gdbs when a command first needs them.

use tokio::time::Instant;

use super::core::{ANSWER_PATIENCE, Session};
use super::fleet::Fleet;
use crate::job::slurm;
use crate::model::{RankSet, State};
use crate::transport::Contact;
use crate::wire::{Query, ToAgent};

/// Tells the agents the job's memory limit, which their gdbs must not pass.
pub async fn announce_memory_limit(session: &mut Session) {
    let allocation = session.allocation.as_ref().filter(|_| session.options.checks_memory);
    let Some(id) = allocation.map(|allocation| allocation.id.clone()) else { return };
    if let Ok(Some(grant)) = session.pump_during(slurm::memory_grant(&id)).await {
        session.fleet.broadcast(&ToAgent::Limit(grant));
    }
}

/// Returns when all of `ranks` have one: a rank that moved sooner would busy-wait, and starve the
/// gdbs that are still starting.
pub async fn start(session: &mut Session, ranks: &RankSet) -> Result<(), String> {
    let lacking = |fleet: &Fleet| {
        ranks
            & &fleet.ranks_where(|standing| {
                matches!(standing.state(), State::Stopped | State::Running) && !standing.has_gdb
            })
    };
    let wanted = lacking(&session.fleet);
    if wanted.is_empty() {
        return Ok(());
    }
    announce_memory_limit(session).await;
    let id = session
        .fleet
        .send(|_, node| node.ranks.overlaps(&wanted).then(|| Query::StartGdbs { ranks: &node.ranks & &wanted }));
    let (mut left, mut progress) = (u64::MAX, Instant::now());
    while !session.fleet.is_answered(id) && !session.is_cancelled() {
        if std::mem::replace(&mut left, lacking(&session.fleet).len()) != left {
            session.notices.progress(format!("starting gdb: {} of {}", wanted.len() - left, wanted.len()));
            progress = Instant::now();
        }
        if !session.pump(Some(session.last_sign_since(progress) + ANSWER_PATIENCE)).await {
            break;
        }
    }
    session.notices.progress(String::new());
    let answers = session.fleet.close(id);
    match session.fleet.refusal(&answers) {
        Some(why) => Err(format!(
            "{why}. Choose a smaller focus first, such as `focus {}`, or start pdbg with --no-memory-check",
            wanted.first().unwrap_or(0)
        )),
        None if session.is_cancelled() => Err("interrupted".to_owned()),
        None => Ok(()),
    }
}
