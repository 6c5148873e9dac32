//! What a session is started with.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::job::slurm::JobId;
use crate::model::{Checks, Selector, Snapshot, SourceMap};
use crate::transport::Route;
use crate::wire::node_requests::OpenRemains;

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub route: Route,
    pub ranks: Option<Selector>,
    pub gdb: Option<String>,
    pub user_code: Vec<String>,
    pub source_map: SourceMap,
    pub timeout: Option<Duration>,
    pub hang_after: Duration,
    /// Launched ranks get the recorder.
    pub records: bool,
    pub checks: Option<Checks>,
    pub trace_to: Option<PathBuf>,
    pub trace_against: Option<PathBuf>,
    pub tolerance: f64,
    pub checks_memory: bool,
    /// `timeout` is for the whole run, and trouble short of a deadlock is told too.
    pub unattended: bool,
    /// No command will stop a rank, so it needs a gdb only when it fails.
    pub defers_gdb: bool,
}

#[derive(Clone, Debug)]
pub enum Start {
    Launch(LaunchRequest),
    Attach(JobChoice),
    /// Find the job and leave it running, to answer `ps`, `where` or `why`.
    Observe(JobChoice),
    Open(Arc<Snapshot>),
    /// Cores or dumps.
    Remains(OpenRemains),
}

#[derive(Clone, Debug)]
pub struct LaunchRequest {
    pub ranks: Option<u32>,
    /// A program with its arguments, or a whole launch line.
    pub words: Vec<OsString>,
    pub input: Option<PathBuf>,
    /// For the launcher, beside pdbg's own variables.
    pub environment: Vec<(String, String)>,
}

#[derive(Clone, Debug, Default)]
pub struct JobChoice {
    pub job: Option<JobId>,
    pub hosts: Option<Vec<String>>,
    pub name: Option<String>,
}
