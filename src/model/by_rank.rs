//! Values merged by rank set: each distinct value once, with the ranks that have it.

use std::hash::Hash;

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Rank, RankSet};

#[derive(Clone, Debug)]
pub struct ByRank<T>(IndexMap<T, RankSet, foldhash::fast::RandomState>);

impl<T> Default for ByRank<T> {
    fn default() -> Self {
        Self(IndexMap::default())
    }
}

impl<T: Hash + Eq> ByRank<T> {
    /// From one value a rank, in time that grows only with their number.
    pub fn of_each(entries: impl IntoIterator<Item = (T, Rank)>) -> Self {
        let mut lists: IndexMap<T, Vec<Rank>, foldhash::fast::RandomState> = IndexMap::default();
        entries.into_iter().for_each(|(value, rank)| lists.entry(value).or_default().push(rank));
        Self(lists.into_iter().map(|(value, ranks)| (value, ranks.into_iter().collect())).collect())
    }

    pub fn add(&mut self, value: T, ranks: &RankSet) {
        if !ranks.is_empty() {
            *self.0.entry(value).or_default() |= ranks;
        }
    }

    pub fn remove(&mut self, value: &T, ranks: &RankSet) {
        if let Some(held) = self.0.get_mut(value) {
            *held -= ranks;
            if held.is_empty() {
                self.0.swap_remove(value);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// In the order in which the values were first added.
    pub fn iter(&self) -> impl Iterator<Item = (&T, &RankSet)> {
        self.0.iter()
    }

    pub fn ranks(&self) -> RankSet {
        self.0.values().sum()
    }

    pub fn ranks_where(&self, wanted: impl Fn(&T) -> bool) -> RankSet {
        self.iter().filter(|(value, _)| wanted(value)).map(|(_, ranks)| ranks).sum()
    }

    pub fn by_lowest_rank(self) -> Vec<(T, RankSet)> {
        let mut entries: Vec<_> = self.0.into_iter().collect();
        entries.sort_by_key(|(_, ranks)| ranks.first());
        entries
    }
}

impl<T: Hash + Eq> PartialEq for ByRank<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T: Hash + Eq> Extend<(T, RankSet)> for ByRank<T> {
    fn extend<I: IntoIterator<Item = (T, RankSet)>>(&mut self, entries: I) {
        for (value, ranks) in entries {
            self.add(value, &ranks);
        }
    }
}

impl<T: Hash + Eq> FromIterator<(T, RankSet)> for ByRank<T> {
    fn from_iter<I: IntoIterator<Item = (T, RankSet)>>(entries: I) -> Self {
        let mut merged = Self::default();
        merged.extend(entries);
        merged
    }
}

impl<T> IntoIterator for ByRank<T> {
    type Item = (T, RankSet);
    type IntoIter = indexmap::map::IntoIter<T, RankSet>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<T: Serialize> Serialize for ByRank<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(&self.0)
    }
}

impl<'de, T: Deserialize<'de> + Hash + Eq> Deserialize<'de> for ByRank<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Vec::deserialize(deserializer)?.into_iter().collect()))
    }
}

/// Merges what `rank` says into an equal entry of other ranks, if that keeps its own entries in their
/// order. Else returns the entry to append.
pub fn fold_in<'a, T: PartialEq + 'a>(
    entries: impl DoubleEndedIterator<Item = &'a mut (T, RankSet)>,
    value: T,
    rank: Rank,
) -> Option<(T, RankSet)> {
    const LOOK_BACK: usize = 256;
    let since_its_last = entries.rev().take(LOOK_BACK).take_while(|(_, ranks)| !ranks.contains(rank));
    match since_its_last.filter(|(known, _)| *known == value).last() {
        Some((_, ranks)) => *ranks |= &RankSet::one(rank),
        None => return Some((value, RankSet::one(rank))),
    }
    None
}
