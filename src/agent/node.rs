//! The agent's main loop: takes the front end's queries to the node's ranks and merges the answers.

use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::join_all;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::signal::unix::SignalKind;
use tokio::sync::mpsc;
use tokio::task::spawn_local;
use tokio::time::{MissedTickBehavior, interval};

use super::board::Board;
use super::find::{self, Launch};
use super::health;
use super::launch::progress::StartProgress;
use super::launch::shim;
use super::rank::{Arrival, Context, RankHandle};
use super::root::Root;
use super::stack::AddressSpace;
use super::{memory, processes, snapshot};
use crate::model::{Activity, ByRank, MemoryGrant, Rank, RankSet};
use crate::system::{self, EndSignals};
use crate::wire::{self, AgentSettings, Answer, FromAgent, Leaving, Operation, Query, Response, ToAgent};

pub struct Node {
    context: Rc<Context>,
    ranks: BTreeMap<Rank, RankHandle>,
    /// What was last found, by key.
    launches: BTreeMap<String, Launch>,
    /// The key of the program whose ranks were taken.
    taken: Option<String>,
    grant: Option<MemoryGrant>,
    signals: EndSignals,
}

impl Node {
    pub fn new(outbox: std::sync::mpsc::Sender<FromAgent>) -> io::Result<Self> {
        let board = Rc::new(Board::new(outbox));
        Ok(Self {
            context: Rc::new(Context::new(AgentSettings::default(), board)),
            ranks: BTreeMap::new(),
            launches: BTreeMap::new(),
            taken: None,
            grant: None,
            signals: EndSignals::new(&[SignalKind::interrupt()])?,
        })
    }

