//! Builds the wait-for graph of a job, and finds who can never move and who is waited for.

use std::rc::Rc;

use foldhash::HashMap;

use super::collective::{self, Reliance};
use super::graph::{Graph, Node, NodeId};
use super::job::{Job, is_fast_stuck, is_finished};
use super::messages::Messages;
use crate::model::{Communicator, Conduct, Given, Members, MpiCall, Rank, RankSet, Sighting, Transfer, TransferKind};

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
pub struct Hindrance<'a> {
    pub rank: Rank,
    pub call: &'a MpiCall,
    pub transfer: Option<&'a Transfer>,
    pub target: Target,
}

pub struct Waits<'a> {
    pub graph: Graph,
    pub messages: Messages<'a>,
    pub released: Vec<bool>,
    pub hindrances: Vec<Hindrance<'a>>,
    pub deadlocked: RankSet,
    /// The ranks that some waiting rank waits for, directly or through others.
    pub awaited: RankSet,
}

#[derive(Clone, Copy, PartialEq)]
enum Prospect {
    /// It cannot have completed.
    Lacking,
    /// Its other side is not in sight, but it may have completed all the same.
    Doubtful,
    /// Its other side is there.
    Met,
    Unknown,
}

#[derive(Clone)]
struct Outlook {
    prospect: Prospect,
    /// Released when the transfer may complete, unless it is `Met` or `Unknown`.
    node: NodeId,
    target: Target,
}

type CollectiveKey<'a> = (&'a Communicator, &'a str, Given<Rank>, Option<u64>, Reliance);

struct Builder<'a> {
    job: &'a Job<'a>,
    graph: Graph,
    messages: Messages<'a>,
    hindrances: Vec<Hindrance<'a>>,
    anyone: HashMap<&'a Members, (NodeId, Rc<RankSet>)>,
    collectives: HashMap<CollectiveKey<'a>, Outlook>,
    unfinished: (NodeId, Rc<RankSet>),
}

impl<'a> Waits<'a> {
    pub fn of(job: &'a Job<'a>) -> Self {
        let mut graph = Graph(vec![Node::default(); job.size() as usize]);
        let unfinished = job.ranks_where(|sighting| !is_finished(sighting));
        let unfinished = (graph.add(Node::free(nodes(&unfinished))), Rc::new(unfinished));
        let (hindrances, anyone, collectives) = Default::default();
        let mut builder =
            Builder { job, graph, messages: Messages::of(job), hindrances, anyone, collectives, unfinished };
        for (rank, sighting) in job.each() {
            builder.graph.0[rank as usize] = builder.rank(rank, sighting);
        }
        let Builder { graph, messages, hindrances, .. } = builder;
        let released = graph.released();
        let deadlocked = job.each().filter(|&(rank, sighting)| !released[rank as usize] && !is_finished(sighting));
        // A rank that polls may be at work between its polls. It counts as waiting only if nobody does more.
        let is_idle = |sighting: &Sighting| {
            let sleeps = sighting.detail.as_deref() == Some(Sighting::ASLEEP);
            is_finished(sighting) || sighting.conduct == Conduct::Stuck || tests_requests(sighting) || sleeps
        };
        let all_idle = job.each().all(|(_, sighting)| is_idle(sighting));
        let waits = |id: NodeId| {
            let sighting = job.rank(id as Rank);
            id >= job.size() as usize || sighting.conduct == Conduct::Stuck || (all_idle && tests_requests(sighting))
        };
        let blamed = graph.blamed((0..job.size() as usize).filter(|&id| waits(id)), waits);
        Self {
            deadlocked: deadlocked.map(|(rank, _)| rank).collect(),
            awaited: job.all.iter().filter(|&rank| blamed[rank as usize]).collect(),
            graph,
            messages,
            released,
            hindrances,
        }
    }
}

fn tests_requests(sighting: &Sighting) -> bool {
    let is_test = |call: &MpiCall| call.name.starts_with("MPI_Test") && sighting.ledger.is_ok();
    sighting.conduct == Conduct::Polling && sighting.calls.iter().any(is_test)
}

fn nodes(ranks: &RankSet) -> Vec<NodeId> {
    ranks.iter().map(|rank| rank as NodeId).collect()
}

