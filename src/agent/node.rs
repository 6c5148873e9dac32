//! The agent's main loop: takes the front end's queries to the node's ranks and merges the answers.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::signal::unix::SignalKind;
use tokio::sync::mpsc;
use tokio::task::spawn_local;
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep};

use super::context::Context;
use super::discover::{self, Launch};
use super::outbox::StateOutbox;
use super::rank::{self, Arrival, RankHandle};
use super::remains::{self, DeadRank};
use super::shim::process::GO;
use super::shim::progress::StartProgress;
use super::{error_output, health, processes};
use crate::model::{Activity, NodeSamples, Position, Program, Rank, RankPlace, RankSet};
use crate::symbols::Symbols;
use crate::system::{self, EndSignals};
use crate::target::{LiveTarget, Root, Target};
use crate::wire::node_requests::{AskRanks, ErrorOutput, SampleStacks, Take};
use crate::wire::rank_requests::{Look, StartGdb};
use crate::wire::{self, AgentSettings, FromAgent, Leaving, NodeQuery, NodeRequest, RankAnswers, RankQuery, ToAgent};

type DeadRanks = Vec<(Rank, Option<DeadRank>)>;

/// Cheap to copy, so that each query can have a task of its own.
#[derive(Clone)]
pub struct Node {
    context: Rc<Context>,
    ranks: Rc<RefCell<BTreeMap<Rank, RankHandle>>>,
    /// What was last found, by key.
    launches: Rc<RefCell<BTreeMap<String, Launch>>>,
    /// The ranks as the search has just read them. `stacks` need not read their mappings again.
    fresh_targets: Rc<RefCell<HashMap<Pid, LiveTarget>>>,
    /// The key of the program whose ranks were taken.
    taken: Rc<RefCell<Option<String>>>,
    /// Those that were opened and are not taken yet, and one to ask about the program.
    dead: Rc<RefCell<DeadRanks>>,
    first_core: Rc<RefCell<Option<Arc<dyn Target>>>>,
    /// As the dumps have them.
    dumped_errors: Rc<RefCell<Vec<ErrorOutput>>>,
}

impl Node {
    pub fn new(settings: AgentSettings, sender: std::sync::mpsc::Sender<FromAgent>) -> io::Result<Self> {
        if let Some(token) = settings.launch {
            processes::set_own_name(&token.agent_name());
        }
        let context = Context::new(settings, Rc::new(StateOutbox::new(sender)))?;
        Ok(Self {
            context,
            ranks: Rc::default(),
            launches: Rc::default(),
            fresh_targets: Rc::default(),
            taken: Rc::default(),
            dead: Rc::default(),
            first_core: Rc::default(),
            dumped_errors: Rc::default(),
        })
    }

