//! The commands about the job as a whole: its processes, and starting, leaving or ending it.

use super::execution::Execution;
use super::keeping;
use crate::model::{Body, ProcessRow};
use crate::session::asking::ask_nodes;
use crate::session::handle::Question;
use crate::session::start::launch;
use crate::transport::Contact;
use crate::wire::Leaving;
use crate::wire::node_requests::Processes;

pub async fn processes(execution: &mut Execution<'_>) -> Body {
    let (key, focus) = (execution.session.job.key(), &execution.focus);
    let mut rows = Vec::new();
    for (node, found) in
        ask_nodes(execution.session, Processes { key }, |node| node.ranks.overlaps(focus)).await.answers
    {
        let node = &execution.session.nodes[node];
        let wanted = found.into_iter().filter(|row| focus.contains(row.rank) && node.ranks.contains(row.rank));
        rows.extend(wanted.map(|row| ProcessRow { host: node.host.name.clone(), ..row }));
    }
    rows.sort_by_key(|row| row.rank);
    let absent = execution.reachable(&(&execution.focus - &rows.iter().map(|row| row.rank).collect()));
    execution.skipped.add("exited".to_owned(), &absent);
    Body::Processes(rows)
}

pub async fn restart(execution: &mut Execution<'_>) -> Result<Body, String> {
    let session = &mut *execution.session;
    let request = session
        .job
        .request()
        .cloned()
        .ok_or("pdbg did not launch this job, so it cannot launch it again; use `pdbg run`")?;
    let plan = launch::plan(request).await.map_err(|error| format!("{error:#}; the job is left as it was"))?;
    session.leave(Leaving::Kill).await;
    session.forget_job();
    if let Err(error) = launch::launch(session, plan).await {
        session.leave(Leaving::Kill).await;
        return Err(format!("{error:#}"));
    }
    execution.focus = session.selection.focus().clone();
    keeping::after_restart(execution.session).await;
    Ok(execution.groups(None))
}

pub async fn detach(execution: &mut Execution<'_>) -> Body {
    let session = &mut *execution.session;
    session.leave(Leaving::Release).await;
    while session.job.launcher_runs() && !session.is_cancelled() {
        session.notices.progress("detached; waiting for the job to end (Ctrl-C ends it)".to_owned());
        session.pump(None).await;
    }
    session.front_end.quit();
    Body::Done
}

pub async fn kill(execution: &mut Execution<'_>, confirmed: bool) -> Result<Body, String> {
    if !confirmed {
        let answer = execution.session.notices.ask(Question::Confirm("Kill every rank of the job?".to_owned()));
        match execution.session.pump_during(answer).await.ok().flatten().as_deref() {
            Some("y") => {}
            Some(_) => return Err("nothing was killed".to_owned()),
            None => return Err("kill ends every rank of the job; say `kill --yes` to confirm".to_owned()),
        }
    }
    execution.session.leave(Leaving::Kill).await;
    execution.focus = execution.session.ranks.all().clone();
    Ok(execution.groups(None))
}
