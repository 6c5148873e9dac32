//! When the rounds of a profile come: one in each tick, at a random moment of it.
//!
//! Even ticks can fall into step with the program's loop. So can uneven ones that each count from the round before,
//! for many rounds on end.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

/// The length of a tick, in times the agent's processor time for a round, or the pauses of the quickest one. Where the
/// ranks use every core, a round costs them up to twice the former.
const REST: u32 = 125;
const SHORTEST_TICK: Duration = Duration::from_millis(10);
const FEWEST_ROUNDS: u32 = 25;

pub struct Pace {
    span: Duration,
    end: Instant,
    /// Of the last round's tick.
    tick_end: Instant,
    rounds: u32,
    spent: Duration,
    least_pause: Duration,
}

impl Pace {
    pub fn new(span: Duration) -> Self {
        let now = Instant::now();
        Self { span, end: now + span, tick_end: now, rounds: 0, spent: Duration::ZERO, least_pause: Duration::MAX }
    }

    pub fn note_round(&mut self, paused: Duration, processor_time: Duration) {
        self.rounds += 1;
        self.spent += processor_time;
        self.least_pause = self.least_pause.min(paused);
    }

    /// Most of a long pause is the wait for a core, which the rank has had anyway. And a tick that followed its own
    /// round would favour the places after cheap ones.
    fn tick(&self) -> Duration {
        let Some(mean) = self.spent.checked_div(self.rounds) else { return Duration::ZERO };
        (self.least_pause.max(mean) * REST).min(self.span / FEWEST_ROUNDS).max(SHORTEST_TICK)
    }

    /// Waits for the next round. False at the end.
    pub async fn is_due(&mut self) -> bool {
        let (start, tick) = (self.tick_end.max(Instant::now()), self.tick());
        self.tick_end = start + tick;
        let moment = start + tick.mul_f64(fastrand::f64());
        sleep_until(moment.min(self.end)).await;
        moment < self.end
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The moments of the rounds, if each takes this much of the agent's time.
    async fn moments(span: Duration, cost: Duration) -> Vec<Duration> {
        let (start, mut pace, mut moments) = (Instant::now(), Pace::new(span), Vec::new());
        while pace.is_due().await {
            moments.push(start.elapsed());
            pace.note_round(Duration::ZERO, cost);
        }
        assert_eq!(start.elapsed(), span);
        moments
    }

    #[tokio::test(start_paused = true)]
    async fn a_loop_as_long_as_a_tick_is_seen_at_unrelated_places() {
        fastrand::seed(1);
        let moments = moments(Duration::from_secs(100), Duration::from_millis(100) / REST).await;
        assert!((990..=1002).contains(&moments.len()), "{}", moments.len());
        let halves: Vec<bool> = moments.iter().map(|moment| moment.as_millis() % 100 < 50).collect();
        let changes = halves.windows(2).filter(|pair| pair[0] != pair[1]).count();
        assert!((450..550).contains(&changes), "{changes}");
    }

    #[tokio::test(start_paused = true)]
    async fn costly_rounds_are_still_enough() {
        assert!(moments(Duration::from_secs(5), Duration::from_secs(1)).await.len() >= FEWEST_ROUNDS as usize);
    }
}
