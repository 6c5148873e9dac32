//! Rank sets that depend on the session: states, hosts, names and divergence.

use super::execution::Execution;
use crate::model::{Body, RankSet, Selector, Term, truth};
use crate::wire::rank_requests::Print;

fn members(execution: &Execution<'_>, selector: &Selector) -> Result<RankSet, String> {
    let session = &*execution.session;
    selector.evaluate(session.ranks.all(), |term| match term {
        Term::State(state) => Ok(session.ranks.in_state(*state)),
        Term::Host(hosts) => session.nodes.ranks_on(hosts),
        Term::Name(name) => {
            session.selection.set_named(name).cloned().ok_or_else(|| {
                format!("there is no rank set named '{name}'; `sets` lists the names, or try all, diverged, or a state such as stopped")
            })
        }
        _ => {
            let groups = session.groups(&execution.focus);
            Ok(&groups.iter().filter(|group| group.diverged).map(|group| &group.ranks).sum::<RankSet>() - session.selection.expected())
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

pub fn focus(execution: &mut Execution<'_>, selector: Option<&Selector>) -> Result<Body, String> {
    if let Some(selector) = selector {
        let ranks = evaluate(execution, selector)?;
        execution.session.selection.set_focus(ranks);
        execution.session.source_files.set_continuation(None);
    }
    Ok(Body::Focus(execution.session.selection.focus().clone()))
}

pub fn expect(execution: &mut Execution<'_>, selector: Option<&Selector>) -> Result<Body, String> {
    if let Some(selector) = selector {
        let ranks = members(execution, selector)?;
        execution.session.selection.set_expected(ranks);
    }
    Ok(Body::Expected(execution.session.selection.expected().clone()))
}

pub fn define(execution: &mut Execution<'_>, name: String, selector: &Selector) -> Result<Body, String> {
    let ranks = members(execution, selector)?;
    execution.session.selection.define_set(name.clone(), ranks.clone());
    Ok(Body::Set(name, ranks))
}

pub async fn define_if(execution: &mut Execution<'_>, name: String, condition: String) -> Result<Body, String> {
    let mut chosen = RankSet::default();
    for (text, ranks) in execution.ask(Print { expression: condition.clone(), format: None }).await?.answers {
        if truth(&text)
            .ok_or_else(|| format!("{condition} is neither true nor false in {}, but {text:.60}", ranks.named()))?
        {
            chosen |= &ranks;
        }
    }
    define(execution, name, &Selector::exactly(chosen))
}
