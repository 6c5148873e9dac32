//! CPython's threads, frames and objects, read from a target's memory, and the text of its scripts.

mod attributes;
mod containers;
mod frame;
mod interpreter;
mod layout;
mod lines;
mod object;
pub mod source;
pub mod tracebacks;

pub use frame::PythonFrame;
pub use interpreter::Python;
pub use layout::{Layout, Unsupported};
pub use object::Object;
