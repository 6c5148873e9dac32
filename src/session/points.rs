//! The commands that set and manage breakpoints, watchpoints and traces.

use super::core::Session;
use super::execution::Execution;
use super::listing;
use crate::model::{Body, BreakKind, BreakRequest, Frame, RankSet};
use crate::transport::Contact;
use crate::wire::{Answer, Operation};

fn place_among(answers: impl IntoIterator<Item = Answer>) -> Option<Frame> {
    answers.into_iter().find_map(|answer| if let Answer::Location(place) = answer { place } else { None })
}

pub async fn add(execution: &mut Execution<'_>, mut request: BreakRequest) -> Result<Body, String> {
    let mut breakpoint = execution.session.breakpoints.add(request.clone(), execution.focus.clone());
    let number = breakpoint.number;
    if request.kind != BreakKind::Watch {
        request.location = listing::qualified(execution.session, &execution.focus, request.location);
    }
    let answers = execution.ask(Operation::Break { number, request }).await;
    let answers = answers.inspect_err(|_| execution.session.breakpoints.withdraw(number))?;
    breakpoint.ranks = answers.iter().map(|(_, ranks)| ranks).sum();
    breakpoint.resolved = place_among(answers.into_iter().map(|(answer, _)| answer));
    if let Some(entry) = execution.session.breakpoints.get_mut(number) {
        entry.ranks = &entry.ranks & &breakpoint.ranks;
        entry.resolved = breakpoint.resolved.clone().or(entry.resolved.take());
    }
    Ok(Body::Breakpoint(breakpoint))
}

pub async fn delete(execution: &mut Execution<'_>, numbers: Vec<u32>) -> Result<Body, String> {
    let (numbers, ranks) = execution.session.breakpoints.select(numbers)?;
    execution.session.ask_ranks(&ranks, Operation::Delete(numbers.clone())).await;
    numbers.into_iter().for_each(|number| execution.session.breakpoints.remove(number));
    Ok(Body::Done)
}

pub async fn enable(execution: &mut Execution<'_>, numbers: Vec<u32>, enabled: bool) -> Result<Body, String> {
    let (numbers, ranks) = execution.session.breakpoints.select(numbers)?;
    execution.ask_quietly(&ranks, Operation::Enable { numbers: numbers.clone(), enabled }).await;
    for number in numbers {
        execution.session.breakpoints.get_mut(number).into_iter().for_each(|breakpoint| breakpoint.enabled = enabled);
    }
    Ok(Body::Done)
}

pub async fn ignore(execution: &mut Execution<'_>, number: u32, count: u64) -> Result<Body, String> {
    let (_, ranks) = execution.session.breakpoints.select(vec![number])?;
    execution.ask_quietly(&ranks, Operation::Ignore { number, count }).await;
    Ok(Body::Note(format!(
        "each rank passes over the next {} of breakpoint {number}",
        crate::model::count(count, "hit")
    )))
}

/// Sets the breakpoints in a job that was launched again. A watchpoint's place in memory is gone.
pub async fn restore(session: &mut Session) {
    for old in session.breakpoints.all() {
        let (number, mut request) = (old.number, old.request);
        if let (Ok(line), Some(path)) = (request.location.parse(), old.resolved.and_then(|place| place.path)) {
            request.location = Frame::gdb_location(&path, line);
        }
        let ranks = if request.kind == BreakKind::Watch { RankSet::default() } else { &old.ranks & &session.fleet.all };
        let outcomes = session.ask_ranks(&ranks, Operation::Break { number, request }).await;
        let ranks = outcomes.ranks_where(Result::is_ok);
        if ranks.is_empty() {
            session.breakpoints.remove(number);
            session.notices.warn(format!("breakpoint {number} cannot be set in the new job, and is deleted"));
        } else if !old.enabled {
            session.ask_ranks(&ranks, Operation::Enable { numbers: vec![number], enabled: false }).await;
        }
        if let Some(entry) = session.breakpoints.get_mut(number) {
            (entry.ranks, entry.hits, entry.resolved) =
                (ranks, 0, place_among(outcomes.into_iter().filter_map(|(outcome, _)| outcome.ok())));
        }
    }
}
