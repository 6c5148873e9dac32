//! Tells a rank that the kernel has killed for memory from those that the launcher kills afterwards.
//!
//! The kernel only counts such kills, and it chooses the largest process. So each one that it counts while a rank
//! dies goes to a rank that was among the largest.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};

use procfs::process::Process;

use super::memory;
use crate::model::{OutOfMemory, Rank};

/// For so many samples a kill may still turn out to be a rank's.
const KEPT_COUNTS: usize = 5;

struct Sample {
    bytes: u64,
    limit: Option<u64>,
    /// Of its own control group, where that can be read: another job's kill on the node is not its own.
    group_kills: Option<(std::path::PathBuf, u64)>,
}

#[derive(Default)]
struct State {
    samples: HashMap<Rank, Sample>,
    /// The node's, oldest first.
    counts: VecDeque<u64>,
    /// How many of the node's kills are accounted for.
    explained: u64,
    verdicts: HashMap<Rank, Option<OutOfMemory>>,
}

#[derive(Default)]
pub struct MemoryKills(RefCell<State>);

/// From /proc/vmstat, or a control group's `memory.events` or `memory.oom_control`.
fn kills_in(path: impl AsRef<std::path::Path>) -> Option<u64> {
    std::fs::read_to_string(path).ok()?.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
}

impl MemoryKills {
    /// Once a second.
    pub fn sample(&self, ranks: impl Iterator<Item = (i32, Rank)>) {
        let state = &mut *self.0.borrow_mut();
        state.counts.extend(kills_in("/proc/vmstat"));
        if state.counts.len() > KEPT_COUNTS {
            state.counts.pop_front();
        }
        for (pid, rank) in ranks {
            let Some((process, pages)) =
                Process::new(pid).ok().and_then(|process| process.statm().ok().map(|sizes| (process, sizes.resident)))
            else {
                continue;
            };
            let first = || {
                let group_kills = memory::kill_counters(&process)
                    .into_iter()
                    .find_map(|path| Some((kills_in(&path)?, path)))
                    .map(|(count, path)| (path, count));
                Sample { bytes: 0, limit: memory::lowest_limit(&process), group_kills }
            };
            // A process that is dying has given its memory back.
            if pages > 0 {
                state.samples.entry(rank).or_insert_with(first).bytes = pages * procfs::page_size();
            }
        }
    }

    /// For a rank that has died of SIGKILL, or nobody knows of what.
    pub fn of(&self, rank: Rank) -> Option<OutOfMemory> {
        let state = &mut *self.0.borrow_mut();
        if let Some(&known) = state.verdicts.get(&rank) {
            return known;
        }
        let (sample, explained) = (state.samples.get(&rank)?, state.explained.max(*state.counts.front()?));
        let largest = state
            .samples
            .iter()
            .filter(|(other, _)| !state.verdicts.contains_key(other))
            .map(|(_, sample)| sample.bytes)
            .max()?;
        let is_own_group = sample.group_kills.as_ref().is_none_or(|(path, before)| kills_in(path) != Some(*before));
        let is_victim = kills_in("/proc/vmstat")? > explained && is_own_group && sample.bytes >= largest - largest / 10;
        let verdict = is_victim.then_some(OutOfMemory { bytes: sample.bytes, limit: sample.limit });
        state.explained = explained + u64::from(is_victim);
        state.verdicts.insert(rank, verdict);
        verdict
    }
}
