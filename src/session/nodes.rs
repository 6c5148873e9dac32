//! The nodes of a session: their links, their ranks, and the requests that they owe answers to.

use std::marker::PhantomData;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use tokio::time::Instant;

use crate::job::Host;
use crate::model::{RankSet, host_list};
use crate::transport::{Link, NodeId, Refusals, Way};
use crate::wire::{NodeAnswer, NodeRequest, ToAgent};

pub struct Node {
    pub host: Host,
    link: Option<Link>,
    pub way: Option<Way>,
    /// Why it was never reached.
    pub refusals: Refusals,
    /// The ranks of the chosen program that the session deals with here.
    pub ranks: RankSet,
}

impl Node {
    pub fn is_linked(&self) -> bool {
        self.link.is_some()
    }
}

/// A request that nodes have been sent, to be given to `close`.
#[must_use]
pub struct Asked<R>(u64, PhantomData<fn() -> R>);

#[derive(Default)]
struct Gathering {
    answers: Vec<(NodeId, Result<NodeAnswer, String>)>,
    silent: HashSet<NodeId>,
}

/// What the nodes have made of a request.
pub struct Replies<A> {
    pub answers: Vec<(NodeId, A)>,
    pub refusals: Vec<(NodeId, String)>,
}

#[derive(Default)]
pub struct Nodes {
    nodes: Vec<Node>,
    /// Those with ranks, ready to be shared.
    hosts: Arc<[(String, RankSet)]>,
    /// The hosts on which the ranks ran, if one agent serves the cores of them all.
    named_hosts: Option<Arc<[(String, RankSet)]>>,
    open: HashMap<u64, Gathering>,
    last_id: u64,
    last_work: Option<Instant>,
}

impl std::ops::Index<NodeId> for Nodes {
    type Output = Node;

    fn index(&self, node: NodeId) -> &Node {
        &self.nodes[node]
    }
}

impl Nodes {
    pub fn add(&mut self, host: Host) -> NodeId {
        self.nodes.push(Node { host, link: None, way: None, refusals: Vec::new(), ranks: RankSet::default() });
        self.nodes.len() - 1
    }

    pub fn link(&mut self, way: Way, link: Link) {
        let node = &mut self.nodes[link.node];
        (node.way, node.link) = (Some(way), Some(link));
    }

    pub fn note_unreached(&mut self, node: NodeId, refusals: Refusals) {
        self.nodes[node].refusals = refusals;
    }

    /// Drops the link. Nothing more is awaited from the node.
    pub fn unlink(&mut self, node: NodeId) {
        self.nodes[node].link = None;
        self.open.values_mut().for_each(|gathering| _ = gathering.silent.remove(&node));
    }

    pub fn assign(&mut self, ranks: impl IntoIterator<Item = (NodeId, RankSet)>) {
        ranks.into_iter().for_each(|(node, ranks)| self.nodes[node].ranks = ranks);
        let with_ranks = self.nodes.iter().filter(|node| !node.ranks.is_empty());
        self.hosts = with_ranks.map(|node| (node.host.name.clone(), node.ranks.clone())).collect();
    }

    /// The nodes keep their numbers, so that a late message is not taken for a new node's.
    pub fn clear(&mut self) {
        let used = std::mem::take(&mut self.nodes).len();
        (0..used).for_each(|_| _ = self.add(Host::named(String::new())));
    }

    pub fn ids(&self) -> std::ops::Range<NodeId> {
        0..self.nodes.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter()
    }

    pub fn is_any_linked(&self) -> bool {
        self.iter().any(Node::is_linked)
    }

    pub fn hosts(&self) -> &Arc<[(String, RankSet)]> {
        self.named_hosts.as_ref().unwrap_or(&self.hosts)
    }

    pub fn name_hosts(&mut self, hosts: Vec<(String, RankSet)>) {
        self.named_hosts = Some(hosts.into());
    }

