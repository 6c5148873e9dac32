//! Waits for moving ranks, and decides when and why to answer. MPI never hangs the prompt.

use std::time::Duration;

use itertools::Itertools;
use tokio::time::Instant;

use super::deadlock_poller::DeadlockPoller;
use super::execution::{Execution, ServeAside};
use super::pausing::{STOP_PATIENCE, look, stop};
use crate::model::{Activity, Aftermath, Body, Diagnosis, RankSet, Reason, Snapshot, State, Verdict};
use crate::report::text::tested;
use crate::session::handle::Task;
use crate::session::nodes::Asked;
use crate::session::state::Session;
use crate::transport::Contact;
use crate::wire::node_requests::Settle;

/// The least time that stalled ranks get to show that a partner's step has set them free.
const SETTLE: Duration = Duration::from_millis(200);
/// After this long, commands that do not move ranks are served while the wait goes on.
const ASIDES_AFTER: Duration = Duration::from_millis(400);

pub struct MoveWait {
    /// The ranks whose groups answer the command.
    focus: RankSet,
    awaited: RankSet,
    lost_before: RankSet,
    /// The query that gives stalled ranks their time, while nothing else has changed.
    settling: Option<(Asked<Settle>, RankSet)>,
    /// The ranks that were stalled before this command.
    stalled_before: RankSet,
    /// How many awaited ranks still move, and when that number last fell.
    last_stop: (u64, Instant),
    said_all_wait: bool,
    has_told_tests: bool,
    deadlock: Option<Box<Diagnosis>>,
    serve_aside: ServeAside,
}

impl MoveWait {
    /// Call before the ranks are told to move. Ranks that still wait in an earlier step are waited
    /// for too, since this command may be what sets them free.
    pub fn new(Execution { session, focus, serve_aside, .. }: &Execution<'_>) -> Self {
        let ranks = &session.ranks;
        let stepping = ranks.matching(|status| status.activity == Activity::Stepping && status.is_stalled());
        let stalled_before = ranks.stalled();
        let awaited = &stepping | &(focus & &stalled_before);
        let (focus, lost_before) = (focus | &stepping, ranks.in_state(State::Lost));
        Self {
            focus,
            awaited,
            lost_before,
            settling: None,
            stalled_before,
            last_stop: (0, Instant::now()),
            said_all_wait: false,
            has_told_tests: false,
            deadlock: None,
            serve_aside: *serve_aside,
        }
    }

    /// Waits for `moved`, and gives the answer.
    pub async fn finish(mut self, session: &mut Session, moved: &RankSet) -> Body {
        self.awaited |= moved;
        let mut reason = self.reason(session).await;
        session.tell_faults();
        session
            .traces
            .note_exits(&session.ranks.in_state(State::Exited), |number| session.breakpoints.is_enabled(number));
        let has_finding = session.stops.take_finding();
        if matches!(reason, Reason::Stopped | Reason::Blocked) && (has_finding || session.traces.has_difference()) {
            stop(session, &session.ranks.all().clone()).await;
            // Other ranks may have met the same on their way.
            session.tell_faults();
            session.stops.take_finding();
            session.stops.forget_crash_and_halt();
            reason = match has_finding {
                // A sanitizer has let a rank go on to its next error.
                true if self.awaited.overlaps(&session.ranks.in_state(State::Crashed)) => Reason::Crash,
                true => Reason::Finding,
                false => Reason::Differs,
            };
        }
        let difference = session.traces.take_difference().map(Box::new);
        if self.has_told_tests {
            session.notices.progress(String::new());
        }
        self.settling.take().into_iter().for_each(|(asked, _)| drop(session.nodes.close(asked)));
        // The ranks that explain the reason belong to the answer, also from outside the focus.
        match reason {
            Reason::Stopped => wait_for_launcher(session).await,
            Reason::Blocked => self.focus |= &session.ranks.in_state(State::Stopped),
            Reason::Deadlock => self.focus |= &self.deadlock.iter().map(|diagnosis| &diagnosis.suspects).sum(),
            Reason::Crash => self.focus |= &session.ranks.in_state(State::Crashed),
            Reason::Lost => self.focus |= &session.ranks.in_state(State::Lost),
            Reason::Differs | Reason::Finding => {
                self.focus = session.ranks.all().clone();
                wait_for_launcher(session).await;
            }
            Reason::Interrupted => stop(session, &(&self.focus | &self.awaited)).await,
            Reason::Timeout => look(session, &self.focus).await,
        }
        // A job may still crash, or be found in a deadlock, by itself.
        let is_killed =
            !session.ranks.matching(|status| status.place.is_killed() || status.state() == State::Lost).is_empty();
        if matches!(reason, Reason::Deadlock | Reason::Timeout) || (reason == Reason::Crash && !is_killed) {
            session.job.last_look = None;
        }
        session
            .note_trouble(matches!(reason, Reason::Deadlock | Reason::Lost | Reason::Timeout) || difference.is_some());
        Body::Groups {
            reason: Some(reason),
            groups: session.groups(&self.focus),
            aftermath: Aftermath { deadlock: self.deadlock, difference, ..Aftermath::default() },
        }
    }

