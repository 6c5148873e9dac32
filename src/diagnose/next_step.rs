//! For a stalled job: how to get more evidence.

use super::job::Job;
use crate::model::{CallKind, NextStep, Progress, State, Unknown};

pub fn of_stalled(job: &Job<'_>, has_doubtful_calls: bool) -> NextStep {
    let unrecorded =
        job.ranks_where(|observation| observation.progress == Progress::Stuck && !observation.is_recorded());
    let unseen = job.ranks_where(|observation| observation.progress == Progress::Unseen);
    let with_wildcards = job.ranks_where(|observation| {
        observation.ledger.iter().flat_map(|ledger| &ledger.channels).any(|channel| channel.peer.is_none())
    });
    let calls = || job.observations.iter().flat_map(|(observation, _)| observation.calls.iter());
    match () {
        () if !unseen.is_empty() => NextStep::SeeWholeJob(unseen.len()),
        () if job.ranks_where(|observation| observation.place.state == State::Exited) == job.all => NextStep::Nothing,
        () if job.ranks_where(|observation| observation.progress == Progress::Stuck).is_empty() => {
            NextStep::CheckOutside
        }
        () if calls().any(|call| call.kind() == CallKind::Gpu) => NextStep::CheckGpu,
        () if calls().all(|call| call.kind() != CallKind::Mpi)
            && job.ranks_where(|observation| observation.may_proceed.is_some()).is_empty() =>
        {
            NextStep::CheckCollective
        }
        () if calls().any(|call| call.unknown == Some(Unknown::Launcher)) => NextStep::CheckLauncher,
        () if has_doubtful_calls && unrecorded.is_empty() => NextStep::CompareArguments,
        () if has_doubtful_calls => NextStep::Record,
        () if job.observations.iter().any(|(observation, _)| observation.may_proceed.is_some()) => NextStep::WaitLonger,
        () if !with_wildcards.is_empty() && calls().any(|call| call.transfers.len() > 1) => {
            NextStep::PrintWildcardSource(with_wildcards)
        }
        () => NextStep::CheckNetwork { is_recorded: unrecorded.is_empty() },
    }
}
