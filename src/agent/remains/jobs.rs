//! Sorts processes into the jobs that they were part of.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use itertools::Itertools;

use super::files::{Launch, Process};
use crate::model::{Rank, count};
use crate::system;

/// Launchers use their keys again, and some have none.
const LONGEST_END: Duration = Duration::from_secs(15 * 60);

pub struct Job {
    pub launch: Launch,
    pub ranks: BTreeMap<Rank, Process>,
    /// Those whose cores do not say which they are.
    pub guessed: Vec<Rank>,
    pub time: SystemTime,
}

impl Job {
    fn is_near(&self, process: &Process) -> bool {
        process.time.duration_since(self.time).unwrap_or_else(|before| before.duration()) < LONGEST_END
    }

    fn may_hold(&self, process: &Process, rank: Rank) -> bool {
        let (ours, theirs) = (&self.launch, &process.launch);
        // Hydra has no key, but on one host it is the parent of all of its ranks, and gives each a session.
        let has_other_parent = |known: &Process| {
            let is_direct = |one: &Process| one.ids.own == one.ids.session;
            known.host == process.host
                && is_direct(known)
                && is_direct(process)
                && known.ids.parent != process.ids.parent
        };
        let is_sure = !ours.key.is_empty() && ours.job.is_some();
        (&ours.key, &ours.job, ours.size) == (&theirs.key, &theirs.job, theirs.size)
            && !self.ranks.contains_key(&rank)
            && self.ranks.values().next().is_some_and(|known| known.is_dump == process.is_dump)
            && (is_sure || self.is_near(process))
            && (!ours.key.is_empty() || !self.ranks.values().any(has_other_parent))
    }

    /// `job 12: halo, 4 ranks, 2026-01-05 02:14:07, in core.71 and others`
    pub fn describe(&self) -> String {
        let job = self.launch.job.as_ref().map(|job| format!("job {job}: ")).unwrap_or_default();
        let files = self.ranks.values().filter_map(|process| process.path.file_name()).unique().collect_vec();
        let (first, more) =
            (files.first().map(|name| name.display().to_string()), if files.len() > 1 { " and others" } else { "" });
        let (ranks, time) = (count(self.ranks.len() as u64, "rank"), system::local_time(seconds(self.time)));
        format!("{job}{}, {ranks}, {time}, in {}{more}", self.launch.program, first.unwrap_or_default())
    }
}

pub fn seconds(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_secs().cast_signed())
}

/// The latest first. A node has dumps of a rank that has also left a core, and those show the job at one moment.
pub fn sort(processes: Vec<Process>) -> Vec<Job> {
    let mut jobs: Vec<Job> = Vec::new();
    for process in processes.into_iter().sorted_by_key(|process| (process.rank.is_none(), process.time)) {
        let place = |job: &Job| match process.rank {
            Some(rank) => job.may_hold(&process, rank).then_some(rank),
            // It can only be taken for one of the ranks that a like job lacks.
            None => (0..job.launch.size.unwrap_or(Rank::MAX))
                .find(|rank| !job.ranks.contains_key(rank))
                .filter(|_| job.launch.command_line == process.launch.command_line && job.is_near(&process)),
        };
        let (index, rank) =
            jobs.iter().enumerate().rev().find_map(|(index, job)| Some((index, place(job)?))).unwrap_or_else(|| {
                jobs.push(Job {
                    launch: process.launch.clone(),
                    ranks: BTreeMap::new(),
                    guessed: Vec::new(),
                    time: process.time,
                });
                (jobs.len() - 1, process.rank.unwrap_or(0))
            });
        jobs[index].guessed.extend(process.rank.is_none().then_some(rank));
        jobs[index].ranks.insert(rank, process);
    }
    let is_dump = |job: &Job| job.ranks.values().any(|process| process.is_dump);
    let dumped: Vec<String> = jobs.iter().filter(|job| is_dump(job)).map(|job| job.launch.key.clone()).collect();
    jobs.retain(|job| is_dump(job) || !dumped.contains(&job.launch.key));
    jobs.into_iter().sorted_by_key(|job| job.time).rev().collect()
}
