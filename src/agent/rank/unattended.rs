//! A launched rank that nobody steps. The agent runs it, and it gets a gdb only when it fails.
//!
//! It has the traps and the watch for stalls that a gdb would have. What a failure means is left to that gdb, which
//! meets the trap or the signal once more.

use std::sync::Arc;
use std::time::Duration;

use nix::sys::ptrace::{self, Options};
use nix::unistd::Pid;
use tokio::time::Instant;

use super::observed::out_of_reach;
use super::plain_crash::{self, Crash};
use super::trap_instructions::TrapInstructions;
use super::unwinding::capture;
use crate::agent::capture::Capture;
use crate::agent::context::Context;
use crate::agent::gdb::crash_causes::{self, is_crash};
use crate::agent::gdb::{Course, StallWatch, Trap, main_function};
use crate::agent::tracee::{HoldError, Tracee};
use crate::agent::watch::Watch;
use crate::agent::{held_requests, processes, registers, start_warnings};
use crate::model::{Activity, Cause, Motion, Position, Rank, RankPlace, RankStatus, State};
use crate::observe::mpi::Recorder;
use crate::observe::python::uncaught_exception;
use crate::observe::{Interval, ReturnEvidence, ThreadStacks};
use crate::symbols::{Backtrace, Symbols};
use crate::system;
use crate::target::{LiveTarget, NATIVE, Target};
use crate::wire::rank_requests::{NeedsGdb, StartGdb};
use crate::wire::{RankAnswer, RankQuery, answers, done};

type Outcome = Result<Vec<RankAnswer>, String>;

/// A rank whose memory has grown by a fourth, and by this much, is looked at: a kill for memory leaves nothing to see.
const GROWTH_BYTES: u64 = 64 << 20;

pub enum Event {
    Ended(Cause),
    /// A thread is at a trap, or is about to get the signal of a crash.
    Stopped,
}

pub struct UnattendedRank<'a> {
    context: &'a Context,
    rank: Rank,
    process: Pid,
    tracee: Tracee,
    traps: TrapInstructions,
    activity: Activity,
    watch: StallWatch,
    /// While every thread is stopped.
    capture: Option<Capture>,
    /// At the last stop, if that is still worth showing.
    stack: Option<Backtrace>,
    /// At the last look that found it grown, with its resident bytes then.
    last_seen: Option<(Backtrace, u64)>,
    /// As it was at the last stop. The recorder is read through it.
    target: LiveTarget,
    calls_returned: Option<i64>,
    /// The first look of `why`, and the instance of the call that it found.
    first_look: Option<(Watch, Option<Duration>)>,
    /// At which it is held, for want of a gdb.
    crash: Option<Crash>,
}

impl<'a> UnattendedRank<'a> {
    /// Sets out for the main program, from the program's first instruction.
    pub async fn start(context: &'a Context, rank: Rank, tracee: Tracee) -> Result<Self, Tracee> {
        let (process, mut traps) = (tracee.pid, TrapInstructions::default());
        let target = LiveTarget::of(process);
        let find_main = |symbols: &Symbols<'_>| symbols.addresses_of(main_function(symbols)?).first().copied();
        let start = context.symbols.read(&target, find_main).await.or(processes::auxiliary(process, libc::AT_ENTRY));
        let options = Options::PTRACE_O_TRACEEXEC | Options::PTRACE_O_TRACEFORK | Options::PTRACE_O_TRACECLONE;
        if !NATIVE.unwinds
            || target.mappings().is_under_valgrind
            || ptrace::setoptions(process, options).is_err()
            || !start.is_some_and(|start| traps.set(process, Trap::Main, start))
        {
            return Err(tracee);
        }
        Ok(Self {
            context,
            rank,
            process,
            tracee,
            traps,
            activity: Activity::Starting,
            watch: StallWatch::new(context.settings.hang_after),
            capture: None,
            stack: None,
            last_seen: None,
            target,
            calls_returned: None,
            first_look: None,
            crash: None,
        })
    }

    pub fn status(&self) -> RankStatus {
        let state = match self.activity {
            _ if self.crash.is_some() => State::Crashed,
            Activity::Idle => State::Stopped,
            _ if self.watch.is_waiting() => State::Waiting,
            _ => State::Running,
        };
        let cause = self.crash.as_ref().map(|(cause, _)| cause.clone());
        let place = self.stack.as_ref().map_or(RankPlace::bare(state), |stack| stack.place(state, cause));
        RankStatus {
            polling: self.activity == Activity::Continuing && self.watch.is_polling(),
            is_blocked: state == State::Running && self.watch.is_blocked,
            ..RankStatus::new(place, self.activity)
        }
    }

