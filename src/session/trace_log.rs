//! Keeps what the traces log, and compares it with an earlier run's.
//!
//! A rank stops by itself at its first difference. But a slower rank may differ after fewer hits, so the difference
//! is told only when every other rank has come as far, or cannot.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::options::Options;
use super::trace_file::{StoredRun, StoredTrace, TraceWriter, check_writable};
use crate::model::{Difference, Rank, RankSet, count, first_unequal};

#[derive(Default)]
pub struct TraceLog {
    path: Option<PathBuf>,
    writer: Option<TraceWriter>,
    /// Why the file is not written any more, until the user is told.
    failure: Option<String>,
    earlier: Option<StoredRun>,
    pub tolerance: f64,
    /// In the order of their commands.
    traces: Vec<Trace>,
    /// Those that come between `add` and `confirm`.
    early_hits: Option<Vec<(u32, RankSet, Vec<String>)>>,
    /// The first so far, with the count of all its ranks' hits up to it.
    first: Option<(u64, Difference)>,
}

struct Trace {
    breakpoint: u32,
    expressions: Vec<String>,
    expected: HashMap<Rank, Vec<Arc<[String]>>>,
    hits: HashMap<Rank, u64>,
}

impl TraceLog {
    pub fn open(options: &Options) -> Result<Self, String> {
        let earlier = options
            .trace_against
            .as_deref()
            .map(StoredRun::read)
            .transpose()
            .map_err(|why| format!("--trace-against: {why}"))?;
        if let Some(path) = &options.trace_to {
            check_writable(path).map_err(|why| format!("--trace-to: {why}"))?;
            if earlier.as_ref().is_some_and(|earlier| earlier.path.canonicalize().ok() == path.canonicalize().ok()) {
                return Err("--trace-to would overwrite the file of --trace-against; give another name".to_owned());
            }
        }
        Ok(Self { path: options.trace_to.clone(), earlier, tolerance: options.tolerance, ..Self::default() })
    }

    pub fn check_size(&self, size: u32) -> Result<(), String> {
        let Some(StoredRun { path, size: theirs, .. }) = self.earlier.as_ref().filter(|earlier| earlier.size != size)
        else {
            return Ok(());
        };
        Err(format!(
            "{} is of a run with {}, and this one has {size}; run both with the same number",
            path.display(),
            count((*theirs).into(), "rank")
        ))
    }

    /// What the next trace is compared with, if it may have these expressions.
    pub fn next_expected(&self, expressions: &[String]) -> Result<Option<&StoredTrace>, String> {
        let Some(StoredRun { path, traces, .. }) = &self.earlier else { return Ok(None) };
        let (path, number) = (path.display(), self.traces.len() + 1);
        let bare = |expressions: &[String]| expressions.join(",").replace(char::is_whitespace, "").to_lowercase();
        match traces.get(self.traces.len()) {
            Some(stored) if bare(&stored.expressions) == bare(expressions) => Ok(Some(stored)),
            Some(stored) => Err(format!(
                "trace command {number} of {path} has other expressions: {}. Give the same, in the same order",
                stored.expressions.join(", ")
            )),
            None => Err(format!(
                "{path} has {}, so there is nothing to compare this one with",
                count(traces.len() as u64, "trace command")
            )),
        }
    }

    /// Why the job should not run to its end yet.
    pub fn lack(&self) -> Option<String> {
        let Some(earlier) = &self.earlier else {
            let path = self.path.as_ref().filter(|_| self.traces.is_empty())?;
            return Some(format!(
                "nothing would be written to {}: give a trace first, as in `trace 40 step, $checksum(u)`",
                path.display()
            ));
        };
        let missing = earlier.traces.get(self.traces.len())?.expressions.join(", ");
        Some(format!(
            "{} has a trace of {missing} that is not set yet; give `trace LOC {missing}` first",
            earlier.path.display()
        ))
    }

