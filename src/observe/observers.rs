//! The observers of threads outside MPI.

use super::moment::Moment;
use super::os::blockage::Blockage;
use super::stacks::ThreadStack;
use super::{os, python};
use crate::model::{Lock, Wait};
use crate::symbols::Symbols;

/// What the thread waits for, if this observer can tell.
type Observer = fn(&Symbols<'_>, &ThreadStack) -> Option<Blockage>;

/// The first that answers is believed, so the more particular come first.
const OBSERVERS: &[Observer] =
    &[python::wait_for_loader, python::wait_for_file, os::locks::wait_of, os::system_calls::wait_of];

/// `None` for a thread that computes.
pub fn wait_of(symbols: &Symbols<'_>, thread: &ThreadStack) -> Option<Blockage> {
    OBSERVERS.iter().find_map(|observer| observer(symbols, thread))
}

/// What the thread waits for that gives a rank's child its place.
pub fn wait_of_child(child: &Moment<'_>) -> Option<Wait> {
    let blockage = wait_of(child.symbols, child.stacks.chosen_thread())?;
    let in_python =
        child.stacks.threads.iter().filter(|thread| thread.stack.frames.iter().any(|raw| raw.frame.is_python));
    let is_inherited = blockage.wait == Wait::Lock(Lock::Python) && blockage.is_parked() && in_python.count() == 1;
    Some(if is_inherited { Wait::Lock(Lock::Inherited) } else { blockage.wait })
}
