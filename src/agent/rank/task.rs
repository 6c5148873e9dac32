//! The task that serves one rank from its arrival to its release.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::rc::Rc;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio::time::sleep_until;

use super::exit_monitor::{ExitEvent, ExitMonitor};
use super::observed::ObservedRank;
use super::other_processes;
use super::ptrace::PtraceRank;
use super::unattended::{Event, UnattendedRank};
use crate::agent::context::Context;
use crate::agent::gdb::{self, Failure, GdbRank, Inferior, Stop};
use crate::agent::protect::{PatchSpace, Protection, ResumeSignal, TrapHandler, UNPROTECTED};
use crate::agent::remains::DeadRank;
use crate::agent::shim::follow::{Followed, follow};
use crate::agent::tracee::Tracee;
use crate::agent::{start_warnings, valgrind::temporary_files};
use crate::model::{Activity, Cause, Position, Rank, RankPlace, RankStatus, State};
use crate::target::{LiveTarget, Target, valgrind};
use crate::wire::{Leaving, RankAnswer, RankQuery, done};

#[derive(Clone, Copy, PartialEq)]
pub enum Arrival {
    Running,
    /// It is left to run.
    Observed,
    Shim,
}

type Outcome = Result<Vec<RankAnswer>, String>;
type Order = (RankQuery, Position, oneshot::Sender<Outcome>);
type Orders = mpsc::UnboundedReceiver<Order>;

const TOLD_TO_END: &str = "was sent SIGTERM, and gets it when it moves again";

pub struct RankHandle {
    pid: Rc<Cell<Pid>>,
    orders: mpsc::UnboundedSender<Order>,
    leave: oneshot::Sender<Leaving>,
    task: JoinHandle<()>,
}

impl RankHandle {
    pub fn spawn(context: &Rc<Context>, rank: Rank, pid: Pid, arrival: Arrival) -> Self {
        context.outbox.post(rank, RankStatus::new(RankPlace::bare(State::Running), Activity::Starting));
        let (orders, inbox) = mpsc::unbounded_channel();
        let (leave, left) = oneshot::channel();
        let (context, exit_monitor, pid) = (context.clone(), ExitMonitor::of(pid), Rc::new(Cell::new(pid)));
        let mut task = RankTask { context, rank, pid: pid.clone(), exit_monitor, protection: None, gdb_rank: None };
        let task = tokio::task::spawn_local(async move {
            // Leaving cuts in at any point, even while gdb is busy: all that it needs is in `task`.
            let leaving = tokio::select! {
                leaving = left => leaving.unwrap_or(Leaving::Release),
                () = task.run(arrival, inbox) => Leaving::Release,
            };
            task.leave(leaving).await;
        });
        Self { pid, orders, leave, task }
    }

    /// `None` for a rank that has only vanished.
    pub fn of_dead(context: &Rc<Context>, rank: Rank, mut dead: Option<DeadRank>) -> Self {
        context.outbox.post(rank, dead.as_ref().map_or_else(DeadRank::vanished, DeadRank::status));
        let ((orders, mut inbox), (leave, left), context) =
            (mpsc::unbounded_channel::<Order>(), oneshot::channel(), context.clone());
        let task = tokio::task::spawn_local(async move {
            let serve = async {
                while let Some((query, position, answer)) = inbox.recv().await {
                    let Some(dead) = &mut dead else {
                        let _ = answer.send(Err("it has left no dump".to_owned()));
                        continue;
                    };
                    let outcome = dead.perform(&context, query, position).await;
                    context.outbox.post(rank, dead.status());
                    let _ = answer.send(outcome);
                }
            };
            tokio::select! { _ = left => {}, () = serve => {} }
            futures_util::future::OptionFuture::from(dead.map(DeadRank::end)).await;
        });
        Self { pid: Rc::new(Cell::new(Pid::this())), orders, leave, task }
    }

    pub fn pid(&self) -> Pid {
        self.pid.get()
    }

