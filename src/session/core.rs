//! The session's state, and the one place where news from outside changes it.
//!
//! Commands are plain async functions. Whenever one waits, it does so in `pump`, so the session
//! keeps hearing from its nodes, its launcher and its user.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until};

use super::allocation::Allocation;
use super::breakpoints::BreakpointTable;
use super::fleet::{Fleet, Gathered, QueryId};
use super::handle::{self, Ending, Handle, Input, Notice, Notices, Ticket};
use super::listing::Sources;
use super::supervisor::Supervisor;
use super::{LaunchRequest, Options, gdbs};
use crate::model::{
    ByRank, Cause, Command, Diagnosis, Event, Frame, Group, JobSummary, RankSet, Reply, Situation, Snapshot, Standing,
    State, View, groups,
};
use crate::transport::{Connector, Contact, Delivery, NodeId};
use crate::wire::{Answer, Effect, FromAgent, HEARTBEAT, Hit, Leaving, Operation, Outcome, Query, Response, ToAgent};

/// For a node that shows no sign of work. Agents notice a hung gdb themselves.
pub const ANSWER_PATIENCE: Duration = Duration::from_secs(300);
const LEAVE_PATIENCE: Duration = Duration::from_secs(25);

pub(super) enum Task {
    Command { ticket: Ticket, text: String, command: Command },
    Source(Frame),
}

/// From the tasks that watch the launcher and the allocation.
pub(super) enum News {
    ShimWaits(String),
    LauncherEnded(i32),
    TimeLeft(Option<Duration>),
    /// With a sentence that says how.
    AllocationEnded(String),
}

pub(super) struct Session {
    pub options: Options,
    pub fleet: Fleet,
    pub connector: Arc<Connector>,
    pub notices: Notices,
    pub news: mpsc::UnboundedSender<News>,
    pub queue: VecDeque<Task>,
    /// How many commands are being carried out: a second may be served while the first waits.
    pub depth: usize,
    pub interrupted: bool,
    pub quitting: bool,
    /// The ranks are not taken: they run on.
    pub observes: bool,
    /// `None` until the session is ready.
    pub job: Option<JobSummary>,
    /// The agents' key for the program.
    pub key: String,
    pub focus: RankSet,
    /// The ranks that never count as diverged.
    pub expected: RankSet,
    pub sets: Vec<(String, RankSet)>,
    pub displays: Vec<String>,
    pub hosts: Arc<[(String, RankSet)]>,
    /// What `restart` does again.
    pub request: Option<LaunchRequest>,
    pub breakpoints: BreakpointTable,
    /// How often breakpoints have stopped ranks.
    pub stops: u64,
    /// A breakpoint has stopped every rank, and no reply has told of it yet.
    pub untold_halt: bool,
    pub sources: Sources,
    pub launch: Option<Supervisor>,
    pub allocation: Option<Allocation>,
    /// Hosts on which shims have spoken since anyone looked.
    pub shim_hosts: Vec<String>,
    /// A crash that no reply has told of yet.
    pub untold_crash: bool,
    pub ending: Ending,
    pub started: Instant,
    /// When a node last said that it is slow, and not stuck.
    pub last_work: Option<Instant>,
    /// The program runs in a container.
    pub in_container: bool,
    /// The ranks that were not found although every node of the job was searched.
    pub gone: RankSet,
    /// The ranks that were the first to be reported as crashed.
    pub first_crash: RankSet,
    /// The last one, and the standings that it is of.
    pub diagnosis: Option<(ByRank<Standing>, Diagnosis)>,
    /// Where the ranks of a job that runs on were last seen.
    pub observed: Vec<(Situation, RankSet)>,
    /// What `pdbg open` shows.
    pub saved: Option<Arc<Snapshot>>,
    crashed: RankSet,
    /// The ranks that were moving when the user last heard of them.
    told_moving: RankSet,
    untold_hits: ByRank<(u32, Option<(String, String)>)>,
    leaving: Option<Leaving>,
    epoch: u64,
    inputs: mpsc::UnboundedReceiver<Input>,
    deliveries: mpsc::UnboundedReceiver<Delivery>,
    newsreader: mpsc::UnboundedReceiver<News>,
    views: watch::Sender<Arc<View>>,
}

