//! Expressions of C, C++ and Fortran, evaluated by reading a target's memory. Nothing runs in the rank.

mod accessors;
mod condition;
mod containers;
mod encoding;
mod fortran_parts;
mod frame;
mod interpreter;
mod intrinsics;
mod layout;
mod names;
mod number;
mod printing;
mod problem;
pub mod python;
mod questions;
mod reductions;
mod respelling;
mod storage;
mod syntax;
mod types;
mod unset;
mod value;

pub use accessors::accessor_body;
pub use condition::Term;
pub use encoding::{Encoding, Float, NumberForm};
pub use frame::StackFrame;
pub use interpreter::Interpreter;
pub use layout::{Block, Layout};
pub use printing::ELEMENTS;
pub use problem::{NO_CALLS, Outcome, Problem};
pub use questions::{Slice, parse};
pub use respelling::{GDB_KEYWORDS, for_c};
pub use storage::Storage;
pub use syntax::{Form, Node};
pub use unset::Progress;
pub use value::{Axis, Value};
