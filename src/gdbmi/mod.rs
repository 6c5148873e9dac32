//! GDB/MI: a parser, commands that cannot be broken out of, and the driver of one gdb.

mod command;
mod driver;
mod parser;
mod record;

pub use command::MiCommand;
pub use driver::{Gdb, GdbError, Notification, Response};
pub use parser::parse;
pub use record::{Fields, Record, Value};
