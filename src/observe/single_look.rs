//! What one look shows of a rank's progress. The recorder knows for how long the rank has been in its call, or outside MPI.

use super::moment::Moment;
use super::observation::{FirstLook, Interval, ReturnEvidence};
use crate::model::{Observation, Progress, RankPlace, State};

/// A loop that polls has begun a call within this time.
const POLLING_NANOSECONDS: i64 = 500_000_000;

/// Without the recorder's times, a dead rank is taken to be stuck in its calls, and a live one not.
pub fn single_look(now: &Moment<'_>, interval: &Interval) -> Observation {
    let seen = waits_in_single_look(now, interval);
    let Some(ages) = now.recorder.as_ref().ok().and_then(|recorder| recorder.ages()) else { return seen };
    let (hang_after, is_blocked) = (interval.hang_after.as_nanos() as i64, now.stacks.blocked().next().is_some());
    let is_moving = match seen.progress {
        Progress::Stuck | Progress::Polling => ages.of_wait(is_blocked) < hang_after,
        // It has been silent for as long before, and then gone on.
        Progress::Outside => ages.last_return < hang_after.max(ages.longest_silence.saturating_mul(2)),
        _ => false,
    };
    if !is_moving {
        return seen;
    }
    let place = RankPlace { state: State::Running, ..RankPlace::clone(&seen.place) };
    let place = if seen.crash.is_some() { seen.place.clone() } else { place.into() };
    Observation {
        ledger: seen.ledger,
        crash: seen.crash,
        seconds: seen.seconds,
        has_ended_script: seen.has_ended_script,
        ..Observation::new(place, Progress::Returning)
    }
}

/// However short they have been.
pub fn waits_in_single_look(now: &Moment<'_>, interval: &Interval) -> Observation {
    let ages = now.recorder.as_ref().ok().and_then(|recorder| recorder.ages());
    let is_blocked = now.stacks.blocked().next().is_some();
    let polls = ages.is_some_and(|ages| !is_blocked && ages.last_begun < ages.last_return.min(POLLING_NANOSECONDS));
    let first = if polls { FirstLook::at(now).before_its_polls() } else { FirstLook::at(now) };
    let is_dead = now.symbols.target.kernel().is_none();
    let stayed = first.blocked.iter().filter(|_| is_dead).map(|thread| (thread.id, ReturnEvidence::Exact));
    let stayed = stayed.collect();
    first.conclude(now, &Interval { stayed, ..interval.clone() })
}