impl<'a> Builder<'a> {
    fn rank(&mut self, rank: Rank, sighting: &'a Sighting) -> Node {
        let waits = matches!(sighting.conduct, Conduct::Stuck | Conduct::Polling);
        let calls: Vec<NodeId> = sighting.calls.iter().filter(|_| waits).map(|call| self.call(rank, call)).collect();
        match sighting {
            _ if is_finished(sighting) => Node { blames: calls, ..Node::one_of(Vec::new()) },
            _ if is_fast_stuck(sighting) && !calls.is_empty() => Node::one_of(calls),
            _ => Node::free(calls),
        }
    }

    fn call(&mut self, rank: Rank, call: &'a MpiCall) -> NodeId {
        if call.name == MpiCall::FINALIZE {
            let (node, ranks) = self.unfinished.clone();
            self.hindrances.push(Hindrance { rank, call, transfer: None, target: Target::All(ranks) });
            return node;
        }
        let mut outlooks: Vec<(&'a Transfer, Outlook)> =
            call.transfers.iter().map(|transfer| (transfer, self.outlook(rank, transfer))).collect();
        let lacks_message = |transfer: &Transfer| {
            transfer.kind == TransferKind::Receive
                && transfer.comm.id.is_some_and(|comm| self.messages.surely_unmatched(rank, comm, &call.transfers))
        };
        let has =
            |outlooks: &[(_, Outlook)], prospect| outlooks.iter().any(|(_, outlook)| outlook.prospect == prospect);
        if !call.needs_one() && !has(&outlooks, Prospect::Lacking) && call.transfers.iter().any(lacks_message) {
            outlooks.retain(|(transfer, _)| transfer.kind == TransferKind::Receive);
            outlooks.iter_mut().for_each(|(_, outlook)| outlook.prospect = Prospect::Doubtful);
        }

        let [lacking, doubtful, met, unknown] =
            [Prospect::Lacking, Prospect::Doubtful, Prospect::Met, Prospect::Unknown]
                .map(|prospect| has(&outlooks, prospect));
        let needs_all = lacking && !call.needs_one();
        let is_free = !needs_all && (unknown || !(lacking || doubtful) || (met && call.needs_one()));
        // A send that nobody receives has often completed, so a receive that lacks its message is the likelier cause.
        let weight = |(transfer, outlook): &(&Transfer, Outlook)| match outlook.prospect {
            Prospect::Lacking | Prospect::Doubtful if call.needs_one() => 4,
            Prospect::Lacking => 4,
            Prospect::Doubtful if !transfer.kind.sends() => 3,
            Prospect::Doubtful => 2,
            Prospect::Unknown => 1,
            Prospect::Met => 0,
        };
        let heaviest = outlooks.iter().map(weight).max();
        let mut blames = Vec::new();
        for (transfer, outlook) in outlooks.iter().filter(|entry| Some(weight(entry)) == heaviest) {
            blames.push(outlook.node);
            self.hindrances.push(Hindrance { rank, call, transfer: Some(transfer), target: outlook.target.clone() });
        }
        let node = match () {
            () if is_free => Node::free(blames),
            () if needs_all => Node::all_of(blames),
            // At least one of them is incomplete, but not one in particular.
            () => Node { blames, ..Node::one_of(outlooks.iter().map(|(_, outlook)| outlook.node).collect()) },
        };
        self.graph.add(node)
    }

    fn outlook(&mut self, rank: Rank, transfer: &'a Transfer) -> Outlook {
        if transfer.kind == TransferKind::Collective {
            return self.collective(rank, transfer);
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
        let prospect = match self.messages.is_matched(rank, transfer) {
            _ if transfer.kind == TransferKind::Unknown => Prospect::Unknown,
            Some(true) => Prospect::Met,
            Some(false) if transfer.kind != TransferKind::Send => Prospect::Lacking,
            None if self.messages.is_offered(rank, transfer) => Prospect::Met,
            _ => Prospect::Doubtful,
        };
        Outlook { prospect, node, target }
    }

    fn collective(&mut self, rank: Rank, transfer: &'a Transfer) -> Outlook {
        let reliance = Reliance::of(rank, transfer);
        let key = (&*transfer.comm, transfer.call.as_str(), transfer.peer, transfer.number, reliance);
        let (job, graph) = (self.job, &mut self.graph);
        let outlook = self.collectives.entry(key).or_insert_with(|| {
            let gathering = collective::gathering(job, transfer, reliance);
            let prospect = match gathering.is_sure {
                true => Prospect::Lacking,
                false if gathering.missing.is_empty() => Prospect::Met,
                false => Prospect::Doubtful,
            };
            Outlook { prospect, node: graph.add(gathering.node), target: Target::All(Rc::new(gathering.missing)) }
        });
        outlook.clone()
    }
}
