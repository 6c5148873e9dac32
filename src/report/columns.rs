//! Lines beside a column of rank sets.

use super::{Line, Role};
use crate::model::RankSet;

pub const RANKS_WIDTH: usize = 40;

pub fn column_width<'a>(sets: impl Iterator<Item = &'a RankSet>) -> usize {
    sets.map(|ranks| ranks.abridged(RANKS_WIDTH).chars().count()).max().unwrap_or(0)
}

/// Each entry's lines beside its rank set.
pub fn by_rank<T>(entries: &[(T, RankSet)], lines: impl Fn(&T) -> Vec<Line>) -> Vec<Line> {
    let width = column_width(entries.iter().map(|(_, ranks)| ranks)) + 2;
    let entry = |(value, ranks): &(T, RankSet)| {
        let labels =
            std::iter::once(format!("[{}]", ranks.abridged(RANKS_WIDTH))).chain(std::iter::repeat(String::new()));
        labels
            .zip(lines(value))
            .map(|(label, line)| Line::of(Role::Ranks, format!("{label:width$} ")).join(line))
            .collect::<Vec<_>>()
    };
    entries.iter().flat_map(entry).collect()
}
