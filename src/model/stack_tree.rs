//! Stacks merged from their outermost frames inwards.

use indexmap::IndexMap;

use super::{Frame, RankSet, Stack};

#[derive(Debug, Default)]
pub struct StackTree<'a> {
    pub ranks: RankSet,
    /// The callees, smallest rank set first: the odd ranks are what the reader looks for.
    /// `None` stands for the missing outer frames of a cut stack.
    pub branches: IndexMap<Option<&'a Frame>, StackTree<'a>>,
}

impl<'a> StackTree<'a> {
    pub fn new(stacks: &'a [(Stack, RankSet)]) -> Self {
        let mut root = Self::default();
        for (stack, ranks) in stacks {
            let mut tree = &mut root;
            tree.ranks |= ranks;
            let missing = stack.cut.then_some(None);
            for frame in missing.into_iter().chain(stack.frames.iter().rev().map(Some)) {
                tree = tree.branches.entry(frame).or_default();
                tree.ranks |= ranks;
            }
        }
        root.sort();
        root
    }

    fn sort(&mut self) {
        self.branches.sort_by_cached_key(|_, tree| (tree.ranks.len(), tree.ranks.first()));
        self.branches.values_mut().for_each(Self::sort);
    }
}
