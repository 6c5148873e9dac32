//! A set of ranks.
//!
//! Round-robin placement scatters a node's ranks over the whole job, so neither ranges nor chunked
//! bitmaps are cheap for it. A small set is a sorted list and a large one a plain bitmap: then
//! adding a node's ranks to the job's costs only as much as the node holds.

use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign, RangeInclusive, Sub, SubAssign};

use itertools::{Either, Itertools};
use serde::{Deserialize, Serialize};

use super::bitmap::Bitmap;
use super::limits;

pub type Rank = u32;

/// The most ranks that are kept as a list.
const FEW: usize = 1024;

#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "Vec<Run>", try_from = "Vec<Run>")]
pub struct RankSet(Form);

#[derive(Clone)]
enum Form {
    Few(Vec<Rank>),
    Many(Bitmap),
}

impl RankSet {
    /// `ranks` must rise.
    fn from_sorted(ranks: impl Iterator<Item = Rank>) -> Self {
        let ranks: Vec<Rank> = ranks.collect();
        if ranks.len() <= FEW {
            return Self(Form::Few(ranks));
        }
        let mut bitmap = Bitmap::default();
        ranks.into_iter().for_each(|rank| bitmap.set(rank, true));
        Self(Form::Many(bitmap))
    }

    /// The ranks of a job of this size.
    pub fn below(size: u32) -> Self {
        size.checked_sub(1).map_or_else(Self::default, |last| Self::strided(0..=last, 1))
    }

    pub fn strided(range: RangeInclusive<Rank>, stride: u32) -> Self {
        match range.end().saturating_sub(*range.start()) / stride {
            steps if (steps as usize) < FEW => Self(Form::Few(range.step_by(stride as usize).collect())),
            _ => Self(Form::Many(Bitmap::strided(*range.start(), *range.end(), stride))),
        }
    }

    pub fn one(rank: Rank) -> Self {
        Self(Form::Few(vec![rank]))
    }

    pub fn len(&self) -> u64 {
        match &self.0 {
            Form::Few(ranks) => ranks.len() as u64,
            Form::Many(bitmap) => bitmap.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn first(&self) -> Option<Rank> {
        match &self.0 {
            Form::Few(ranks) => ranks.first().copied(),
            Form::Many(bitmap) => bitmap.find(0, true),
        }
    }

    pub fn last(&self) -> Option<Rank> {
        match &self.0 {
            Form::Few(ranks) => ranks.last().copied(),
            Form::Many(bitmap) => bitmap.last(),
        }
    }

    pub fn contains(&self, rank: Rank) -> bool {
        match &self.0 {
            Form::Few(ranks) => ranks.binary_search(&rank).is_ok(),
            Form::Many(bitmap) => bitmap.contains(rank),
        }
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        !(self & other).is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = Rank> + '_ {
        match &self.0 {
            Form::Few(ranks) => Either::Left(ranks.iter().copied()),
            Form::Many(_) => Either::Right(self.ranges().flat_map(|(first, last)| first..=last)),
        }
    }

    /// The first and last rank of each unbroken stretch.
    pub fn ranges(&self) -> impl Iterator<Item = (Rank, Rank)> + '_ {
        match &self.0 {
            Form::Few(ranks) => {
                Either::Left(ranks.chunk_by(|a, b| a + 1 == *b).map(|run| (run[0], run[run.len() - 1])))
            }
            Form::Many(bitmap) => {
                let from = |rank: Rank| {
                    bitmap.find(rank, true).and_then(|first| Some((first, bitmap.find(first, false)? - 1)))
                };
                Either::Right(std::iter::successors(from(0), move |&(_, last)| from(last + 1)))
            }
        }
    }

    fn pieces(&self) -> impl Iterator<Item = String> + '_ {
        self.ranges().map(|range| match range {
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

    /// `predicate`, which starts with a verb in the singular or the past, to follow `named()`.
    pub fn conjugate(&self, predicate: &str) -> String {
        let (verb, rest) = predicate.split_at(predicate.find(' ').unwrap_or(predicate.len()));
        let verb = match verb {
            _ if self.len() == 1 => verb,
            "is" => "are",
            "has" => "have",
            _ => verb.strip_suffix('s').unwrap_or(verb),
        };
        format!("{verb}{rest}")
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

impl Default for RankSet {
    fn default() -> Self {
        Self(Form::Few(Vec::new()))
    }
}

impl PartialEq for RankSet {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && (self - other).is_empty()
    }
}

impl Eq for RankSet {}

impl std::hash::Hash for RankSet {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (self.len(), self.first(), self.last()).hash(state);
    }
}

impl FromIterator<Rank> for RankSet {
    fn from_iter<I: IntoIterator<Item = Rank>>(ranks: I) -> Self {
        Self::from_sorted(ranks.into_iter().sorted_unstable().dedup())
    }
}

impl<'a> std::iter::Sum<&'a RankSet> for RankSet {
    fn sum<I: Iterator<Item = &'a RankSet>>(sets: I) -> Self {
        let mut sum = Self::default();
        sets.for_each(|set| sum |= set);
        sum
    }
}

impl BitOrAssign<&RankSet> for RankSet {
    fn bitor_assign(&mut self, other: &RankSet) {
        match (&mut self.0, &other.0) {
            (Form::Many(ours), Form::Many(theirs)) => *ours = ours.combine(theirs, |a, b| a | b),
            (Form::Many(ours), Form::Few(theirs)) => theirs.iter().for_each(|&rank| ours.set(rank, true)),
            (Form::Few(ours), Form::Few(theirs)) if !ours.is_empty() => {
                *self = Self::from_sorted(ours.iter().merge(theirs).dedup().copied())
            }
            (Form::Few(_), _) => {
                let few = std::mem::replace(self, other.clone());
                if !few.is_empty() {
                    *self |= &few;
                }
            }
        }
    }
}

impl SubAssign<&RankSet> for RankSet {
    fn sub_assign(&mut self, other: &RankSet) {
        match (&mut self.0, &other.0) {
            (Form::Many(ours), Form::Many(theirs)) => *ours = ours.combine(theirs, |a, b| a & !b),
            (Form::Many(ours), Form::Few(theirs)) => theirs.iter().for_each(|&rank| ours.set(rank, false)),
            (Form::Few(ours), _) => ours.retain(|&rank| !other.contains(rank)),
        }
    }
}

impl BitAnd for &RankSet {
    type Output = RankSet;
    fn bitand(self, other: Self) -> RankSet {
        match (&self.0, &other.0) {
            (Form::Many(ours), Form::Many(theirs)) => RankSet(Form::Many(ours.combine(theirs, |a, b| a & b))),
            (Form::Many(_), Form::Few(_)) => other & self,
            (Form::Few(ours), _) => {
                RankSet(Form::Few(ours.iter().copied().filter(|&rank| other.contains(rank)).collect()))
            }
        }
    }
}

impl BitOr for &RankSet {
    type Output = RankSet;
    fn bitor(self, other: Self) -> RankSet {
        [self, other].into_iter().sum()
    }
}

impl Sub for &RankSet {
    type Output = RankSet;
    fn sub(self, other: Self) -> RankSet {
        let mut rest = self.clone();
        rest -= other;
        rest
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
            match Self::strided(first..=last, stride) {
                run if set.is_empty() => set = run,
                run => set |= &run,
            }
        }
        Ok(set)
    }
}