    pub fn order(&self, query: RankQuery, position: Position) -> oneshot::Receiver<Outcome> {
        let (sender, receiver) = oneshot::channel();
        let _ = self.orders.send((query, position, sender));
        receiver
    }

    pub async fn leave(self, leaving: Leaving) {
        let _ = self.leave.send(leaving);
        let _ = self.task.await;
    }
}

fn with_memory_kill(context: &Context, rank: Rank, status: RankStatus) -> RankStatus {
    let is_killed = matches!(&status.place.cause, Some(Cause::Signal(signal)) if signal == Signal::SIGKILL.as_str());
    RankStatus { out_of_memory: is_killed.then(|| context.memory_kills.of(rank)).flatten(), ..status }
}

struct RankTask {
    context: Rc<Context>,
    rank: Rank,
    pid: Rc<Cell<Pid>>,
    exit_monitor: ExitMonitor,
    /// Of an attached rank, while it has a gdb.
    protection: Option<Protection>,
    gdb_rank: Option<GdbRank>,
}

impl RankTask {
    async fn run(&mut self, arrival: Arrival, mut orders: Orders) {
        let excuse = match self.serve(arrival, &mut orders).await {
            Ok(()) => "it has exited".to_owned(),
            Err(failure) => {
                // The session itself tells of a rank that was lost before it had started.
                if self.context.outbox.status(self.rank).is_some_and(|last| last.activity != Activity::Starting) {
                    self.context.outbox.warn(self.rank, format!("lost: {failure}"));
                }
                self.post_end(State::Lost, Cause::Other(failure.to_string()));
                failure.to_string()
            }
        };
        let refuse = async {
            while let Some((.., answer)) = orders.recv().await {
                let _ = answer.send(Err(excuse.clone()));
            }
        };
        tokio::join!(refuse, self.end_gdb(false));
    }

    /// Returns when the rank has exited.
    async fn serve(&mut self, arrival: Arrival, orders: &mut Orders) -> Result<(), Failure> {
        let pid = self.pid.get();
        self.context.ranks.borrow_mut().insert(pid.as_raw(), self.rank);
        if arrival == Arrival::Shim {
            match follow(pid).await.map_err(Failure::Broken)? {
                Followed::Program(mut tracee) => {
                    self.pid.set(tracee.pid);
                    self.context.ranks.borrow_mut().insert(tracee.pid.as_raw(), self.rank);
                    self.exit_monitor = ExitMonitor::of(tracee.pid);
                    if self.context.settings.defers_gdb {
                        match UnattendedRank::start(&self.context.clone(), self.rank, tracee).await {
                            Ok(unattended) => return self.serve_unattended(unattended, orders).await,
                            Err(unchanged) => tracee = unchanged,
                        }
                    }
                    let space = if valgrind::runs(tracee.pid) { None } else { PatchSpace::map(&mut tracee).await.ok() };
                    let gdb_rank = self.start_gdb(tracee).await?;
                    gdb_rank.inferior.patch_space = space;
                    gdb_rank.start_program().await?;
                    return self.serve_under_gdb(None, orders).await;
                }
                Followed::Ended(cause) => {
                    self.post_end(State::Exited, cause);
                    return Ok(());
                }
            }
        }
        if arrival == Arrival::Observed {
            self.serve_observed(orders).await;
            return Ok(());
        }
        let mut held = PtraceRank::seize(self.rank, pid).map_err(|error| Failure::Broken(error.to_string()))?;
        let ControlFlow::Continue(order) = self.serve_held(&mut held, orders).await? else { return Ok(()) };
        let mut tracee = held.tracee;
        self.protect(&mut tracee).await?;
        self.start_gdb(tracee).await?.locate().await?;
        self.serve_under_gdb(Some(order), orders).await
    }

    fn post_end(&self, state: State, cause: Cause) {
        if let Some(last) = self.context.outbox.status(self.rank) {
            self.context.outbox.post(self.rank, with_memory_kill(&self.context, self.rank, last.ended(state, cause)));
        }
    }

