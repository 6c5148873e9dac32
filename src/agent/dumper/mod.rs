//! `pdbg exec --dump`: one process a node that sleeps until a rank fails, and then writes a dump of all of the node's ranks.
//!
//! A failing rank waits in the recorder until that is done, so its launcher kills nobody meanwhile. The other nodes learn
//! of it by a file in the folder.

mod folder;
mod memory;
mod notice;
mod process;
mod service;

pub use process::start;