    pub fn status_after(&self, cause: Cause) -> RankStatus {
        match (&cause, &self.last_seen) {
            (Cause::Signal(name), Some((stack, _))) if name == "SIGKILL" && self.stack.is_none() => {
                RankStatus::new(stack.place(State::Crashed, Some(cause)), Activity::Idle)
            }
            (Cause::Signal(_), _) => self.status().ended(State::Crashed, cause),
            _ => RankStatus::new(RankPlace::bare(State::Exited), Activity::Idle).ended(State::Exited, cause),
        }
    }

    /// Resumes the rank, unless it is to stay. False if it has failed instead.
    pub fn drive(&mut self) -> bool {
        if self.activity == Activity::Idle {
            return true;
        }
        let is_sound = !self.has_signal();
        if is_sound {
            self.resume();
        }
        is_sound
    }

    fn has_signal(&self) -> bool {
        self.tracee.stopped().any(|(_, signal)| is_crash(signal))
    }

    fn resume(&mut self) {
        self.capture = None;
        self.tracee.resume_unless_suspended();
        self.watch.note_resume();
    }

    /// Safe to cancel.
    pub async fn next_event(&mut self) -> Event {
        loop {
            if let Some(cause) = self.tracee.ending.clone() {
                return Event::Ended(cause);
            }
            self.tracee.next_change().await;
            if self.activity != Activity::Idle && self.tracee.ending.is_none() {
                if self.has_signal() {
                    return Event::Stopped;
                }
                self.release_children();
                self.tracee.resume_unless_suspended();
            }
        }
    }

    fn release_children(&mut self) {
        let is_child = |&thread: &Pid| !processes::has_thread(self.process, thread);
        for child in self.tracee.stopped().map(|(thread, _)| thread).filter(is_child).collect::<Vec<_>>() {
            self.traps.remove_from_child(child);
            drop(self.tracee.split_off(child));
        }
    }

    /// Stops every thread. One that has met a trap is set back to it.
    async fn hold(&mut self) -> Result<(), HoldError> {
        self.tracee.is_suspended = false;
        loop {
            match self.tracee.stop_every_thread().await {
                Err(HoldError::InKernel(_)) if self.has_signal() => continue,
                result => result?,
            }
            // The stop may have come between a trap and its signal.
            let is_due =
                |&(thread, signal): &(Pid, i32)| signal == 0 && processes::pending_signals(thread).any(is_crash);
            let Some((thread, _)) = self.tracee.stopped().find(is_due) else { break };
            self.tracee.resume(thread);
            self.tracee.next_change().await;
        }
        self.watch.note_stop();
        self.release_children();
        for (thread, _) in self.tracee.stopped().filter(|&(_, signal)| signal == libc::SIGTRAP).collect::<Vec<_>>() {
            if let Some(site) = registers::program_counter(thread).and_then(|counter| self.traps.site_before(counter)) {
                registers::set_program_counter(thread, site);
                self.tracee.cancel_signal(thread);
            }
        }
        Ok(())
    }

    async fn pause(&mut self) -> Result<Capture, HoldError> {
        if let Some(capture) = &self.capture {
            return Ok(capture.clone());
        }
        self.hold().await?;
        self.target = LiveTarget::of(self.process);
        let capture = capture(self.context, self.rank, &self.tracee, self.target.clone()).await;
        Ok(self.capture.insert(capture.map_err(HoldError::Failed)?).clone())
    }

