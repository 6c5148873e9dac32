//! Finds a line of code again after its file was edited.

use std::cmp::Reverse;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

const NEIGHBOURS: usize = 3;

/// A line by its text and that of its neighbours, without white space. Blank lines do not count.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LineAnchor {
    pub line: u32,
    text: String,
    /// The nearest first.
    before: Vec<String>,
    after: Vec<String>,
    /// No other line of the file had its text.
    is_unique: bool,
}

fn squeezed_lines(source: &str) -> Vec<(u32, String)> {
    (1..)
        .zip(source.lines().map(|line| line.split_whitespace().join("")))
        .filter(|(_, text)| !text.is_empty())
        .collect()
}

impl LineAnchor {
    /// `None` for a blank line.
    pub fn of(source: &str, line: u32) -> Option<Self> {
        let lines = squeezed_lines(source);
        let (before, rest) = lines.split_at(lines.iter().position(|&(number, _)| number == line)?);
        Some(Self {
            line,
            text: rest[0].1.clone(),
            before: before.iter().rev().take(NEIGHBOURS).map(|(_, text)| text.clone()).collect(),
            after: rest[1..].iter().take(NEIGHBOURS).map(|(_, text)| text.clone()).collect(),
            is_unique: lines.iter().filter(|(_, text)| *text == rest[0].1).count() == 1,
        })
    }

    /// Its number now. A line that was itself rewritten is found between its neighbours.
    pub fn find(&self, source: &str) -> Option<u32> {
        let lines = squeezed_lines(source);
        let fitness = |at: usize| {
            let alike = |(own, (_, other)): &(&String, &(u32, String))| *own == other;
            let before = self.before.iter().zip(lines[..at].iter().rev()).take_while(alike).count();
            let after = self.after.iter().zip(&lines[at + 1..]).take_while(alike).count();
            let is_same = lines[at].1 == self.text;
            let is_rewritten =
                before > 0 && after > 0 && strsim::normalized_levenshtein(&lines[at].1, &self.text) >= 0.5;
            let is_it = is_rewritten || (is_same && (self.is_unique || before + after > 1));
            is_it.then_some((
                is_same && self.is_unique,
                before + after + usize::from(is_same),
                Reverse(lines[at].0.abs_diff(self.line)),
            ))
        };
        (0..lines.len()).filter_map(|at| Some((fitness(at)?, lines[at].0))).max().map(|(_, line)| line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_followed_through_edits() {
        let old = "a();\nsync();\nb();\nx = y + 1;\nc();\nsync();\nd();\n";
        for (line, new, found) in [
            (4, "// new\r\n\r\na();\r\nsync();\r\nb();\r\n\tx = y+1;\r\n", Some(6)),
            (4, "b();\nx = y - 1;\nc();\n", Some(2)),
            (4, "b();\nc();\n", None),
            (4, "b();\nprint(other);\nc();\n", None),
            (6, "new();\nnew();\nnew();\nnew();\na();\nsync();\nb();\nx = y + 1;\nc();\nsync();\nd();\n", Some(10)),
            (6, "a();\nsync();\nb();\nx = y + 1;\nc();\nd();\n", None),
        ] {
            assert_eq!(LineAnchor::of(old, line).unwrap().find(new), found, "{new}");
        }
    }
}