    async fn reason(&mut self, session: &mut Session) -> Reason {
        let started = Instant::now();
        let timeout = session.timeout();
        let mut poller = DeadlockPoller::new();
        let asides_from = started + ASIDES_AFTER;
        let (mut loss_told_by, mut told_tests) = (None, session.breakpoints.tests());
        loop {
            if session.is_cancelled() {
                return Reason::Interrupted;
            }
            if session.stops.has_new_halt() || session.stops.has_new_crash() {
                return stop_everyone(session).await;
            }
            if session.traces.has_difference()
                && session.traces.is_decided(&(&session.ranks.moving() - &session.ranks.stalled()))
            {
                return Reason::Stopped;
            }
            if session.ranks.in_state(State::Lost) != self.lost_before {
                // The others get a moment to finish their step, but the user must hear of the loss.
                loss_told_by.get_or_insert(Instant::now() + Duration::from_secs(1));
            }
            let (now, tests) = (Instant::now(), session.breakpoints.tests());
            if now >= asides_from && tests != told_tests {
                session.notices.progress(
                    tests.iter().map(|&(number, times)| format!("breakpoint {number}: {}", tested(times))).join("; "),
                );
                (told_tests, self.has_told_tests) = (tests, true);
            }
            match self.judge(session) {
                Some(_) if loss_told_by.is_some() => return Reason::Lost,
                Some(reason) => return reason,
                None if loss_told_by.is_some_and(|by| now >= by) => return Reason::Lost,
                None if timeout.is_some_and(|timeout| now >= timeout) => return Reason::Timeout,
                None => {}
            }
            match session.front_end.next_task() {
                Some(Task::Command { command, .. }) if now >= asides_from && command.leaves() => {
                    return Reason::Interrupted;
                }
                Some(Task::Command { command, .. }) if now < asides_from || command.waits_for_ranks() => {}
                _ => {
                    if let Some(aside) = session.front_end.take_task() {
                        (self.serve_aside)(session, aside).await;
                        continue;
                    }
                }
            }
            let last_look = session.job.next_last_look().filter(|_| session.options.unattended).map(Instant::from_std);
            if last_look.is_some_and(|due| due <= now) {
                look_before_time_limit(session).await;
                continue;
            }
            let check = poller.due(session);
            if check.is_some_and(|due| due <= Instant::now()) {
                self.deadlock = poller.check(session).await.map(Box::new);
                if self.deadlock.is_some() {
                    return Reason::Deadlock;
                }
                continue;
            }
            let wake = [timeout, loss_told_by, check, last_look, Some(asides_from)]
                .into_iter()
                .flatten()
                .filter(|&at| at > now)
                .min();
            session.pump(wake).await;
        }
    }

