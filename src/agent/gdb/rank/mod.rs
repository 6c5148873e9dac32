//! Takes one rank to its goal.
//!
//! Anything may pause the rank. Whoever does leaves it stopped, and `drive` then resumes it if it
//! still has a goal. Such stops are never reported.

mod queries;
pub mod starting;

use std::time::Duration;

use itertools::Itertools;
use tokio::time::Instant;

use super::breakpoints::{Breakpoints, Outcome};
use super::failure::Failure;
use super::goal::{Action, Goal, Step};
use super::inferior::Inferior;
use super::locations;
use super::scope::Scope;
use super::stall::StallWatch;
use super::stop::Stop;
use super::traps::{Consequence, Trap, Traps};
use super::{checkers, deep_stack, signals, stepping};
use crate::agent::watch::Watch;
use crate::agent::{processes, start_warnings};
use crate::gdbmi::MiCommand;
use crate::model::{Activity, Cause, Rank, RankPlace, RankStatus, Stack, State};
use crate::symbols::{Backtrace, LOOK_DEPTH};
use crate::target::Module;
use crate::wire::{Effect, Hit};

pub struct GdbRank {
    pub inferior: Inferior,
    pub(super) number: Rank,
    pub(super) breakpoints: Breakpoints,
    traps: Traps,
    goal: Option<Goal>,
    /// What gdb was last told, and whether it got to the end of that.
    action: Action,
    action_done: bool,
    watch: StallWatch,
    /// The thread that gives the rank its place, with its stack at the last stop.
    thread: u32,
    stack: Backtrace,
    /// Whether `stack` is worth showing although the rank runs.
    looked_at: bool,
    crash: Option<Cause>,
    /// Where the crash was that the user has let take its course. The same one is not caught twice.
    dying: Option<Stack>,
    ending: Option<Cause>,
    /// The signal of a crash, if the rank has since stopped only for pauses.
    last_signal: Option<String>,
    /// The thread and the address of the last breakpoint that was met. A pause may find it still there.
    last_hit: Option<(u32, u64)>,
    /// The first look of `why`, and the instance of the call that it found.
    first_look: Option<(Watch, Option<Duration>)>,
}

impl GdbRank {
    pub fn new(inferior: Inferior, number: Rank) -> Self {
        Self {
            watch: StallWatch::new(inferior.context.settings.hang_after),
            inferior,
            number,
            breakpoints: Breakpoints::default(),
            traps: Traps::default(),
            goal: None,
            action: Action::Arrived,
            action_done: false,
            thread: Inferior::MAIN_THREAD,
            stack: Backtrace::default(),
            looked_at: false,
            crash: None,
            dying: None,
            ending: None,
            last_signal: None,
            last_hit: None,
            first_look: None,
        }
    }

    pub fn status(&self) -> RankStatus {
        let state = match (&self.ending, &self.goal, &self.crash) {
            (Some(Cause::Signal(_)), ..) if self.dying.is_none() => State::Crashed,
            (Some(_), ..) => State::Exited,
            (None, Some(Goal::Return), _) => State::Stopped,
            (None, Some(_), _) if self.watch.is_waiting() => State::Waiting,
            (None, Some(_), _) => State::Running,
            (None, None, Some(_)) => State::Crashed,
            (None, None, None) => State::Stopped,
        };
        let polling = self.goal.is_some() && self.watch.is_polling();
        let place = match state {
            State::Exited => {
                let stack = match self.ending {
                    Some(Cause::Code(code)) => self.traps.early_exit(code),
                    _ => self.dying.clone().unwrap_or_default(),
                };
                RankPlace { cause: self.ending.clone(), stack, ..RankPlace::bare(state) }
            }
            State::Running if !self.looked_at && !polling => RankPlace::bare(state),
            _ => self.stack.place(state, self.ending.clone().or(self.crash.clone())),
        };
        let activity = self.goal.as_ref().map_or(Activity::Idle, Goal::activity);
        let is_blocked = state == State::Running && self.watch.is_blocked;
        RankStatus { polling, is_blocked, has_gdb: true, ..RankStatus::new(place, activity) }
    }

    /// Leaves the process running with its own code, and ends gdb.
    pub async fn release(&mut self) {
        let (breakpoints, is_checked) = (&mut self.breakpoints, self.traps.stops_at_valgrind_errors());
        if breakpoints.patches.are_in_place() || breakpoints.float_traps.is_on() || is_checked {
            let take_out = async {
                let stop = if self.inferior.is_running() { self.inferior.pause().await? } else { Stop::Paused };
                breakpoints.patches.take_out(&mut self.inferior, stop).await?;
                breakpoints.float_traps.turn(&mut self.inferior, false).await?;
                if is_checked { checkers::stop_at_valgrind_errors(&mut self.inferior, false).await } else { Ok(()) }
            };
            let _ = tokio::time::timeout(Duration::from_secs(5), take_out).await;
        }
        self.inferior.release().await;
    }

