//! One rank's life inside the agent: held, under gdb, and let go.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::rc::Rc;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio::time::sleep_until;

use super::arguments::Library;
use super::board::Board;
use super::debug::{Failure, Inferior, Pilot, Stop};
use super::held::Held;
use super::launch::follow::{Followed, follow};
use super::stack::{AddressSpace, Binaries, UserCode};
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
    /// Starting a gdb is all processor time, so more at once than cores only delays every one.
    gdb_starts: Semaphore,
}

impl Context {
    pub fn new(settings: AgentSettings, board: Rc<Board>, binaries: Binaries) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let user_code = UserCode::new(&settings.user_code);
        Self {
            settings,
            board,
            binaries,
            user_code,
            library: Library::default(),
            gdb_starts: Semaphore::new(cores.max(2) + 1),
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
        let vitals = Vitals::of(pid);
        let held = Held::new(rank, pid, arrival == Arrival::Observed, None);
        let pid = Rc::new(Cell::new(pid));
        let mut life = Life { context: context.clone(), rank, pid: pid.clone(), vitals, held, pilot: None };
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
    held: Held,
    pilot: Option<Pilot>,
}

impl Life {
    async fn live(&mut self, arrival: Arrival, mut orders: Orders) {
        let excuse = match self.serve(arrival, &mut orders).await {
            Ok(()) => "it has exited".to_owned(),
            Err(failure) => {
                self.post_end(State::Lost, Cause::Other(failure.to_string()));
                failure.to_string()
            }
        };
        self.held.release().await;
        let refuse = async {
            while let Some((_, answer)) = orders.recv().await {
                let _ = answer.send(vec![Err(excuse.clone())]);
            }
        };
        tokio::join!(refuse, self.end_gdb(false));
    }

    /// Returns when the rank has exited.
    async fn serve(&mut self, arrival: Arrival, orders: &mut Orders) -> Result<(), Failure> {
        let mut first_order = None;
        if arrival == Arrival::Shim {
            match follow(self.pid.get(), &self.context.binaries).await.map_err(Failure::Broken)? {
                Followed::Program(pid, tracee) => {
                    self.pid.set(pid);
                    (self.vitals, self.held) = (Vitals::of(pid), Held::new(self.rank, pid, false, Some(tracee)));
                }
                Followed::Ended(cause) => {
                    self.post_end(State::Exited, cause);
                    return Ok(());
                }
            }
            self.start_gdb().await?.start_program().await?;
        } else {
            let pid = self.pid.get();
            start::warn(self.rank, pid, &AddressSpace::read(pid), &self.context);
            if arrival == Arrival::Running {
                self.held.capture(&self.context).await.map_err(Failure::Broken)?;
            }
            match self.serve_held(orders).await? {
                ControlFlow::Break(()) => return Ok(()),
                ControlFlow::Continue(order) => first_order = order,
            }
            let selected = self.held.selected();
            let pilot = self.start_gdb().await?;
            pilot.locate().await?;
            pilot.selected = selected;
        }
        self.serve_under_gdb(first_order, orders).await
    }

    fn post_end(&self, state: State, cause: Cause) {
        if let Some(last) = self.context.board.standing(self.rank) {
            self.context.board.post(self.rank, last.ended(state, cause));
        }
    }

    /// Breaks when the rank has ended. Else it needs a gdb, perhaps for this order.
    async fn serve_held(&mut self, orders: &mut Orders) -> Result<ControlFlow<(), Option<Order>>, Failure> {
        let (context, held) = (&*self.context, &mut self.held);
        let mut owed: Option<(oneshot::Sender<_>, _)> = None;
        let cause = loop {
            match held.standing() {
                _ if held.is_free => {
                    context.board.post(self.rank, Standing::new(Situation::bare(State::Running), Activity::Idle))
                }
                Some(standing) => context.board.post(self.rank, standing),
                None => return Ok(ControlFlow::Continue(None)),
            }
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
                (Err(why), Some((operation, answer))) if held.is_free => {
                    owed = Some((answer, vec![held.out_of_reach(&operation, why)]))
                }
                (Err(why), _) => return Err(Failure::Broken(why)),
                (Ok(()), Some(order)) if order.0.needs_gdb() || (!held.is_free && held.standing().is_none()) => {
                    return Ok(ControlFlow::Continue(Some(order)));
                }
                (Ok(()), Some((operation, answer))) => owed = Some((answer, held.perform(&operation, context))),
                (Ok(()), None) => {}
            }
            held.let_run();
        };
        // Nobody tells the agent how a rank has ended that it was not tracing.
        match held.is_free {
            true => self.post_end(State::Exited, Cause::Other("it is gone".to_owned())),
            false => self.post_end(State::Crashed, cause),
        }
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

    /// Hands the held rank to a gdb without letting it run in between.
    async fn start_gdb(&mut self) -> Result<&mut Pilot, Failure> {
        let _turn = self.context.gdb_starts.acquire().await;
        let inferior = Inferior::spawn(self.pid.get(), self.context.clone())?;
        let pilot = self.pilot.insert(Pilot::new(inferior, self.rank));
        pilot.inferior.configure().await?;
        if let Some(tracee) = self.held.tracee.take() {
            tracee.hand_over(self.pid.get());
        }
        pilot.inferior.attach().await?;
        Ok(pilot)
    }

    async fn leave(mut self, leaving: Leaving) {
        let killed =
            leaving == Leaving::Kill && self.vitals.is_alive() && kill(self.pid.get(), Signal::SIGKILL).is_ok();
        self.held.release().await;
        self.end_gdb(killed).await;
    }

    /// Safe to cancel and to repeat.
    async fn end_gdb(&mut self, killed: bool) {
        match &mut self.pilot {
            Some(pilot) if killed || pilot.has_ended() => pilot.inferior.discard().await,
            Some(pilot) => pilot.inferior.release().await,
            None => {}
        }
        self.pilot = None;
    }
}
