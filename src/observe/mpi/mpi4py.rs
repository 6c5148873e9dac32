//! The arguments of an MPI call that Python has made: from the line of the script, and the frame's variables.

use itertools::Itertools;

use super::arguments::Argument;
use super::family::{Abi, Family};
use crate::evaluate::python::Evaluator;
use crate::model::{Rank, Unreadable};
use crate::observe::stacks::ThreadStack;
use crate::python::Object;
use crate::python::source::{self, Call};
use crate::symbols::Symbols;

/// A method's parameters, under MPI's names.
fn parameters(method: &str) -> &'static str {
    match method {
        "Reduce" => "sendbuf recvbuf op root",
        "reduce" => "sendobj op root",
        "Gather" | "Gatherv" | "Scatter" | "Scatterv" => "sendbuf recvbuf root",
        "gather" | "scatter" | "Bcast" | "bcast" => "buf root",
        "Sendrecv_replace" => "buf dest sendtag source recvtag",
        _ => match &*method.to_lowercase() {
            "send" | "ssend" | "bsend" | "rsend" => "buf dest tag",
            "recv" => "buf source tag",
            "probe" | "mprobe" => "source tag",
            "sendrecv" => "sendbuf dest sendtag recvbuf source recvtag",
            _ => "",
        },
    }
}

fn is_method_of(method: &str, call: &str) -> bool {
    let (method, call) = (method.to_lowercase(), call.trim_start_matches("MPI_").to_lowercase());
    // An object of unknown size is probed for first.
    method == call
        || (method.ends_with("recv") && ["mprobe", "probe", "recv"].contains(&&*call))
        || call.strip_prefix("comm_") == Some(&method)
}

fn handle(object: Object<'_>, family: &Family) -> Option<i64> {
    let word = object.word(16).filter(|_| object.is_a("mpi4py.MPI.Comm"))?;
    Some(if family.abi == Abi::Mpich { (word as i32).into() } else { word.cast_signed() })
}

/// As `arguments::with_arguments`. `own` is the rank, and the job's size.
pub fn with_arguments<T>(
    call: &str,
    (thread, own): (&ThreadStack, (Rank, Option<u32>)),
    symbols: &Symbols<'_>,
    family: &Family,
    use_them: impl FnOnce(&dyn Fn(usize, &str) -> Argument) -> T,
) -> T {
    let Some(raw) = thread.python_caller() else {
        return use_them(&|_, _| Argument { value: Err(Unreadable::Caller), text: None });
    };
    let known = |object: Object<'_>, name: &str| {
        match name {
            "rank" | "Get_rank" => Some(own.0),
            "size" | "Get_size" => own.1,
            _ => None,
        }
        .filter(|_| handle(object, family).is_some_and(|handle| family.is_world(handle, false)))
        .map(i64::from)
    };
    let (evaluator, text) =
        (Evaluator { frame: symbols.python_frame(raw), known: &known }, symbols.python_source(&raw.frame));
    let written = text.as_ref().map_err(Clone::clone).and_then(|text| {
        let calls = source::calls(source::statement(text, raw.frame.line.unwrap_or(0))).into_iter();
        let fitting = calls.filter(|written| is_method_of(written.name, call)).at_most_one();
        fitting.map_err(|_| Unreadable::SeveralCalls)?.ok_or(Unreadable::CallNotOnLine)
    });
    use_them(&|_, name| match &written {
        Ok(written) => argument(written, name, evaluator, family),
        Err(why) => Argument { value: Err(why.clone()), text: None },
    })
}

fn argument(written: &Call<'_>, name: &str, evaluator: Evaluator<'_>, family: &Family) -> Argument {
    let parameters = parameters(written.name).split(' ').collect_vec();
    let own_name = if name == "tag" && parameters.contains(&"recvtag") { "recvtag" } else { name };
    let text = match parameters.iter().position(|&parameter| parameter == own_name) {
        _ if name == "comm" => Ok(Some(written.receiver)),
        Some(position) => written.argument(position, own_name),
        None => return Argument { value: Err(Unreadable::CallNotOnLine), text: None },
    };
    let value = match text {
        Ok(Some(text)) => evaluator
            .evaluate(text)
            .ok()
            .and_then(|value| if name == "comm" { handle(value.object()?, family) } else { value.integer() }),
        Ok(None) if name == "source" => Some(family.any_source),
        Ok(None) if own_name == "recvtag" || (name == "tag" && parameters.contains(&"source")) => Some(family.any_tag),
        Ok(None) => Some(0),
        Err(_) => None,
    };
    let text = text.unwrap_or_else(Some).map(|text| format!("{text:.60}"));
    Argument { value: value.ok_or_else(|| Unreadable::Expression(text.clone().unwrap_or_default())), text }
}
