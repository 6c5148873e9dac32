//! The calls of mpi4py and torch.distributed that a Python thread is in, under the names that their authors know.

use itertools::Itertools;

use super::lookup::Symbols;
use super::raw_frame::RawFrame;
use crate::model::{CallKind, Frame};
use crate::python::source;

/// mpi4py builds these collectives of objects from several MPI calls, which differ from rank to rank.
const COMPOSED: &[&str] = &["allreduce", "reduce", "scan", "exscan", "gather", "scatter", "allgather", "alltoall"];
pub const TORCH_COLLECTIVES: &str = "/torch/distributed/distributed_c10d.py";
pub const TORCH_DATA_PARALLEL: &str = "/torch/nn/parallel/distributed.py";

/// MPI's name for the collective that `caller` has asked mpi4py for, if that is a composed one.
pub fn composed_collective(symbols: &Symbols<'_>, caller: &Frame, actual: &str) -> Option<String> {
    let text = symbols.python_source(caller).ok()?;
    let calls = source::calls(source::statement(&text, caller.line?));
    let mut methods = calls.iter().filter(|call| !call.receiver.is_empty()).map(|call| call.name);
    // With another of MPI's calls on the line, it is unknown which of them the thread is in.
    let is_other = |name: &str| {
        ["send", "recv", "cast", "barrier", "wait", "probe"].iter().any(|part| name.to_lowercase().contains(part))
            || actual.strip_prefix("MPI_") == Some(name)
    };
    let name = methods.clone().filter(|name| COMPOSED.contains(name)).all_equal_value().ok()?;
    (!methods.any(is_other)).then(|| format!("MPI_{}{}", name[..1].to_uppercase(), &name[1..]))
}

/// The level of the outermost C++ frame of a call of torch.distributed's, and its name. `inner` lie inside the user's code.
pub fn torch_call(inner: &[RawFrame]) -> Option<(usize, String)> {
    let machine = inner.iter().take_while(|raw| !raw.frame.is_python);
    let level = machine.enumerate().filter(|(_, raw)| raw.frame.function.starts_with("c10d::")).last()?.0;
    let python = || inner.iter().map(|raw| &raw.frame).filter(|frame| frame.is_python);
    let of_kind = |kind: CallKind| {
        python()
            .filter(|frame| frame.is_in(TORCH_COLLECTIVES))
            .map(|frame| &*frame.function)
            .find(|name| CallKind::of(name) == Some(kind))
    };
    let of_model = python().rfind(|frame| frame.is_in(TORCH_DATA_PARALLEL)).map(|frame| match &*frame.function {
        "__init__" => "DistributedDataParallel",
        _ => "forward",
    });
    let in_backward = python().any(|frame| frame.function == "backward").then_some("backward");
    let name = of_kind(CallKind::Rendezvous).or(of_kind(CallKind::Collective)).or(of_model).or(in_backward);
    let is_wait = || {
        inner[..=level]
            .iter()
            .any(|raw| raw.frame.function.starts_with("c10d::") && raw.frame.function.contains("::wait"))
    };
    Some((level, name.or_else(|| is_wait().then_some("Work.wait"))?.to_owned()))
}
