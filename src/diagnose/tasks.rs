//! Puts the waits of a rank's threads and children into the wait-for graph, and finds who holds a lock.

use foldhash::HashMap;

use super::graph::{Graph, Node, NodeId};
use super::job::Job;
use crate::model::{FileLock, Needs, Observation, Progress, Rank, RankSet, Task, Wait};

pub struct TaskWaits<'a> {
    job: &'a Job<'a>,
    /// By the id of their file.
    held: HashMap<u64, Vec<(&'a FileLock, &'a RankSet)>>,
    /// Shared by all that wait for the same holders.
    releases: HashMap<RankSet, NodeId>,
}

impl<'a> TaskWaits<'a> {
    pub fn of(job: &'a Job<'a>) -> Self {
        let mut held: HashMap<u64, Vec<_>> = HashMap::default();
        for (observation, ranks) in job.observations {
            observation.held_locks.iter().for_each(|lock| held.entry(lock.file.id).or_default().push((lock, ranks)));
        }
        Self { job, held, releases: HashMap::default() }
    }

    /// The ranks that hold what a task of `rank` waits for.
    pub fn holders(&self, rank: Rank, task: &Task) -> RankSet {
        match (&task.needs, &task.wait) {
            (Needs::Rank(holder), _) => RankSet::one(*holder),
            (Needs::FileHolder, Some(Wait::FileLock { lock, .. })) => {
                let held = self.held.get(&lock.file.id).into_iter().flatten();
                let holders: RankSet = held.filter(|(held, _)| held.excludes(lock)).map(|&(_, ranks)| ranks).sum();
                // Only with `flock` is a process sure to be in its own way.
                if lock.bytes.is_some() { &holders - &RankSet::one(rank) } else { holders }
            }
            _ => RankSet::default(),
        }
    }

    /// The same for all of its tasks.
    pub fn all_holders(&self, rank: Rank) -> RankSet {
        let each: Vec<RankSet> = self.job.rank(rank).tasks.iter().map(|task| self.holders(rank, task)).collect();
        each.iter().sum()
    }

    /// Released when one of `holders` may let go of a lock. Any of its threads can.
    fn release(&mut self, graph: &mut Graph, holders: RankSet) -> NodeId {
        let job = self.job;
        *self.releases.entry(holders).or_insert_with_key(|holders| {
            let nodes = holders.iter().map(|rank| rank as NodeId).collect();
            let is_free = holders.is_empty() || holders.iter().any(|rank| moves_beside_its_node(job.rank(rank)));
            graph.add(if is_free { Node::free(nodes) } else { Node::one_of(nodes) })
        })
    }

    /// Gives the node of the first task.
    pub fn add(&mut self, graph: &mut Graph, rank: Rank) -> NodeId {
        let (tasks, first) = (&self.job.rank(rank).tasks, graph.0.len());
        graph.0.resize(first + tasks.len(), Node::default());
        for (id, task) in (first..).zip(tasks) {
            let needs = match &task.needs {
                Needs::OneOf(others) => {
                    Some(others.iter().map(|other| first + other.min(&(tasks.len() - 1))).collect())
                }
                _ if task.needs_rank() => Some(vec![self.release(graph, self.holders(rank, task))]),
                _ => None,
            };
            graph.0[id] = match needs {
                Some(needs) if task.is_sure => Node::one_of(needs),
                needs => Node::free(needs.unwrap_or_default()),
            };
        }
        first
    }
}

/// Whether something in a rank may run although the graph never releases the rank.
fn moves_beside_its_node(observation: &Observation) -> bool {
    let is_tied =
        |task: &Task| task.needs == Needs::MpiPartners || (task.is_sure && matches!(task.needs, Needs::OneOf(_)));
    observation.has_free_task
        || observation.progress == Progress::Finished
        || (observation.progress == Progress::Stuck && !observation.tasks.iter().all(is_tied))
}
