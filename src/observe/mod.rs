//! What a rank is doing. Everything here is a function of a target.

mod last_words;
mod milestones;
mod moment;
pub mod mpi;
mod observation;
mod observers;
mod os;
mod other_calls;
pub mod python;
mod single_look;
mod stacks;
mod tasks;
mod time_use;

pub use moment::Moment;
pub use observation::{BlockedThread, FirstLook, Interval, ReturnEvidence};
pub use observers::wait_of_child;
pub use single_look::{single_look, waits_in_single_look};
pub use stacks::{HeldThread, ThreadStack, ThreadStacks};
pub use time_use::time_use;
