//! One rank's life inside the agent: held, under gdb, and let go.

use std::cell::Cell;
use std::rc::Rc;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use procfs::process::Process;
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::task::JoinHandle;

use super::board::Board;
use super::debug::{Failure, Inferior, Pilot, Stop};
use super::launch::follow::{Followed, follow};
use super::processes::{self, Fate};
use super::stack::{Binaries, UserCode};
use super::tracee::Tracee;
use crate::model::{Activity, Cause, Rank, Situation, Standing, State};
use crate::wire::{AgentSettings, Leaving, Operation, Outcome};

/// What the ranks of a node share.
pub struct Context {
    pub settings: AgentSettings,
    pub board: Rc<Board>,
    pub binaries: Binaries,
    pub user_code: UserCode,
    /// Starting a gdb is all processor time, so more at once than cores only delays every one.
    gdb_starts: Semaphore,
}

impl Context {
    pub fn new(settings: AgentSettings, board: Rc<Board>, binaries: Binaries) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let user_code = UserCode::new(&settings.user_code);
        Self { settings, board, binaries, user_code, gdb_starts: Semaphore::new(cores.max(2) + 1) }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Arrival {
    Running,
    Shim,
}

type Order = (Operation, oneshot::Sender<Vec<Outcome>>);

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
        let process = Process::new(pid.as_raw()).ok();
        let pid = Rc::new(Cell::new(pid));
        let mut life = Life { context: context.clone(), rank, pid: pid.clone(), process, held: None, pilot: None };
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
    /// Stays with this process even if its pid is used again.
    process: Option<Process>,
    held: Option<Tracee>,
    pilot: Option<Pilot>,
}

impl Life {
    async fn live(&mut self, arrival: Arrival, mut orders: mpsc::UnboundedReceiver<Order>) {
        let excuse = match self.serve(arrival, &mut orders).await {
            Ok(()) => "it has exited".to_owned(),
            Err(failure) => {
                let why = failure.to_string();
                let board = &self.context.board;
                if let Some(last) = board.standing(self.rank) {
                    board.post(self.rank, last.ended(State::Lost, Cause::Other(why.clone())));
                }
                why
            }
        };
        self.held = None;
        let refuse = async {
            while let Some((_, answer)) = orders.recv().await {
                let _ = answer.send(vec![Err(excuse.clone())]);
            }
        };
        tokio::join!(refuse, self.end_gdb(false));
    }

    /// Returns when the rank has exited.
    async fn serve(&mut self, arrival: Arrival, orders: &mut mpsc::UnboundedReceiver<Order>) -> Result<(), Failure> {
        let board = self.context.board.clone();
        if arrival == Arrival::Running {
            self.held = Some(Tracee::hold(self.pid.get()).await.map_err(Failure::Broken)?);
        } else {
            match follow(self.pid.get(), &self.context.binaries).await.map_err(Failure::Broken)? {
                Followed::Program(pid, tracee) => {
                    self.pid.set(pid);
                    (self.process, self.held) = (Process::new(pid.as_raw()).ok(), Some(tracee));
                }
                Followed::Ended(cause) => {
                    let situation = Situation { cause: Some(cause), ..Situation::bare(State::Exited) };
                    board.post(self.rank, Standing::new(situation, Activity::Idle));
                    return Ok(());
                }
            }
        }
        let rank = self.rank;
        let process = Process::new(self.pid.get().as_raw()).map_err(|_| Failure::Broken("it has exited".to_owned()))?;
        let mut checks = tokio::time::interval(crate::wire::HEARTBEAT);
        checks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let mut told_to_end = false;
        let pilot = self.start_gdb().await?;
        match arrival {
            Arrival::Running => pilot.locate().await?,
            Arrival::Shim => pilot.start_program().await?,
        }
        let mut owed: Option<(oneshot::Sender<Vec<Outcome>>, Vec<Outcome>)> = None;
        loop {
            pilot.drive().await?;
            board.post(rank, pilot.standing());
            if let Some((answer, outcomes)) = owed.take() {
                let _ = answer.send(outcomes);
            }
            if pilot.has_ended() {
                return Ok(());
            }
            let deadline = pilot.deadline();
            tokio::select! {
                biased;
                stop = pilot.inferior.next_stop() => pilot.on_stop(stop?).await?,
                Some((operation, answer)) = orders.recv() => match pilot.perform(operation).await {
                    Ok(outcomes) => owed = Some((answer, outcomes)),
                    Err(Failure::Refused(why)) => owed = Some((answer, vec![Err(why)])),
                    Err(broken) => {
                        let _ = answer.send(vec![Err(broken.to_string())]);
                        return Err(broken);
                    }
                },
                Some(()) = async { Some(tokio::time::sleep_until(deadline?).await) } => pilot.on_deadline().await?,
                _ = checks.tick(), if !pilot.inferior.is_running() => match processes::fate(&process) {
                    Some(Fate::Died(cause)) => pilot.on_stop(Stop::Exited(cause)).await?,
                    Some(Fate::ToldToEnd) if !std::mem::replace(&mut told_to_end, true) => {
                        board.warn(rank, "was sent SIGTERM, and gets it when it moves again".to_owned());
                    }
                    _ => {}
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
        if let Some(tracee) = self.held.take() {
            tracee.hand_over(self.pid.get());
        }
        pilot.inferior.attach().await?;
        Ok(pilot)
    }

    async fn leave(mut self, leaving: Leaving) {
        let killed = leaving == Leaving::Kill
            && self.process.as_ref().is_some_and(Process::is_alive)
            && kill(self.pid.get(), Signal::SIGKILL).is_ok();
        self.held = None;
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
