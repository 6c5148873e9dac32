//! From what the agents saw to a verdict and findings. No I/O, and no words.
//!
//! Whatever is unknown is taken in the job's favour. So `deadlock` means that under no reading of
//! the evidence can these ranks move again.

mod analysis;
mod behind;
mod collective;
mod findings;
mod fold;
mod graph;
mod job;
mod messages;
mod next_step;
mod profile;
mod queues;
mod suspects;
mod tasks;
mod verdict;
mod waits;
mod window_locks;

pub use analysis::analyse;
pub use job::Job;
pub use profile::profile;
pub use queues::queues;
