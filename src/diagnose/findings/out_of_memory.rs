//! Ranks that the kernel has killed for memory.

use crate::diagnose::job::Job;
use crate::diagnose::waits::Waits;
use crate::model::{CrashDetail, Finding, Observation, RankSet, Verdict};

pub fn find(job: &Job<'_>, _: &Waits<'_>, _: Verdict) -> Vec<Finding> {
    let finding = |(observation, ranks): &(Observation, RankSet)| match observation.crash {
        Some(CrashDetail::OutOfMemory(sizes)) => Some(Finding::OutOfMemory {
            ranks: ranks.clone(),
            sizes,
            site: observation.place.frame().cloned().map(Into::into),
        }),
        _ => None,
    };
    // Each has a size of its own, and the largest tells enough.
    let all = job.observations.iter().filter_map(finding);
    all.max_by_key(|finding| if let Finding::OutOfMemory { sizes, .. } = finding { sizes.bytes } else { 0 })
        .into_iter()
        .collect()
}
