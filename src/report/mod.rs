//! Replies, events and snapshots as text, JSON and HTML.

pub mod html;
pub mod json;
mod line;
pub mod snapshot;
mod stacks;
pub mod text;
pub mod why;

pub use line::{Line, Role, printable};
pub use stacks::stack_tree;
