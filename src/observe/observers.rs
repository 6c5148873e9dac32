//! The observers of threads outside MPI.

use super::os;
use super::os::blockage::Blockage;
use super::stacks::ThreadStack;
use crate::symbols::Symbols;

/// What the thread waits for, if this observer can tell.
type Observer = fn(&Symbols<'_>, &ThreadStack) -> Option<Blockage>;

/// The first that answers is believed, so the more particular come first.
const OBSERVERS: &[Observer] = &[os::locks::wait_of, os::system_calls::wait_of];

/// `None` for a thread that computes.
pub fn wait_of(symbols: &Symbols<'_>, thread: &ThreadStack) -> Option<Blockage> {
    OBSERVERS.iter().find_map(|observer| observer(symbols, thread))
}