    /// Returns when the rank has ended.
    async fn serve_unattended(&mut self, mut rank: UnattendedRank<'_>, orders: &mut Orders) -> Result<(), Failure> {
        let (context, mut owed, mut is_sound) = (self.context.clone(), None::<(oneshot::Sender<_>, _)>, true);
        let (order, inferior, _counted) = loop {
            is_sound = is_sound && rank.drive();
            context.outbox.post(self.rank, rank.status());
            if let Some((answer, outcome)) = owed.take() {
                let _ = answer.send(outcome);
            }
            if !is_sound {
                let counted = context.memory.count_unasked();
                let started = match context.memory.allow(&context.symbols, counted.number() - 1, 1).await {
                    Ok(()) if rank.has_lost_main_thread() => Err("its main thread has ended".to_owned()),
                    Ok(()) => self.new_gdb().await.map_err(|failure| failure.to_string()),
                    Err(why) => Err(why),
                };
                match started {
                    Ok(inferior) => break (None, inferior, Some(counted)),
                    Err(why) => context.outbox.warn(self.rank, format!("it fails, and gets no gdb: {why}")),
                }
                rank.fail_without_gdb().await;
                is_sound = true;
                continue;
            }
            let deadline = rank.deadline();
            tokio::select! {
                biased;
                event = rank.next_event() => match event {
                    Event::Stopped => is_sound = rank.on_stop().await,
                    Event::Ended(cause) => {
                        context.outbox.post(self.rank, with_memory_kill(&context, self.rank, rank.status_after(cause)));
                        return Ok(());
                    }
                },
                Some((query, position, answer)) = orders.recv() => match rank.perform(&query, position).await {
                    Some(outcome) => owed = Some((answer, other_processes::fill_in(&context, self.rank, outcome).await)),
                    None => break (Some((query, position, answer)), self.new_gdb().await?, None),
                },
                Some(()) = async { sleep_until(deadline?).await; Some(()) } => is_sound = rank.on_deadline().await,
            }
        };
        let (tracee, course) = rank.hand_over().await.map_err(|error| Failure::Broken(error.to_string()))?;
        self.give_to(inferior, tracee).await?.take_over(course).await?;
        self.serve_under_gdb(order, orders).await
    }

    /// Returns when the rank has ended.
    async fn serve_observed(&mut self, orders: &mut Orders) {
        let (context, pid) = (&*self.context, self.pid.get());
        let mut observed = ObservedRank::new(self.rank, pid);
        start_warnings::warn(context, self.rank, &LiveTarget::of(pid)).await;
        context.outbox.post(self.rank, RankStatus::new(RankPlace::bare(State::Running), Activity::Idle));
        while self.exit_monitor.is_alive() {
            tokio::select! {
                Some((query, _, answer)) = orders.recv() => {
                    // A stop may cut a child's write short, and so end the very wait that a watch is yet to confirm.
                    let (is_last_look, outcome) = (observed.is_watched(), observed.perform(&query, context).await);
                    let outcome = if is_last_look { other_processes::fill_in(context, self.rank, outcome).await } else { outcome };
                    if self.exit_monitor.is_alive() {
                        let _ = answer.send(outcome);
                    }
                }
                event = self.exit_monitor.next_event() => match event {
                    ExitEvent::Died(_) => break,
                    ExitEvent::ToldToEnd => context.outbox.warn(self.rank, TOLD_TO_END.to_owned()),
                },
            }
        }
        // Nobody tells the agent how a rank has ended that it was not tracing.
        match context.memory_kills.of(self.rank) {
            Some(_) => self.post_end(State::Crashed, Cause::Signal(Signal::SIGKILL.to_string())),
            None => self.post_end(State::Exited, Cause::Other("it is gone".to_owned())),
        }
    }

