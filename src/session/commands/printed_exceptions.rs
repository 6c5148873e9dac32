//! Tells from a job's error output whether its Python ranks have come to `MPI_Finalize` by an exception.

use std::sync::Arc;

use itertools::Itertools;

use crate::model::{Cause, CrashDetail, Observation, RankPlace, RankSet, Stack, State};
use crate::session::asking::ask_nodes;
use crate::session::state::Session;
use crate::wire::node_requests::ReadErrors;

pub fn ended(observations: &[(Observation, RankSet)]) -> RankSet {
    observations.iter().filter(|(observation, _)| observation.has_ended_script).map(|(_, ranks)| ranks).sum()
}

/// Makes those ranks crashed, and says whether it has. A traceback does not name its rank, so each needs one.
pub async fn add(session: &mut Session, observations: &mut [(Observation, RankSet)]) -> bool {
    let count = ended(observations).len() as usize;
    if count == 0 {
        return false;
    }
    let request = ReadErrors { key: session.job.key(), job: session.job.slurm_id() };
    let outputs = ask_nodes(session, request, |_| true).await.answers.into_iter().flat_map(|(_, outputs)| outputs);
    let outputs = outputs.unique_by(|output| output.path.clone()).collect_vec();
    let printed =
        outputs.iter().flat_map(|output| output.exceptions.iter().map(move |exception| (&output.path, exception)));
    let Some((path, last)) = printed.clone().next_back().filter(|_| printed.count() >= count) else { return false };
    let frames = last.frames.iter().filter(|frame| frame.python_package().is_none()).cloned().collect();
    let (stack, cause) = (Stack { frames, cut: false }, Some(Cause::Other(Cause::EXCEPTION.to_owned())));
    for (observation, _) in observations.iter_mut().filter(|(observation, _)| observation.has_ended_script) {
        let place = RankPlace {
            state: State::Crashed,
            cause: cause.clone(),
            stack: stack.clone(),
            ..RankPlace::clone(&observation.place)
        };
        observation.place = Arc::new(place);
        observation.crash = Some(CrashDetail::Exception { text: last.text.clone(), printed_in: Some(path.clone()) });
    }
    true
}
