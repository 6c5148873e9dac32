//! Threads that wait inside an OpenMP runtime.

use crate::model::Wait;
use crate::observe::stacks::ThreadStack;
use crate::symbols::Symbols;

const RUNTIMES: &[&str] = &["libgomp", "libomp", "libiomp"];

pub fn wait_of(_: &Symbols<'_>, thread: &ThreadStack) -> Option<Wait> {
    let mut libraries = thread.stack.library_frames().filter_map(|frame| frame.library.as_deref());
    libraries.any(|name| RUNTIMES.iter().any(|start| name.starts_with(start))).then_some(Wait::OpenMp)
}