    /// Breaks when the rank has ended. Else it needs a gdb for this order.
    async fn serve_held(
        &mut self,
        held: &mut PtraceRank,
        orders: &mut Orders,
    ) -> Result<ControlFlow<(), Order>, Failure> {
        let (context, pid) = (&*self.context, self.pid.get());
        held.stop(context).await.map_err(Failure::Broken)?;
        start_warnings::warn(context, self.rank, &LiveTarget::of(pid)).await;
        if let Some(delay) = held.delay() {
            context.outbox.warn(self.rank, format!("{delay}, and stops when that is over"));
        }
        let mut owed: Option<(oneshot::Sender<_>, _)> = None;
        let cause = loop {
            context.outbox.post(self.rank, held.status());
            if let Some((answer, outcome)) = owed.take() {
                let _ = answer.send(outcome);
            }
            let (order, ending) = tokio::select! {
                Some(order) = orders.recv() => (Some(order), None),
                ending = held.next_event() => (None, ending),
                event = self.exit_monitor.next_event() => match event {
                    ExitEvent::Died(cause) => (None, Some(cause)),
                    ExitEvent::ToldToEnd => {
                        context.outbox.warn(self.rank, TOLD_TO_END.to_owned());
                        continue;
                    }
                },
            };
            if let Some(cause) = ending {
                break cause;
            }
            let order = match order {
                Some((RankQuery::RunUntraced(request), _, answer)) => {
                    held.tracee.let_go();
                    context
                        .outbox
                        .post(self.rank, RankStatus::new(RankPlace::bare(State::Running), Activity::Continuing));
                    let _ = answer.send(Ok(done(&request)));
                    let next = orders.recv().await;
                    if !self.exit_monitor.is_alive() {
                        self.post_end(State::Exited, Cause::Other("it is gone".to_owned()));
                        return Ok(ControlFlow::Break(()));
                    }
                    held.seize_again().await.map_err(|error| Failure::Broken(error.to_string()))?;
                    next
                }
                order => order,
            };
            match (held.stop(context).await, order) {
                (Err(why), _) if !self.exit_monitor.is_alive() => break Cause::Other(why),
                (Err(why), _) => return Err(Failure::Broken(why)),
                (Ok(()), Some(order)) => match held.perform(&order.0, order.1, context).await {
                    Some(outcome) => {
                        owed = Some((order.2, other_processes::fill_in(context, self.rank, outcome).await))
                    }
                    None => return Ok(ControlFlow::Continue(order)),
                },
                (Ok(()), None) => {}
            }
        };
        self.post_end(State::Crashed, cause);
        Ok(ControlFlow::Break(()))
    }

    /// gdb 8 never tells of a rank that dies while gdb stops it, and so seems to hang.
    async fn serve_under_gdb(&mut self, order: Option<Order>, orders: &mut Orders) -> Result<(), Failure> {
        let Err(failure) = self.follow_gdb(order, orders).await else { return Ok(()) };
        let Some(gdb_rank) = self.gdb_rank.as_mut().filter(|_| !self.exit_monitor.is_alive()) else {
            return Err(failure);
        };
        gdb_rank.note_untold_end(self.exit_monitor.ending());
        self.context.outbox.post(self.rank, with_memory_kill(&self.context, self.rank, gdb_rank.status()));
        Ok(())
    }

