//! Looks for a deadlock while a command waits: soon after the stalled ranks have changed, and then
//! ever more rarely.

use std::time::Duration;

use tokio::time::Instant;

use super::why;
use crate::model::{Activity, Diagnosis, Event, RankSet, State, Verdict};
use crate::session::state::Session;

pub struct DeadlockPoller {
    /// At the last check: the ranks that may be in a deadlock, and those of them that are inside MPI.
    checked: RankSet,
    in_mpi: RankSet,
    last: Option<Instant>,
    pause: Duration,
    has_reported: bool,
}

impl DeadlockPoller {
    const SHORTEST: Duration = Duration::from_millis(500);
    const LONGEST: Duration = Duration::from_secs(30);

    pub fn new() -> Self {
        Self {
            checked: RankSet::default(),
            in_mpi: RankSet::default(),
            last: None,
            pause: Self::SHORTEST,
            has_reported: false,
        }
    }

    /// When to check next, if at all.
    pub fn due(&self, session: &Session) -> Option<Instant> {
        let stalled = session.ranks.stalled_or_blocked();
        let at_rest =
            session.ranks.matching(|status| status.activity == Activity::Idle && status.state() != State::Exited);
        let pause = if stalled == self.checked { self.pause } else { Self::SHORTEST };
        (!stalled.is_empty() && at_rest.is_empty()).then(|| self.last.map_or_else(Instant::now, |last| last + pause))
    }

    /// Gives the diagnosis of a deadlock. Of an unattended job it tells the first other trouble.
    pub async fn check(&mut self, session: &mut Session) -> Option<Diagnosis> {
        let stalled = session.ranks.stalled_or_blocked();
        self.pause = if stalled == self.checked { (self.pause * 2).min(Self::LONGEST) } else { Self::SHORTEST };
        // Ranks begin to count as waiting one by one, so other trouble is told only at a second check.
        let in_mpi = session.ranks.stalled();
        let reports = session.options.unattended && !self.has_reported && !in_mpi.is_empty() && in_mpi == self.in_mpi;
        (self.checked, self.in_mpi) = (stalled, in_mpi);
        let diagnosis = why::check(session, !reports).await;
        self.last = Some(Instant::now());
        match diagnosis? {
            diagnosis if diagnosis.verdict == Verdict::Deadlock => return Some(diagnosis),
            diagnosis if reports && matches!(diagnosis.verdict, Verdict::Straggler | Verdict::Stalled) => {
                self.has_reported = true;
                session.notices.event(Event::Diagnosis(Box::new(diagnosis)));
            }
            _ => {}
        }
        None
    }
}
