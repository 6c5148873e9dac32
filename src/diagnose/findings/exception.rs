//! Python ranks whose scripts an exception has ended.

use crate::diagnose::job::Job;
use crate::diagnose::waits::Waits;
use crate::model::{ByRank, CrashDetail, Finding, Observation, RankSet, Verdict};

pub fn find(job: &Job<'_>, _: &Waits<'_>, _: Verdict) -> Vec<Finding> {
    let raised = |(observation, ranks): &(Observation, RankSet)| match &observation.crash {
        Some(CrashDetail::Exception { text, .. }) => {
            Some(((text.clone(), observation.place.frame().cloned()), ranks.clone()))
        }
        _ => None,
    };
    let alike = job.observations.iter().filter_map(raised).collect::<ByRank<_>>().by_lowest_rank();
    alike
        .into_iter()
        .map(|((text, site), ranks)| Finding::Exception { ranks, text, site: site.map(Into::into) })
        .collect()
}
