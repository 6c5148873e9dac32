//! The status of every rank, merged across the nodes.

use crate::model::{ByRank, Cause, RankSet, RankStatus, State};
use crate::transport::NodeId;

type Statuses = Vec<(RankStatus, RankSet)>;

#[derive(Default)]
struct NodeRanks {
    statuses: Statuses,
    /// Where the ranks that run unseen were last seen, in case they are lost.
    last_seen: Statuses,
}

#[derive(Default)]
pub struct Ranks {
    all: RankSet,
    /// Kept up node by node, so a report costs what the node holds.
    statuses: ByRank<RankStatus>,
    by_node: Vec<NodeRanks>,
    gone: RankSet,
    first_crash: RankSet,
}

impl Ranks {
    pub fn of(all: RankSet) -> Self {
        Self { all, ..Self::default() }
    }

    /// Those that the session deals with.
    pub fn all(&self) -> &RankSet {
        &self.all
    }

    pub fn statuses(&self) -> &ByRank<RankStatus> {
        &self.statuses
    }

    /// Those that were not found although every node of the job was searched.
    pub fn gone(&self) -> &RankSet {
        &self.gone
    }

    pub fn note_gone(&mut self, ranks: RankSet) {
        self.gone = ranks;
    }

    /// Those that were the first to be reported as crashed.
    pub fn first_crash(&self) -> &RankSet {
        &self.first_crash
    }

    pub fn note_first_crash(&mut self, ranks: RankSet) {
        self.first_crash = ranks;
    }

    pub fn matching(&self, wanted: impl Fn(&RankStatus) -> bool) -> RankSet {
        self.statuses.ranks_where(wanted)
    }

    pub fn in_state(&self, state: State) -> RankSet {
        self.matching(|status| status.state() == state)
    }

    pub fn alive(&self) -> RankSet {
        self.matching(|status| !matches!(status.state(), State::Exited | State::Lost | State::Unknown))
    }

    pub fn moving(&self) -> RankSet {
        self.matching(|status| status.state().is_moving())
    }

    pub fn stalled(&self) -> RankSet {
        self.matching(RankStatus::is_stalled)
    }

    /// Those that may be part of a deadlock.
    pub fn stalled_or_blocked(&self) -> RankSet {
        self.matching(|status| status.is_stalled() || status.is_blocked)
    }

    /// Stopped or crashed.
    pub fn held(&self) -> RankSet {
        self.matching(|status| matches!(status.state(), State::Stopped | State::Crashed))
    }

    /// Those whose stacks in `statuses` are not the ones that the node has last reported.
    pub fn with_other_stacks(&self, node: NodeId, statuses: &Statuses) -> RankSet {
        let old = self.by_node.get(node).into_iter().flat_map(|node| &node.statuses);
        let pairs = old.flat_map(|old| statuses.iter().map(move |new| (old, new)));
        pairs
            .filter(|(old, new)| old.0.place.stack != new.0.place.stack)
            .fold(RankSet::default(), |sum, (old, new)| &sum | &(&old.1 & &new.1))
    }

    /// `statuses` are of every rank of the node.
    pub fn note_statuses(&mut self, node: NodeId, statuses: Statuses) {
        if self.by_node.len() <= node {
            self.by_node.resize_with(node + 1, NodeRanks::default);
        }
        let node = &mut self.by_node[node];
        node.statuses.iter().for_each(|(status, ranks)| self.statuses.remove(status, ranks));
        statuses.iter().for_each(|(status, ranks)| self.statuses.add(status.clone(), ranks));
        let unseen: RankSet = statuses.iter().filter(|(status, _)| status.is_unseen()).map(|(_, ranks)| ranks).sum();
        let before = std::mem::replace(&mut node.statuses, statuses);
        node.last_seen.extend(before.into_iter().filter(|(status, _)| !unseen.is_empty() && !status.is_unseen()));
        node.last_seen.retain_mut(|(_, ranks)| {
            *ranks = &*ranks & &unseen;
            !ranks.is_empty()
        });
        if self.first_crash.is_empty() {
            self.first_crash = self.in_state(State::Crashed);
        }
    }

    /// Puts the node's ranks that had not ended into `state`, and returns those.
    pub fn retire(&mut self, node: NodeId, state: State, cause: &Cause) -> RankSet {
        let has_ended = |status: &RankStatus| match status.state() {
            State::Exited => true,
            // A rank out of reach cannot be said to be killed, but a later reason for its loss is a better one.
            State::Lost => state != State::Lost,
            _ => false,
        };
        let (mut affected, mut ended) = (RankSet::default(), Vec::new());
        for (status, ranks) in
            self.by_node.get(node).into_iter().flat_map(|node| node.last_seen.iter().chain(&node.statuses))
        {
            if has_ended(status) {
                ended.push((status.clone(), ranks.clone()));
            } else {
                ended.push((status.ended(state, cause.clone()), ranks - &affected));
                affected |= ranks;
            }
        }
        self.note_statuses(node, ended);
        affected
    }
}
