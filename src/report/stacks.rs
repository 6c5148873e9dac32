//! The merged stack tree as text.

use super::{Line, Role};
use crate::model::{Frame, RankSet, Stack, StackTree, count, through};

const RANKS_WIDTH: usize = 60;
const SHOWN_REPEATS: usize = 3;

/// Outermost frames first. A rank set is given wherever it changes, and the smallest branch leads.
pub fn stack_tree(stacks: &[(Stack, RankSet)]) -> Vec<Line> {
    stack_rows(stacks).into_iter().map(|(line, ..)| line).collect()
}

/// A line of the tree, with its branch's ranks and frame.
pub type StackRow = (Line, RankSet, Option<Frame>);

pub fn stack_rows(stacks: &[(Stack, RankSet)]) -> Vec<StackRow> {
    let tree = StackTree::new(stacks);
    let mut lines = Vec::new();
    branches(&tree, "", true, &mut lines);
    let placed: RankSet = tree.branches.values().map(|branch| &branch.ranks).sum();
    let elsewhere = &tree.ranks - &placed;
    if !elsewhere.is_empty() {
        lines.push((with_ranks(Line::of(Role::Faint, "(outside your code)"), &elsewhere), elsewhere, None));
    }
    lines
}

fn with_ranks(line: Line, ranks: &RankSet) -> Line {
    let line = line.with(Role::Ranks, format!("  [{}]", ranks.abridged(RANKS_WIDTH)));
    if ranks.len() > 2 { line.with(Role::Faint, format!(" {}", count(ranks.len(), "rank"))) } else { line }
}

fn branches(tree: &StackTree<'_>, indent: &str, is_root: bool, lines: &mut Vec<StackRow>) {
    for (index, (frame, mut branch)) in tree.branches.iter().enumerate() {
        let forks = tree.branches.len() > 1 || branch.ranks != tree.ranks;
        let (lead, below) = match (is_root, forks, index + 1 == tree.branches.len()) {
            (true, ..) => ("", "  "),
            (_, false, _) => ("", ""),
            (_, true, false) => ("├ ", "│   "),
            (_, true, true) => ("└ ", "    "),
        };
        let text = frame.map_or_else(|| Line::of(Role::Warning, "(cut: outer frames are left out)"), frame_line);
        let line = Line::of(Role::Faint, format!("{indent}{lead}")).join(text);
        lines.push((
            if is_root || forks { with_ranks(line, &branch.ranks) } else { line },
            branch.ranks.clone(),
            frame.cloned(),
        ));
        let repeats: Vec<_> =
            std::iter::successors(recursion(branch, *frame), |inner| recursion(inner, *frame)).collect();
        if let [.., innermost] = repeats[..]
            && repeats.len() > SHOWN_REPEATS
        {
            let line = Line::of(Role::Faint, format!("{indent}{below}(the same frame {} more times)", repeats.len()));
            lines.push((line, branch.ranks.clone(), frame.cloned()));
            branch = innermost;
        }
        branches(branch, &format!("{indent}{below}"), false, lines);
    }
}

/// The one callee of all these ranks, if that is `frame` again.
fn recursion<'a, 'b>(tree: &'a StackTree<'b>, frame: Option<&'b Frame>) -> Option<&'a StackTree<'b>> {
    tree.branches.get(&frame).filter(|inner| inner.ranks == tree.ranks && tree.branches.len() == 1)
}

/// `main  halo.c:44`
pub fn frame_line(frame: &Frame) -> Line {
    let line = Line::of(
        if frame.library.is_some() { Role::Faint } else { Role::Function },
        through(frame.call.as_deref(), &frame.function),
    );
    match (frame.location(), &frame.library) {
        (Some(location), _) => line.with(Role::Location, format!("  {location}")),
        (None, Some(library)) => line.with(Role::Faint, format!("  ({library})")),
        (None, None) => line,
    }
}
