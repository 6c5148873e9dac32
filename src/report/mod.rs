//! Replies, events, diagnoses and snapshots as text, JSON and HTML.

mod columns;
mod doing;
mod explain;
mod findings;
pub mod flame_graph;
pub mod html;
pub mod json;
mod line;
pub mod profile;
pub mod remains;
pub mod snapshot;
mod stacks;
mod tasks;
pub mod text;
pub mod unknowns;
pub mod values;
pub mod why;

pub use explain::explain;
pub use findings::finding;
pub use line::{Line, Role, plain_glyph, printable};
pub use stacks::{stack_rows, stack_tree};
