//! A set of ranks, compact whether they lie in blocks or round-robin.

use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign, RangeInclusive, Sub, SubAssign};

use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};

use super::limits;

pub type Rank = u32;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "Vec<Run>", try_from = "Vec<Run>")]
pub struct RankSet(RoaringBitmap);

impl RankSet {
    /// The ranks of a job of this size.
    pub fn below(size: u32) -> Self {
        let mut bitmap = RoaringBitmap::new();
        bitmap.insert_range(0..size);
        Self(bitmap)
    }

    pub fn strided(range: RangeInclusive<Rank>, stride: u32) -> Self {
        let mut bitmap = RoaringBitmap::new();
        if stride == 1 {
            bitmap.insert_range(range);
        } else {
            bitmap.extend(range.step_by(stride as usize));
        }
        Self(bitmap)
    }

    pub fn one(rank: Rank) -> Self {
        Self::from_iter([rank])
    }

    pub fn len(&self) -> u64 {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn first(&self) -> Option<Rank> {
        self.0.min()
    }

    pub fn last(&self) -> Option<Rank> {
        self.0.max()
    }

    pub fn contains(&self, rank: Rank) -> bool {
        self.0.contains(rank)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        !self.0.is_disjoint(&other.0)
    }

    pub fn iter(&self) -> impl Iterator<Item = Rank> + '_ {
        self.0.iter()
    }

    fn pieces(&self) -> impl Iterator<Item = String> + '_ {
        let mut ranks = self.0.iter();
        std::iter::from_fn(move || ranks.next_range()).map(|range| match range.into_inner() {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        })
    }

    /// The set in at most `width` characters, ending in `…` where it is cut.
    pub fn abridged(&self, width: usize) -> String {
        let mut text = String::new();
        let mut pieces = self.pieces().peekable();
        while let Some(piece) = pieces.next() {
            let comma = if text.is_empty() { "" } else { "," };
            let ellipsis = usize::from(pieces.peek().is_some());
            if text.len() + comma.len() + piece.len() + ellipsis > width {
                return text + "…";
            }
            text = text + comma + &piece;
        }
        text
    }

    /// `rank 3` or `ranks 0-3,8`, for use in a sentence.
    pub fn named(&self) -> String {
        let noun = if self.len() == 1 { "rank" } else { "ranks" };
        format!("{noun} {}", self.abridged(200))
    }
}

impl fmt::Display for RankSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.pieces().collect::<Vec<_>>().join(","))
    }
}

impl fmt::Debug for RankSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}]", self.abridged(200))
    }
}

impl FromIterator<Rank> for RankSet {
    fn from_iter<I: IntoIterator<Item = Rank>>(ranks: I) -> Self {
        Self(ranks.into_iter().collect())
    }
}

impl<'a> std::iter::Sum<&'a RankSet> for RankSet {
    fn sum<I: Iterator<Item = &'a RankSet>>(sets: I) -> Self {
        Self(roaring::MultiOps::union(sets.map(|set| &set.0)))
    }
}

impl BitOr for &RankSet {
    type Output = RankSet;
    fn bitor(self, other: Self) -> RankSet {
        RankSet(&self.0 | &other.0)
    }
}

impl BitAnd for &RankSet {
    type Output = RankSet;
    fn bitand(self, other: Self) -> RankSet {
        RankSet(&self.0 & &other.0)
    }
}

impl Sub for &RankSet {
    type Output = RankSet;
    fn sub(self, other: Self) -> RankSet {
        RankSet(&self.0 - &other.0)
    }
}

impl BitOrAssign<&RankSet> for RankSet {
    fn bitor_assign(&mut self, other: &RankSet) {
        self.0 |= &other.0;
    }
}

impl SubAssign<&RankSet> for RankSet {
    fn sub_assign(&mut self, other: &RankSet) {
        self.0 -= &other.0;
    }
}

/// Evenly spaced ranks. A node's ranks travel as one run, however the launcher placed them.
#[derive(Serialize, Deserialize)]
struct Run {
    first: Rank,
    last: Rank,
    stride: u32,
}

impl From<RankSet> for Vec<Run> {
    fn from(set: RankSet) -> Self {
        let mut runs: Vec<Run> = Vec::new();
        for rank in set.iter() {
            match runs.last_mut() {
                Some(run) if run.first == run.last || rank - run.last == run.stride => {
                    run.stride = rank - run.last;
                    run.last = rank;
                }
                _ => runs.push(Run { first: rank, last: rank, stride: 1 }),
            }
        }
        runs
    }
}

impl TryFrom<Vec<Run>> for RankSet {
    type Error = &'static str;

    fn try_from(runs: Vec<Run>) -> Result<Self, Self::Error> {
        let mut set = Self::default();
        let mut next = 0;
        for Run { first, last, stride } in runs {
            if first < next || last < first || last >= limits::RANKS || stride == 0 {
                return Err("malformed rank set");
            }
            next = last + 1;
            set.0 |= Self::strided(first..=last, stride).0;
        }
        Ok(set)
    }
}