    /// However this ends, the ranks are released or killed first.
    pub async fn serve(mut self, mut inbox: mpsc::UnboundedReceiver<ToAgent>) {
        let board = self.context.board.clone();
        spawn_local({
            let board = board.clone();
            async move { board.publish().await }
        });
        // Beats are counted, not seconds: a node that was suspended has not lost its front end.
        let mut beats = interval(wire::HEARTBEAT);
        beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut silence, mut progress) = (0, StartProgress::default());
        let (leaving, why) = loop {
            let message = tokio::select! {
                message = inbox.recv() => message,
                () = self.signals.recv() => break (None, "its agent was told to end"),
                _ = beats.tick() => {
                    silence += 1;
                    if silence > wire::BEATS_UNTIL_ABANDONED {
                        break (None, "it heard nothing from pdbg for 30 seconds and let its ranks go");
                    }
                    board.send(FromAgent::Heartbeat);
                    self.note_starting(&mut progress);
                    continue;
                }
            };
            silence = 0;
            match message {
                None => break (None, "its connection to pdbg ended"),
                Some(ToAgent::Leave(leaving)) => break (Some(leaving), "pdbg left"),
                Some(ToAgent::Heartbeat) => {}
                Some(ToAgent::Configure(settings)) => self.configure(settings),
                Some(ToAgent::Limit(grant)) => self.grant = Some(grant),
                Some(ToAgent::Ask { id, query }) => self.answer(id, query),
            }
        };
        let launched = self.context.settings.launch.is_some();
        self.leave(leaving.unwrap_or(if launched { Leaving::Kill } else { Leaving::Release })).await;
        board.send(FromAgent::Left { why: why.to_owned() });
    }

    /// Tells of a launch that is slow, so that it is not taken for stuck.
    fn note_starting(&self, progress: &mut StartProgress) {
        let (board, Some(token)) = (&self.context.board, self.context.settings.launch) else { return };
        let is_starting =
            |rank: Rank| board.standing(rank).is_some_and(|standing| standing.activity == Activity::Starting);
        let work = match self.taken {
            None => find::launch_wait(token).map(|wait| format!("a rank {wait}")),
            Some(_) => progress
                .look(self.ranks.iter().filter(|(rank, _)| is_starting(**rank)).map(|(_, rank)| rank.pid()).collect()),
        };
        work.into_iter().for_each(|text| board.note_work(text));
    }

    fn configure(&mut self, settings: AgentSettings) {
        if let Some(token) = settings.launch {
            processes::set_own_name(&token.agent_name());
        }
        self.context = Rc::new(Context::new(settings, self.context.board.clone()));
    }

    fn answer(&mut self, id: u64, query: Query) {
        match query {
            Query::Find => {
                self.launches = match self.context.settings.launch {
                    Some(token) => find::shims(token),
                    None => find::launches(&self.context.binaries),
                };
                let programs = self.launches.values().map(|launch| launch.program.clone()).collect();
                self.context.board.reply(id, Response::Programs(programs));
            }
            Query::Take { key, ranks, observe } => {
                let response = self.take(key, &ranks, observe).map_or_else(Response::Failed, |()| Response::Done);
                self.context.board.reply(id, response);
            }
            Query::Snapshot { key, ranks, all_threads } => {
                let (context, mut pids) = (self.context.clone(), self.pids(&key));
                pids.retain(|&(rank, _)| ranks.contains(rank));
                self.reply_later(id, async move { snapshot::take(&context, pids, all_threads).await });
            }
            Query::StartGdbs { ranks } => match self.check_memory(&ranks) {
                Ok(()) => self.fan_out(id, Some(&ranks), &Operation::StartGdb),
                Err(why) => self.context.board.reply(id, Response::Failed(why)),
            },
            Query::Processes { key } => {
                let pids = self.pids(&key);
                self.reply_later(id, async move { Response::Processes(processes::rows(pids).await) });
            }
            Query::ReadSource { key, path } => {
                let root = Root::of(self.pids(&key).first().map_or(Pid::this(), |&(_, pid)| pid));
                let read = move || {
                    let mut texts = root.source_paths(path.as_ref()).map(|path| system::read_source_now(&path));
                    texts.find_map(Result::ok).map_or(Response::Done, Response::Source)
                };
                self.reply_later(id, async { tokio::task::spawn_blocking(read).await.unwrap_or(Response::Done) });
            }
            Query::Names => {
                let names =
                    self.ranks.values().next().map(|rank| AddressSpace::read(rank.pid()).names(&self.context.binaries));
                self.context.board.reply(id, Response::Names(names.unwrap_or_default()));
            }
            Query::Built => {
                let program = |rank: &RankHandle| AddressSpace::read(rank.pid()).executable_module()?.open();
                let built = self.ranks.values().find_map(|rank| program(rank)?.metadata().ok()?.modified().ok());
                self.context.board.reply(id, built.map_or(Response::Done, Response::Built));
            }
            Query::Examine { jobs } => {
                let context = self.context.clone();
                self.reply_later(id, async move { Response::Checks(health::examine(&context, &jobs).await) });
            }
            Query::Settle { at_least, everyone } => {
                let board = &self.context.board;
                let stalled =
                    |rank: Rank| everyone || board.standing(rank).is_some_and(|standing| standing.is_stalled());
                let pids = self.ranks.iter().filter(|(rank, _)| stalled(**rank)).map(|(_, handle)| handle.pid());
                let settled = processes::settle(pids.collect(), at_least, if everyone { "SDTtZ" } else { "S" });
                self.reply_later(id, async move {
                    settled.await;
                    Response::Done
                });
            }
            Query::Ranks { ranks, operation } => self.fan_out(id, ranks.as_ref(), &operation),
        }
    }

    fn reply_later(&self, id: u64, response: impl Future<Output = Response> + 'static) {
        let board = self.context.board.clone();
        spawn_local(async move { board.reply(id, response.await) });
    }

    /// A wrapper script may have forked the real program since the rank was found.
    fn pids(&self, key: &str) -> Vec<(Rank, Pid)> {
        let found = self.launches.get(key).into_iter().flat_map(|launch| &launch.pids);
        found.map(|(&rank, &pid)| (rank, self.ranks.get(&rank).map_or(pid, RankHandle::pid))).collect()
    }

    fn take(&mut self, key: String, wanted: &RankSet, observe: bool) -> Result<(), String> {
        let arrival = match self.context.settings.launch {
            Some(_) => Arrival::Shim,
            None if observe => Arrival::Observed,
            None => Arrival::Running,
        };
        let pids = self.pids(&key);
        self.taken = Some(key);
        if arrival == Arrival::Shim {
            self.check_memory(wanted)?;
        }
        for (rank, pid) in pids {
            if wanted.contains(rank) {
                self.ranks.insert(rank, RankHandle::spawn(&self.context, rank, pid, arrival));
            } else if arrival == Arrival::Shim {
                let _ = kill(pid, shim::GO);
            }
        }
        Ok(())
    }

    /// Whether each of `ranks` can have a gdb.
    fn check_memory(&self, ranks: &RankSet) -> Result<(), String> {
        if !self.context.settings.checks_memory {
            return Ok(());
        }
        let pids = self.taken.as_ref().map(|key| self.pids(key)).unwrap_or_default();
        let has_gdb = |rank: &Rank| self.context.board.standing(*rank).is_some_and(|standing| standing.has_gdb);
        let running: RankSet = pids.iter().map(|&(rank, _)| rank).filter(has_gdb).collect();
        let pids: Vec<Pid> = pids.into_iter().map(|(_, pid)| pid).collect();
        memory::check(&pids, self.grant, running.len(), (ranks - &running).len(), &self.context.binaries)
    }

    fn fan_out(&self, id: u64, ranks: Option<&RankSet>, operation: &Operation) {
        let chosen = self.ranks.iter().filter(|(rank, _)| ranks.is_none_or(|ranks| ranks.contains(**rank)));
        let asked: Vec<_> = chosen.map(|(&rank, handle)| (rank, handle.order(operation.clone()))).collect();
        let (board, moves) = (self.context.board.clone(), matches!(operation, Operation::Move(_)));
        self.reply_later(id, async move {
            let mut merged = ByRank::default();
            for (rank, outcomes) in asked {
                let outcomes = outcomes.await.unwrap_or_else(|_| vec![Err("pdbg has lost it".to_owned())]);
                merged.extend(outcomes.into_iter().map(|outcome| (outcome, RankSet::one(rank))));
            }
            if moves {
                board.gather().await;
            }
            if merged.iter().all(|(outcome, _)| *outcome == Ok(Answer::Done)) {
                Response::Done
            } else {
                Response::Ranks(merged)
            }
        });
    }

    async fn leave(self, leaving: Leaving) {
        /// A gdb on a stuck file system may never end. It detaches by itself if it ever wakes.
        const PATIENCE: Duration = Duration::from_secs(20);
        if leaving == Leaving::Kill {
            // Ranks outside `--ranks`, and shims that were not taken yet, have no handle.
            let found = self.taken.and_then(|key| find::launches(&self.context.binaries).remove(&key));
            let shims = self.context.settings.launch.into_iter().flat_map(|token| find::shims(token).into_values());
            for pid in found.into_iter().chain(shims).flat_map(|launch| launch.pids.into_values()) {
                let _ = kill(pid, Signal::SIGKILL);
            }
        }
        let ranks = join_all(self.ranks.into_values().map(|handle| handle.leave(leaving)));
        let _ = tokio::time::timeout(PATIENCE, ranks).await;
    }
}
