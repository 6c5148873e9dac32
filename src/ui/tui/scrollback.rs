//! The last lines of the program's output, in bounded memory. Equal lines of many ranks are one.

use std::collections::{BTreeMap, VecDeque};

use super::source::find;
use crate::model::{Output, Rank, RankSet, Stream, fold_in, limits};
use crate::report::{Line, Role};

pub const LINES: usize = 10_000;

#[derive(Default)]
pub struct Scrollback {
    /// The launcher's own have no ranks.
    lines: VecDeque<((Stream, String), RankSet)>,
    /// Lines that are not finished, by writer; `true` is standard error.
    open: BTreeMap<(Option<Rank>, bool), String>,
    dropped: u64,
    total: u64,
}

impl Scrollback {
    pub fn push(&mut self, Output { rank, stream, text }: Output) {
        self.total += 1;
        let writer = (rank, stream == Stream::Stderr);
        let text = self.open.remove(&writer).unwrap_or_default() + &text;
        if !text.ends_with('\n') && text.len() < limits::OUTPUT_LINE_BYTES {
            self.open.insert(writer, text);
            return;
        }
        let new = match rank {
            Some(rank) => fold_in(self.lines.iter_mut().filter(|(_, ranks)| !ranks.is_empty()), (stream, text), rank),
            None => Some(((stream, text), RankSet::default())),
        };
        self.lines.extend(new);
        if self.lines.len() > LINES {
            self.lines.pop_front();
            self.dropped += 1;
        }
    }

    /// Rises with all that is written.
    pub fn total(&self) -> u64 {
        self.total
    }

    /// The lines of `focus` and of the launcher that have `search` in them.
    pub fn newest_first<'a>(&'a self, focus: &'a RankSet, search: &'a str) -> impl Iterator<Item = Line> + 'a {
        let line = move |is_error: bool, text: &str, ranks: &RankSet| {
            let shown = Some(ranks & focus)
                .filter(|shown| (ranks.is_empty() || !shown.is_empty()) && find(text, search).is_some())?;
            let tag = if shown.is_empty() { String::new() } else { format!("[{}] ", shown.abridged(24)) };
            Some(
                Line::of(Role::Ranks, tag)
                    .with(if is_error { Role::Warning } else { Role::Plain }, text.trim_end_matches(['\n', '\r'])),
            )
        };
        let open = self
            .open
            .iter()
            .rev()
            .filter_map(move |(&(rank, is_error), text)| line(is_error, text, &rank.into_iter().collect()));
        let whole = self
            .lines
            .iter()
            .rev()
            .filter_map(move |((stream, text), ranks)| line(*stream == Stream::Stderr, text, ranks));
        let mark =
            (self.dropped > 0).then(|| Line::of(Role::Faint, format!("({} earlier lines were dropped)", self.dropped)));
        open.chain(whole).chain(mark)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(output: &Scrollback, focus: RankSet, search: &str) -> Vec<String> {
        output.newest_first(&focus, search).map(|line| line.to_string()).collect()
    }

    #[test]
    fn equal_lines_are_folded_in_each_ranks_order_and_filtered() {
        let mut output = Scrollback::default();
        for (rank, text) in
            [(0, "a\n"), (0, "b\n"), (0, "a\n"), (1, "a"), (2, "b\n"), (1, "\n"), (2, "a\n"), (1, "open")]
        {
            output.push(Output { rank: Some(rank), stream: Stream::Stdout, text: text.into() });
        }
        assert_eq!(shown(&output, RankSet::below(3), ""), ["[1] open", "[0,2] a", "[0,2] b", "[0-1] a"]);
        assert_eq!(shown(&output, RankSet::one(2), "B"), ["[2] b"]);
    }

    #[test]
    fn a_flood_is_bounded_and_marked() {
        let mut output = Scrollback::default();
        (0..LINES + 5).for_each(|_| output.push(Output { rank: Some(0), stream: Stream::Stdout, text: "x\n".into() }));
        let lines = shown(&output, RankSet::one(0), "");
        assert_eq!((lines.len(), lines[LINES].as_str()), (LINES + 1, "(5 earlier lines were dropped)"));
    }
}
