//! The commands that set ranks in motion, or stop them.

use super::execution::Execution;
use super::motion::MoveWait;
use super::pausing;
use super::{listing, values};
use crate::model::{Body, BreakKind, Motion, Position, Reason, Regrouping, regroupings};
use crate::session::state::Session;
use crate::wire::rank_requests::{Gdb, Move};

pub async fn move_ranks(
    execution: &mut Execution<'_>,
    motion: Motion,
    times: u32,
    background: bool,
) -> Result<Body, String> {
    let can_stop =
        || execution.session.breakpoints.all().iter().any(|point| !matches!(point.request.kind, BreakKind::Trace(_)));
    if let Some(lack) = execution.session.traces.lack().filter(|_| motion == Motion::Continue && !can_stop()) {
        return Err(lack);
    }
    // Where a longer run has split a group is not known.
    let is_step = matches!(motion, Motion::Next | Motion::Step) && times == 1;
    let before = execution.session.groups(execution.session.ranks.all());
    let motion = match motion {
        Motion::Advance(location) => Motion::Advance(listing::qualified(execution.session, &execution.focus, location)),
        Motion::Until(location) => {
            Motion::Until(location.map(|location| listing::qualified(execution.session, &execution.focus, location)))
        }
        other => other,
    };
    let mut body = repeat(execution, motion, times, background).await?;
    if let Body::Groups { reason: Some(_), groups, aftermath } = &mut body {
        aftermath.regroupings = regroupings(&before, groups);
        aftermath.regroupings.retain(|change| is_step || matches!(change, Regrouping::Rejoin { .. }));
        aftermath.displays = values::displays(execution).await;
    }
    Ok(body)
}

async fn repeat(execution: &mut Execution<'_>, motion: Motion, times: u32, background: bool) -> Result<Body, String> {
    execution.session.source_files.set_continuation(None);
    execution.session.stops.forget_crash_and_halt();
    execution.session.stops.take_finding();
    let (hits_before, mut body) = (execution.session.stops.hit_count(), Body::Done);
    for _ in 0..times {
        let wait = MoveWait::new(execution);
        let under_way = execution.focus.overlaps(&execution.session.ranks.stalled());
        let request = Move { motion: motion.clone(), skipped: execution.session.selection.skipped.clone() };
        let moved = execution.ask_quietly(&execution.focus.clone(), request).await.succeeded;
        execution.session.selection.set_position(Position::default(), &moved);
        if moved.is_empty() && !under_way && !execution.session.is_cancelled() {
            return if let Body::Done = body { Err(execution.why_nobody()) } else { Ok(body) };
        }
        if background {
            return Ok(execution.groups(None));
        }
        body = wait.finish(execution.session, &moved).await;
        if !matches!(body, Body::Groups { reason: Some(Reason::Stopped), .. })
            || execution.session.stops.hit_count() != hits_before
        {
            break;
        }
    }
    Ok(body)
}

pub fn skip(session: &mut Session, pattern: Option<String>) -> Body {
    let skipped = &mut session.selection.skipped;
    skipped.extend(pattern.filter(|pattern| !skipped.contains(pattern)));
    let own: String = skipped.iter().map(|pattern| format!("{pattern}, ")).collect();
    Body::Note(format!("step passes over {own}one-line accessors and libraries"))
}

pub fn unskip(session: &mut Session, pattern: Option<String>) -> Result<Body, String> {
    if let Some(unknown) = pattern.as_ref().filter(|pattern| !session.selection.skipped.contains(pattern)) {
        return Err(format!("{unknown} is not skipped; `skip` lists what is"));
    }
    session.selection.skipped.retain(|own| pattern.as_ref().is_some_and(|pattern| pattern != own));
    Ok(skip(session, None))
}

pub async fn interrupt(execution: &mut Execution<'_>) -> Body {
    pausing::stop(execution.session, &execution.focus).await;
    execution.groups(Some(Reason::Interrupted))
}

pub async fn wait(execution: &mut Execution<'_>) -> Body {
    MoveWait::new(execution).finish(execution.session, &execution.focus).await
}

/// A gdb command that resumes ranks is waited for like any other move.
pub async fn gdb(execution: &mut Execution<'_>, line: String) -> Result<Body, String> {
    let (moving, wait) = (execution.session.ranks.moving(), MoveWait::new(execution));
    let output = execution.values(Gdb { line }).await?;
    execution.session.front_end.invalidate_values();
    let resumed = &(&execution.focus & &execution.session.ranks.moving()) - &moving;
    Ok(if resumed.is_empty() { Body::GdbOutput(output) } else { wait.finish(execution.session, &resumed).await })
}
