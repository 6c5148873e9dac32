//! Watches the Slurm allocation: how much time it has left, and how it ends.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::events::{JobEvent, JobEvents};
use super::handle::Notices;
use crate::job::slurm::{self, Job};
use crate::transport::Contact;

/// Slurm's controller serves the whole cluster, so it is asked seldom unless there is a sign of trouble.
const ROUTINE: Duration = Duration::from_secs(60);
const SOONEST: Duration = Duration::from_secs(2);
const WARNINGS: [Duration; 2] = [Duration::from_secs(300), Duration::from_secs(60)];

pub struct Allocation {
    pub id: String,
    pub deadline: Option<Instant>,
    /// Slurm is being asked whether the job is still there.
    pub in_doubt: bool,
    check: Arc<Notify>,
    _task: AbortOnDropHandle<()>,
}

impl Allocation {
    pub fn watch(job: Job, events: JobEvents, notices: Notices) -> Self {
        let check = Arc::new(Notify::new());
        let (id, deadline) = (job.id.clone(), job.time_left.map(|left| Instant::now() + left));
        let task = tokio::spawn(watch(job, check.clone(), events, notices));
        Self { id, deadline, in_doubt: false, check, _task: AbortOnDropHandle::new(task) }
    }

    pub fn check_now(&mut self) {
        self.in_doubt = true;
        self.check.notify_one();
    }

    pub fn set_time_left(&mut self, left: Option<Duration>) {
        self.in_doubt = false;
        self.deadline = left.map(|left| Instant::now() + left);
    }
}

async fn watch(mut job: Job, check: Arc<Notify>, events: JobEvents, notices: Notices) {
    let mut warned = Duration::MAX;
    while !job.has_ended() {
        let left = job.time_left.unwrap_or(Duration::MAX);
        if let Some(&mark) = WARNINGS.iter().rfind(|&&mark| left <= mark).filter(|&&mark| mark < warned) {
            notices.warn(format!("job {} runs out of time in {} seconds", job.id, left.as_secs()));
            warned = mark;
        }
        let until_warning = WARNINGS.iter().filter(|&&mark| mark < left).map(|&mark| left - mark).min();
        let _ = timeout(until_warning.unwrap_or(ROUTINE).min(ROUTINE), check.notified()).await;
        match slurm::look_up(&job.id).await.map(|rows| rows.into_iter().next()) {
            Ok(Some(now)) => job = now,
            Ok(None) => job.state = "gone from the queue".to_owned(),
            Err(_) => {}
        }
        if !job.has_ended() {
            let _ = events.send(JobEvent::TimeLeft(job.time_left));
            sleep(SOONEST).await;
        }
    }
    let _ = events.send(JobEvent::AllocationEnded(format!("job {} {}", job.id, job.condition())));
}