impl Session {
    pub fn new(options: Options) -> std::io::Result<(Self, Handle)> {
        let (handle, inputs, notices, views) = handle::connect();
        let (deliverer, deliveries) = mpsc::unbounded_channel();
        let (news, newsreader) = mpsc::unbounded_channel();
        let session = Self {
            connector: Arc::new(Connector::new(options.route.clone(), Arc::new(notices.clone()), deliverer)?),
            options,
            fleet: Fleet::default(),
            notices,
            news,
            queue: VecDeque::new(),
            interrupted: false,
            quitting: false,
            observes: false,
            job: None,
            key: String::new(),
            focus: RankSet::default(),
            breakpoints: BreakpointTable::default(),
            expected: RankSet::default(),
            sets: Vec::new(),
            displays: Vec::new(),
            hosts: Arc::default(),
            request: None,
            stops: 0,
            untold_halt: false,
            sources: Sources::default(),
            launch: None,
            allocation: None,
            shim_hosts: Vec::new(),
            untold_crash: false,
            ending: Ending::default(),
            started: Instant::now(),
            last_work: None,
            in_container: false,
            gone: RankSet::default(),
            first_crash: RankSet::default(),
            diagnosis: None,
            observed: Vec::new(),
            saved: None,
            crashed: RankSet::default(),
            told_moving: RankSet::default(),
            untold_hits: ByRank::default(),
            leaving: None,
            depth: 0,
            epoch: 0,
            inputs,
            deliveries,
            newsreader,
            views,
        };
        Ok((session, handle))
    }

    pub fn groups(&self, ranks: &RankSet) -> Vec<Group> {
        groups(&self.fleet.standings, ranks, &self.expected)
    }

    pub fn is_cancelled(&self) -> bool {
        self.interrupted || self.quitting
    }

    /// Takes in the next burst of news. Returns false if `deadline` comes first. Safe to cancel.
    pub async fn pump(&mut self, deadline: Option<Instant>) -> bool {
        self.publish();
        tokio::select! {
            input = self.inputs.recv(), if !self.quitting => self.on_input(input.unwrap_or(Input::Quit)),
            Some(delivery) = self.deliveries.recv() => {
                self.on_delivery(delivery);
                while let Ok(delivery) = self.deliveries.try_recv() {
                    self.on_delivery(delivery);
                }
                self.look_for_trouble();
            }
            Some(news) = self.newsreader.recv() => self.on_news(news),
            Some(()) = async { sleep_until(deadline?).await; Some(()) } => return false,
        }
        true
    }

    /// Takes in news for as long as `waits` holds, the user does not cancel, and `deadline` has not come.
    pub async fn pump_while(&mut self, deadline: Instant, waits: impl Fn(&Self) -> bool) {
        while waits(self) && !self.is_cancelled() && self.pump(Some(deadline)).await {}
    }

    /// `progress`, or the last sign of work on a node if that came later.
    pub fn last_sign_since(&self, progress: Instant) -> Instant {
        self.last_work.map_or(progress, |work| work.max(progress))
    }

    /// How long a start may go without a sign of work, outside the Slurm queue.
    pub fn start_patience(&self) -> Duration {
        self.options.timeout.map_or(Duration::from_secs(60), |timeout| timeout.max(Duration::from_secs(10)))
    }

    pub fn launcher_runs(&self) -> bool {
        self.launch.as_ref().is_some_and(|launch| launch.status.is_none())
    }

