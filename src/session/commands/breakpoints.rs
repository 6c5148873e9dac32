//! The commands that set and manage breakpoints, watchpoints and traces.

use super::execution::Execution;
use super::{comparing, listing};
use crate::model::{Body, BreakKind, BreakRequest, LineAnchor, RankSet, count};
use crate::session::asking::ask_ranks;
use crate::session::state::Session;

use crate::wire::rank_requests::{Break, Delete, Enable, Ignore};

/// A rank that has not answered in time may yet set the breakpoint, and must not keep what no list shows.
pub fn take_back(session: &mut Session, number: u32, ranks: &RankSet) {
    session.tell_ranks(ranks, Delete { numbers: vec![number] });
}

pub async fn add(execution: &mut Execution<'_>, mut request: BreakRequest) -> Result<Body, String> {
    let mut breakpoint = execution.session.breakpoints.add(request.clone(), execution.focus.clone());
    let number = breakpoint.number;
    let prepared = comparing::prepare(execution.session, number, &request, &execution.focus).await;
    prepared.inspect_err(|_| execution.session.breakpoints.withdraw(number))?;
    if !request.kind.is_watch() && request.kind != BreakKind::FloatError {
        request.location = listing::qualified(execution.session, &execution.focus, request.location);
    }
    let traced = if let BreakKind::Trace(expressions) = &request.kind { Some(expressions.clone()) } else { None };
    traced.iter().for_each(|expressions| execution.session.traces.add(number, expressions, &execution.focus));
    let set = match execution.ask(Break { number, request }).await {
        _ if execution.session.is_cancelled() => Err("interrupted; no breakpoint was set".to_owned()),
        set => set,
    };
    breakpoint.ranks = set.as_ref().map(|set| set.succeeded.clone()).unwrap_or_default();
    take_back(execution.session, number, &(&execution.focus - &breakpoint.ranks));
    execution.session.traces.confirm(number, set.is_ok(), execution.session.job.size());
    let places = set.inspect_err(|_| execution.session.breakpoints.withdraw(number))?.answers;
    breakpoint.resolved = places.into_iter().next().map(|(place, _)| place);
    if let Some(entry) = execution.session.breakpoints.get_mut(number) {
        entry.ranks = &entry.ranks & &breakpoint.ranks;
        entry.resolved = breakpoint.resolved.clone().or(entry.resolved.take());
    }
    let is_on_line = breakpoint.request.location.rsplit(':').next().is_some_and(|line| line.parse::<u32>().is_ok());
    let may_be_set_again = execution.session.job.request().is_some() || execution.session.breakpoints.are_kept;
    if let Some(place) = breakpoint.resolved.as_ref().filter(|_| is_on_line && may_be_set_again) {
        let anchor =
            listing::source(execution.session, place).await.ok().and_then(|text| LineAnchor::of(&text, place.line?));
        execution.session.breakpoints.set_line(number, place.path.clone().zip(anchor));
    }
    if breakpoint.request.kind == BreakKind::FloatError && execution.session.job.is_python() {
        let advice = "`catch fpe` sees only your compiled extensions; `numpy.seterr(all=\"raise\")` in the script makes NumPy stop too";
        execution.session.notices.warn_of(breakpoint.ranks.clone(), advice.to_owned());
    }
    Ok(Body::Breakpoint(breakpoint))
}

pub async fn delete(execution: &mut Execution<'_>, numbers: Vec<u32>) -> Result<Body, String> {
    let (numbers, ranks) = execution.session.breakpoints.select(numbers)?;
    ask_ranks(execution.session, &ranks, Delete { numbers: numbers.clone() }).await;
    numbers.into_iter().for_each(|number| execution.session.breakpoints.remove(number));
    Ok(Body::Done)
}

pub async fn enable(execution: &mut Execution<'_>, numbers: Vec<u32>, enabled: bool) -> Result<Body, String> {
    let (numbers, ranks) = execution.session.breakpoints.select(numbers)?;
    execution.ask_quietly(&ranks, Enable { numbers: numbers.clone(), enabled }).await;
    for number in numbers {
        execution.session.breakpoints.get_mut(number).into_iter().for_each(|breakpoint| breakpoint.enabled = enabled);
    }
    Ok(Body::Done)
}

pub async fn ignore(execution: &mut Execution<'_>, number: u32, hits: u64) -> Result<Body, String> {
    let (_, ranks) = execution.session.breakpoints.select(vec![number])?;
    execution.ask_quietly(&ranks, Ignore { number, count: hits }).await;
    execution.session.breakpoints.set_ignore_count(number, hits);
    Ok(Body::Note(format!("each rank passes over the next {} of breakpoint {number}", count(hits, "hit"))))
}
