//! A session from its start to its end: one task after the other, and news in between.

use std::time::Duration;

use anyhow::Result;
use tokio::time::Instant;

use super::commands;
use super::handle::Handle;
use super::options::{Options, Start};
use super::source::Source;
use super::start::{attach, launch, open, remains};
use super::state::Session;
use super::trace_log::TraceLog;

/// Starts a session beside the current runtime. Its last notice is `Notice::Ended`.
pub fn start(start: Start, mut options: Options) -> std::io::Result<Handle> {
    options.route.hurry = matches!(start, Start::Observe(_));
    if let Start::Remains(_) = start {
        options.route = crate::transport::Route::default();
    }
    let (mut session, handle) = Session::new(options)?;
    // On a thread of its own it can wait for a file system, and the heartbeats go on.
    let runtime = tokio::runtime::Handle::current();
    std::thread::Builder::new().stack_size(8 << 20).spawn(move || {
        runtime.block_on(async {
            let result = run(&mut session, start).await;
            session.end(result.err().map(|error| format!("{error:#}"))).await;
        });
    })?;
    Ok(handle)
}

async fn run(session: &mut Session, start: Start) -> Result<()> {
    session.traces = TraceLog::open(&session.options).map_err(anyhow::Error::msg)?;
    let started = match start {
        Start::Launch(request) => launch::launch(session, launch::plan(request).await?).await,
        Start::Attach(choice) => attach::attach(session, choice).await,
        Start::Observe(choice) => {
            session.source = Source::Observed { places: Vec::new() };
            attach::attach(session, choice).await
        }
        Start::Remains(request) => remains::open(session, request).await,
        Start::Open(snapshot) => {
            open::open(session, snapshot);
            Ok(())
        }
    };
    if !session.front_end.is_quitting() {
        started?;
        session.traces.check_size(session.job.size()).map_err(anyhow::Error::msg)?;
    }
    serve(session).await;
    Ok(())
}

pub async fn serve(session: &mut Session) {
    while !session.front_end.is_quitting() {
        match session.front_end.take_task() {
            Some(task) => commands::perform(session, task).await,
            None => idle(session).await,
        }
        session.front_end.forget_interrupt();
    }
}

/// Waits for input, and tells of ranks that stop meanwhile: a burst of them at a time.
async fn idle(session: &mut Session) {
    const BURST: Duration = Duration::from_millis(100);
    session.pump(None).await;
    let deadline = Instant::now() + BURST;
    while session.stops.has_untold(&session.ranks)
        && session.front_end.next_task().is_none()
        && session.pump(Some(deadline)).await
    {}
    session.tell_stops(true);
    if session.front_end.is_interrupted() && session.front_end.next_task().is_none() {
        session.stop_ranks(&session.selection.focus().clone());
    }
}
