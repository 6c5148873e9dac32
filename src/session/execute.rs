//! Carries out each command, for every front end alike.

use std::path::PathBuf;

use super::core::Session;
use super::execution::Execution;
use super::handle::Question;
use super::motion::{self, Wait};
use super::{launch, listing, points, replay, saving, sets, snapshot, values, why};
use crate::model::{Body, ByRank, Command, Motion, Reason, Regrouping, Reply, Situation, Standing, State, regroupings};
use crate::transport::Contact;
use crate::wire::{Answer, Leaving, Operation, Query, Response};

pub async fn execute(session: &mut Session, text: String, command: Command) -> Reply {
    let focus = session.focus.clone();
    let mut execution = Execution { session, focus, skipped: ByRank::default() };
    let (body, error) = match run(&mut execution, command).await {
        Ok(body) => {
            let error = failure_of_all(&body);
            (body, error)
        }
        Err(error) => (Body::Done, Some(error)),
    };
    let skipped = if error.is_some() { Vec::new() } else { execution.skipped.by_lowest_rank() };
    Reply { command: text, error, body, skipped }
}

fn failure_of_all(body: &Body) -> Option<String> {
    let (Body::Values(values) | Body::GdbOutput(values)) = body else { return None };
    values.first().filter(|_| values.iter().all(|(value, _)| value.is_err()))?.0.clone().err()
}

async fn run(execution: &mut Execution<'_>, mut command: Command) -> Result<Body, String> {
    if execution.session.fleet.all.is_empty() && !matches!(command, Command::Restart | Command::Quit | Command::Help(_))
    {
        return Err("there is no job, since the last launch failed; `restart` tries again".to_owned());
    }
    while let Command::On(selector, inner) = command {
        execution.focus = sets::evaluate(execution, &selector)?;
        command = *inner;
    }
    let focus = execution.focus.clone();
    if let Some(answer) = replay::answer(execution.session, &command, &focus) {
        return answer;
    }
    match command {
        Command::On(..) | Command::Status => {
            motion::look(execution.session, &focus).await;
            Ok(execution.groups(None))
        }
        Command::Focus(selector) => {
            if let Some(selector) = selector {
                execution.session.focus = sets::evaluate(execution, &selector)?;
                execution.session.sources.forget_position();
            }
            Ok(Body::Focus(execution.session.focus.clone()))
        }
        Command::Expect(selector) => sets::expect(execution, selector.as_ref()),
        Command::DefineSet(name, selector) => sets::define(execution, name, &selector),
        Command::DefineSetIf(name, condition) => sets::define_if(execution, name, condition).await,
        Command::Sets => Ok(Body::Sets(execution.session.sets.clone())),
        Command::Break(request) => points::add(execution, request).await,
        Command::Breakpoints => Ok(Body::Breakpoints(execution.session.breakpoints.all())),
        Command::Delete(numbers) => points::delete(execution, numbers).await,
        Command::Enable { numbers, enabled } => points::enable(execution, numbers, enabled).await,
        Command::Ignore { number, count } => points::ignore(execution, number, count).await,
        Command::Move { motion, times, background } => {
            // Where a longer run has split a group is not known.
            let is_step = matches!(motion, Motion::Next | Motion::Step) && times == 1;
            let before = execution.session.groups(&execution.session.fleet.all);
            let mut body = move_ranks(execution, motion, times, background).await?;
            if let Body::Groups { reason: Some(_), groups, aftermath } = &mut body {
                aftermath.regroupings = regroupings(&before, groups);
                aftermath.regroupings.retain(|change| is_step || matches!(change, Regrouping::Rejoin { .. }));
                aftermath.displays = values::displays(execution).await;
            }
            Ok(body)
        }
        Command::Interrupt => {
            motion::stop(execution.session, &focus).await;
            Ok(execution.groups(Some(Reason::Interrupted)))
        }
        Command::Wait => Ok(Wait::new(execution.session, &focus).finish(execution.session, &focus).await),
        Command::Where { all } => stacks(execution, all).await,
        Command::Select(choice) => {
            execution.session.sources.forget_position();
            let frames =
                execution.ask(Operation::Select(choice)).await?.into_iter().filter_map(
                    |(answer, ranks)| match answer {
                        Answer::Frame(number, frame) => Some(((number, frame), ranks)),
                        _ => None,
                    },
                );
            Ok(Body::Frames(frames.collect()))
        }
        Command::List(location) => listing::list(execution.session, &focus, location).await.map(Body::Listing),
        Command::Print { expression, format } => {
            execution.session.invalidate_values();
            execution.values(Operation::Print { expression, format }).await.map(Body::Values)
        }
        Command::Locals => values::listed(execution, Operation::Locals).await,
        Command::Expand(expression) => values::listed(execution, Operation::Parts(expression)).await,
        Command::Display(expression) => values::display(execution, expression).await,
        Command::Undisplay(expression) => values::undisplay(execution.session, expression),
        Command::Stats(expression) => values::statistics(execution, expression).await,
        Command::View { expression, origin } => values::view(execution, expression, origin).await,
        Command::Call(expression) => values::call(execution, expression).await,
        Command::Threads => values::threads(execution).await,
        Command::Thread(number) => execution.ask(Operation::Thread(number)).await.map(|_| execution.groups(None)),
        Command::Names => match execution.session.ask_one_node(Query::Names).await {
            Some(Response::Names(names)) => Ok(Body::Names(names)),
            _ => Err("no node can tell the program's names".to_owned()),
        },
        Command::Restart => restart(execution).await,
        Command::Ps => Ok(processes(execution).await),
        Command::Why => why::why(execution.session).await.map(|diagnosis| Body::Diagnosis(Box::new(diagnosis))),
        Command::Queues => {
            let (operations, unknown) = why::queues(execution.session, &focus).await?;
            execution.skipped.extend(unknown);
            Ok(Body::Queues(operations))
        }
        Command::Save(path) => save(execution, path).await,
        Command::Gdb(line) => gdb(execution, line).await,
        Command::Detach => Ok(detach(execution).await),
        Command::Kill { confirmed } => kill(execution, confirmed).await,
        Command::Quit => {
            execution.session.quitting = true;
            Ok(Body::Done)
        }
        Command::Help(text) => Ok(Body::Text(text)),
    }
}

