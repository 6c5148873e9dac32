//! Takes each command to the function that carries it out.

use super::execution::Execution;
use super::{
    breakpoints, export, frames, job, keeping, listing, moves, pausing, profiling, save, sets, stacks, values, why,
};
use crate::model::{Body, ByRank, Command, Reply};
use crate::session::handle::{Notice, Task};
use crate::session::state::Session;
use crate::wire::rank_requests::{Examine, Locals, Parts, TypeOf};

pub async fn perform(session: &mut Session, task: Task) {
    match task {
        Task::Command { ticket, text, command } => {
            session.front_end.begin_command();
            let changes_what_is_kept = command.changes_what_is_kept();
            let reply = execute(session, text, command).await;
            if changes_what_is_kept && reply.error.is_none() {
                keeping::store(session);
            }
            // The hits of a command that still waits are told together, not in the order of their arrival.
            if session.front_end.end_command() {
                session.tell_stops(!matches!(reply.body, Body::Groups { .. }));
            }
            session.publish();
            session.notices.send(Notice::Reply(ticket, reply.into()));
        }
        Task::Source(frame) => {
            let text = listing::source(session, &frame).await;
            session.notices.send(Notice::Source { path: frame.path.unwrap_or_default(), text });
        }
    }
}

async fn execute(session: &mut Session, text: String, command: Command) -> Reply {
    let focus = session.selection.focus().clone();
    let mut execution = Execution {
        session,
        focus,
        skipped: ByRank::default(),
        serve_aside: |session, task| Box::pin(perform(session, task)),
    };
    let (error, body) = match run(&mut execution, command).await {
        Ok(body) => (failure_of_all(&body), body),
        Err(error) => (Some(error), Body::Done),
    };
    let skipped = if error.is_some() { Vec::new() } else { execution.skipped.by_lowest_rank() };
    Reply { command: text, error, body, skipped }
}

fn failure_of_all(body: &Body) -> Option<String> {
    let (Body::Values(values) | Body::GdbOutput(values)) = body else { return None };
    values.first().filter(|_| values.iter().all(|(value, _)| value.is_err()))?.0.clone().err()
}

async fn run(execution: &mut Execution<'_>, mut command: Command) -> Result<Body, String> {
    if execution.session.ranks.all().is_empty()
        && !matches!(command, Command::Restart | Command::Quit | Command::Help(_))
    {
        return Err("there is no job, since the last launch failed; `restart` tries again".to_owned());
    }
    while let Command::On(selector, inner) = command {
        execution.focus = sets::evaluate(execution, &selector)?;
        command = *inner;
    }
    if let Some(refusal) = execution.session.source.refusal(&command) {
        return Err(refusal.to_owned());
    }
    match command {
        Command::On(..) | Command::Status => {
            pausing::look(execution.session, &execution.focus).await;
            Ok(execution.groups(None))
        }
        Command::Focus(selector) => sets::focus(execution, selector.as_ref()),
        Command::Expect(selector) => sets::expect(execution, selector.as_ref()),
        Command::DefineSet(name, selector) => sets::define(execution, name, &selector),
        Command::DefineSetIf(name, condition) => sets::define_if(execution, name, condition).await,
        Command::Sets => Ok(Body::Sets(execution.session.selection.sets().to_vec())),
        Command::Break(request) => breakpoints::add(execution, request).await,
        Command::Breakpoints => Ok(Body::Breakpoints(execution.session.breakpoints.all())),
        Command::Delete(numbers) => breakpoints::delete(execution, numbers).await,
        Command::Enable { numbers, enabled } => breakpoints::enable(execution, numbers, enabled).await,
        Command::Ignore { number, count } => breakpoints::ignore(execution, number, count).await,
        Command::Move { motion, times, background } => moves::move_ranks(execution, motion, times, background).await,
        Command::Interrupt => Ok(moves::interrupt(execution).await),
        Command::Wait => Ok(moves::wait(execution).await),
        Command::Gdb(line) => moves::gdb(execution, line).await,
        Command::Where { all } => stacks::stacks(execution, all).await,
        Command::Select(choice) => frames::select(execution, choice).await,
        Command::Threads => frames::threads(execution).await,
        Command::Thread(number) => frames::choose_thread(execution, number).await,
        Command::List(location) => {
            listing::list(execution.session, &execution.focus, location).await.map(Body::Listing)
        }
        Command::Names => listing::names(execution.session).await.map(Body::Names),
        Command::Print { expression, format } => values::print(execution, expression, format).await,
        Command::Search(text) => listing::search(execution.session, &text).await,
        Command::Edit(location) => listing::edit(execution.session, &execution.focus, location.as_deref()).await,
        Command::Skip(pattern) => Ok(moves::skip(execution.session, pattern)),
        Command::Unskip(pattern) => moves::unskip(execution.session, pattern),
        Command::Restore => keeping::restore(execution).await,
        Command::OfferKept => keeping::offer(execution.session),
        Command::TypeOf { expression, is_opened } => {
            execution.values(TypeOf { expression, is_opened }).await.map(Body::Values)
        }
        Command::Examine { format, expression } => {
            execution.values(Examine { format, expression }).await.map(Body::Values)
        }
        Command::Members(expression) => Ok(values::members(execution, expression).await),
        Command::Locals => values::listed(execution, Locals { only_arguments: false }).await,
        Command::Arguments => values::listed(execution, Locals { only_arguments: true }).await,
        Command::Expand(expression) => values::listed(execution, Parts { expression }).await,
        Command::Display(expression) => values::display(execution, expression).await,
        Command::Undisplay(expression) => values::undisplay(execution.session, expression.as_deref()),
        Command::Stats(expression) => values::statistics(execution, expression).await,
        Command::View { expression, origin, planes } => values::view(execution, expression, origin, planes).await,
        Command::Export { expression, path } => export::export(execution, &expression, &path).await,
        Command::Call(expression) => values::call(execution, expression).await,
        Command::Why => why::why(execution.session).await.map(|diagnosis| Body::Diagnosis(Box::new(diagnosis))),
        Command::Profile(span) => profiling::profile(execution, span).await,
        Command::Queues => {
            let (operations, unknown) = why::queues(execution.session, &execution.focus).await?;
            execution.skipped.extend(unknown);
            Ok(Body::Queues(operations))
        }
        Command::Save(path) => save::save(execution.session, path).await.map(Body::Note),
        Command::Ps => Ok(job::processes(execution).await),
        Command::Restart => job::restart(execution).await,
        Command::Detach => Ok(job::detach(execution).await),
        Command::Kill { confirmed } => job::kill(execution, confirmed).await,
        Command::Quit => {
            execution.session.front_end.quit();
            Ok(Body::Done)
        }
        Command::Help(text) => Ok(Body::Text(text)),
    }
}