    /// Awaits `work` unless the user cancels it.
    pub async fn pump_during<T>(&mut self, work: impl Future<Output = T>) -> Result<T> {
        let mut work = std::pin::pin!(work);
        while !self.is_cancelled() {
            tokio::select! {
                result = &mut work => return Ok(result),
                _ = self.pump(None) => {}
            }
        }
        bail!("interrupted")
    }

    fn on_input(&mut self, input: Input) {
        match input {
            Input::Task(task) => self.queue.push_back(task),
            Input::Quit => self.quitting = true,
            Input::Interrupt => {
                self.interrupted = true;
                let behind = self.queue.split_off(usize::from(self.depth == 0).min(self.queue.len()));
                for task in behind {
                    match task {
                        Task::Command { ticket, text, .. } => {
                            self.notices
                                .send(Notice::Reply(ticket, Reply::failure(&text, "interrupted".to_owned()).into()));
                        }
                        Task::Source(_) => self.queue.push_back(task),
                    }
                }
            }
        }
    }

    fn on_delivery(&mut self, delivery: Delivery) {
        let (Delivery::Message(node, _) | Delivery::Closed(node, _)) = delivery;
        if self.fleet.nodes[node].link.is_none() {
            return;
        }
        match delivery {
            Delivery::Message(_, FromAgent::State { standings, hits }) => {
                self.fleet.note_standings(node, standings);
                self.epoch += 1;
                if self.first_crash.is_empty() {
                    self.first_crash = self.fleet.in_state(State::Crashed);
                }
                hits.into_iter().for_each(|(hit, ranks)| self.on_hit(hit, ranks));
            }
            Delivery::Message(_, FromAgent::Reply { id, response }) => self.fleet.note_reply(node, id, response),
            Delivery::Message(_, FromAgent::Warning { ranks, text }) => {
                self.notices.warn_of(ranks, text);
                self.check_allocation();
            }
            Delivery::Message(_, FromAgent::Working(text)) if text.is_empty() => self.notices.progress(text),
            Delivery::Message(_, FromAgent::Working(text)) => {
                self.last_work = Some(Instant::now());
                self.notices.progress(format!("on {}, {text}", self.fleet.nodes[node].host.name));
            }
            Delivery::Message(_, FromAgent::Heartbeat | FromAgent::Left { .. }) => {}
            Delivery::Closed(_, why) => self.on_closed(node, &why),
        }
    }

    fn on_hit(&mut self, hit: Hit, ranks: RankSet) {
        if self.breakpoints.note_hit(&hit, &ranks) {
            self.untold_halt = true;
            self.stop_ranks(&self.fleet.moving());
        }
        let breakpoint = hit.breakpoint;
        match hit.effect {
            Effect::Stopped(change) => {
                self.stops += 1;
                self.untold_hits.add((breakpoint, change), &ranks);
            }
            Effect::Traced(values) => self.notices.event(Event::Trace { breakpoint, ranks, values }),
            Effect::Expired => self
                .notices
                .warn_of(ranks, format!("watchpoint {breakpoint} is gone: its variable's function has returned")),
            Effect::Passed => {}
        }
    }

    fn on_closed(&mut self, node: NodeId, why: &str) {
        let (state, cause) = match self.leaving {
            Some(Leaving::Kill) => (State::Exited, Cause::Signal("SIGKILL".to_owned())),
            Some(Leaving::Release) => (State::Lost, Cause::Other("detached".to_owned())),
            None => (State::Lost, Cause::Other(format!("{} {why}", self.fleet.nodes[node].host.name))),
        };
        let ranks = self.fleet.retire(node, state, &cause);
        if let (None, Cause::Other(text), false) = (self.leaving, cause, ranks.is_empty()) {
            self.notices.warn_of(ranks, text);
            self.ending.trouble = true;
            self.check_allocation();
        }
    }