async fn save(execution: &mut Execution<'_>, path: PathBuf) -> Result<Body, String> {
    if let Some(snapshot) = execution.session.saved.clone() {
        return saving::write(&snapshot, path).await.map(Body::Note);
    }
    execution.focus = execution.session.fleet.all.clone();
    let threads = match stacks(execution, true).await {
        Ok(Body::Stacks { stacks, .. }) => stacks,
        _ => Vec::new(),
    };
    execution.skipped = ByRank::default();
    saving::write(&saving::take(execution.session, threads).await?, path).await.map(Body::Note)
}

async fn stacks(execution: &mut Execution<'_>, all: bool) -> Result<Body, String> {
    let mut stacks = ByRank::default();
    let mut known = execution.focus.clone();
    let mut pause = None;
    let answers = if execution.session.observes && execution.session.diagnosis.is_none() {
        let (outcomes, longest) = snapshot::take(execution.session, all).await;
        pause = Some(longest);
        execution.successes(outcomes.by_lowest_rank())
    } else if all {
        execution.ask_quietly(&execution.focus.clone(), Operation::AllStacks).await
    } else {
        motion::look(execution.session, &execution.focus).await;
        Vec::new()
    };
    for (answer, ranks) in answers {
        match answer {
            Answer::Stack(stack) => stacks.add(stack, &ranks),
            Answer::Situation(situation) => {
                stacks.add(situation.stack_with_call(), &ranks);
                execution
                    .session
                    .observed
                    .push((Situation { state: State::Running, ..Situation::clone(&situation) }, ranks.clone()));
            }
            _ => continue,
        }
        known -= &ranks;
    }
    // A lost rank still has its last known stack.
    for group in execution.session.groups(&known) {
        let stack = group.situation.stack_with_call();
        match group.situation.state {
            State::Exited | State::Lost if stack.frames.is_empty() => drop(execution.reachable(&group.ranks)),
            _ => stacks.add(stack, &group.ranks),
        }
    }
    if stacks.is_empty() {
        Err(execution.why_nobody())
    } else {
        Ok(Body::Stacks { stacks: stacks.by_lowest_rank(), pause })
    }
}

