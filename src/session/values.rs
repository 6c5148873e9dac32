//! The commands that read values, beyond a plain `print`.

use std::time::Duration;

use indexmap::IndexMap;

use super::core::Session;
use super::execution::Execution;
use crate::model::{Body, RankSet, State, Statistics, Variable};
use crate::wire::{Answer, Operation};

/// How long `call` waits for its function, unless `--timeout` says otherwise.
const CALL_PATIENCE: Duration = Duration::from_secs(10);

fn variables(answers: impl IntoIterator<Item = (Answer, RankSet)>) -> Vec<Variable> {
    let mut variables: IndexMap<String, Variable> = IndexMap::new();
    for (answer, ranks) in answers {
        if let Answer::Variable { name, expression, value } = answer {
            let variable =
                variables.entry(name.clone()).or_insert(Variable { name, values: Vec::new(), expression: None });
            variable.expression = variable.expression.take().or(expression);
            variable.values.push((value, ranks));
        }
    }
    variables.into_values().collect()
}

/// The variables that `ranks` give. Ranks that fail are left out without a word.
pub async fn readable(session: &mut Session, ranks: &RankSet, operation: Operation) -> Vec<Variable> {
    let outcomes = session.ask_ranks(ranks, operation).await.by_lowest_rank();
    variables(outcomes.into_iter().filter_map(|(outcome, ranks)| Some((outcome.ok()?, ranks))))
}

pub async fn listed(execution: &mut Execution<'_>, operation: Operation) -> Result<Body, String> {
    Ok(Body::Variables(variables(execution.ask(operation).await?)))
}

/// The displayed expressions, in the ranks of the focus that hold still.
pub async fn displays(execution: &mut Execution<'_>) -> Vec<Variable> {
    let session = &mut *execution.session;
    if session.displays.is_empty() {
        return Vec::new();
    }
    let still = session
        .fleet
        .ranks_where(|standing| matches!(standing.state(), State::Stopped | State::Crashed | State::Waiting));
    let mut shown = readable(session, &(&still & &execution.focus), Operation::Show(session.displays.clone())).await;
    shown.sort_by_key(|variable| session.displays.iter().position(|expression| *expression == variable.name));
    shown
}

pub async fn display(execution: &mut Execution<'_>, expression: Option<String>) -> Result<Body, String> {
    let Some(expression) = expression else { return Ok(Body::Variables(displays(execution).await)) };
    let values = execution.values(Operation::Print { expression: expression.clone(), format: None }).await?;
    if values.iter().any(|(value, _)| value.is_ok()) && !execution.session.displays.contains(&expression) {
        execution.session.displays.push(expression);
        execution.session.invalidate_values();
    }
    Ok(Body::Values(values))
}

pub fn undisplay(session: &mut Session, which: Option<String>) -> Result<Body, String> {
    let displays = &mut session.displays;
    match which {
        None => displays.clear(),
        Some(which) => {
            let index = displays
                .iter()
                .position(|known| *known == which)
                .or_else(|| which.parse::<usize>().ok()?.checked_sub(1));
            displays.remove(
                index
                    .filter(|&index| index < displays.len())
                    .ok_or_else(|| format!("{which} is not displayed; `display` lists what is"))?,
            );
        }
    }
    session.invalidate_values();
    Ok(Body::Done)
}

pub async fn statistics(execution: &mut Execution<'_>, expression: String) -> Result<Body, String> {
    let summary = |(answer, ranks): (Answer, RankSet)| {
        if let Answer::Summary(summary) = answer { Some((*summary, ranks)) } else { None }
    };
    let summaries: Vec<_> =
        execution.ask(Operation::Summarise(expression)).await?.into_iter().filter_map(summary).collect();
    Ok(Body::Statistics(Box::new(Statistics::of(&summaries))))
}

/// In the lowest rank of the focus.
pub async fn view(execution: &mut Execution<'_>, expression: String, origin: (u64, u64)) -> Result<Body, String> {
    execution.focus = execution.focus.first().into_iter().collect();
    match execution.ask(Operation::Sample { expression, origin }).await?.pop() {
        Some((Answer::Grid(grid), _)) => Ok(Body::Grid(grid)),
        _ => Err(execution.why_nobody()),
    }
}

pub async fn call(execution: &mut Execution<'_>, expression: String) -> Result<Body, String> {
    let patience = execution.session.options.timeout.unwrap_or(CALL_PATIENCE);
    let values = execution.values(Operation::Call { expression, patience }).await;
    execution.session.invalidate_values();
    values.map(Body::Values)
}

pub async fn threads(execution: &mut Execution<'_>) -> Result<Body, String> {
    let row =
        |(answer, ranks): (Answer, RankSet)| if let Answer::Thread(row) = answer { Some((row, ranks)) } else { None };
    let mut rows: Vec<_> = execution.ask(Operation::Threads).await?.into_iter().filter_map(row).collect();
    rows.sort_by_key(|(row, _)| row.number);
    Ok(Body::Threads(rows))
}
