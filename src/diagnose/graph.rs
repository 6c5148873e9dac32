//! A wait-for graph whose nodes need all of their arcs, or any one. A cycle alone proves nothing:
//! a node is stuck only if releasing everything that can move does not release it.

pub type NodeId = usize;

#[derive(Clone, Default)]
pub struct Node {
    /// With no arcs such a node is never released, and the other kind always.
    pub needs_one: bool,
    pub needs: Vec<NodeId>,
    /// Those that it most likely waits for. They say whom to look at, and prove nothing.
    pub blames: Vec<NodeId>,
}

impl Node {
    pub fn free(blames: Vec<NodeId>) -> Self {
        Self { needs_one: false, needs: Vec::new(), blames }
    }

    pub fn all_of(needs: Vec<NodeId>) -> Self {
        Self { needs_one: false, blames: needs.clone(), needs }
    }

    pub fn one_of(needs: Vec<NodeId>) -> Self {
        Self { needs_one: true, ..Self::all_of(needs) }
    }
}

/// Its first nodes are the ranks.
pub struct Graph(pub Vec<Node>);

impl Graph {
    pub fn add(&mut self, node: Node) -> NodeId {
        self.0.push(node);
        self.0.len() - 1
    }

    pub fn released(&self) -> Vec<bool> {
        let mut waiters = vec![Vec::new(); self.0.len()];
        for (id, node) in self.0.iter().enumerate() {
            node.needs.iter().for_each(|&needed| waiters[needed].push(id));
        }
        let mut lacking: Vec<usize> =
            self.0.iter().map(|node| if node.needs_one { 1 } else { node.needs.len() }).collect();
        let mut fresh: Vec<NodeId> = (0..self.0.len()).filter(|&id| lacking[id] == 0).collect();
        while let Some(id) = fresh.pop() {
            for &waiter in &waiters[id] {
                if lacking[waiter] == 1 {
                    fresh.push(waiter);
                }
                lacking[waiter] = lacking[waiter].saturating_sub(1);
            }
        }
        lacking.into_iter().map(|count| count == 0).collect()
    }

    /// The nodes that `starts` blame, directly or through others for which `passes` holds.
    pub fn blamed(&self, starts: impl Iterator<Item = NodeId>, passes: impl Fn(NodeId) -> bool) -> Vec<bool> {
        let mut reached = vec![false; self.0.len()];
        let mut fresh: Vec<NodeId> = starts.collect();
        while let Some(id) = fresh.pop() {
            let blamed = self.0[id].blames.iter().copied();
            fresh.extend(blamed.filter(|&next| !std::mem::replace(&mut reached[next], true) && passes(next)));
        }
        reached
    }

    /// Those of the nodes marked in `among` that lie on a cycle of blame, or behind one.
    pub fn cycles(&self, mut among: Vec<bool>) -> Vec<bool> {
        let mut blamers = vec![0_usize; self.0.len()];
        let members = || (0..self.0.len()).filter(|&id| among[id]);
        members().flat_map(|id| &self.0[id].blames).for_each(|&blamed| blamers[blamed] += 1);
        let mut blameless: Vec<NodeId> = members().filter(|&id| blamers[id] == 0).collect();
        while let Some(id) = blameless.pop() {
            among[id] = false;
            for &blamed in &self.0[id].blames {
                blamers[blamed] -= 1;
                if blamers[blamed] == 0 && among[blamed] {
                    blameless.push(blamed);
                }
            }
        }
        among
    }
}
