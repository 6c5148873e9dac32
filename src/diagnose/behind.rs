//! A hint where nothing is proved: the ranks that have come least far in the program.

use itertools::Itertools;

use super::job::Job;
use crate::model::{Behind, Milestone, Observation, RankSet};

pub fn of<'a>(job: &Job<'a>) -> Option<Behind<'a>> {
    let outermost = |observation: &'a Observation| observation.place.stack.frames.last().map(|frame| &frame.function);
    let all = job.observations.iter().filter(|(observation, _)| !observation.milestones.is_empty()).collect_vec();
    all.iter().map(|(observation, _)| outermost(observation)).all_equal().then_some(())?;
    let (mut last, mut passes) = (all.clone(), None);
    for index in 0.. {
        let at = |entry: &&'a (Observation, RankSet)| entry.0.milestones.get(index);
        let Some(line) = last.iter().map(|entry| Some(at(entry)?.line())).min().flatten() else { break };
        last.retain(|entry| at(entry).is_some_and(|milestone| milestone.line() == line));
        if last.iter().any(|entry| matches!(at(entry), Some(Milestone::Loop { .. }))) {
            let pass = |entry: &&'a (Observation, RankSet)| {
                if let Milestone::Loop { pass, .. } = at(entry)? { pass.as_ref() } else { None }
            };
            // The lines of a loop tell nothing without its pass.
            let Some(known) = last.iter().map(pass).collect::<Option<Vec<_>>>() else { break };
            let (least, most) = known.into_iter().minmax_by_key(|pass| pass.order).into_option()?;
            passes = passes.or((least.order < most.order).then_some((least, most)));
            last.retain(|entry| pass(entry).is_some_and(|own| own.order == least.order));
        }
    }
    let ranks: RankSet = last.iter().map(|(_, ranks)| ranks).sum();
    (last.len() < all.len()).then(|| Behind { place: ranks.first().and_then(|rank| job.place_of(rank)), ranks, passes })
}
