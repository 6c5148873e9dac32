//! The commands that read values.

use std::time::Duration;

use indexmap::IndexMap;

use super::execution::Execution;
use crate::model::{Body, RankSet, State, Statistics, Variable};
use crate::session::asking::ask_ranks;
use crate::session::state::Session;
use crate::wire::rank_requests::{Call, Members, Print, Sample, Show, Summarise};
use crate::wire::{NamedValue, RankRequest};

/// How long `call` waits for its function, unless `--timeout` says otherwise.
const CALL_PATIENCE: Duration = Duration::from_secs(10);

pub fn variables(answers: Vec<(NamedValue, RankSet)>) -> Vec<Variable> {
    let mut variables: IndexMap<String, Variable> = IndexMap::new();
    for (NamedValue { name, expression, value }, ranks) in answers {
        let variable = variables.entry(name.clone()).or_insert(Variable { name, values: Vec::new(), expression: None });
        variable.expression = variable.expression.take().or(expression);
        variable.values.push((value, ranks));
    }
    variables.into_values().collect()
}

pub async fn print(execution: &mut Execution<'_>, expression: String, format: Option<char>) -> Result<Body, String> {
    // It may assign.
    execution.session.front_end.invalidate_values();
    execution.values(Print { expression, format }).await.map(Body::Values)
}

pub async fn listed(
    execution: &mut Execution<'_>,
    request: impl RankRequest<Answer = NamedValue>,
) -> Result<Body, String> {
    Ok(Body::Variables(variables(execution.ask(request).await?.answers)))
}

/// The displayed expressions, in the ranks of the focus that hold still.
pub async fn displays(execution: &mut Execution<'_>) -> Vec<Variable> {
    let session = &mut *execution.session;
    let expressions = session.selection.displays().to_vec();
    if expressions.is_empty() {
        return Vec::new();
    }
    let still = &session.ranks.held() | &session.ranks.in_state(State::Waiting);
    let mut shown = variables(ask_ranks(session, &(&still & &execution.focus), Show { expressions }).await.answers);
    shown.sort_by_key(|variable| {
        session.selection.displays().iter().position(|expression| *expression == variable.name)
    });
    shown
}

pub async fn display(execution: &mut Execution<'_>, expression: Option<String>) -> Result<Body, String> {
    let Some(expression) = expression else { return Ok(Body::Variables(displays(execution).await)) };
    let values = execution.values(Print { expression: expression.clone(), format: None }).await?;
    if values.iter().any(|(value, _)| value.is_ok()) {
        execution.session.selection.display(expression);
        execution.session.front_end.invalidate_values();
    }
    Ok(Body::Values(values))
}

pub fn undisplay(session: &mut Session, which: Option<&str>) -> Result<Body, String> {
    session.selection.undisplay(which)?;
    session.front_end.invalidate_values();
    Ok(Body::Done)
}

pub async fn statistics(execution: &mut Execution<'_>, expression: String) -> Result<Body, String> {
    let summaries =
        execution.ask(Summarise { expression }).await?.answers.into_iter().map(|(summary, ranks)| (*summary, ranks));
    Ok(Body::Statistics(Box::new(Statistics::of(&summaries.collect::<Vec<_>>()))))
}

/// In the lowest rank of the focus.
pub async fn view(
    execution: &mut Execution<'_>,
    expression: String,
    origin: (u64, u64),
    planes: Vec<u64>,
) -> Result<Body, String> {
    execution.focus = execution.focus.first().into_iter().collect();
    let grid = execution.ask(Sample { expression, origin, planes }).await?.answers.pop();
    grid.map(|(grid, _)| Body::Grid(grid)).ok_or_else(|| execution.why_nobody())
}

/// In one rank of each of the first few groups that hold still: a name means something else at each place.
pub async fn members(execution: &mut Execution<'_>, expression: String) -> Body {
    const GROUPS: usize = 8;
    let groups = execution.session.groups(&(&execution.focus & &execution.session.ranks.held()));
    let one = groups.iter().take(GROUPS).filter_map(|group| group.ranks.first()).collect();
    let names = ask_ranks(execution.session, &one, Members { expression: expression.clone() }).await.answers;
    Body::Members(expression, names.into_iter().map(|(name, _)| name).collect())
}

pub async fn call(execution: &mut Execution<'_>, expression: String) -> Result<Body, String> {
    let patience = execution.session.options.timeout.unwrap_or(CALL_PATIENCE);
    let values = execution.values(Call { expression, patience }).await;
    execution.session.front_end.invalidate_values();
    values.map(Body::Values)
}
