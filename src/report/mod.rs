//! Replies and events as text and as JSON.

pub mod json;
mod line;
mod stacks;
pub mod text;

pub use line::{Line, Role, printable};
pub use stacks::stack_tree;
