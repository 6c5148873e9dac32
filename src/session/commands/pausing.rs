//! Stops ranks, or only looks where they are.

use std::time::Duration;

use tokio::time::Instant;

use crate::model::{RankSet, State};
use crate::session::asking::ask_ranks;
use crate::session::state::Session;
use crate::wire::rank_requests::{Look, Stop};

pub const STOP_PATIENCE: Duration = Duration::from_secs(8);

/// Stops `ranks`, and waits for that even after Ctrl-C.
pub async fn stop(session: &mut Session, ranks: &RankSet) {
    // Not just those known to move: an order to move may still be on its way.
    let asked = session.send_to_ranks(ranks, &[], &Stop {}.into());
    let deadline = Instant::now() + STOP_PATIENCE;
    while !session.front_end.is_quitting() && !session.nodes.is_answered(&asked) && session.pump(Some(deadline)).await {
    }
    session.nodes.close(asked);
}

/// Brings the places of running ranks up to date.
pub async fn look(session: &mut Session, focus: &RankSet) {
    let running = focus & &session.ranks.in_state(State::Running);
    if !running.is_empty() {
        ask_ranks(session, &running, Look {}).await;
    }
}
