//! The last lines of the program's output, in bounded memory.

use std::collections::VecDeque;

use crate::model::{Output, Stream, limits};
use crate::report::{Line, Role};

pub const LINES: usize = 10_000;
/// How far back the start of a rank's unfinished line is looked for.
const LOOK_BACK: usize = 256;

#[derive(Default)]
pub struct Scrollback {
    lines: VecDeque<Output>,
    dropped: u64,
}

impl Scrollback {
    pub fn push(&mut self, output: Output) {
        let same_writer = |line: &&mut Output| (line.rank, line.stream) == (output.rank, output.stream);
        match self.lines.iter_mut().rev().take(LOOK_BACK).find(same_writer) {
            Some(open) if !open.text.ends_with('\n') && open.text.len() < limits::OUTPUT_LINE_BYTES => {
                open.text += &output.text
            }
            _ => self.lines.push_back(output),
        }
        if self.lines.len() > LINES {
            self.lines.pop_front();
            self.dropped += 1;
        }
    }

    /// Counts every line that ever came.
    pub fn total(&self) -> u64 {
        self.lines.len() as u64 + self.dropped
    }

    pub fn len(&self) -> usize {
        self.lines.len() + usize::from(self.dropped > 0)
    }

    pub fn newest_first(&self, skip: usize) -> impl Iterator<Item = Line> + '_ {
        let line = |output: &Output| {
            let tag = output.rank.map(|rank| format!("[{rank}] ")).unwrap_or_default();
            let role = if output.stream == Stream::Stderr { Role::Warning } else { Role::Plain };
            Line::of(Role::Ranks, tag).with(role, output.text.trim_end_matches(['\n', '\r']))
        };
        let mark =
            (self.dropped > 0).then(|| Line::of(Role::Faint, format!("({} earlier lines were dropped)", self.dropped)));
        self.lines.iter().rev().skip(skip).map(line).chain(mark)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn output(rank: u32, text: &str) -> Output {
        Output { rank: Some(rank), stream: Stream::Stdout, text: text.to_owned() }
    }

    #[test]
    fn a_ranks_pieces_join_and_old_lines_go_with_a_mark() {
        let mut scrollback = Scrollback::default();
        [output(0, "a"), output(1, "x\n"), output(0, "b\n")].into_iter().for_each(|piece| scrollback.push(piece));
        assert_eq!(scrollback.newest_first(0).map(|line| line.to_string()).collect::<Vec<_>>(), ["[1] x", "[0] ab"]);
        (0..LINES).for_each(|_| scrollback.push(output(2, "y\n")));
        assert_eq!(scrollback.newest_first(0).last().unwrap().to_string(), "(2 earlier lines were dropped)");
    }
}