    /// As a host list.
    pub fn hosts_of(&self, ranks: &RankSet) -> String {
        host_list::fold(self.iter().filter(|node| node.ranks.overlaps(ranks)).map(|node| node.host.name.as_str()))
    }

    /// The ranks on the nodes of a host list.
    pub fn ranks_on(&self, hosts: &str) -> Result<RankSet, String> {
        let own = self.iter().filter(|_| self.named_hosts.is_none()).map(|node| (node.host.clone(), &node.ranks));
        let named = self
            .named_hosts
            .iter()
            .flat_map(|hosts| hosts.iter())
            .map(|(name, ranks)| (Host::named(name.clone()), ranks));
        let (all, mut ranks): (Vec<(Host, &RankSet)>, _) = (own.chain(named).collect(), RankSet::default());
        for name in host_list::expand(hosts)? {
            let known =
                || host_list::fold(all.iter().map(|(host, _)| host.name.as_str()).filter(|name| !name.is_empty()));
            let found = all.iter().find(|(host, _)| host.is_called(&name));
            ranks |= found.ok_or_else(|| format!("the job has no host {name}; it runs on {}", known()))?.1;
        }
        Ok(ranks)
    }

    /// A node has said that it is slow, and not stuck.
    pub fn note_work(&mut self) {
        self.last_work = Some(Instant::now());
    }

    pub fn last_work(&self) -> Option<Instant> {
        self.last_work
    }

    /// `progress`, or the last sign of work on a node if that came later.
    pub fn last_sign_since(&self, progress: Instant) -> Instant {
        self.last_work.map_or(progress, |work| work.max(progress))
    }

    pub fn tell(&self, node: NodeId, message: &ToAgent) {
        Link::send_to_all(&self.nodes[node].link, message);
    }

    pub fn broadcast(&self, message: &ToAgent) {
        Link::send_to_all(self.iter().flat_map(|node| &node.link), message);
    }

    /// Sends the linked nodes that are `wanted` one and the same request. Each takes its own ranks from it.
    pub fn send<R: NodeRequest>(&mut self, request: R, mut wanted: impl FnMut(&Node) -> bool) -> Asked<R> {
        self.last_id += 1;
        let links: Vec<&Link> =
            self.nodes.iter().filter_map(|node| node.link.as_ref().filter(|_| wanted(node))).collect();
        let gathering = Gathering { answers: Vec::new(), silent: links.iter().map(|link| link.node).collect() };
        Link::send_to_all(links, &ToAgent::Ask { id: self.last_id, query: request.into() });
        self.open.insert(self.last_id, gathering);
        Asked(self.last_id, PhantomData)
    }

    /// A second answer, and one that comes after `close`, is dropped.
    pub fn note_reply(&mut self, node: NodeId, id: u64, answer: Result<NodeAnswer, String>) {
        if let Some(gathering) = self.open.get_mut(&id)
            && gathering.silent.remove(&node)
        {
            gathering.answers.push((node, answer));
        }
    }

    pub fn is_answered<R>(&self, asked: &Asked<R>) -> bool {
        self.open.get(&asked.0).is_none_or(|gathering| gathering.silent.is_empty())
    }

    /// What has come so far.
    pub fn close<R: NodeRequest>(&mut self, asked: Asked<R>) -> Replies<R::Answer> {
        let mut replies = Replies { answers: Vec::new(), refusals: Vec::new() };
        for (node, answer) in self.open.remove(&asked.0).unwrap_or_default().answers {
            match answer.and_then(|answer| R::unpack(answer).ok_or_else(|| WRONG_ANSWER.to_owned())) {
                Ok(answer) => replies.answers.push((node, answer)),
                Err(why) => replies.refusals.push((node, why)),
            }
        }
        replies
    }

    /// The first node that refused, and its reason.
    pub fn refusal<A>(&self, replies: &Replies<A>) -> Option<String> {
        replies.refusals.first().map(|(node, why)| format!("on {}, {why}", self.nodes[*node].host.name))
    }
}

pub const WRONG_ANSWER: &str = "its agent has answered another question; this is a bug in pdbg";
