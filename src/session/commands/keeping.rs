//! Sets breakpoints again, after `restart` or in a later session, on the lines where their code now is.

use super::execution::Execution;
use super::{breakpoints, comparing, listing};
use crate::model::{Body, BreakKind, Frame, LineAnchor, RankSet, count};
use crate::session::asking::ask_ranks;
use crate::session::kept::{Kept, KeptBreakpoint};
use crate::session::state::Session;
use crate::transport::Contact;
use crate::wire::rank_requests::{Break, Enable, Ignore};

/// The line's location now, or why it has none.
async fn follow(
    session: &mut Session,
    (path, anchor): &(String, LineAnchor),
) -> Result<(u32, Option<LineAnchor>), String> {
    let frame = Frame { path: Some(path.clone()), ..Frame::default() };
    match listing::source(session, &frame).await {
        // A program that was not built again still has the old lines.
        Ok(text) if !listing::is_newer_than_program(session, path).await => {
            let gone = || {
                format!("its line of code, {}:{}, is gone", path.rsplit('/').next().unwrap_or_default(), anchor.line)
            };
            anchor.find(&text).map(|line| (line, LineAnchor::of(&text, line))).ok_or_else(gone)
        }
        _ => Ok((anchor.line, Some(anchor.clone()))),
    }
}

/// In a job that was launched again. A watchpoint's place in memory is gone.
pub async fn after_restart(session: &mut Session) {
    for old in session.breakpoints.all() {
        let (number, mut request, mut line) =
            (old.number, old.request, session.breakpoints.line_of(old.number).cloned());
        if let (Ok(line), Some(path)) = (request.location.parse(), old.resolved.and_then(|place| place.path)) {
            request.location = Frame::gdb_location(&path, line);
        }
        let mut moved = None;
        if let Some((path, anchor)) = line.clone() {
            match follow(session, &(path.clone(), anchor.clone())).await {
                Ok((now, new_anchor)) => {
                    moved =
                        (now != anchor.line).then(|| format!("{}:{now}", path.rsplit('/').next().unwrap_or_default()));
                    request.location = Frame::gdb_location(&path, now);
                    line = new_anchor.map(|anchor| (path, anchor));
                    moved.iter().for_each(|place| {
                        session
                            .notices
                            .warn(format!("breakpoint {number} follows its code from line {} to {place}", anchor.line))
                    });
                }
                Err(why) => {
                    session.breakpoints.remove(number);
                    session.notices.warn(format!("breakpoint {number} is deleted: {why}"));
                    continue;
                }
            }
        }
        let ranks = if request.kind.is_watch() { RankSet::default() } else { &old.ranks & session.ranks.all() };
        if let BreakKind::Trace(expressions) = &request.kind {
            comparing::prepare(session, number, &request, &ranks).await.unwrap_or_else(|why| session.notices.warn(why));
            session.traces.add(number, expressions, &ranks);
        }
        let set = ask_ranks(session, &ranks, Break { number, request }).await;
        session.traces.confirm(number, !set.succeeded.is_empty(), session.job.size());
        breakpoints::take_back(session, number, &(&ranks - &set.succeeded));
        session.breakpoints.set_line(number, line);
        if set.succeeded.is_empty() {
            session.breakpoints.remove(number);
            session.notices.warn(format!("breakpoint {number} cannot be set in the new job, and is deleted"));
        }
        if !old.enabled {
            session.tell_ranks(&set.succeeded, Enable { numbers: vec![number], enabled: false });
        }
        if let Some(count) = session.breakpoints.ignore_count(number) {
            session.tell_ranks(&set.succeeded, Ignore { number, count });
        }
        if let Some(entry) = session.breakpoints.get_mut(number) {
            (entry.ranks, entry.hits, entry.tested) = (set.succeeded, 0, 0);
            entry.resolved = set.answers.into_iter().next().map(|(place, _)| place);
            entry.request.location = moved.unwrap_or(entry.request.location.clone());
        }
    }
}

/// What the last session has left, as it was before this one stored anything.
fn earlier(session: &mut Session) -> Result<Kept, String> {
    let program = session.job.executable().ok_or("there is no program")?;
    session.breakpoints.earlier.get_or_insert_with(|| Kept::load(&program)).clone()
}

/// `2 breakpoints and 1 display`, if the last session has left any.
pub fn offer(session: &mut Session) -> Result<Body, String> {
    let Kept { breakpoints, displays, .. } = earlier(session)?;
    let parts =
        [(breakpoints.len(), "breakpoint"), (displays.len(), "display")].into_iter().filter(|&(number, _)| number > 0);
    session.breakpoints.are_kept = true;
    Ok(Body::Note(parts.map(|(number, noun)| count(number as u64, noun)).collect::<Vec<_>>().join(" and ")))
}

/// Once the earlier ones were offered. A file that cannot be read is never overwritten.
pub fn store(session: &mut Session) {
    let Some(program) = session.job.executable().filter(|_| session.breakpoints.are_kept) else { return };
    let breakpoints = session.breakpoints.all().into_iter().filter(|breakpoint| !breakpoint.request.kind.is_watch());
    let breakpoints = breakpoints.map(|breakpoint| KeptBreakpoint {
        line: session.breakpoints.line_of(breakpoint.number).cloned(),
        ranks: (breakpoint.ranks != *session.ranks.all()).then(|| breakpoint.ranks.to_string()),
        request: breakpoint.request,
        enabled: breakpoint.enabled,
    });
    if let Err(why) = Kept::new(session.selection.displays().to_vec(), breakpoints.collect()).store(&program) {
        session.breakpoints.are_kept = false;
        session.notices.warn(format!("the breakpoints are not kept for the next session: {why}"));
    }
}

pub async fn restore(execution: &mut Execution<'_>) -> Result<Body, String> {
    let kept = earlier(execution.session)?;
    if kept.is_empty() {
        return Err(
            "no breakpoints or displays are left from an earlier session on the screen with this program".to_owned()
        );
    }
    execution.session.breakpoints.earlier = Some(Ok(Kept::new(Vec::new(), Vec::new())));
    kept.displays.into_iter().for_each(|expression| execution.session.selection.display(expression));
    execution.session.front_end.invalidate_values();
    for breakpoint in kept.breakpoints {
        let location = breakpoint.request.location.clone();
        if let Err(why) = set_again(execution, breakpoint).await {
            execution.session.notices.warn(format!("the breakpoint at {location} is not set: {why}"));
        }
    }
    Ok(Body::Breakpoints(execution.session.breakpoints.all()))
}

async fn set_again(
    execution: &mut Execution<'_>,
    KeptBreakpoint { mut request, enabled, ranks, line }: KeptBreakpoint,
) -> Result<(), String> {
    if let Some(line) = &line {
        request.location = Frame::gdb_location(&line.0, follow(execution.session, line).await?.0);
    }
    execution.focus = execution.session.ranks.all().clone();
    if let Some(ranks) = ranks {
        execution.focus = super::sets::evaluate(execution, &ranks.parse()?)?;
    }
    match breakpoints::add(execution, request).await? {
        Body::Breakpoint(new) if !enabled => breakpoints::enable(execution, vec![new.number], false).await.map(drop),
        _ => Ok(()),
    }
}
