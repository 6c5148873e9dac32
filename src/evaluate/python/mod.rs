//! Python expressions, evaluated by reading the interpreter's memory. Nothing runs in the rank.

mod arrays;
mod expression;
mod operations;
mod parts;
mod printing;
mod value;

pub use expression::Evaluator;
pub use parts::{Part, variables};
pub use printing::exception_text;
pub use value::Value;
