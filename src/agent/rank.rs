//! One rank's life inside the agent: held, under gdb, and let go.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::rc::Rc;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::sync::{OnceCell, RwLock, Semaphore, mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio::time::sleep_until;

use super::arguments::Library;
use super::board::Board;
use super::debug::{Failure, GdbChoice, Inferior, Pilot, Stop};
use super::held::Held;
use super::launch::follow::{Followed, follow};
use super::observed::Observed;
use super::protect::{Protection, ResumeSignal, TrapHandler};
use super::stack::{AddressSpace, Binaries, UserCode};
use super::tracee::{HoldError, Tracee};
use super::valgrind;
use super::vitals::{Fate, Vitals};
use super::watch::start;
use crate::model::{Activity, Cause, Rank, Situation, Standing, State};
use crate::wire::{AgentSettings, Leaving, Operation, Outcome};

/// What the ranks of a node share.
pub struct Context {
    pub settings: AgentSettings,
    pub board: Rc<Board>,
    pub binaries: Binaries,
    pub user_code: UserCode,
    pub library: Library,
    pub gdb: GdbChoice,
    /// Starting a gdb is all processor time, so more at once than cores only delays every one.
    pub gdb_starts: Semaphore,
    /// Read while a rank that is to run on is held. Work that may wait for a file system first waits for
    /// those, since only the agent's one thread can let them go.
    pub brief_holds: RwLock<()>,
    pub has_read_ahead: OnceCell<()>,
}

impl Context {
    pub fn new(settings: AgentSettings, board: Rc<Board>) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            user_code: UserCode::new(&settings.user_code),
            gdb: GdbChoice::new(&settings),
            settings,
            board,
            binaries: Binaries::default(),
            library: Library::default(),
            gdb_starts: Semaphore::new(cores.max(2) + 1),
            brief_holds: RwLock::default(),
            has_read_ahead: OnceCell::new(),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Arrival {
    Running,
    /// It is left to run.
    Observed,
    Shim,
}

type Order = (Operation, oneshot::Sender<Vec<Outcome>>);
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
        context.board.post(rank, Standing::new(Situation::bare(State::Running), Activity::Starting));
        let (orders, inbox) = mpsc::unbounded_channel();
        let (leave, left) = oneshot::channel();
        let (context, vitals, pid) = (context.clone(), Vitals::of(pid), Rc::new(Cell::new(pid)));
        let mut life = Life { context, rank, pid: pid.clone(), vitals, protection: None, pilot: None };
        let task = tokio::task::spawn_local(async move {
            // Leaving cuts in at any point, even while gdb is busy: all that it needs is in `life`.
            let leaving = tokio::select! {
                leaving = left => leaving.unwrap_or(Leaving::Release),
                () = life.live(arrival, inbox) => Leaving::Release,
            };
            life.leave(leaving).await;
        });
        Self { pid, orders, leave, task }
    }

    pub fn pid(&self) -> Pid {
        self.pid.get()
    }

    pub fn order(&self, operation: Operation) -> oneshot::Receiver<Vec<Outcome>> {
        let (sender, receiver) = oneshot::channel();
        let _ = self.orders.send((operation, sender));
        receiver
    }

    pub async fn leave(self, leaving: Leaving) {
        let _ = self.leave.send(leaving);
        let _ = self.task.await;
    }
}

struct Life {
    context: Rc<Context>,
    rank: Rank,
    pid: Rc<Cell<Pid>>,
    vitals: Vitals,
    /// Of an attached rank, while it has a gdb.
    protection: Option<Protection>,
    pilot: Option<Pilot>,
}

impl Life {
    async fn live(&mut self, arrival: Arrival, mut orders: Orders) {
        let excuse = match self.serve(arrival, &mut orders).await {
            Ok(()) => "it has exited".to_owned(),
            Err(failure) => {
                // The session itself tells of a rank that was lost before it had started.
                if self.context.board.standing(self.rank).is_some_and(|last| last.activity != Activity::Starting) {
                    self.context.board.warn(self.rank, format!("lost: {failure}"));
                }
                self.post_end(State::Lost, Cause::Other(failure.to_string()));
                failure.to_string()
            }
        };
        let refuse = async {
            while let Some((_, answer)) = orders.recv().await {
                let _ = answer.send(vec![Err(excuse.clone())]);
            }
        };
        tokio::join!(refuse, self.end_gdb(false));
    }

