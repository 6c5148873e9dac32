//! The calls outside MPI that wait for other ranks, or for a GPU.

use super::python;
use super::stacks::ThreadStack;
use crate::model::{BlockingCall, CallKind, Given, Transfer, TransferKind};
use crate::symbols::Symbols;

pub fn blocking_call(symbols: &Symbols<'_>, thread: &ThreadStack, name: &str) -> BlockingCall {
    let has_collectives = || {
        ["libnccl", "librccl", "libtorch_cuda", "libtorch_hip"]
            .iter()
            .any(|start| symbols.mappings().has_library(start))
    };
    let transfer = match CallKind::of(name) {
        // The kernel that it waits for may be a collective's, with unknown members.
        Some(CallKind::Gpu) if has_collectives() => {
            Transfer { kind: TransferKind::Collective, peer: Given::Any, ..Transfer::unknown(CallKind::Gpu.name()) }
        }
        Some(CallKind::Gpu) => Transfer::unknown(name),
        _ => python::torch_transfer(symbols, thread, name),
    };
    BlockingCall { transfers: vec![transfer], ..BlockingCall::bare(name, thread.frame().cloned()) }
}