    /// A crash stops every rank, whatever the session is doing.
    fn look_for_trouble(&mut self) {
        let crashed = self.fleet.in_state(State::Crashed);
        if self.leaving.is_none() && !(&crashed - &self.crashed).is_empty() {
            (self.untold_crash, self.ending.trouble) = (true, true);
            self.stop_ranks(&self.fleet.moving());
            if !self.fleet.ranks_where(|standing| standing.situation.is_killed()).is_empty() {
                self.check_allocation();
            }
        }
        self.crashed = crashed;
    }

    fn check_allocation(&mut self) {
        self.allocation.iter_mut().for_each(Allocation::check_now);
    }

    fn on_news(&mut self, news: News) {
        match news {
            News::ShimWaits(host) => self.shim_hosts.push(host),
            News::LauncherEnded(status) => self.launch.iter_mut().for_each(|launch| launch.status = Some(status)),
            News::TimeLeft(left) => self.allocation.iter_mut().for_each(|allocation| allocation.set_time_left(left)),
            News::AllocationEnded(text) => {
                self.allocation = None;
                let unfinished = &self.fleet.all - &self.fleet.in_state(State::Exited);
                if self.leaving.is_none() && !unfinished.is_empty() {
                    self.notices.warn_of(unfinished, text.clone());
                    self.ending.trouble = true;
                    self.fleet.broadcast(&ToAgent::Leave(Leaving::Release));
                    for node in 0..self.fleet.nodes.len() {
                        self.fleet.retire(node, State::Lost, &Cause::Other(text.clone()));
                    }
                }
            }
        }
    }

    /// Tells the ranks to stop, without waiting for them.
    pub fn stop_ranks(&mut self, ranks: &RankSet) {
        let id = self.fleet.send_to_ranks(ranks, &Operation::Stop);
        self.fleet.close(id);
    }

    /// Says what the session waits for, unless a node is saying why.
    pub fn tell_wait(&self, text: String) {
        if self.last_work.is_none_or(|work| work.elapsed() > 2 * HEARTBEAT) {
            self.notices.progress(text);
        }
    }

    /// The answers to a query, as far as they come before the deadline or Ctrl-C. Only `--timeout` limits
    /// nodes that are working.
    pub async fn gather(&mut self, id: QueryId) -> Gathered {
        let patience = self.options.timeout.map_or(ANSWER_PATIENCE, |timeout| timeout.max(Duration::from_secs(30)))
            + self.options.hang_after.max(Duration::from_secs(5));
        let mut since = Some(Instant::now());
        while let Some(start) = since.filter(|_| !self.fleet.is_answered(id) && !self.is_cancelled()) {
            self.pump_while(start + patience, |session| !session.fleet.is_answered(id)).await;
            since = self.last_work.filter(|&work| work > start && self.options.timeout.is_none());
        }
        self.fleet.close(id)
    }

    /// For what every node with ranks knows.
    pub async fn ask_one_node(&mut self, query: Query) -> Option<Response> {
        let mut query = Some(query);
        let id = self.fleet.send(|_, node| query.take_if(|_| !node.ranks.is_empty()));
        Some(self.gather(id).await.responses.pop()?.1)
    }

    /// Every one of `ranks` has an outcome, if only that it gave none.
    pub async fn ask_ranks(&mut self, ranks: &RankSet, operation: Operation) -> ByRank<Outcome> {
        if operation.needs_gdb()
            && let Err(why) = gdbs::start(self, ranks).await
        {
            return ByRank::from_iter([(Err(why), ranks.clone())]);
        }
        let id = self.fleet.send_to_ranks(ranks, &operation);
        let mut outcomes = ByRank::default();
        for (node, response) in self.gather(id).await.responses {
            let asked = || ranks & &self.fleet.nodes[node].ranks;
            match response {
                Response::Ranks(answers) => outcomes.extend(answers),
                Response::Done => outcomes.add(Ok(Answer::Done), &asked()),
                Response::Failed(why) => outcomes.add(Err(why), &asked()),
                _ => {}
            }
        }
        let why = if self.is_cancelled() { "interrupted" } else { "its node gave no answer" };
        outcomes.add(Err(why.to_owned()), &(ranks - &outcomes.ranks()));
        outcomes
    }