    /// Returns when the rank has exited.
    async fn serve(&mut self, arrival: Arrival, orders: &mut Orders) -> Result<(), Failure> {
        let pid = self.pid.get();
        if arrival == Arrival::Shim {
            match follow(pid).await.map_err(Failure::Broken)? {
                Followed::Program(tracee) => {
                    self.pid.set(tracee.pid);
                    self.vitals = Vitals::of(tracee.pid);
                    self.start_gdb(tracee).await?.start_program().await?;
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
        let mut held = Held::seize(self.rank, pid).map_err(|error| Failure::Broken(error.to_string()))?;
        let ControlFlow::Continue(order) = self.serve_held(&mut held, orders).await? else { return Ok(()) };
        let (selected, mut tracee) = (held.selected(), held.tracee);
        self.protect(&mut tracee).await?;
        let pilot = self.start_gdb(tracee).await?;
        pilot.locate().await?;
        pilot.selected = selected;
        self.serve_under_gdb(Some(order), orders).await
    }

    fn post_end(&self, state: State, cause: Cause) {
        if let Some(last) = self.context.board.standing(self.rank) {
            self.context.board.post(self.rank, last.ended(state, cause));
        }
    }

    /// Returns when the rank has ended.
    async fn serve_observed(&mut self, orders: &mut Orders) {
        let (context, pid) = (&*self.context, self.pid.get());
        let (mut observed, space) = (Observed::new(self.rank, pid), AddressSpace::read(pid));
        context.binaries.open(space.executable_module().cloned().as_slice()).await;
        start::warn(self.rank, pid, &space, context);
        context.board.post(self.rank, Standing::new(Situation::bare(State::Running), Activity::Idle));
        while self.vitals.is_alive() {
            tokio::select! {
                Some((operation, answer)) = orders.recv() => {
                    let outcome = observed.perform(&operation, context).await;
                    if self.vitals.is_alive() {
                        let _ = answer.send(vec![outcome]);
                    }
                }
                fate = self.vitals.fate() => match fate {
                    Fate::Died(_) => break,
                    Fate::ToldToEnd => context.board.warn(self.rank, TOLD_TO_END.to_owned()),
                },
            }
        }
        // Nobody tells the agent how a rank has ended that it was not tracing.
        self.post_end(State::Exited, Cause::Other("it is gone".to_owned()));
    }

    /// Breaks when the rank has ended. Else it needs a gdb for this order.
    async fn serve_held(&mut self, held: &mut Held, orders: &mut Orders) -> Result<ControlFlow<(), Order>, Failure> {
        let (context, pid) = (&*self.context, self.pid.get());
        held.capture(context).await.map_err(Failure::Broken)?;
        start::warn(self.rank, pid, &AddressSpace::read(pid), context);
        if let Some(delay) = held.delay.clone() {
            context.board.warn(self.rank, format!("{}, and stops when that is over", HoldError::InKernel(delay)));
        }
        let mut owed: Option<(oneshot::Sender<_>, _)> = None;
        let cause = loop {
            context.board.post(self.rank, held.standing());
            if let Some((answer, outcomes)) = owed.take() {
                let _ = answer.send(outcomes);
            }
            let (order, ending) = tokio::select! {
                Some(order) = orders.recv() => (Some(order), None),
                ending = held.next_event() => (None, ending),
                fate = self.vitals.fate() => match fate {
                    Fate::Died(cause) => (None, Some(cause)),
                    Fate::ToldToEnd => {
                        context.board.warn(self.rank, TOLD_TO_END.to_owned());
                        continue;
                    }
                },
            };
            if let Some(cause) = ending {
                break cause;
            }
            match (held.capture(context).await, order) {
                (Err(why), _) if !self.vitals.is_alive() => break Cause::Other(why),
                (Err(why), _) => return Err(Failure::Broken(why)),
                (Ok(()), Some(order)) if order.0.needs_gdb() && held.delay.is_none() => {
                    return Ok(ControlFlow::Continue(order));
                }
                (Ok(()), Some((operation, answer))) => owed = Some((answer, held.perform(&operation, context))),
                (Ok(()), None) => {}
            }
        };
        self.post_end(State::Crashed, cause);
        Ok(ControlFlow::Break(()))
    }

    async fn serve_under_gdb(&mut self, mut order: Option<Order>, orders: &mut Orders) -> Result<(), Failure> {
        let (board, Some(pilot)) = (&self.context.board, &mut self.pilot) else { return Ok(()) };
        loop {
            let mut owed = None;
            if let Some((operation, answer)) = order.take() {
                let result = Failure::tolerate(pilot.perform(operation).await)?;
                owed = Some((answer, result.unwrap_or_else(|why| vec![Err(why)])));
            }
            pilot.drive().await?;
            // The standing goes first: the session reads it as soon as it has the answer.
            board.post(self.rank, pilot.standing());
            if let Some((answer, outcomes)) = owed {
                let _ = answer.send(outcomes);
            }
            if pilot.has_ended() {
                return Ok(());
            }
            let (deadline, is_stopped) = (pilot.deadline(), !pilot.inferior.is_running());
            tokio::select! {
                biased;
                stop = pilot.inferior.next_stop() => pilot.on_stop(stop?).await?,
                Some(next) = orders.recv() => order = Some(next),
                Some(()) = async { sleep_until(deadline?).await; Some(()) } => pilot.on_deadline().await?,
                fate = self.vitals.fate(), if is_stopped => match fate {
                    Fate::Died(cause) => pilot.on_stop(Stop::Exited(cause)).await?,
                    Fate::ToldToEnd => board.warn(self.rank, TOLD_TO_END.to_owned()),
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
            let risk = "if its gdb is killed while it runs, it can die at a breakpoint";
            self.context.board.warn(self.rank, format!("{risk}: it cannot be given a handler for that, since {why}"));
        };
        let handler = TrapHandler::install(tracee).await.inspect_err(warn).ok();
        let protection = ResumeSignal::arrange(tracee.pid).and_then(|resume| Protection::new(resume, handler));
        self.protection = Some(protection.map_err(|error| Failure::Broken(format!("it gets no gdb: {error}")))?);
        Ok(())
    }

    /// Hands the held rank to a gdb without letting it run in between.
    async fn start_gdb(&mut self, tracee: Tracee) -> Result<&mut Pilot, Failure> {
        let _turn = self.context.gdb_starts.acquire().await;
        let inferior = Inferior::start(self.rank, tracee.pid, self.context.clone(), self.protection.as_ref()).await?;
        let pilot = self.pilot.insert(Pilot::new(inferior, self.rank));
        pilot.inferior.attach(tracee).await?;
        Ok(pilot)
    }

    async fn leave(mut self, leaving: Leaving) {
        let pid = self.pid.get();
        let is_doomed = leaving == Leaving::Kill && self.vitals.is_alive();
        let litter = is_doomed && valgrind::runs(pid);
        let litter = if litter { valgrind::temporary_files(&AddressSpace::read(pid)) } else { Vec::new() };
        self.end_gdb(is_doomed && kill(pid, Signal::SIGKILL).is_ok()).await;
        litter.into_iter().for_each(|path| _ = std::fs::remove_file(path));
    }

    /// Safe to cancel and to repeat.
    async fn end_gdb(&mut self, killed: bool) {
        match &mut self.pilot {
            Some(pilot) if killed || pilot.has_ended() => pilot.inferior.discard().await,
            Some(pilot) => pilot.inferior.release().await,
            None => {}
        }
        self.pilot = None;
        if let Some(protection) = &self.protection {
            protection.end(self.vitals.is_alive()).await;
        }
        self.protection = None;
    }
}