    /// However this ends, the ranks are released or killed first.
    pub async fn serve(self, mut inbox: mpsc::UnboundedReceiver<ToAgent>) -> io::Result<()> {
        let mut signals = EndSignals::new(&[SignalKind::interrupt()])?;
        let outbox = self.context.outbox.clone();
        spawn_local({
            let outbox = outbox.clone();
            async move { outbox.publish().await }
        });
        // Beats are counted, not seconds: a node that was suspended has not lost its front end.
        let mut beats = interval_at(Instant::now() + wire::HEARTBEAT, wire::HEARTBEAT);
        beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut silence, mut progress) = (0, StartProgress::default());
        let (leaving, why) = loop {
            let message = tokio::select! {
                message = inbox.recv() => message,
                () = signals.recv() => break (None, "its agent was told to end"),
                _ = beats.tick() => {
                    silence += 1;
                    if silence > wire::BEATS_UNTIL_ABANDONED {
                        break (None, "it heard nothing from pdbg for 30 seconds and let its ranks go");
                    }
                    outbox.send(FromAgent::Heartbeat);
                    self.note_starting(&mut progress);
                    let ranks = self.ranks.borrow();
                    self.context.memory_kills.sample(ranks.iter().map(|(&rank, handle)| (handle.pid().as_raw(), rank)));
                    continue;
                }
            };
            silence = 0;
            match message {
                None => break (None, "its connection to pdbg ended"),
                Some(ToAgent::Leave(leaving)) => break (Some(leaving), "pdbg left"),
                Some(ToAgent::Heartbeat | ToAgent::Configure(_)) => {}
                Some(ToAgent::Limit(grant)) => self.context.memory.set_grant(grant),
                Some(ToAgent::TracesShown) => outbox.note_traces_shown(),
                Some(ToAgent::Ask { id, query }) => self.answer(id, query),
            }
        };
        let launched = self.context.settings.launch.is_some();
        self.leave(leaving.unwrap_or(if launched { Leaving::Kill } else { Leaving::Release })).await;
        outbox.send(FromAgent::Left { why: why.to_owned() });
        Ok(())
    }

    /// Tells of a launch that is slow, so that it is not taken for stuck.
    fn note_starting(&self, progress: &mut StartProgress) {
        let (outbox, Some(token)) = (&self.context.outbox, self.context.settings.launch) else { return };
        let is_starting = |rank: Rank| outbox.status(rank).is_some_and(|status| status.activity == Activity::Starting);
        let work = match *self.taken.borrow() {
            None => discover::launch_wait(token).map(|wait| format!("a rank {wait}")),
            Some(_) => progress.look(
                self.ranks
                    .borrow()
                    .iter()
                    .filter(|(rank, _)| is_starting(**rank))
                    .map(|(_, rank)| rank.pid())
                    .collect(),
            ),
        };
        work.into_iter().for_each(|text| outbox.note_work(text));
    }

    fn answer(&self, id: u64, query: NodeQuery) {
        match query {
            NodeQuery::Find(request) => self.reply(id, request, async |node, _| Ok(node.find().await)),
            NodeQuery::Take(request) => self.reply(id, request, async |node, request| node.take(request).await),
            NodeQuery::OpenRemains(request) => self.reply(id, request, async |node, request| {
                let request = request.clone();
                let (summary, endings, errors) =
                    node.context.symbols.run(move |binaries| remains::open(&request, binaries)).await?;
                let has_crashed = !summary.first_failed.is_empty()
                    || (summary.are_dumps && summary.program.ranks.len() < summary.program.world_size().into());
                let dead = endings
                    .into_iter()
                    .map(|(rank, ending)| (rank, ending.map(|ending| DeadRank::new(rank, ending, has_crashed))));
                node.dead.replace(dead.collect());
                node.dumped_errors.replace(errors);
                node.first_core.replace(node.dead.borrow().iter().find_map(|(_, dead)| Some(dead.as_ref()?.target())));
                node.context.job_size.set(summary.program.size);
                Ok(summary.into())
            }),
            NodeQuery::ReadStacks(request) => self.reply(id, request, async |node, request| {
                let mut pids = node.pids(&request.key);
                node.context.memory.set_ranks(pids.iter().map(|&(_, pid)| pid));
                pids.retain(|&(rank, _)| request.ranks.contains(rank));
                Ok(rank::read_stacks(&node.context, &pids, node.fresh_targets.take(), request.all_threads).await)
            }),
            NodeQuery::SampleStacks(request) => {
                self.reply(id, request, async |node, request| Ok(node.sample(request).await))
            }
            NodeQuery::StartGdbs(request) => self.reply(id, request, async |node, request| {
                node.check_memory(&request.ranks).await?;
                node.ask_ranks(Some(&request.ranks), &[], &StartGdb {}.into()).await;
                Ok(())
            }),
            NodeQuery::Processes(request) => {
                self.reply(id, request, async |node, request| Ok(processes::rows(node.pids(&request.key)).await));
            }
            NodeQuery::ReadSource(request) => self.reply(id, request, async |node, request| {
                let root =
                    Root::of(node.pids(&request.key).first().map_or(Pid::this(), |&(_, pid)| system::live_thread(pid)));
                let path = request.path.clone();
                let read =
                    move || root.source_paths(path.as_ref()).find_map(|path| system::read_source_now(&path).ok());
                Ok(tokio::task::spawn_blocking(read).await.ok().flatten())
            }),
            NodeQuery::ReadErrors(request) => self.reply(id, request, async |node, request| {
                if node.first_core.borrow().is_some() {
                    return Ok(node.dumped_errors.borrow().clone());
                }
                let (pids, job): (Vec<Pid>, _) =
                    (node.pids(&request.key).into_iter().map(|(_, pid)| pid).collect(), request.job.clone());
                Ok(node.context.symbols.run(move |_| error_output::read(&pids, job.as_deref())).await)
            }),
            NodeQuery::ProgramNames(request) => {
                self.reply(id, request, async |node, _| {
                    Ok(node.read_program(|symbols| symbols.names()).await.unwrap_or_default())
                });
            }
            NodeQuery::BuildTime(request) => self.reply(id, request, async |node, _| {
                let built = |symbols: &Symbols<'_>| {
                    symbols.target.open(symbols.mappings().executable()?)?.metadata().ok()?.modified().ok()
                };
                Ok(node.read_program(built).await.flatten())
            }),
            NodeQuery::Examine(request) => {
                self.reply(id, request, async |node, request| Ok(health::examine(&node.context, &request.jobs).await));
            }
            NodeQuery::Settle(request) => self.reply(id, request, async |node, request| {
                let is_stalled =
                    |rank: Rank| node.context.outbox.status(rank).is_some_and(|status| status.is_stalled());
                let pids = node
                    .ranks
                    .borrow()
                    .iter()
                    .filter(|(rank, _)| request.everyone || is_stalled(**rank))
                    .map(|(_, handle)| handle.pid())
                    .collect();
                processes::settle(pids, request.at_least, if request.everyone { "SDTtZ" } else { "S" }).await;
                Ok(())
            }),
            NodeQuery::AskRanks(request) => {
                self.reply(id, request, async |node, AskRanks { ranks, positions, query }| {
                    Ok(node.ask_ranks(ranks.as_ref(), positions, query).await)
                })
            }
        }
    }

    /// Tasks begin in the order of their queries, so each rank gets its requests in that order too.
    fn reply<R: NodeRequest + 'static>(
        &self,
        id: u64,
        request: R,
        work: impl AsyncFnOnce(&Self, &R) -> Result<R::Answer, String> + 'static,
    ) {
        let node = self.clone();
        spawn_local(async move {
            node.context.outbox.reply(id, work(&node, &request).await.map(|answer| request.pack(answer)))
        });
    }

    async fn find(&self) -> Vec<Program> {
        const FRESH_FOR: Duration = Duration::from_secs(1);
        let mut launches = match self.context.settings.launch {
            Some(token) => discover::shims(token),
            None => self.context.symbols.run(discover::launches).await,
        };
        let targets = self.fresh_targets.clone();
        targets.replace(launches.values_mut().flat_map(|launch| launch.targets.drain()).collect());
        spawn_local(async move {
            sleep(FRESH_FOR).await;
            targets.take();
        });
        self.launches.replace(launches);
        self.launches.borrow().values().map(|launch| launch.program.clone()).collect()
    }

    /// Of the lowest rank that is still there.
    async fn read_program<T: Send + 'static>(&self, job: impl FnOnce(&Symbols<'_>) -> T + Send + 'static) -> Option<T> {
        let live = || {
            let mut targets =
                self.ranks.borrow().values().map(|rank| rank.pid()).collect::<Vec<_>>().into_iter().map(LiveTarget::of);
            Some(targets.find(|target| target.mappings().executable().is_some())?.share())
        };
        let target = self.first_core.borrow().clone().or_else(live)?;
        Some(self.context.symbols.read(&*target, job).await)
    }

    /// A wrapper script may have forked the real program since the rank was found.
    fn pids(&self, key: &str) -> Vec<(Rank, Pid)> {
        let (launches, ranks) = (self.launches.borrow(), self.ranks.borrow());
        let found = launches.get(key).into_iter().flat_map(|launch| &launch.pids);
        found.map(|(&rank, &pid)| (rank, ranks.get(&rank).map_or(pid, RankHandle::pid))).collect()
    }

    async fn take(&self, Take { key, ranks: wanted, observe }: &Take) -> Result<(), String> {
        if !self.dead.borrow().is_empty() {
            let dead = self.dead.take().into_iter().filter(|(rank, _)| wanted.contains(*rank));
            self.ranks
                .borrow_mut()
                .extend(dead.map(|(rank, dead)| (rank, RankHandle::of_dead(&self.context, rank, dead))));
            return Ok(());
        }
        let arrival = match self.context.settings.launch {
            Some(_) => Arrival::Shim,
            None if *observe => Arrival::Observed,
            None => Arrival::Running,
        };
        let pids = self.pids(key);
        self.taken.replace(Some(key.clone()));
        self.context.job_size.set(self.launches.borrow().get(key).and_then(|launch| launch.program.size));
        self.context.memory.set_ranks(pids.iter().map(|&(_, pid)| pid));
        if arrival == Arrival::Shim && !self.context.settings.defers_gdb {
            self.check_memory(wanted).await?;
        }
        for (rank, pid) in pids {
            if wanted.contains(rank) {
                self.ranks.borrow_mut().insert(rank, RankHandle::spawn(&self.context, rank, pid, arrival));
            } else if arrival == Arrival::Shim {
                let _ = kill(pid, GO);
            }
        }
        Ok(())
    }

    async fn sample(&self, SampleStacks { key, ranks, span }: &SampleStacks) -> NodeSamples {
        let pids: Vec<(Rank, Pid)> = self.pids(key).into_iter().filter(|&(rank, _)| ranks.contains(rank)).collect();
        let through_gdb = async |rank: Rank| {
            self.ask_ranks(Some(&RankSet::one(rank)), &[], &Look {}.into()).await;
            let status = self.context.outbox.status(rank).filter(|status| status.state().is_moving());
            Ok(RankPlace::clone(&status.ok_or("it did not run")?.place))
        };
        rank::sample(&self.context, &pids, *span, through_gdb).await
    }

    /// Whether each of `ranks` can have a gdb.
    async fn check_memory(&self, ranks: &RankSet) -> Result<(), String> {
        let has_gdb = |rank: &Rank| self.context.outbox.status(*rank).is_some_and(|status| status.has_gdb);
        let running: RankSet = self.ranks.borrow().keys().copied().filter(has_gdb).collect();
        let found: RankSet = self.launches.borrow().values().map(|launch| &launch.program.ranks).sum();
        self.context.memory.allow(&self.context.symbols, running.len(), (&(ranks & &found) - &running).len()).await
    }

    async fn ask_ranks(
        &self,
        ranks: Option<&RankSet>,
        positions: &[(Position, RankSet)],
        query: &RankQuery,
    ) -> RankAnswers {
        let order = |(&rank, handle): (&Rank, &RankHandle)| {
            let position = positions.iter().find(|(_, ranks)| ranks.contains(rank)).map(|&(position, _)| position);
            ranks
                .is_none_or(|ranks| ranks.contains(rank))
                .then(|| (RankSet::one(rank), handle.order(query.clone(), position.unwrap_or_default())))
        };
        let asked: Vec<_> = self.ranks.borrow().iter().filter_map(order).collect();
        let mut merged = RankAnswers::default();
        for (rank, outcome) in asked {
            match outcome.await.unwrap_or_else(|_| Err("pdbg has lost it".to_owned())) {
                Ok(answers) => answers.into_iter().for_each(|answer| merged.answers.add(answer, &rank)),
                Err(why) => merged.failures.add(why, &rank),
            }
        }
        if matches!(query, RankQuery::Move(_)) {
            self.context.outbox.gather().await;
        }
        merged
    }

    async fn leave(self, leaving: Leaving) {
        /// A gdb on a stuck file system may never end. It detaches by itself if it ever wakes.
        const PATIENCE: Duration = Duration::from_secs(20);
        // Ranks outside `--ranks`, and shims that were not taken yet, have no handle.
        let kill_others = async {
            let key = self.taken.take();
            let found = self.context.symbols.run(move |binaries| discover::launches(binaries).remove(&key?)).await;
            let shims = self.context.settings.launch.into_iter().flat_map(|token| discover::shims(token).into_values());
            for pid in found.into_iter().chain(shims).flat_map(|launch| launch.pids.into_values()) {
                let _ = kill(pid, Signal::SIGKILL);
            }
        };
        if leaving == Leaving::Kill {
            let _ = tokio::time::timeout(PATIENCE / 4, kill_others).await;
        }
        let ranks = join_all(self.ranks.take().into_values().map(|handle| handle.leave(leaving)));
        let _ = tokio::time::timeout(PATIENCE, ranks).await;
    }
}
