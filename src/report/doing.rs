//! What a rank does, in words that follow its name.

use super::tasks::{Telling, in_function};
use crate::model::{CallKind, Cause, CrashDetail, End, Frame, MayProceed, Needs, Progress, State, TaskName};

pub fn at(place: Option<&Frame>) -> String {
    place
        .map(Frame::label)
        .filter(|label| label != Frame::UNKNOWN)
        .map(|label| format!(" ({label})"))
        .unwrap_or_default()
}

fn crash(detail: &CrashDetail) -> String {
    match detail {
        CrashDetail::NullPointer => "an access through a null or wild pointer".to_owned(),
        CrashDetail::NearNull(address) => format!("an access to address {address:#x}, likely through a null pointer"),
        CrashDetail::StackOverflow => {
            "a stack overflow, from deep recursion or large local arrays (ulimit -s)".to_owned()
        }
        CrashDetail::Access(address) => format!("an access to address {address:#x}"),
        CrashDetail::Arithmetic => "a division by zero, or a floating-point trap".to_owned(),
        CrashDetail::Operation(text) | CrashDetail::LastWords(text) => text.clone(),
        CrashDetail::Checker { checker, .. } => format!("{checker} has found it"),
        CrashDetail::HandlerHangs => "the handler of that signal has not returned, nor ended the process".to_owned(),
        CrashDetail::OutOfMemory(_) => "out of memory".to_owned(),
        CrashDetail::Exception { text, .. } => text.split(':').next().unwrap_or_default().to_owned(),
        CrashDetail::AbortCode(code) => format!("error code {code}"),
        CrashDetail::MpiError(Ok(name)) => name.clone(),
        CrashDetail::MpiError(Err(class)) => format!("error class {class}"),
    }
}

/// Starts with a verb in the singular.
pub fn doing(End { observation, holders, .. }: &End<'_>) -> String {
    let place = &observation.place;
    let function = in_function(place.frame());
    let first = observation.tasks.first();
    let chain = || Telling::of(&observation.tasks, holders, true);
    let call = place.mpi_call.as_ref().and(place.calls()).map(|call| format!(" in {call}{}", at(place.frame())));
    let function = place
        .call
        .as_ref()
        .filter(|_| call.is_none())
        .map_or(function.clone(), |library| format!("{function}, inside {library}"));
    let whereabouts = call.unwrap_or(function.clone());
    let detail = observation.crash.as_ref().map(crash).or(observation.failure.clone());
    let particulars = detail.map(|detail| format!(": {detail}")).unwrap_or_default();
    match (place.state, &place.cause, observation.progress, &observation.may_proceed) {
        (State::Unknown, ..) => format!("is unknown{particulars}"),
        (State::Lost, Some(Cause::Other(why)), ..) if whereabouts.is_empty() => format!("is lost: {why}"),
        (State::Lost, Some(Cause::Other(why)), ..) => format!("is lost, last seen{whereabouts}: {why}"),
        (State::Crashed, Some(Cause::Signal(signal)), ..) if place.is_killed() && !whereabouts.is_empty() => {
            format!("got {signal}, last seen{whereabouts}")
        }
        (State::Exited, Some(Cause::Signal(signal)), ..) => format!("has died of {signal}"),
        (State::Crashed, Some(Cause::Signal(signal)), ..) => format!("got {signal}{whereabouts}{particulars}"),
        (State::Crashed, ..)
            if let Some(exception @ CrashDetail::Exception { printed_in, .. }) = &observation.crash =>
        {
            let source = printed_in.as_ref().map(|path| format!(", as {path} shows")).unwrap_or_default();
            let now = place
                .mpi_call
                .as_ref()
                .map(|call| format!(". That has led to {call}, which waits for the other ranks"))
                .unwrap_or_default();
            format!("raised {}{}, and nothing caught it{source}{now}", crash(exception), in_function(place.frame()))
        }
        (State::Crashed, Some(Cause::Other(cause)), ..) if cause == Cause::CHECKER => {
            format!("met an error{}{particulars}", in_function(place.frame()))
        }
        (State::Crashed, Some(Cause::Other(call)), ..) if call == Cause::ABORT => {
            format!("called {call}{function}{particulars}")
        }
        (State::Crashed, Some(Cause::Other(cause)), ..) if cause.starts_with(Cause::EXIT) => {
            format!("ended with {cause}{function}, before MPI_Finalize")
        }
        (State::Crashed, Some(Cause::Other(cause)), ..) => format!("met {cause}{whereabouts}{particulars}"),
        (State::Exited, Some(Cause::Code(0)), ..) if !whereabouts.is_empty() => {
            format!("has exited{whereabouts} without MPI_Finalize")
        }
        (State::Exited, Some(Cause::Code(code)), ..) => format!("has exited with code {code}{whereabouts}"),
        (State::Exited, ..) => "has exited".to_owned(),
        (.., Progress::Finished, _) if observation.is_still && first.is_some() => {
            format!("has left MPI_Finalize, and {}", chain())
        }
        (.., Progress::Finished, _) => "has left MPI_Finalize".to_owned(),
        (.., Some(MayProceed::Thread(frame))) => {
            format!("has a thread outside MPI{}, which may yet call it", at(frame.as_ref()))
        }
        (.., Some(MayProceed::MovesData)) => format!("is moving data{whereabouts}, so the call may just be long"),
        (.., Some(MayProceed::Bulk(elements))) => {
            format!("has {elements} elements to move{whereabouts}, so the call may just be long")
        }
        (.., Some(MayProceed::Suspended)) => {
            format!("is not running{whereabouts}: a signal such as SIGSTOP has stopped it; SIGCONT resumes it")
        }
        (.., Progress::Stuck, _) if let Some(TaskName::Thread(number)) = first.map(|task| &task.name) => {
            format!("has a thread {number} that {}", Telling::of(&observation.tasks, holders, false))
        }
        (.., Progress::Held, _) if first.is_some_and(|task| task.is_sure) => chain(),
        (.., Progress::Stuck, _) if observation.has_ended_script => {
            "has ended its script; if an exception has done that, the job's error output shows it".to_owned()
        }
        (.., Progress::Stuck, _) if observation.calls.iter().any(|call| call.kind() == CallKind::Gpu) => {
            format!("waits for the GPU{whereabouts}")
        }
        (.., Progress::Stuck | Progress::Entered, _) => format!("is{whereabouts}"),
        (.., Progress::Held, _) => format!("is stopped{whereabouts}"),
        (.., Progress::Returning, _) if !observation.uses_mpi() => "keeps returning from calls that wait".to_owned(),
        (.., Progress::Returning, _) => "keeps returning from MPI calls".to_owned(),
        (.., Progress::Polling, _) => {
            let call = observation.calls.first().map(|call| format!(" with {}{}", call.name, at(call.place.as_ref())));
            format!("keeps polling{}", call.unwrap_or(whereabouts))
        }
        (.., Progress::Outside, _) => {
            let callback = observation.callback_of.as_ref().map(|call| format!(", called back by {call}"));
            let is_alone = observation.uses_mpi() && first.is_none_or(|task| task.needs == Needs::NoTask);
            format!("{}{}", chain(), callback.unwrap_or(if is_alone { ", outside MPI" } else { "" }.to_owned()))
        }
        (.., Progress::Unseen, _) => format!("is out of pdbg's sight{particulars}"),
    }
}