    /// The rank is dead, and gdb has not said so. `cause` is what the kernel still knows.
    pub fn note_untold_end(&mut self, cause: Option<Cause>) {
        let cause = cause.or(self.last_signal.take().map(Cause::Signal));
        (self.ending, self.goal) = (Some(cause.unwrap_or(Cause::Other("it is gone".to_owned()))), None);
    }

    pub fn has_ended(&self) -> bool {
        self.ending.is_some()
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.watch
            .deadline()
            .filter(|_| !matches!(self.goal, None | Some(Goal::Foreign | Goal::Start(_) | Goal::Return)))
    }

    pub async fn on_deadline(&mut self) -> Result<(), Failure> {
        // A rank that loads libraries is not waiting.
        if self.inferior.has_loaded() {
            self.watch.note_work();
            return Ok(());
        }
        self.watch.note_deadline();
        self.watch.is_blocked = processes::waits_for_others(self.inferior.pid);
        self.breakpoints.tell_tests(&mut self.inferior, self.number, false).await?;
        if self.watch.is_in_call() || processes::pause_would_show(self.inferior.pid) {
            return Ok(());
        }
        // A rank that cannot be stopped just now is looked at later.
        let _ = Failure::tolerate(self.pause().await)?;
        Ok(())
    }

    async fn pause(&mut self) -> Result<(), Failure> {
        if self.inferior.is_running() {
            let stop = self.inferior.pause().await?;
            self.on_stop(stop).await?;
        }
        Ok(())
    }

    async fn set_goal(&mut self, goal: Option<Goal>) -> Result<(), Failure> {
        if let Some(number) = std::mem::replace(&mut self.goal, goal).and_then(|old| old.breakpoint()) {
            locations::remove(&mut self.inferior, number).await?;
        }
        self.watch = StallWatch::new(self.inferior.context.settings.hang_after);
        (self.action_done, self.looked_at) = (false, false);
        self.traps.clear(&mut self.inferior, Trap::StepEnd).await?;
        self.traps.clear(&mut self.inferior, Trap::Poll).await
    }

    async fn read_stack(&mut self, thread: u32) -> Result<(), Failure> {
        (self.thread, self.stack) = (thread, self.inferior.backtrace(thread, LOOK_DEPTH).await?);
        Ok(())
    }

    /// Takes the place from a thread that is inside an MPI call, else from the first in the user's code.
    pub async fn locate(&mut self) -> Result<(), Failure> {
        let threads = self.inferior.threads();
        self.read_stack(threads.first().copied().unwrap_or(Inferior::MAIN_THREAD)).await?;
        for &thread in threads.iter().skip(1) {
            if self.stack.communication.is_some() {
                break;
            }
            let stack = self.inferior.backtrace(thread, LOOK_DEPTH).await?;
            if stack.unfitness_for_place() < self.stack.unfitness_for_place() {
                (self.thread, self.stack) = (thread, stack);
            }
        }
        Ok(())
    }

    pub async fn on_stop(&mut self, stop: Stop) -> Result<(), Failure> {
        self.watch.note_stop();
        if !matches!(stop, Stop::Exited(_)) {
            self.inferior.reveal_loads().await?;
        }
        let stop = self.breakpoints.patches.take_out(&mut self.inferior, stop).await?;
        self.take_in(stop).await?;
        self.breakpoints.tell_tests(&mut self.inferior, self.number, self.goal.is_none()).await
    }

    async fn take_in(&mut self, stop: Stop) -> Result<(), Failure> {
        self.action_done = stop == Stop::Stepped;
        match &stop {
            Stop::Signal { name, .. } => self.last_signal = Some(name.clone()),
            Stop::Paused => {}
            _ => self.last_signal = None,
        }
        match stop {
            Stop::Exited(cause) => {
                (self.ending, self.goal) = (Some(cause), None);
                Ok(())
            }
            Stop::Signal { thread, name } if self.dying.is_none() => {
                let parts = (&mut self.inferior, &mut self.breakpoints, &mut self.traps);
                let consequence = signals::judge(parts, (self.number, thread), name).await?;
                self.follow(consequence, thread).await
            }
            Stop::Paused if self.traps.stops_at_valgrind_errors() && !matches!(self.goal, Some(Goal::Foreign)) => {
                let consequence = self.traps.on_pause(&mut self.inferior, self.number).await?;
                self.follow(consequence, self.inferior.last_stopped).await
            }
            Stop::Breakpoint { thread, numbers, change } => self.on_breakpoint(thread, &numbers, change).await,
            Stop::Expired { thread, number } => {
                let hit = self.breakpoints.expire(number).map(|breakpoint| Hit {
                    breakpoint,
                    frame: None,
                    effect: Effect::Expired,
                });
                hit.into_iter().for_each(|hit| self.inferior.context.outbox.post_hit(self.number, hit));
                self.stop_in(thread, None).await
            }
            Stop::Failed(why) => self.give_up(why).await,
            // gdb gives no reason when it comes out of an inlined function.
            Stop::Other { thread } if !matches!(self.action, Action::Finish(_)) => self.stop_in(thread, None).await,
            _ if matches!(self.goal, Some(Goal::Foreign)) => self.stop_in(self.thread, None).await,
            Stop::Stepped | Stop::Other { .. } => {
                if self.watch.is_in_call() {
                    self.watch.note_return();
                    self.looked_at = false;
                }
                self.read_stack(self.thread).await
            }
            Stop::Paused | Stop::Signal { .. } => {
                self.look().await?;
                match self.hit_on_entry().await? {
                    Some((thread, number)) => self.on_breakpoint(thread, &[number], None).await,
                    None => Ok(()),
                }
            }
        }
    }

