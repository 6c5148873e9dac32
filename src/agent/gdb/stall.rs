//! Decides whether a running rank is waiting, or polling in vain.
//!
//! Now and then the rank is paused for a look. If it is inside an MPI call, it is resumed only as far
//! as that call's return, so any later moment without a stop proves the same instance of the call.
//! Two looks that both find `MPI_Allreduce` would prove nothing.

use std::time::Duration;

use tokio::time::Instant;

use crate::symbols::{Backtrace, POLLING_CALLS};

const FIRST_LOOK: Duration = Duration::from_millis(300);
const SLOWEST_LOOK: Duration = Duration::from_secs(1);

/// One instance of a blocking call.
#[derive(Clone, Copy)]
struct Call {
    since: Duration,
    /// It has lasted `hang_after`. Were this read off the clock, the time could run out between the
    /// rank's report and the choice of its next deadline, and nobody would hear of it.
    is_long: bool,
}

pub struct StallWatch {
    hang_after: Duration,
    /// The time in which the rank has run under this goal. Pauses do not count.
    ran: Duration,
    resumed: Option<Instant>,
    next_look: Duration,
    in_call: Option<Call>,
    /// When it was first and last seen in a polling call, with no other call seen between.
    polls: Option<(Duration, Duration)>,
    /// Before the last look, the kernel had it wait for a lock, a pipe or a child.
    pub is_blocked: bool,
}

impl StallWatch {
    pub fn new(hang_after: Duration) -> Self {
        let next_look = FIRST_LOOK.max(hang_after / 15).min(hang_after);
        Self {
            hang_after,
            ran: Duration::ZERO,
            resumed: None,
            next_look,
            in_call: None,
            polls: None,
            is_blocked: false,
        }
    }

    fn now(&self) -> Duration {
        self.ran + self.resumed.map_or(Duration::ZERO, |resumed| resumed.elapsed())
    }

    pub fn note_resume(&mut self) {
        self.resumed.get_or_insert_with(Instant::now);
    }

    pub fn note_stop(&mut self) {
        self.ran = self.now();
        self.resumed = None;
    }

    /// When to look next, or when the rank will count as waiting.
    pub fn deadline(&self) -> Option<Instant> {
        let due = self.in_call.map_or(self.next_look, |call| call.since + self.hang_after);
        (!self.is_waiting()).then_some(self.resumed? + due.saturating_sub(self.ran))
    }

    /// Call when the deadline has come.
    pub fn note_deadline(&mut self) {
        self.in_call.iter_mut().for_each(|call| call.is_long = true);
        self.put_off();
    }

    fn put_off(&mut self) {
        let now = self.now();
        self.next_look = now + (now / 4).clamp(FIRST_LOOK, SLOWEST_LOOK);
    }

    /// Takes in a look at the stopped rank. Returns whether to catch its next polling call: a loop
    /// that sleeps between polls is hardly ever seen inside one.
    pub fn look(&mut self, stack: &Backtrace) -> bool {
        let now = self.now();
        self.put_off();
        match &stack.communication {
            Some((_, name)) if POLLING_CALLS.contains(&name.as_str()) => {
                self.in_call = None;
                self.polls = Some((self.polls.map_or(now, |(first, _)| first), now));
                false
            }
            Some(_) => {
                self.in_call.get_or_insert(Call { since: now, is_long: false });
                self.polls = None;
                false
            }
            None => {
                self.in_call = None;
                self.polls = self.polls.filter(|&(_, last)| now - last < 2 * SLOWEST_LOOK);
                true
            }
        }
    }

    pub fn note_return(&mut self) {
        self.in_call = None;
        self.put_off();
    }

    /// It is at work inside its call, whose time therefore starts again.
    pub fn note_work(&mut self) {
        self.in_call = self.in_call.map(|_| Call { since: self.now(), is_long: false });
        self.put_off();
    }

    /// Its calls are known to return, so it needs no look.
    pub fn note_progress(&mut self) {
        self.polls = None;
    }

    /// Whether the rank may run only as far as the return of the call that it is in.
    pub fn is_in_call(&self) -> bool {
        self.in_call.is_some()
    }

    /// Differs from one instance of a call to the next.
    pub fn instance(&self) -> Option<Duration> {
        self.in_call.map(|call| call.since)
    }

    pub fn is_waiting(&self) -> bool {
        self.in_call.is_some_and(|call| call.is_long)
    }

    pub fn is_polling(&self) -> bool {
        self.polls.is_some_and(|(first, last)| last - first >= self.hang_after)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deadline_that_has_passed_unseen_still_stands() {
        let mut watch = StallWatch::new(Duration::ZERO);
        let in_barrier = Backtrace { communication: Some((0, "MPI_Barrier".to_owned())), ..Backtrace::default() };
        for _ in 0..2 {
            watch.look(&in_barrier);
            watch.note_resume();
            assert!(watch.deadline().is_some() && !watch.is_waiting());
            watch.note_deadline();
            assert!(watch.deadline().is_none() && watch.is_waiting());
            watch.note_stop();
            watch.note_return();
        }
    }
}
