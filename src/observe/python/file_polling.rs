//! A thread that sleeps in a loop which looks for a file.

use crate::evaluate::python::Evaluator;
use crate::model::Wait;
use crate::observe::os::blockage::{Blockage, EndedBy};
use crate::observe::os::system_calls;
use crate::observe::stacks::ThreadStack;
use crate::python::source::{self, Call};
use crate::symbols::Symbols;

const TESTS: &[&str] = &["exists", "lexists", "isfile", "isdir", "is_file", "is_dir"];

pub fn wait_of(symbols: &Symbols<'_>, thread: &ThreadStack) -> Option<Blockage> {
    let raw = thread.stack.frames.iter().find(|raw| raw.frame.is_python)?;
    system_calls::wait_of(symbols, thread).filter(|blockage| blockage.wait == Wait::Sleep)?;
    let (text, evaluator) = (symbols.python_source(&raw.frame).ok()?, Evaluator::new(symbols.python_frame(raw)));
    let around = source::loops_around(&text, raw.frame.line?).pop().filter(|around| around.is_while)?;
    let path_of =
        |call: Call<'_>| evaluator.evaluate(call.argument(0, "path").ok()?.unwrap_or(call.receiver)).ok()?.path();
    let calls = (around.line..=around.end).take(64).flat_map(|line| source::calls(source::statement(&text, line)));
    let path = calls.filter(|call| TESTS.contains(&call.name)).find_map(path_of)?;
    let exists = symbols.target.root().resolve(path.as_ref()).exists();
    Some(Blockage { wait: Wait::FilePoll { path, exists }, ended_by: EndedBy::Time, is_sure: false })
}
