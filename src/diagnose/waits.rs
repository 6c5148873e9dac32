//! Builds the wait-for graph of a job, and finds who can never move and who is waited for.

use std::rc::Rc;

use foldhash::HashMap;
use itertools::Itertools;

use super::collective::{self, Reliance};
use super::graph::{Graph, Node, NodeId};
use super::job::{Job, is_finished, needs_another_rank};
use super::messages::Messages;
use super::tasks::TaskWaits;
use super::window_locks::WindowLocks;
use crate::model::{
    Awaited, BlockingCall, Communicator, Given, Members, Observation, Payload, Progress, Rank, RankSet, Task, Transfer,
    TransferKind, Wait,
};

/// Whom one transfer waits for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Target {
    One(Rank),
    /// Shared by all that wait for the same set, so that a collective costs its size only once.
    All(Rc<RankSet>),
    AnyOf(Rc<RankSet>),
    Unknown,
}

/// One transfer that keeps a call from returning.
pub struct BlockingTransfer<'a> {
    pub rank: Rank,
    pub call: &'a BlockingCall,
    pub transfer: Option<&'a Transfer>,
    pub target: Target,
}

pub struct Waits<'a> {
    pub graph: Graph,
    pub messages: Messages<'a>,
    pub tasks: TaskWaits<'a>,
    pub released: Vec<bool>,
    pub blocking: Vec<BlockingTransfer<'a>>,
    pub deadlocked: RankSet,
    /// The ranks that some waiting rank waits for, directly or through others.
    pub awaited: RankSet,
}

#[derive(Clone, Copy, PartialEq)]
enum MatchState {
    /// It cannot have completed.
    Lacking,
    /// Its other side is not in sight, but it may have completed all the same.
    Doubtful,
    /// Its other side is there.
    Met,
    Unknown,
}

#[derive(Clone)]
struct Dependency {
    state: MatchState,
    /// Released when the transfer may complete, unless it is `Met` or `Unknown`.
    node: NodeId,
    target: Target,
}

type CollectiveKey<'a> = (&'a Communicator, &'a str, Given<Rank>, Option<u64>, Option<&'a Payload>, Reliance);

struct Builder<'a> {
    job: &'a Job<'a>,
    graph: Graph,
    messages: Messages<'a>,
    tasks: TaskWaits<'a>,
    blocking: Vec<BlockingTransfer<'a>>,
    window_locks: WindowLocks<'a>,
    anyone: HashMap<&'a Members, (NodeId, Rc<RankSet>)>,
    collectives: HashMap<CollectiveKey<'a>, Dependency>,
    unfinished: (NodeId, Rc<RankSet>),
}

impl<'a> Waits<'a> {
    pub fn of(job: &'a Job<'a>) -> Self {
        let mut graph = Graph(vec![Node::default(); job.size() as usize]);
        let unfinished = job.ranks_where(|observation| !is_finished(observation));
        let unfinished = (graph.add(Node::free(nodes(&unfinished))), Rc::new(unfinished));
        let (blocking, anyone, collectives) = Default::default();
        let mut builder = Builder {
            job,
            graph,
            messages: Messages::of(job),
            tasks: TaskWaits::of(job),
            window_locks: WindowLocks::of(job),
            blocking,
            anyone,
            collectives,
            unfinished,
        };
        for (rank, observation) in job.each() {
            builder.graph.0[rank as usize] = builder.rank(rank, observation);
        }
        let Builder { graph, messages, tasks, blocking, .. } = builder;
        let released = graph.released();
        let deadlocked =
            job.each().filter(|&(rank, observation)| !released[rank as usize] && !is_finished(observation));
        // A rank that polls may be at work between its polls. It counts as waiting only if nobody does more.
        let is_idle = |observation: &Observation| {
            let sleeps = observation.progress == Progress::Outside
                && observation.outside_task().is_some_and(|task| task.wait == Some(Wait::Sleep));
            is_finished(observation) || observation.progress == Progress::Stuck || tests_requests(observation) || sleeps
        };
        let all_idle = job.each().all(|(_, observation)| is_idle(observation));
        let waits = |id: NodeId| {
            let observation = job.rank(id as Rank);
            id >= job.size() as usize
                || observation.progress == Progress::Stuck
                || observation.tasks.iter().any(Task::needs_rank)
                || (all_idle && tests_requests(observation))
        };
        let blamed = graph.blamed((0..job.size() as usize).filter(|&id| waits(id)), waits);
        Self {
            deadlocked: deadlocked.map(|(rank, _)| rank).collect(),
            awaited: job.all.iter().filter(|&rank| blamed[rank as usize]).collect(),
            graph,
            messages,
            tasks,
            released,
            blocking,
        }
    }
}