    /// Before the ranks have it. `confirm` follows.
    pub fn add(&mut self, breakpoint: u32, expressions: &[String], ranks: &RankSet) {
        let mut expected: HashMap<Rank, Vec<_>> = HashMap::new();
        for (values, theirs) in
            self.next_expected(expressions).ok().flatten().into_iter().flat_map(|stored| &stored.hits)
        {
            (theirs & ranks).iter().for_each(|rank| expected.entry(rank).or_default().push(values.clone()));
        }
        self.traces.push(Trace { breakpoint, expressions: expressions.to_vec(), expected, hits: HashMap::new() });
        self.early_hits = Some(Vec::new());
    }

    /// Says whether any rank has taken the trace. A slip in the first command leaves an earlier file as it was.
    pub fn confirm(&mut self, breakpoint: u32, is_set: bool, size: u32) {
        let Some(hits) = self.early_hits.take() else { return };
        if self.traces.pop_if(|trace| trace.breakpoint == breakpoint && !is_set).is_none() {
            if let Some(path) = self.path.as_ref().filter(|_| self.traces.len() == 1) {
                let created = TraceWriter::create(path, size).map(|writer| self.writer = Some(writer));
                self.note_writing(created);
            }
            let (number, expressions) = (self.traces.len(), self.traces.last().map(|trace| trace.expressions.clone()));
            self.write(|writer| writer.add_command(number, &expressions.unwrap_or_default()));
        }
        for (breakpoint, ranks, values) in hits {
            self.note_hit(breakpoint, &ranks, &values);
        }
    }

    /// For a job that starts again.
    pub fn forget_traces(&mut self) {
        (self.traces, self.first, self.writer) = Default::default();
    }

    fn write(&mut self, write: impl FnOnce(&mut TraceWriter) -> std::io::Result<()>) {
        let written = self.writer.as_mut().map_or(Ok(()), write);
        self.note_writing(written);
    }

    fn note_writing(&mut self, result: std::io::Result<()>) {
        if let (Err(error), Some(path)) = (result, &self.path) {
            (self.writer, self.failure) =
                (None, Some(format!("the trace in {} is cut short: {error}", path.display())));
        }
    }

    /// Gives why that has failed, once.
    pub fn flush(&mut self) -> Option<String> {
        self.write(TraceWriter::flush);
        self.failure.take()
    }

    pub fn note_hit(&mut self, breakpoint: u32, ranks: &RankSet, values: &[String]) {
        if let Some(hits) = &mut self.early_hits {
            return hits.push((breakpoint, ranks.clone(), values.to_vec()));
        }
        let Some(index) = self.traces.iter().position(|trace| trace.breakpoint == breakpoint) else { return };
        self.write(|writer| writer.add_hit(index + 1, ranks, values));
        if self.earlier.is_none() {
            return;
        }
        for rank in ranks.iter() {
            let trace = &mut self.traces[index];
            let hit = *trace.hits.entry(rank).and_modify(|hits| *hits += 1).or_insert(1);
            let expected = trace.expected.get(&rank).and_then(|hits| hits.get(hit as usize - 1));
            let Some(position) =
                first_unequal(&trace.expressions, expected.map(|values| &**values), values, self.tolerance)
            else {
                continue;
            };
            let (expression, expected) =
                (trace.expressions[position].clone(), expected.map(|values| values[position].clone()));
            let difference = Difference {
                ranks: RankSet::one(rank),
                breakpoint,
                expression,
                hit,
                expected,
                got: values.get(position).cloned(),
            };
            self.note_difference(self.hits_of(rank), difference);
        }
    }

