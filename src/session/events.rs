//! What the session's own tasks tell it.

use std::time::Duration;

use tokio::sync::mpsc;

use crate::transport::NodeId;

pub enum JobEvent {
    ShimWaits(String),
    LauncherEnded(i32),
    TimeLeft(Option<Duration>),
    /// With a sentence that says how.
    AllocationEnded(String),
    /// The front end has taken the traced values of one message of this node's.
    TracesShown(NodeId),
}

pub type JobEvents = mpsc::UnboundedSender<JobEvent>;

/// Sends `TracesShown` when it is dropped.
pub struct TraceReceipt(pub JobEvents, pub NodeId);

impl Drop for TraceReceipt {
    fn drop(&mut self) {
        let _ = self.0.send(JobEvent::TracesShown(self.1));
    }
}