    /// Values that were read earlier may have changed.
    pub fn invalidate_values(&mut self) {
        self.epoch += 1;
    }

    pub fn reply(&mut self, ticket: Ticket, reply: Reply) {
        // The hits of a command that still waits are told together, not in the order of their arrival.
        if self.depth == 0 {
            self.tell_stops(!matches!(reply.body, crate::model::Body::Groups { .. }));
        }
        self.publish();
        self.notices.send(Notice::Reply(ticket, reply.into()));
    }

    fn stopped_since_told(&self) -> RankSet {
        &self.told_moving
            & &self.fleet.ranks_where(|standing| matches!(standing.state(), State::Stopped | State::Crashed))
    }

    pub fn has_stops_to_tell(&self) -> bool {
        !self.untold_hits.is_empty() || !self.stopped_since_told().is_empty()
    }

    /// Tells of breakpoint hits, and with `others_too` of ranks that stopped for another reason.
    pub fn tell_stops(&mut self, others_too: bool) {
        let others = &self.stopped_since_told() - &self.untold_hits.ranks();
        for ((number, change), ranks) in std::mem::take(&mut self.untold_hits).by_lowest_rank() {
            self.notices.event(Event::Stopped { ranks, breakpoint: Some(number), change });
        }
        if others_too && !others.is_empty() {
            self.notices.event(Event::Stopped { ranks: others, breakpoint: None, change: None });
        }
        self.told_moving = self.fleet.moving();
    }

    fn publish(&self) {
        if self.views.is_closed() {
            return;
        }
        let all = &self.fleet.all;
        let view = View {
            job: self.job.clone(),
            all: all.clone(),
            focus: self.focus.clone(),
            groups: self.groups(&self.focus),
            unfocused: self.groups(&(all - &self.focus)),
            hosts: self.hosts.clone(),
            breakpoints: self.breakpoints.all(),
            epoch: self.epoch,
            deadline: self.allocation.as_ref().and_then(|allocation| allocation.deadline),
        };
        if **self.views.borrow() != view {
            self.views.send_replace(Arc::new(view));
        }
    }

    /// Has the agents release or kill their ranks, and waits until they have.
    pub async fn leave(&mut self, leaving: Leaving) {
        self.leaving = Some(leaving);
        self.allocation = None;
        if leaving == Leaving::Kill {
            self.launch.iter_mut().for_each(Supervisor::silence);
        }
        self.fleet.broadcast(&ToAgent::Leave(leaving));
        let deadline = Instant::now() + LEAVE_PATIENCE;
        while self.fleet.linked().next().is_some() && self.pump(Some(deadline)).await {}
        for node in 0..self.fleet.nodes.len() {
            self.on_closed(node, "");
        }
        // An agents' step must be over before the allocation that it runs in is given up.
        let _ = tokio::time::timeout(Duration::from_secs(5), self.connector.wait_until_closed()).await;
        if let (Leaving::Kill, Some(launch)) = (leaving, &mut self.launch) {
            launch.end().await;
        }
    }

    /// After `leave`: forgets the job, and keeps what the user has set up.
    pub fn forget_job(&mut self) {
        while self.newsreader.try_recv().is_ok() {}
        self.fleet.clear();
        (self.leaving, self.launch, self.diagnosis, self.untold_crash) = (None, None, None, false);
        (self.crashed, self.first_crash, self.told_moving, self.untold_hits, self.sources) = Default::default();
    }

    pub async fn end(mut self, error: Option<String>) {
        self.ending.launcher_status = self.launch.as_ref().and_then(Supervisor::own_status);
        self.leave(if self.launch.is_some() { Leaving::Kill } else { Leaving::Release }).await;
        self.notices.send(Notice::Ended(Ending { error, ..self.ending }));
    }
}
