//! The rank map: one cell a rank, by node. Where ranks outnumber cells, a cell stands for several,
//! and shows the one whose group is the smallest. So a single odd rank is never hidden.

use std::cmp::Reverse;

use crate::model::{Group, Rank, RankSet, View};

/// Past this, looking every rank up by node costs too much for each step.
const BY_NODE: u64 = 1 << 14;
const LABEL: usize = 12;

pub struct Cell {
    /// The rank that it shows, and that rank's group, by its place in `View::all_groups`.
    pub rank: Rank,
    pub group: usize,
    first: Rank,
    last: Rank,
}

pub struct Row {
    pub label: String,
    pub cells: Vec<Cell>,
    /// Its place in `View::hosts`, if it holds one node's ranks.
    host: Option<usize>,
}

#[derive(Default)]
pub struct RankMap {
    pub rows: Vec<Row>,
    pub label_width: usize,
    /// The most ranks in one cell.
    pub scale: u64,
}

impl RankMap {
    pub fn new(view: &View, width: usize, height: usize) -> Self {
        let label_width = view
            .hosts
            .iter()
            .take(64)
            .map(|(name, _)| short(name).chars().count())
            .max()
            .unwrap_or(0)
            .max(view.all.last().unwrap_or(0).to_string().len());
        let Some(columns) =
            width.checked_sub(label_width + 1).filter(|&columns| columns > 0 && height > 0 && !view.all.is_empty())
        else {
            return Self::default();
        };
        let groups: Vec<&Group> = view.all_groups().collect();
        let (rows, scale) = if view.hosts.len() <= height && view.all.len() <= BY_NODE {
            by_node(view, &groups, columns, height)
        } else {
            by_rank(view, &groups, columns, height)
        };
        Self { rows, label_width, scale }
    }

    /// How many rows it would like, up to `most`.
    pub fn height(view: &View, width: usize, most: usize) -> usize {
        let rows = |(name, ranks): &(String, RankSet)| {
            (ranks.len() as usize).div_ceil(width.saturating_sub(short(name).len() + 1).max(1))
        };
        view.hosts.iter().take(most).map(rows).sum::<usize>().min(most)
    }

    pub fn ranks(&self, view: &View, row: usize, column: usize) -> Option<RankSet> {
        let (row, cell) = self.rows.get(row).and_then(|row| Some((row, row.cells.get(column)?)))?;
        Some(
            &RankSet::strided(cell.first..=cell.last, 1)
                & row.host.and_then(|host| view.hosts.get(host)).map_or(&view.all, |(_, ranks)| ranks),
        )
    }

    /// The row and column of a rank's cell.
    pub fn position(&self, view: &View, rank: Rank) -> Option<(usize, usize)> {
        let holds =
            |row: &Row| row.host.and_then(|host| view.hosts.get(host)).is_none_or(|(_, ranks)| ranks.contains(rank));
        let mut rows = self.rows.iter().enumerate().filter(|(_, row)| holds(row));
        rows.find_map(|(index, row)| {
            Some((index, row.cells.iter().position(|cell| (cell.first..=cell.last).contains(&rank))?))
        })
    }
}

fn short(host: &str) -> String {
    let name = host.split('.').next().unwrap_or(host);
    name.chars().skip(name.chars().count().saturating_sub(LABEL)).collect()
}

fn by_node(view: &View, groups: &[&Group], columns: usize, height: usize) -> (Vec<Row>, u64) {
    let fullest = view.hosts.iter().map(|(_, ranks)| ranks.len() as usize).max().unwrap_or(1);
    let scale = fullest.div_ceil(columns * (height / view.hosts.len().max(1))).max(1);
    let mut group_of = std::collections::HashMap::new();
    for (index, group) in groups.iter().enumerate() {
        group_of.extend(group.ranks.iter().map(|rank| (rank, index)));
    }
    let cell = |ranks: &[Rank]| {
        let (rank, group) = ranks
            .iter()
            .filter_map(|rank| Some((*rank, *group_of.get(rank)?)))
            .min_by_key(|&(_, group)| groups[group].ranks.len())?;
        Some(Cell { rank, group, first: ranks[0], last: ranks[ranks.len() - 1] })
    };
    let mut rows = Vec::new();
    for (host, (name, ranks)) in view.hosts.iter().enumerate() {
        for (line, ranks) in ranks.iter().collect::<Vec<_>>().chunks(scale * columns).enumerate() {
            rows.push(Row {
                label: if line == 0 { short(name) } else { String::new() },
                cells: ranks.chunks(scale).filter_map(cell).collect(),
                host: Some(host),
            });
        }
    }
    (rows, scale as u64)
}

/// Each row starts with its first rank. The largest group is the background, and smaller ones are painted over larger.
fn by_rank(view: &View, groups: &[&Group], columns: usize, height: usize) -> (Vec<Row>, u64) {
    let (lowest, highest) = (view.all.first().unwrap_or(0), view.all.last().unwrap_or(0));
    let scale = (highest - lowest + 1).div_ceil((columns * height) as u32);
    let mut order: Vec<usize> = (0..groups.len()).collect();
    order.sort_by_key(|&group| Reverse(groups[group].ranks.len()));
    let mut shown: Vec<Option<(Rank, usize)>> = vec![None; ((highest - lowest) / scale + 1) as usize];
    for group in order {
        for (first, last) in groups[group].ranks.ranges() {
            for index in (first - lowest) / scale..=(last - lowest) / scale {
                shown[index as usize] = Some((first.max(lowest + index * scale), group));
            }
        }
    }
    let cell = |(index, shown): (u32, Option<(Rank, usize)>)| {
        shown.map(|(rank, group)| Cell {
            rank,
            group,
            first: lowest + index * scale,
            last: lowest + (index + 1) * scale - 1,
        })
    };
    let mut cells = (0..).zip(shown).filter_map(cell).peekable();
    let rows = std::iter::from_fn(|| {
        Some(Row { label: cells.peek()?.first.to_string(), cells: cells.by_ref().take(columns).collect(), host: None })
    });
    (rows.collect(), scale.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{RankPlace, State};

    #[test]
    fn one_odd_rank_shows_among_any_number_in_any_room() {
        for (size, nodes) in [(8, 2), (4096, 2), (100_000, 1000)] {
            let (all, odd) = (RankSet::below(size), RankSet::one(size * 5 / 7));
            let group = |ranks: RankSet| Group {
                ranks,
                place: RankPlace::bare(State::Stopped).into(),
                diverged: false,
                selected: 0,
            };
            let hosts = (0..nodes).map(|node| (format!("n{node}"), RankSet::strided(node..=size - 1, nodes))).collect();
            let view = View { groups: vec![group(&all - &odd), group(odd.clone())], all, hosts, ..View::default() };
            for (width, height) in [(30, 1), (30, 3), (200, 50)] {
                let map = RankMap::new(&view, width, height);
                assert!(
                    map.rows.len() <= height && map.rows.iter().all(|row| row.cells.len() + map.label_width < width)
                );
                let marked: RankSet = map
                    .rows
                    .iter()
                    .flat_map(|row| &row.cells)
                    .filter(|cell| cell.group == 1)
                    .map(|cell| cell.rank)
                    .collect();
                assert_eq!(marked, odd);
                let (row, column) = map.position(&view, size * 5 / 7).unwrap();
                assert!(map.ranks(&view, row, column).unwrap().overlaps(&odd));
            }
        }
    }
}