    /// Deals with the traps that threads are at, and takes a look. False if the rank needs a gdb.
    pub async fn on_stop(&mut self) -> bool {
        let capture = match self.pause().await {
            Ok(capture) => capture,
            // It is busy in the kernel, or has ended. Else its stacks are beyond the agent.
            Err(_) => return !self.tracee.is_stopped() || self.tracee.ending.is_some(),
        };
        for (thread, held) in capture.stacks.threads.iter().zip(capture.target.threads()) {
            let Some(trap) = held.registers.and_then(|registers| self.traps.at(registers.program_counter)) else {
                continue;
            };
            let stack = thread.stack.clone();
            let is_ordinary = match trap {
                Trap::Main | Trap::Started | Trap::Poll | Trap::CallEnd => true,
                Trap::Exit => {
                    let code = held.registers.and_then(|registers| registers.get(NATIVE.arguments[0].0));
                    let is_finalized = Recorder::find(&self.target).ok().map(|recorder| recorder.is_finalized());
                    code.is_some_and(|code| !crash_causes::is_early_exit(is_finalized, code as i32))
                        && crash_causes::of_fortran(&stack).is_none()
                }
                Trap::ScriptEnd => {
                    let exception = move |symbols: &Symbols<'_>| uncaught_exception(symbols, &stack);
                    self.context.symbols.read(&*capture.target, exception).await.is_none()
                }
                _ => false,
            };
            if !is_ordinary {
                return false;
            }
            self.traps.clear(self.tracee.pid, |set| set == trap);
            if let Trap::Main | Trap::Started = trap {
                start_warnings::warn(self.context, self.rank, &self.target).await;
                self.catch_fatal_calls().await;
            }
            match trap {
                Trap::Main => self.activity = Activity::Idle,
                Trap::CallEnd => self.watch.note_return(),
                _ => {}
            }
        }
        self.look(&capture).await;
        true
    }

    async fn look(&mut self, capture: &Capture) {
        let thread = capture.stacks.chosen_thread();
        if self.activity == Activity::Continuing && !self.watch.is_in_call() {
            if self.watch.look(&thread.stack) {
                self.set(&[Trap::Poll]).await;
            }
            let mut set_end = |address| self.traps.set(self.tracee.pid, Trap::CallEnd, address);
            // A call whose return cannot be watched for proves nothing.
            if self.watch.is_in_call() && !thread.return_address().is_some_and(&mut set_end) {
                self.watch.note_return();
            }
        }
        let is_shown = self.activity == Activity::Idle || self.watch.is_in_call() || self.watch.is_polling();
        self.stack = is_shown.then(|| thread.stack.clone());
        if let Some(bytes) = self.grown_size() {
            self.last_seen = Some((thread.stack.clone(), bytes));
        }
    }

    /// Its resident bytes, if it has grown.
    fn grown_size(&self) -> Option<u64> {
        let before = self.last_seen.as_ref().map_or(0, |&(_, bytes)| bytes);
        Some(processes::resident_bytes(self.process)).filter(|&now| now > before + (before / 4).max(GROWTH_BYTES))
    }