    /// Finds the hits that these ranks have ended without. `is_set` tells the breakpoints that are still on.
    pub fn note_exits(&mut self, exited: &RankSet, is_set: impl Fn(u32) -> bool) {
        if self.earlier.is_none() {
            return;
        }
        for rank in exited.iter() {
            let missing = |trace: &mut Trace| {
                let hits = trace.hits.get(&rank).copied().unwrap_or(0);
                let expected = trace
                    .expected
                    .remove(&rank)?
                    .get(hits as usize)
                    .filter(|_| is_set(trace.breakpoint))?
                    .first()
                    .cloned();
                let (breakpoint, expression) = (trace.breakpoint, trace.expressions[0].clone());
                Some(Difference {
                    ranks: RankSet::one(rank),
                    breakpoint,
                    expression,
                    hit: hits + 1,
                    expected,
                    got: None,
                })
            };
            for difference in self.traces.iter_mut().filter_map(missing).collect::<Vec<_>>() {
                self.note_difference(self.hits_of(rank) + 1, difference);
            }
        }
    }

    fn hits_of(&self, rank: Rank) -> u64 {
        self.traces.iter().filter_map(|trace| trace.hits.get(&rank)).sum()
    }

    fn note_difference(&mut self, count: u64, mut new: Difference) {
        let order = |count: u64, one: &Difference| (count, one.breakpoint, one.hit);
        match &mut self.first {
            Some((own, first)) if order(*own, first) < order(count, &new) => {}
            Some((own, first)) if order(*own, first) == order(count, &new) => {
                if new.ranks.first() < first.ranks.first() {
                    std::mem::swap(first, &mut new);
                }
                first.ranks |= &new.ranks;
            }
            _ => self.first = Some((count, new)),
        }
    }

    /// Whether there is a difference that none of these ranks, which are still at work, can come before.
    pub fn is_decided(&self, working: &RankSet) -> bool {
        let expected_of = |rank: Rank| {
            self.traces.iter().filter_map(|trace| trace.expected.get(&rank)).map(Vec::len).sum::<usize>() as u64
        };
        self.first
            .as_ref()
            .is_some_and(|&(count, _)| working.iter().all(|rank| self.hits_of(rank) >= count.min(expected_of(rank))))
    }

    pub fn has_difference(&self) -> bool {
        self.first.is_some()
    }

    pub fn take_difference(&mut self) -> Option<Difference> {
        Some(self.first.take()?.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log() -> TraceLog {
        let hit = |value: u32| format!("{{\"trace\":1,\"ranks\":\"0-2\",\"values\":[\"{value}\"]}}\n");
        let head = "{\"format\":\"pdbg-trace\",\"version\":1,\"ranks\":3}\n{\"trace\":1,\"expressions\":[\"i\"]}\n";
        let earlier = StoredRun::parse("good".as_ref(), &format!("{head}{}{}{}", hit(1), hit(2), hit(3))).ok();
        let mut log = TraceLog { earlier, ..TraceLog::default() };
        log.add(7, &["i".to_owned()], &RankSet::below(3));
        log.confirm(7, true, 3);
        log
    }

    #[test]
    fn a_slow_rank_that_differs_after_fewer_hits_is_the_first() {
        let mut log = log();
        let run = |log: &mut TraceLog, rank, values: &[&str]| {
            values.iter().for_each(|&value| log.note_hit(7, &RankSet::one(rank), &[value.to_owned()]));
        };
        run(&mut log, 0, &["1", "2", "9"]);
        run(&mut log, 1, &["1", "2"]);
        assert!(!log.is_decided(&RankSet::one(1)));
        run(&mut log, 2, &["1", "8"]);
        assert!(log.is_decided(&RankSet::one(1)));
        let first = log.take_difference().unwrap();
        assert_eq!(
            (first.ranks, first.hit, first.expected.as_deref(), first.got.as_deref()),
            (RankSet::one(2), 2, Some("2"), Some("8"))
        );
    }

    #[test]
    fn a_rank_that_ends_early_differs_once() {
        let mut log = log();
        log.note_hit(7, &RankSet::below(3), &["1".to_owned()]);
        log.note_exits(&RankSet::below(2), |_| true);
        let first = log.take_difference().unwrap();
        assert_eq!((first.ranks, first.hit, first.got), (RankSet::below(2), 2, None));
        log.note_exits(&RankSet::below(2), |_| true);
        assert!(!log.has_difference());
    }
}