fn tests_requests(observation: &Observation) -> bool {
    let is_test = |call: &BlockingCall| call.name.starts_with("MPI_Test") && observation.is_recorded();
    observation.progress == Progress::Polling && observation.calls.iter().any(is_test)
}

fn nodes(ranks: &RankSet) -> Vec<NodeId> {
    ranks.iter().map(|rank| rank as NodeId).collect()
}

impl<'a> Builder<'a> {
    fn rank(&mut self, rank: Rank, observation: &'a Observation) -> Node {
        let waits = matches!(observation.progress, Progress::Stuck | Progress::Polling);
        let calls: Vec<NodeId> = observation.calls.iter().filter(|_| waits).map(|call| self.call(rank, call)).collect();
        match observation {
            _ if is_finished(observation) => Node { blames: calls, ..Node::one_of(Vec::new()) },
            _ if needs_another_rank(observation) && !calls.is_empty() => Node::one_of(calls),
            _ if observation.outside_task().is_some() => Node::all_of(vec![self.tasks.add(&mut self.graph, rank)]),
            _ => Node::free(calls),
        }
    }

    fn call(&mut self, rank: Rank, call: &'a BlockingCall) -> NodeId {
        if call.name == BlockingCall::FINALIZE {
            let (node, ranks) = self.unfinished.clone();
            self.blocking.push(BlockingTransfer { rank, call, transfer: None, target: Target::All(ranks) });
            return node;
        }
        let mut dependencies: Vec<(&'a Transfer, Dependency)> =
            call.transfers.iter().map(|transfer| (transfer, self.dependency(rank, transfer))).collect();
        // The leader of MPI_Intercomm_create is done with its own group once that has come.
        if call.name == "MPI_Intercomm_create" && dependencies.len() > 1 {
            let is_done = |dependency: &Dependency| {
                dependency.state == MatchState::Met && self.graph.0[dependency.node].blames.is_empty()
            };
            dependencies.retain(|(transfer, dependency)| transfer.number.is_none() || !is_done(dependency));
        }
        // What is incomplete and has no other side in sight cannot have been buffered.
        for (transfer, dependency) in dependencies.iter_mut().filter(|_| call.awaited == Awaited::Incomplete) {
            if dependency.state == MatchState::Doubtful && transfer.kind != TransferKind::Collective {
                dependency.state = MatchState::Lacking;
            }
        }
        let receives = call.transfers.iter().filter(|transfer| transfer.kind == TransferKind::Receive);
        let by_comm = receives.filter_map(|transfer| transfer.comm.id).counts();
        let lacks_message =
            by_comm.into_iter().any(|(comm, awaited)| self.messages.surely_unmatched(rank, comm, awaited));
        let has = |dependencies: &[(_, Dependency)], state| {
            dependencies.iter().any(|(_, dependency)| dependency.state == state)
        };
        if !call.needs_one() && !has(&dependencies, MatchState::Lacking) && lacks_message {
            dependencies.retain(|(transfer, _)| transfer.kind == TransferKind::Receive);
            dependencies.iter_mut().for_each(|(_, dependency)| dependency.state = MatchState::Doubtful);
        }

        let [lacking, doubtful, met, unknown] =
            [MatchState::Lacking, MatchState::Doubtful, MatchState::Met, MatchState::Unknown]
                .map(|state| has(&dependencies, state));
        let needs_all = lacking && !call.needs_one();
        let is_free = !needs_all
            && (unknown || !(lacking || doubtful) || (met && (call.needs_one() || call.awaited == Awaited::Some)));
        // A send that nobody receives has often completed, so a receive that lacks its message is the likelier cause.
        let weight = |(transfer, dependency): &(&Transfer, Dependency)| match dependency.state {
            MatchState::Lacking | MatchState::Doubtful if call.needs_one() => 4,
            MatchState::Lacking => 4,
            MatchState::Doubtful if !transfer.kind.sends() => 3,
            MatchState::Doubtful => 2,
            MatchState::Unknown => 1,
            MatchState::Met => 0,
        };
        let heaviest = dependencies.iter().map(weight).max();
        let mut blames = Vec::new();
        for (transfer, dependency) in dependencies.iter().filter(|entry| Some(weight(entry)) == heaviest) {
            blames.push(dependency.node);
            self.blocking.push(BlockingTransfer {
                rank,
                call,
                transfer: Some(transfer),
                target: dependency.target.clone(),
            });
        }
        let node = match () {
            () if is_free => Node::free(blames),
            () if needs_all => Node::all_of(blames),
            // At least one of them is incomplete, but not one in particular.
            () => Node { blames, ..Node::one_of(dependencies.iter().map(|(_, dependency)| dependency.node).collect()) },
        };
        self.graph.add(node)
    }

    fn dependency(&mut self, rank: Rank, transfer: &'a Transfer) -> Dependency {
        if transfer.kind == TransferKind::Collective {
            return self.collective(rank, transfer);
        }
        if transfer.kind.locks()
            && let Some((holders, node)) = self.window_locks.holders(self.job, rank, transfer)
        {
            return Dependency {
                state: MatchState::Doubtful,
                node: self.graph.add(node),
                target: Target::All(Rc::new(holders)),
            };
        }
        let (node, target) = match transfer.peer {
            Given::Is(peer) if peer < self.job.size() => (peer as NodeId, Target::One(peer)),
            peer => {
                let (job, graph) = (self.job, &mut self.graph);
                let (node, ranks) = self.anyone.entry(&transfer.comm.members).or_insert_with(|| {
                    let members = job.members(&transfer.comm.members);
                    (graph.add(Node::one_of(nodes(&members))), Rc::new(members))
                });
                let is_known = peer == Given::Any && transfer.comm.members != Members::Unknown;
                (*node, if is_known { Target::AnyOf(ranks.clone()) } else { Target::Unknown })
            }
        };
        let state = match self.messages.is_matched(rank, transfer) {
            _ if transfer.kind == TransferKind::Unknown || transfer.kind.locks() => MatchState::Unknown,
            Some(true) => MatchState::Met,
            Some(false) if transfer.kind != TransferKind::Send => MatchState::Lacking,
            None if self.messages.is_offered(rank, transfer) => MatchState::Met,
            _ => MatchState::Doubtful,
        };
        Dependency { state, node, target }
    }

    fn collective(&mut self, rank: Rank, transfer: &'a Transfer) -> Dependency {
        let reliance = Reliance::of(rank, transfer);
        let key =
            (&*transfer.comm, &*transfer.call, transfer.peer, transfer.number, transfer.payload.as_deref(), reliance);
        let (job, graph) = (self.job, &mut self.graph);
        let dependency = self.collectives.entry(key).or_insert_with(|| {
            let gathering = collective::gathering(job, transfer, reliance);
            let state = match gathering.is_sure {
                true => MatchState::Lacking,
                false if gathering.missing.is_empty() => MatchState::Met,
                false => MatchState::Doubtful,
            };
            Dependency { state, node: graph.add(gathering.node), target: Target::All(Rc::new(gathering.missing)) }
        });
        dependency.clone()
    }
}