    /// `None` while the ranks may still get somewhere.
    fn judge(&mut self, session: &mut Session) -> Option<Reason> {
        let (ranks, nodes) = (&session.ranks, &mut session.nodes);
        let moving = &self.awaited & &ranks.moving();
        if moving.is_empty() {
            return Some(Reason::Stopped);
        }
        if self.last_stop.0 != moving.len() {
            self.last_stop = (moving.len(), Instant::now());
        }
        let all_stalled = (&moving - &ranks.stalled()).is_empty();
        if let Some((asked, _)) = self.settling.take_if(|(_, ranks)| !all_stalled || *ranks != moving) {
            nodes.close(asked);
        }
        if !all_stalled {
            return None;
        }
        let held = ranks.held();
        if held.is_empty() && self.lost_before.is_empty() {
            let (waiting, polling) = (ranks.in_state(State::Waiting), ranks.matching(|status| status.polling));
            if &waiting | &polling == ranks.moving()
                && !session.options.unattended
                && !std::mem::replace(&mut self.said_all_wait, true)
            {
                let whom = if ranks.moving() == *ranks.all() { "every rank" } else { "every rank that still runs" };
                let doing = match ranks.matching(|status| status.place.mpi_call.is_some()).is_empty() {
                    true if polling.is_empty() => "waits",
                    _ if polling.is_empty() => "is inside an MPI call",
                    _ => "waits in MPI or polls",
                };
                session.notices.progress(format!("{whom} {doing}; Ctrl-C stops them"));
            }
            return None;
        }
        // A rank is still marked as waiting for a moment after its partner's message has come.
        let (asked, _) = self.settling.get_or_insert_with(|| {
            // Ranks leave a long call such as MPI_Init one by one, and the first to stop holds nobody.
            let rest = session.options.hang_after.saturating_sub(self.last_stop.1.elapsed());
            let at_least = if (&moving - &self.stalled_before).is_empty() { SETTLE } else { SETTLE.max(rest) };
            let asked = nodes.send(Settle { at_least, everyone: false }, |node| node.ranks.overlaps(&moving));
            (asked, moving.clone())
        });
        nodes.is_answered(asked).then_some(if held.is_empty() { Reason::Lost } else { Reason::Blocked })
    }
}

async fn look_before_time_limit(session: &mut Session) {
    let earlier = session.job.last_look.take().map(|(_, snapshot)| snapshot);
    let is_of_live_job = |snapshot: &Snapshot| {
        snapshot.diagnosis.as_ref().is_some_and(|why| !matches!(why.verdict, Verdict::Crash | Verdict::Lost))
    };
    let mut snapshot = super::save::take(session).await.ok().filter(is_of_live_job);
    if let Some(diagnosis) = snapshot.as_mut().and_then(|snapshot| snapshot.diagnosis.as_mut()) {
        let more =
            if diagnosis.verdict == Verdict::Progressing { ": it was still moving, and needed more time" } else { "" };
        diagnosis.explanation += &format!("\nThat is the job shortly before Slurm ended it at its time limit{more}.");
    }
    match snapshot.or(earlier) {
        Some(snapshot) => session.job.last_look = Some((std::time::Instant::now(), snapshot)),
        None => session.job.stop_listening(false),
    }
}

/// After a crash, or a hit of a breakpoint that stops all.
async fn stop_everyone(session: &mut Session) -> Reason {
    stop(session, &session.ranks.all().clone()).await;
    let has_crashed = session.stops.has_new_crash();
    // Ranks also die when Slurm ends the job, which is no crash of theirs.
    session
        .pump_while(Instant::now() + STOP_PATIENCE, |session| has_crashed && session.job.is_allocation_in_doubt())
        .await;
    session.stops.forget_crash_and_halt();
    match has_crashed {
        true if session.ranks.in_state(State::Crashed).is_empty() => Reason::Lost,
        true => Reason::Crash,
        false => Reason::Stopped,
    }
}

/// When every rank has exited, the launcher's last output and its status belong before the answer.
async fn wait_for_launcher(session: &mut Session) {
    let Some(job) = session.job.summary() else { return };
    if session.ranks.in_state(State::Exited).len() == u64::from(job.size) {
        session.pump_while(Instant::now() + Duration::from_secs(30), |session| session.job.launcher_runs()).await;
    }
}