    /// A thread that was stopped on the first instruction of a fatal call, with the number of that trap. gdb would
    /// step over the trap in the thread that it is told to resume, which is one of these two.
    async fn hit_on_entry(&mut self) -> Result<Option<(u32, u32)>, Failure> {
        for thread in [self.thread, self.inferior.last_stopped].into_iter().dedup() {
            let address = self.inferior.number(thread, 0, "(unsigned long) $pc").await?;
            let unmet = address.filter(|&address| self.last_hit != Some((thread, address)));
            if let Some(number) = unmet.and_then(|address| self.traps.fatal_call_at(address)) {
                self.inferior.stops.note_own_hit(number);
                return Ok(Some((thread, number)));
            }
        }
        Ok(None)
    }

    async fn follow(&mut self, consequence: Consequence, thread: u32) -> Result<(), Failure> {
        match consequence {
            Consequence::RunsOn => self.look().await,
            Consequence::Stops => self.stop_in(thread, None).await,
            Consequence::Crashes(cause) => self.stop_in(thread, Some(cause)).await,
        }
    }

    /// Reads the stack after a stop that is no end of the goal.
    async fn look(&mut self) -> Result<(), Failure> {
        match &self.goal {
            Some(Goal::Step(step)) => self.read_stack(step.thread).await?,
            _ if self.watch.is_in_call() => self.read_stack(self.thread).await?,
            _ => self.locate().await?,
        }
        if !matches!(self.goal, None | Some(Goal::Start(_))) && self.watch.look(&self.stack) {
            self.traps.catch_poll(&mut self.inferior).await?;
        }
        self.looked_at |= self.watch.is_in_call() || matches!(self.goal, Some(Goal::Step(_)));
        Ok(())
    }

    async fn on_breakpoint(
        &mut self,
        thread: u32,
        numbers: &[u32],
        change: Option<(String, String)>,
    ) -> Result<(), Failure> {
        let stack = self.inferior.backtrace(thread, LOOK_DEPTH).await?;
        self.last_hit = stack.frames.first().map(|raw| (thread, raw.address));
        let traps: Vec<Trap> = numbers.iter().filter_map(|&number| self.traps.get(number)).collect();
        let others: Vec<u32> = numbers.iter().copied().filter(|&number| self.traps.get(number).is_none()).collect();
        let (mut crash, mut stops) = (None, false);
        for &trap in &traps {
            match self.traps.on_hit(&mut self.inferior, trap, (self.number, thread), &stack).await? {
                Consequence::Crashes(cause) => crash = crash.or(Some(cause).filter(|_| self.dying.is_none())),
                consequence => stops |= consequence == Consequence::Stops,
            }
        }
        if traps.contains(&Trap::LibraryEnd) {
            self.breakpoints.float_traps.note_return(&mut self.inferior).await?;
        }
        if traps.contains(&Trap::Started) || matches!(self.goal, Some(Goal::Start(_))) {
            start_warnings::warn(&self.inferior.context.clone(), self.number, self.inferior.target()).await;
        }
        let is_passed = matches!(&self.goal, Some(Goal::Step(step)) if step.passes_hit(thread, &stack));
        // The recorder has MPI's names too, and one call must not stop twice.
        let is_twin = stack.frames.first().is_some_and(|raw| {
            self.inferior.target().mappings().module_at(raw.address).is_some_and(Module::is_recorder)
        });
        stops |= crash.is_some();
        for number in others.into_iter().filter(|_| !(is_passed || is_twin) || change.is_some()) {
            let hit = self
                .breakpoints
                .on_hit(&mut self.inferior, (self.number, Scope::of(thread, &stack, 0)), number, change.clone())
                .await?;
            stops |= hit.as_ref().is_none_or(|hit| hit.stops);
            if let Some(Outcome { number: breakpoint, effect: Some(effect), .. }) = hit {
                let frame = stack.frames.first().map(|raw| raw.frame.clone());
                self.inferior.context.outbox.post_hit(self.number, Hit { breakpoint, frame, effect });
            }
        }
        if !stops {
            // Neither end of `MPI_Init` is a sign of a wait.
            let is_passing =
                matches!((&traps[..], &self.goal), ([Trap::Starting | Trap::Started], Some(Goal::Continue)));
            return if is_passing && !self.watch.is_in_call() { Ok(()) } else { self.look().await };
        }
        self.set_goal(None).await?;
        (self.crash, self.dying, self.thread, self.stack) = (crash, None, thread, stack);
        Ok(())
    }

