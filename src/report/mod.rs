//! Replies, events and snapshots as text, JSON and HTML.

pub mod html;
pub mod json;
mod line;
pub mod snapshot;
mod stacks;
pub mod text;
pub mod values;
pub mod why;

pub use line::{Line, Role, plain_glyph, printable};
pub use stacks::{stack_rows, stack_tree};
