//! `where`: the merged stacks.

use super::execution::Execution;
use super::pausing;
use crate::model::{Body, ByRank, State};
use crate::session::asking::ask_nodes;
use crate::session::state::Session;
use crate::wire::node_requests::{ReadStacks, RunningStacks};
use crate::wire::rank_requests::AllStacks;

pub async fn stacks(execution: &mut Execution<'_>, all_threads: bool) -> Result<Body, String> {
    let (mut stacks, mut pause) = (ByRank::default(), None);
    if execution.session.source.is_observed() {
        let RunningStacks { places, threads, failures, longest_pause } =
            of_running_job(execution.session, all_threads).await;
        let own = places.iter().map(|(place, ranks)| (place.stack_with_call(), ranks.clone())).collect();
        (stacks, pause) = (if all_threads { threads } else { own }, Some(longest_pause));
        execution.skipped.extend(failures);
        execution.session.source.note_places(places.by_lowest_rank());
    } else if all_threads {
        stacks.extend(execution.ask_quietly(&execution.focus.clone(), AllStacks {}).await.answers);
    } else {
        pausing::look(execution.session, &execution.focus).await;
    }
    // A lost rank still has its last known stack.
    for group in execution.session.groups(&(&execution.focus - &stacks.ranks())) {
        let stack = group.place.stack_with_call();
        match group.place.state {
            State::Exited | State::Lost | State::Unknown if stack.frames.is_empty() => {
                drop(execution.reachable(&group.ranks))
            }
            _ => stacks.add(stack, &group.ranks),
        }
    }
    if stacks.is_empty() {
        Err(execution.why_nobody())
    } else {
        Ok(Body::Stacks { stacks: stacks.by_lowest_rank(), pause })
    }
}

/// One look at every rank, which then runs on.
pub async fn of_running_job(session: &mut Session, all_threads: bool) -> RunningStacks {
    let request = ReadStacks { key: session.job.key(), ranks: session.ranks.all().clone(), all_threads };
    let mut merged = RunningStacks::default();
    for (_, stacks) in ask_nodes(session, request, |node| !node.ranks.is_empty()).await.answers {
        merged.places.extend(stacks.places);
        merged.threads.extend(stacks.threads);
        merged.failures.extend(stacks.failures);
        merged.longest_pause = merged.longest_pause.max(stacks.longest_pause);
    }
    let silent = &(session.ranks.all() - &merged.places.ranks()) - &merged.failures.ranks();
    merged.failures.add("its node gave no answer".to_owned(), &silent);
    merged
}