async fn move_ranks(
    execution: &mut Execution<'_>,
    mut motion: Motion,
    times: u32,
    background: bool,
) -> Result<Body, String> {
    if let Motion::Advance(location) = motion {
        motion = Motion::Advance(listing::qualified(execution.session, &execution.focus, location));
    }
    execution.session.sources.forget_position();
    execution.session.untold_crash = false;
    execution.session.untold_halt = false;
    let stops_before = execution.session.stops;
    let mut body = Body::Done;
    for _ in 0..times {
        let wait = Wait::new(execution.session, &execution.focus);
        let under_way = execution.focus.overlaps(&execution.session.fleet.ranks_where(Standing::is_stalled));
        let answers = execution.ask_quietly(&execution.focus.clone(), Operation::Move(motion.clone())).await;
        if answers.is_empty() && !under_way && !execution.session.is_cancelled() {
            return if let Body::Done = body { Err(execution.why_nobody()) } else { Ok(body) };
        }
        if background {
            return Ok(execution.groups(None));
        }
        body = wait.finish(execution.session, &answers.iter().map(|(_, ranks)| ranks).sum()).await;
        if !matches!(body, Body::Groups { reason: Some(Reason::Stopped), .. })
            || execution.session.stops != stops_before
        {
            break;
        }
    }
    Ok(body)
}

/// A gdb command that resumes ranks is waited for like any other move.
async fn gdb(execution: &mut Execution<'_>, line: String) -> Result<Body, String> {
    let moving = execution.session.fleet.moving();
    let wait = Wait::new(execution.session, &execution.focus);
    let output = execution.values(Operation::Gdb(line)).await?;
    execution.session.invalidate_values();
    let resumed = &(&execution.focus & &execution.session.fleet.moving()) - &moving;
    Ok(if resumed.is_empty() { Body::GdbOutput(output) } else { wait.finish(execution.session, &resumed).await })
}

async fn processes(execution: &mut Execution<'_>) -> Body {
    let (key, focus) = (execution.session.key.clone(), &execution.focus);
    let id = execution
        .session
        .fleet
        .send(|_, node| node.ranks.overlaps(focus).then(|| Query::Processes { key: key.clone() }));
    let mut rows = Vec::new();
    for (node, response) in execution.session.gather(id).await.responses {
        if let Response::Processes(found) = response {
            let node = &execution.session.fleet.nodes[node];
            let wanted = found.into_iter().filter(|row| focus.contains(row.rank) && node.ranks.contains(row.rank));
            rows.extend(wanted.map(|row| crate::model::ProcessRow { host: node.host.name.clone(), ..row }));
        }
    }
    rows.sort_by_key(|row| row.rank);
    let absent = execution.reachable(&(&execution.focus - &rows.iter().map(|row| row.rank).collect()));
    execution.skipped.add("exited".to_owned(), &absent);
    Body::Processes(rows)
}

async fn restart(execution: &mut Execution<'_>) -> Result<Body, String> {
    let session = &mut *execution.session;
    let request =
        session.request.clone().ok_or("pdbg did not launch this job, so it cannot launch it again; use `pdbg run`")?;
    let plan = launch::plan(request).await.map_err(|error| format!("{error:#}; the job is left as it was"))?;
    session.leave(Leaving::Kill).await;
    session.forget_job();
    if let Err(error) = launch::launch(session, plan).await {
        session.leave(Leaving::Kill).await;
        return Err(format!("{error:#}"));
    }
    execution.focus = session.focus.clone();
    points::restore(execution.session).await;
    Ok(execution.groups(None))
}

async fn detach(execution: &mut Execution<'_>) -> Body {
    let session = &mut *execution.session;
    session.leave(Leaving::Release).await;
    while session.launcher_runs() && !session.is_cancelled() {
        session.notices.progress("detached; waiting for the job to end (Ctrl-C ends it)".to_owned());
        session.pump(None).await;
    }
    session.quitting = true;
    Body::Done
}

async fn kill(execution: &mut Execution<'_>, confirmed: bool) -> Result<Body, String> {
    if !confirmed {
        let answer = execution.session.notices.ask(Question::Confirm("Kill every rank of the job?".to_owned()));
        match execution.session.pump_during(answer).await.ok().flatten().as_deref() {
            Some("y") => {}
            Some(_) => return Err("nothing was killed".to_owned()),
            None => return Err("kill ends every rank of the job; say `kill --yes` to confirm".to_owned()),
        }
    }
    execution.session.leave(Leaving::Kill).await;
    execution.focus = execution.session.fleet.all.clone();
    Ok(execution.groups(None))
}
