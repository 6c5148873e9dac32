//! The commands that choose a thread and a frame. The session keeps the choice, and names it in each read.

use super::execution::Execution;
use super::pausing;
use crate::model::{Body, ByRank, FrameChoice, Position};
use crate::session::selection::by_position;
use crate::wire::rank_requests::{ChooseThread, Threads};

pub async fn select(execution: &mut Execution<'_>, choice: FrameChoice) -> Result<Body, String> {
    pausing::look(execution.session, &execution.focus).await;
    // A snapshot has the stacks of ranks that were gone, too.
    let is_saved = execution.session.source.snapshot().is_some();
    let ranks = if is_saved { execution.focus.clone() } else { execution.reachable(&execution.focus.clone()) };
    let (session, mut chosen) = (&mut *execution.session, ByRank::default());
    for (position, ranks) in by_position(session.selection.positions(), &ranks) {
        for (status, its) in session.ranks.statuses().iter() {
            let (frames, ranks) = (&status.place.stack.frames, its & &ranks);
            match choice.apply(position.frame, frames.len()) {
                Ok(frame) => {
                    chosen.add((frame, frames[frame].clone()), &ranks);
                    session.selection.set_position(Position { frame, ..position }, &ranks);
                }
                Err(why) => execution.skipped.add(why, &ranks),
            }
        }
    }
    session.source_files.set_continuation(None);
    session.front_end.invalidate_values();
    if chosen.is_empty() { Err(execution.why_nobody()) } else { Ok(Body::Frames(chosen.by_lowest_rank())) }
}

pub async fn threads(execution: &mut Execution<'_>) -> Result<Body, String> {
    let mut rows = execution.ask(Threads {}).await?.answers;
    rows.sort_by_key(|(row, _)| row.number);
    Ok(Body::Threads(rows))
}

pub async fn choose_thread(execution: &mut Execution<'_>, number: u32) -> Result<Body, String> {
    let ranks = execution.ask(ChooseThread { number }).await?.succeeded;
    execution.session.selection.set_position(Position { thread: Some(number), frame: 0 }, &ranks);
    Ok(execution.groups(None))
}