    async fn set(&mut self, traps: &[Trap]) {
        let traps = traps.to_vec();
        let find = move |symbols: &Symbols<'_>| {
            let sites = |trap: Trap| trap.addresses(symbols).into_iter().map(move |address| (trap, address));
            traps.into_iter().flat_map(sites).collect::<Vec<_>>()
        };
        for (trap, address) in self.context.symbols.read(&self.target, find).await {
            self.traps.set(self.tracee.pid, trap, address);
        }
    }

    /// Python loads MPI late.
    async fn catch_fatal_calls(&mut self) {
        if !self.traps.has_had(Trap::Abort) {
            let unset = Trap::FATAL_CALLS.into_iter().filter(|&trap| !self.traps.has_had(trap));
            self.set(&unset.collect::<Vec<_>>()).await;
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.watch.deadline().filter(|_| self.activity == Activity::Continuing)
    }

    /// As `on_stop`. A rank whose MPI calls return is paused only when it has grown.
    pub async fn on_deadline(&mut self) -> bool {
        self.watch.note_deadline();
        self.watch.is_blocked = processes::waits_for_others(self.process);
        let returned = Recorder::find(&self.target).ok().map(|recorder| recorder.counts().returned);
        let has_moved = std::mem::replace(&mut self.calls_returned, returned) != returned;
        if has_moved && !self.watch.is_in_call() {
            self.watch.note_progress();
            self.stack = None;
        }
        let is_out_of_reach = || processes::pause_would_show(self.process) || system::file_wait(self.process).is_some();
        if (has_moved && self.grown_size().is_none()) || self.watch.is_in_call() || is_out_of_reach() {
            return true;
        }
        let runs_on = self.on_stop().await;
        self.catch_fatal_calls().await;
        runs_on
    }

    /// `None` if the query needs a gdb.
    pub async fn perform(&mut self, query: &RankQuery, position: Position) -> Option<Outcome> {
        match query {
            RankQuery::Move(request) if request.motion == Motion::Continue => {
                (self.activity, self.stack) = (Activity::Continuing, None);
                return Some(Ok(done(request)));
            }
            RankQuery::Look(request) if self.watch.is_waiting() => return Some(Ok(done(request))),
            _ => {}
        }
        let capture = match self.pause().await {
            Ok(capture) => capture,
            Err(error) => return Some(out_of_reach(query, error)),
        };
        // A trap that fails the rank is met again when it is resumed.
        self.on_stop().await;
        self.stack = Some(capture.stacks.chosen_thread().stack.clone());
        if let RankQuery::Stop(_) = query {
            (self.activity, self.watch) = (Activity::Idle, StallWatch::new(self.context.settings.hang_after));
            self.traps.clear(self.tracee.pid, |trap| matches!(trap, Trap::CallEnd | Trap::Poll));
        }
        if let Some(outcome) = held_requests::perform(self.context, self.rank, &capture, position, query).await {
            return Some(outcome);
        }
        Some(Ok(match query {
            _ if query.may_do_without_gdb() => answers(&StartGdb {}, [NeedsGdb]),
            // Only a gdb lets a stopped rank run to its call's return.
            RankQuery::BeginObservation(request) if self.activity == Activity::Idle => answers(request, [NeedsGdb]),
            RankQuery::BeginObservation(request) => {
                self.first_look = Some((Watch::begin(self.context, self.rank, &capture).await, self.watch.instance()));
                answers(request, None)
            }
            RankQuery::EndObservation(request) => {
                let (watch, instance) = self.first_look.take().unzip();
                let has_stayed = instance.flatten().is_some_and(|instance| Some(instance) == self.watch.instance());
                let stayed = has_stayed.then(|| (capture.stacks.chosen_thread().id, ReturnEvidence::Exact));
                let interval = Interval {
                    stayed: stayed.into_iter().collect(),
                    is_held: self.activity == Activity::Idle,
                    is_suspended: self.tracee.is_suspended,
                    ..Interval::default()
                };
                let mut observation = Watch::end(watch.as_ref(), self.context, self.rank, &capture, interval).await;
                if let Some((_, detail)) = &self.crash {
                    observation = observation.crashed(self.status().place, detail.clone());
                }
                answers(request, [observation.into()])
            }
            _ if self.crash.is_some() => return Some(Err("it has no gdb".to_owned())),
            _ => return None,
        }))
    }

    /// gdb would see only one of the other threads.
    pub fn has_lost_main_thread(&self) -> bool {
        self.tracee.pid != self.process
    }

    /// A plain crash holds the rank, so that the launcher spares the job for now. Anything else takes its course.
    pub async fn fail_without_gdb(&mut self) {
        if let Ok(Capture { target, stacks }) = self.pause().await {
            for (chosen, (thread, held)) in stacks.threads.iter().zip(target.threads()).enumerate() {
                let (id, Some(registers)) = (Pid::from_raw(held.id), held.registers) else { continue };
                let stack = thread.stack.clone();
                self.crash = match self.traps.at(registers.program_counter) {
                    Some(trap) => {
                        let name = move |symbols: &Symbols<'_>| plain_crash::of_trap(symbols, trap, &stack, &registers);
                        self.context.symbols.read(&*target, name).await
                    }
                    None if self.tracee.stopped().any(|(own, signal)| own == id && is_crash(signal)) => {
                        plain_crash::of_signal(&*target, id, &registers)
                    }
                    None => None,
                };
                if self.crash.is_some() {
                    (self.activity, self.stack) = (Activity::Idle, Some(thread.stack.clone()));
                    let stacks = Arc::new(ThreadStacks { chosen, threads: stacks.threads.clone() });
                    self.capture = Some(Capture { target, stacks });
                    return;
                }
            }
            self.stack = Some(stacks.chosen_thread().stack.clone());
        }
        self.traps.clear(self.tracee.pid, |_| true);
        self.resume();
    }

    /// Takes the traps out, and gives what a gdb needs to go on from here.
    pub async fn hand_over(mut self) -> Result<(Tracee, Course), HoldError> {
        self.hold().await?;
        self.traps.clear(self.tracee.pid, |_| true);
        let mut signals = Vec::new();
        for (thread, signal) in self.tracee.stopped().filter(|&(_, signal)| is_crash(signal)).collect::<Vec<_>>() {
            // The instruction of a fault faults again.
            let is_fault = ptrace::getsiginfo(thread).is_ok_and(|info| info.si_code > 0)
                && ![libc::SIGSYS, libc::SIGTRAP].contains(&signal);
            signals.extend((!is_fault).then_some((thread, signal)));
            self.tracee.cancel_signal(thread);
        }
        Ok((self.tracee, Course { activity: self.activity, watch: self.watch, signals }))
    }
}
