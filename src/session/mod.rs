//! The fan-out manager. One task owns the session; front ends reach it through a [`Handle`].

mod allocation;
mod attach;
mod breakpoints;
mod core;
mod doctor;
mod execute;
mod execution;
mod fleet;
mod gdbs;
mod handle;
mod launch;
mod listing;
mod lookout;
mod motion;
mod points;
mod replay;
mod saving;
mod sets;
mod snapshot;
mod startup;
mod supervisor;
mod values;
mod why;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::time::Instant;

pub use doctor::examine;
pub use handle::{Ending, Handle, Notice, Question, Ticket};
pub use saving::check_replaceable;

use self::core::{Session, Task};
use crate::job::slurm::JobId;
use crate::model::{Selector, Snapshot, SourceMap};
use crate::transport::Route;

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
    pub checks_memory: bool,
    /// `timeout` is for the whole run, and trouble short of a deadlock is told too.
    pub unattended: bool,
}

#[derive(Clone, Debug)]
pub enum Target {
    Launch(LaunchRequest),
    Attach(JobChoice),
    /// Find the job and leave it running, to answer `ps`, `where` or `why`.
    Observe(JobChoice),
    Open(Arc<Snapshot>),
}

#[derive(Clone, Debug)]
pub struct LaunchRequest {
    pub ranks: Option<u32>,
    /// A program with its arguments, or a whole launch line.
    pub words: Vec<OsString>,
    pub input: Option<PathBuf>,
}

#[derive(Clone, Debug, Default)]
pub struct JobChoice {
    pub job: Option<JobId>,
    pub hosts: Option<Vec<String>>,
    pub name: Option<String>,
}

/// Starts a session beside the current runtime. Its last notice is `Notice::Ended`.
pub fn start(target: Target, mut options: Options) -> std::io::Result<Handle> {
    options.route.hurry = matches!(target, Target::Observe(_));
    let (mut session, handle) = Session::new(options)?;
    // On a thread of its own it can wait for a file system, and the heartbeats go on.
    let runtime = tokio::runtime::Handle::current();
    std::thread::Builder::new().stack_size(8 << 20).spawn(move || {
        runtime.block_on(async {
            let result = run(&mut session, target).await;
            session.end(result.err().map(|error| format!("{error:#}"))).await;
        });
    })?;
    Ok(handle)
}

async fn run(session: &mut Session, target: Target) -> Result<()> {
    session.observes = matches!(target, Target::Observe(_));
    let started = match target {
        Target::Launch(request) => launch::launch(session, launch::plan(request).await?).await,
        Target::Attach(choice) | Target::Observe(choice) => attach::attach(session, choice).await,
        Target::Open(snapshot) => {
            replay::open(session, snapshot);
            Ok(())
        }
    };
    if !session.quitting {
        started?;
    }
    while !session.quitting {
        match session.queue.pop_front() {
            Some(task) => perform(session, task).await,
            None => idle(session).await,
        }
        session.interrupted = false;
    }
    Ok(())
}

async fn perform(session: &mut Session, task: Task) {
    match task {
        Task::Command { ticket, text, command } => {
            session.depth += 1;
            let reply = execute::execute(session, text, command).await;
            session.depth -= 1;
            session.reply(ticket, reply);
        }
        Task::Source(frame) => {
            let text = listing::source(session, &frame).await;
            session.notices.send(Notice::Source { path: frame.path.unwrap_or_default(), text });
        }
    }
}

/// Waits for input, and tells of ranks that stop meanwhile: a burst of them at a time.
async fn idle(session: &mut Session) {
    const BURST: Duration = Duration::from_millis(100);
    session.pump(None).await;
    let deadline = Instant::now() + BURST;
    while session.has_stops_to_tell() && session.queue.is_empty() && session.pump(Some(deadline)).await {}
    session.tell_stops(true);
    if session.interrupted && session.queue.is_empty() {
        session.stop_ranks(&session.focus.clone());
    }
}
