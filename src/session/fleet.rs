//! The nodes of a session: their links, their ranks' standings, and the queries that they owe answers to.

use foldhash::{HashMap, HashSet};

use crate::job::Host;
use crate::model::{ByRank, Cause, RankSet, Standing, State};
use crate::transport::{Link, NodeId, Refusals, Way};
use crate::wire::{Operation, Query, Response, ToAgent};

pub type QueryId = u64;

pub struct Node {
    pub host: Host,
    pub link: Option<Link>,
    pub way: Option<Way>,
    /// Why it was never reached.
    pub refusals: Refusals,
    /// The ranks of the chosen program that the session deals with here.
    pub ranks: RankSet,
    standings: Vec<(Standing, RankSet)>,
    /// Where the ranks that run unseen were last seen, in case they are lost.
    last_seen: Vec<(Standing, RankSet)>,
}

#[derive(Default)]
pub struct Gathered {
    pub responses: Vec<(NodeId, Response)>,
    pub silent: HashSet<NodeId>,
}

#[derive(Default)]
pub struct Fleet {
    pub nodes: Vec<Node>,
    /// Every node's standings, merged. Kept up node by node, so a report costs what the node holds.
    pub standings: ByRank<Standing>,
    pub all: RankSet,
    open: HashMap<QueryId, Gathered>,
    queries: QueryId,
}

impl Fleet {
    pub fn add(&mut self, host: Host) -> NodeId {
        let (ranks, standings, last_seen) = Default::default();
        self.nodes.push(Node { host, link: None, way: None, refusals: Vec::new(), ranks, standings, last_seen });
        self.nodes.len() - 1
    }

    /// The nodes keep their numbers, so that a late message is not taken for a new node's.
    pub fn clear(&mut self) {
        let used = std::mem::take(&mut self.nodes).len();
        (0..used).for_each(|_| _ = self.add(Host::named(String::new())));
        (self.standings, self.all) = Default::default();
    }

    pub fn linked(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.nodes.iter().enumerate().filter(|(_, node)| node.link.is_some())
    }

    pub fn hosts(&self) -> Vec<(String, RankSet)> {
        self.nodes
            .iter()
            .filter(|node| !node.ranks.is_empty())
            .map(|node| (node.host.name.clone(), node.ranks.clone()))
            .collect()
    }

    pub fn ranks_where(&self, wanted: impl Fn(&Standing) -> bool) -> RankSet {
        self.standings.ranks_where(wanted)
    }

    pub fn in_state(&self, state: State) -> RankSet {
        self.ranks_where(|standing| standing.state() == state)
    }

    pub fn alive(&self) -> RankSet {
        self.ranks_where(|standing| !matches!(standing.state(), State::Exited | State::Lost))
    }

    pub fn moving(&self) -> RankSet {
        self.ranks_where(|standing| standing.state().is_moving())
    }

    pub fn broadcast(&self, message: &ToAgent) {
        self.nodes.iter().filter_map(|node| node.link.as_ref()).for_each(|link| link.send(message));
    }

    /// Sends each linked node the query that `query` makes for it, if any.
    pub fn send(&mut self, mut query: impl FnMut(NodeId, &Node) -> Option<Query>) -> QueryId {
        self.queries += 1;
        let id = self.queries;
        let mut gathered = Gathered::default();
        for (index, node) in self.linked() {
            if let (Some(link), Some(query)) = (&node.link, query(index, node)) {
                link.send(&ToAgent::Ask { id, query });
                gathered.silent.insert(index);
            }
        }
        self.open.insert(id, gathered);
        id
    }

    /// One message for each node that has some of `ranks`.
    pub fn send_to_ranks(&mut self, ranks: &RankSet, operation: &Operation) -> QueryId {
        let everyone = *ranks == self.all;
        self.send(|_, node| {
            let ranks = (!everyone).then(|| ranks & &node.ranks);
            let is_wanted = !ranks.as_ref().unwrap_or(&node.ranks).is_empty();
            is_wanted.then(|| Query::Ranks { ranks, operation: operation.clone() })
        })
    }

    pub fn is_answered(&self, id: QueryId) -> bool {
        self.open.get(&id).is_none_or(|gathered| gathered.silent.is_empty())
    }

    /// What has come so far. Later answers are dropped.
    pub fn close(&mut self, id: QueryId) -> Gathered {
        self.open.remove(&id).unwrap_or_default()
    }

    /// The first node that refused a query, and its reason.
    pub fn refusal(&self, gathered: &Gathered) -> Option<String> {
        gathered.responses.iter().find_map(|(node, response)| match response {
            Response::Failed(why) => Some(format!("on {}, {why}", self.nodes[*node].host.name)),
            _ => None,
        })
    }

    pub fn note_reply(&mut self, node: NodeId, id: QueryId, response: Response) {
        if let Some(gathered) = self.open.get_mut(&id)
            && gathered.silent.remove(&node)
        {
            gathered.responses.push((node, response));
        }
    }

    pub fn note_standings(&mut self, node: NodeId, standings: Vec<(Standing, RankSet)>) {
        let node = &mut self.nodes[node];
        node.standings.iter().for_each(|(standing, ranks)| self.standings.remove(standing, ranks));
        standings.iter().for_each(|(standing, ranks)| self.standings.add(standing.clone(), ranks));
        let unseen: RankSet =
            standings.iter().filter(|(standing, _)| standing.is_unseen()).map(|(_, ranks)| ranks).sum();
        let before = std::mem::replace(&mut node.standings, standings);
        node.last_seen.extend(before.into_iter().filter(|(standing, _)| !unseen.is_empty() && !standing.is_unseen()));
        node.last_seen.retain_mut(|(_, ranks)| {
            *ranks = &*ranks & &unseen;
            !ranks.is_empty()
        });
    }

    /// Drops the node's link, and puts its ranks that had not ended into `state`. Returns those.
    pub fn retire(&mut self, node: NodeId, state: State, cause: &Cause) -> RankSet {
        self.nodes[node].link = None;
        self.open.values_mut().for_each(|gathered| _ = gathered.silent.remove(&node));
        let has_ended = |standing: &Standing| match standing.state() {
            State::Exited => true,
            // A rank out of reach cannot be said to be killed, but a later reason for its loss is a better one.
            State::Lost => state != State::Lost,
            _ => false,
        };
        let Node { standings, last_seen, .. } = &self.nodes[node];
        let mut affected = RankSet::default();
        let mut ended = Vec::new();
        for (standing, ranks) in last_seen.iter().chain(standings) {
            if has_ended(standing) {
                ended.push((standing.clone(), ranks.clone()));
            } else {
                ended.push((standing.ended(state, cause.clone()), ranks - &affected));
                affected |= ranks;
            }
        }
        self.note_standings(node, ended);
        affected
    }
}