    async fn follow_gdb(&mut self, mut order: Option<Order>, orders: &mut Orders) -> Result<(), Failure> {
        let (outbox, Some(gdb_rank)) = (&self.context.outbox, &mut self.gdb_rank) else { return Ok(()) };
        loop {
            let mut owed = None;
            if let Some((query, position, answer)) = order.take() {
                let outcome = Failure::tolerate(gdb::perform(gdb_rank, position, query).await)?;
                owed = Some((answer, other_processes::fill_in(&self.context, self.rank, outcome).await));
            }
            let is_held_back = outbox.is_backlogged() && gdb_rank.has_traces();
            if !is_held_back {
                gdb_rank.drive().await?;
            }
            // The status goes first: the session reads it as soon as it has the answer.
            outbox.post(self.rank, with_memory_kill(&self.context, self.rank, gdb_rank.status()));
            if let Some((answer, outcome)) = owed {
                let _ = answer.send(outcome);
            }
            if gdb_rank.has_ended() {
                return Ok(());
            }
            let (deadline, is_stopped) = (gdb_rank.deadline(), !gdb_rank.inferior.is_running());
            tokio::select! {
                biased;
                stop = gdb_rank.inferior.next_stop() => gdb_rank.on_stop(stop?).await?,
                Some(next) = orders.recv() => order = Some(next),
                () = outbox.backlog_cleared(), if is_held_back => {}
                Some(()) = async { sleep_until(deadline?).await; Some(()) } => gdb_rank.on_deadline().await?,
                event = self.exit_monitor.next_event(), if is_stopped => match event {
                    ExitEvent::Died(cause) => gdb_rank.on_stop(Stop::Exited(cause)).await?,
                    ExitEvent::ToldToEnd => outbox.warn(self.rank, TOLD_TO_END.to_owned()),
                },
            }
        }
    }

    /// Valgrind keeps a program's breakpoints itself, and drops them when its gdb is gone.
    async fn protect(&mut self, tracee: &mut Tracee) -> Result<(), Failure> {
        if valgrind::runs(tracee.pid) {
            return Ok(());
        }
        let warn = |why: &String| {
            self.context
                .outbox
                .warn(self.rank, format!("{UNPROTECTED}: it cannot be given a handler for that, since {why}"));
        };
        let handler = TrapHandler::install(tracee).await.inspect_err(warn).ok();
        let protection = ResumeSignal::arrange(tracee.pid).map(|resume| Protection::new(resume, handler));
        self.protection = Some(protection.map_err(|error| Failure::Broken(format!("it gets no gdb: {error}")))?);
        Ok(())
    }

    /// Hands the held rank to a gdb without letting it run in between.
    async fn start_gdb(&mut self, tracee: Tracee) -> Result<&mut GdbRank, Failure> {
        let inferior = self.new_gdb().await?;
        self.give_to(inferior, tracee).await
    }

    async fn new_gdb(&self) -> Result<Inferior, Failure> {
        let _turn = self.context.gdb_starts.acquire().await;
        Inferior::start(self.rank, self.pid.get(), self.context.clone(), self.protection.as_ref()).await
    }

    async fn give_to(&mut self, inferior: Inferior, tracee: Tracee) -> Result<&mut GdbRank, Failure> {
        let _turn = self.context.gdb_starts.acquire().await;
        let gdb_rank = self.gdb_rank.insert(GdbRank::new(inferior, self.rank));
        gdb_rank.inferior.attach(tracee).await?;
        Ok(gdb_rank)
    }

    async fn leave(mut self, leaving: Leaving) {
        let pid = self.pid.get();
        let is_doomed = leaving == Leaving::Kill && self.exit_monitor.is_alive();
        let litter = is_doomed && valgrind::runs(pid);
        let litter = if litter { temporary_files(LiveTarget::of(pid).mappings()) } else { Vec::new() };
        self.end_gdb(is_doomed && kill(pid, Signal::SIGKILL).is_ok()).await;
        litter.into_iter().for_each(|path| _ = std::fs::remove_file(path));
    }

    /// Safe to cancel and to repeat.
    async fn end_gdb(&mut self, killed: bool) {
        match &mut self.gdb_rank {
            Some(gdb_rank) if killed || gdb_rank.has_ended() => gdb_rank.inferior.discard().await,
            Some(gdb_rank) => gdb_rank.release().await,
            None => {}
        }
        self.gdb_rank = None;
        if let Some(protection) = &self.protection {
            protection.end(self.exit_monitor.is_alive()).await;
        }
        self.protection = None;
    }
}