    async fn stop_in(&mut self, thread: u32, crash: Option<Cause>) -> Result<(), Failure> {
        self.set_goal(None).await?;
        (self.crash, self.dying) = (crash, None);
        self.read_stack(thread).await
    }

    async fn give_up(&mut self, why: String) -> Result<(), Failure> {
        self.inferior.context.outbox.warn(self.number, format!("gdb could not resume it: {why}"));
        self.stop_in(self.thread, None).await
    }

    /// Resumes the rank if it is stopped short of its goal.
    pub async fn drive(&mut self) -> Result<(), Failure> {
        if self.goal.is_some()
            && !self.inferior.is_running()
            && self.breakpoints.float_traps.pass(&mut self.inferior).await?
        {
            self.read_stack(self.thread).await?;
        }
        let Some(goal) = self.goal.as_mut().filter(|_| !self.inferior.is_running()) else { return Ok(()) };
        self.traps.clear(&mut self.inferior, Trap::StepEnd).await?;
        let line_done = self.action_done && matches!(self.action, Action::Next | Action::Step);
        self.action = match (goal, &self.stack.communication) {
            (_, Some((level, _))) if self.watch.is_in_call() => Action::Finish(*level),
            (Goal::Step(step), _) => {
                stepping::next_action(&mut self.inferior, &mut self.traps, step, &self.stack, line_done).await?
            }
            (Goal::Return, _) => Action::Arrived,
            _ => Action::Continue,
        };
        let command = match self.action {
            Action::Arrived => return self.set_goal(None).await,
            Action::Rejoin => {
                self.read_stack(Inferior::MAIN_THREAD).await?;
                let after_region = |stack: &Backtrace| Step::after_region(self.thread, stack).ok_or(());
                let step = deep_stack::begin(&mut self.inferior, (self.thread, 0), &self.stack, after_region).await?;
                self.goal = Some(step.map_or(Goal::Continue, Goal::Step));
                return Box::pin(self.drive()).await;
            }
            Action::Continue => self.inferior.continue_command(),
            Action::Next => MiCommand::new("-exec-next").in_frame(self.thread, 0),
            Action::Step => MiCommand::new("-exec-step").in_frame(self.thread, 0),
            Action::Instruction => MiCommand::new("-exec-step-instruction").in_thread(self.thread),
            Action::Finish(level) => {
                MiCommand::new("-exec-finish").in_frame(self.thread, self.stack.machine_level(level))
            }
        };
        if !matches!(self.goal, Some(Goal::Start(_))) {
            self.traps.catch_fatal_calls(&mut self.inferior).await?;
        }
        self.inferior.prepare_to_run(self.number).await?;
        let is_inlined = |level: usize| {
            self.stack.frames.get(level..level + 2).is_some_and(|pair| pair[0].address == pair[1].address)
        };
        if !matches!(self.action, Action::Step | Action::Instruction) {
            let is_stepped =
                self.action == Action::Next || matches!(self.action, Action::Finish(level) if is_inlined(level));
            let thread = if self.action == Action::Continue { self.inferior.last_stopped } else { self.thread };
            self.breakpoints.patches.put_in(&mut self.inferior, thread, is_stepped).await?;
        }
        if let Some(end) = self.traps.number_of(Trap::Started)
            && self.inferior.libraries.are_put_off
            && !self.inferior.is_remote
        {
            self.inferior.hide_loads(end).await?;
        }
        if let Err(why) = Failure::tolerate(self.inferior.run(&command).await)? {
            self.breakpoints.patches.take_out(&mut self.inferior, Stop::Paused).await?;
            if !self.watch.is_in_call() {
                return self.give_up(why).await;
            }
            // The call's return cannot be watched for, so it proves nothing.
            self.watch.note_return();
            return Box::pin(self.drive()).await;
        }
        self.watch.note_resume();
        Ok(())
    }

    pub fn has_traces(&self) -> bool {
        self.breakpoints.has_traces()
    }
}
