//! Rank sets that depend on the session: states, hosts, names and divergence.

use super::execution::Execution;
use super::startup;
use crate::model::{Body, RankSet, Selector, Term, truth};
use crate::wire::{Answer, Operation};

fn members(execution: &Execution<'_>, selector: &Selector) -> Result<RankSet, String> {
    let session = &*execution.session;
    selector.evaluate(&session.fleet.all, |term| match term {
        Term::State(state) => Ok(session.fleet.in_state(*state)),
        Term::Host(hosts) => startup::ranks_on(session, hosts),
        Term::Name(name) => {
            let known = session.sets.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
            known.map(|(_, ranks)| ranks.clone()).ok_or_else(|| {
                format!("there is no rank set named '{name}'; `sets` lists the names, or try all, diverged, or a state such as stopped")
            })
        }
        _ => {
            let groups = session.groups(&execution.focus);
            Ok(&groups.iter().filter(|group| group.diverged).map(|group| &group.ranks).sum::<RankSet>() - &session.expected)
        }
    })
}

/// For a command to act on.
pub fn evaluate(execution: &Execution<'_>, selector: &Selector) -> Result<RankSet, String> {
    let ranks = members(execution, selector)?;
    if ranks.is_empty() {
        Err("that set holds no rank just now; `status` shows the groups".to_owned())
    } else {
        Ok(ranks)
    }
}

pub fn expect(execution: &mut Execution<'_>, selector: Option<&Selector>) -> Result<Body, String> {
    if let Some(selector) = selector {
        execution.session.expected = members(execution, selector)?;
    }
    Ok(Body::Expected(execution.session.expected.clone()))
}

pub fn define(execution: &mut Execution<'_>, name: String, selector: &Selector) -> Result<Body, String> {
    let ranks = members(execution, selector)?;
    execution.session.sets.retain(|(known, _)| !known.eq_ignore_ascii_case(&name));
    execution.session.sets.push((name.clone(), ranks.clone()));
    Ok(Body::Set(name, ranks))
}

pub async fn define_if(execution: &mut Execution<'_>, name: String, condition: String) -> Result<Body, String> {
    let mut chosen = RankSet::default();
    for (answer, ranks) in execution.ask(Operation::Print { expression: condition.clone(), format: None }).await? {
        let Answer::Text(text) = answer else { continue };
        if truth(&text)
            .ok_or_else(|| format!("{condition} is neither true nor false in {}, but {text:.60}", ranks.named()))?
        {
            chosen |= &ranks;
        }
    }
    define(execution, name, &Selector::exactly(chosen))
}
