//! What is unknown, and how to learn it, in words.

use super::doing::at;
use crate::model::{BlockingCall, NextStep, NotRecorded, Parameter, Unknown, Unreadable, count, limits};

pub(super) const RECORD: &str =
    "Start the job with `pdbg run` or `pdbg exec`, which record its MPI calls, and ask again.";

pub(super) fn unknown_of_call(call: &BlockingCall) -> Option<String> {
    let clause = match call.unknown.as_ref()? {
        Unknown::Launcher => "it is known only that it waits for the launcher, and for every rank to call it",
        Unknown::Requests => "it is unknown which requests it waits for",
        Unknown::RequestPeer => "the peer of a request is unknown: MPI keeps it where pdbg cannot read it",
        Unknown::UnmodelledCall => "it is unknown whom it waits for: pdbg does not model that call",
        Unknown::Argument(which, why) => &format!("the {} is unknown: {}", parameter(*which), unreadable(why)),
        Unknown::SomeRequests => "some requests are unknown: calls that pdbg does not model have started them",
        Unknown::Communicator => "the communicator is unknown: a call that pdbg does not model has made it",
        Unknown::WildcardMessage => "it is unknown which message a wildcard has taken",
        Unknown::Return => "only samples show that it has not returned, since pdbg can set no perf_event_open counter",
    };
    Some(format!("Of {}{}, {clause}.", call.name, at(call.place.as_ref())))
}

fn parameter(parameter: Parameter) -> &'static str {
    match parameter {
        Parameter::Source => "source",
        Parameter::Destination => "destination",
        Parameter::Root => "root",
        Parameter::Tag => "tag",
        Parameter::Communicator => "communicator",
    }
}

fn unreadable(why: &Unreadable) -> String {
    match why {
        Unreadable::NoDebugInformation => "its caller was not compiled with -g".to_owned(),
        Unreadable::Caller => "its caller cannot be read".to_owned(),
        Unreadable::SourceMissing(file) => format!("{file} cannot be read on its node"),
        Unreadable::SourceChanged(file) => format!("{file} has changed since the program was built"),
        Unreadable::ScriptChanged(file) => format!("{file} has changed since the job started"),
        Unreadable::CallNotOnLine => "its source line does not show the call".to_owned(),
        Unreadable::SeveralCalls => "its line may stand for several calls".to_owned(),
        Unreadable::Expression(text) => format!("`{text}` is optimised out, or more than pdbg evaluates"),
        Unreadable::NotWorld => "it is not MPI_COMM_WORLD".to_owned(),
    }
}

pub(super) fn next_step(step: &NextStep) -> String {
    match step {
        NextStep::SeeWholeJob(unseen) => {
            format!("No verdict is sure without {}: give pdbg the whole job.", count(*unseen, "rank"))
        }
        NextStep::CheckLauncher => {
            "It may just be slow; if not, check the launcher and the network between the nodes.".to_owned()
        }
        NextStep::CheckGpu => "Such a wait spins, and is no progress. Unless a kernel is just long, it never ends, or waits in a collective that some rank has not started; compare the ranks' lines and loop counters.".to_owned(),
NextStep::CheckCollective => "No rank is known to be missing. Unless the call is just long, compare the shapes of its tensors and the ranks' loop counters, and check the network.".to_owned(),
NextStep::Nothing => "The job has ended.".to_owned(),
        NextStep::CheckOutside => {
            "While pdbg watched, no rank computed or moved data. Unless these waits end by themselves, the job hangs."
                .to_owned()
        }
        NextStep::Record => RECORD.to_owned(),
        NextStep::CompareArguments => "Compare its arguments across the ranks with `print`.".to_owned(),
        NextStep::WaitLonger => "Ask again later, or with a longer --hang-after.".to_owned(),
        NextStep::PrintWildcardSource(ranks) => format!(
            "A wildcard of {} may have taken a message that was meant for another receive; print its MPI_SOURCE.",
            ranks.named()
        ),
        NextStep::CheckNetwork { is_recorded } => {
            let unless = match is_recorded {
                true => "their derived datatypes or their arrays of counts differ",
                false => "they are different turns of one call, or their counts differ",
            };
            format!(
                "The calls match. Unless they are just long, or {unless}, the fault is in the network or the MPI library."
            )
        }
    }
}

/// A clause about one rank.
pub fn not_recorded(why: &NotRecorded) -> String {
    match why {
        NotRecorded::Unseen => "pdbg cannot see it".to_owned(),
        NotRecorded::NoMpi => "it does not use MPI".to_owned(),
        NotRecorded::NoRecorder => {
            "it was started without the recorder, and its MPI's own queues cannot be read".to_owned()
        }
        NotRecorded::LinkedIn => "MPI is linked into the program".to_owned(),
        NotRecorded::NotLoaded => "the program does not load preloaded libraries".to_owned(),
        NotRecorded::OtherLayout => {
            "its recorder comes from a pdbg that this one cannot read; use that pdbg".to_owned()
        }
        NotRecorded::Unreadable => "its memory cannot be read".to_owned(),
        NotRecorded::NotStarted => "the recorder has not seen MPI_Init return".to_owned(),
        NotRecorded::UnknownMpi => "the recorder knows only Open MPI, the MPICH family and the standard ABI".to_owned(),
        NotRecorded::OtherRank { rank, size } => format!("MPI takes it for rank {rank} of {size}"),
        NotRecorded::Callback(outer) => format!("the calls in a callback of {outer} are not recorded"),
        NotRecorded::AbandonedCall => {
            "it has left an MPI call by longjmp, and the recorder has not seen that yet".to_owned()
        }
        NotRecorded::TooLarge => format!("it has had more than {} operations pending at once", limits::OPERATIONS),
    }
}

pub fn not_recorded_warning(why: &NotRecorded) -> String {
    format!("MPI calls are not recorded: {}. `why` will rely on the source", not_recorded(why))
}

/// For ranks whose ledgers are all missing, with the cure if there is one.
pub fn no_queues(why: &NotRecorded) -> String {
    let is_curable = matches!(why, NotRecorded::NoRecorder | NotRecorded::NotStarted | NotRecorded::UnknownMpi);
    let cure = if is_curable { ". `pdbg run` and `pdbg exec` record MPI calls from MPI_Init on" } else { "" };
    format!("{}{cure}", not_recorded(why))
}
