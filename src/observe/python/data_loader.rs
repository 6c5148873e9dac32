//! A thread that waits for a worker process of PyTorch's DataLoader.

use crate::evaluate::python::Evaluator;
use crate::model::Wait;
use crate::observe::os::blockage::{Blockage, EndedBy};
use crate::observe::os::system_calls;
use crate::observe::stacks::ThreadStack;
use crate::symbols::{RawFrame, Symbols};

/// Batches are handed over in their order, so one worker holds up all.
const AWAITED_WORKER: &str = "self._workers[self._task_info[self._rcvd_idx][0]]._popen.pid";

pub fn wait_of(symbols: &Symbols<'_>, thread: &ThreadStack) -> Option<Blockage> {
    let waits =
        |raw: &&RawFrame| raw.frame.function == "_try_get_data" && raw.frame.is_in("/torch/utils/data/dataloader.py");
    let raw = thread.stack.frames.iter().find(waits).filter(|_| !system_calls::of(symbols, thread).is_empty())?;
    let worker = Evaluator::new(symbols.python_frame(raw)).evaluate(AWAITED_WORKER).ok().and_then(|pid| pid.integer());
    let children = symbols.target.kernel()?.descendants().into_iter().map(|child| child.0.as_raw());
    let awaited =
        children.filter(|&child| worker.is_none_or(|worker| i64::from(symbols.target.own_id(child)) == worker));
    Some(Blockage { wait: Wait::Batch, ended_by: EndedBy::Processes(awaited.collect()), is_sure: false })
}
