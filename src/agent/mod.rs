//! What runs on a node: the agent, which holds and debugs the node's ranks, and the launch shim.

mod array_files;
mod arrays;
mod capture;
mod context;
mod discover;
mod dump_file;
mod dumper;
mod error_output;
mod gdb;
mod health;
mod held_requests;
mod load;
mod memory;
mod memory_kills;
mod node;
mod outbox;
mod preload;
mod processes;
mod protect;
mod python_requests;
mod rank;
mod reductions;
mod registers;
mod remains;
mod reporter;
mod returns;
mod shim;
mod start_warnings;
mod streams;
mod symbol_thread;
mod tracee;
mod valgrind;
mod vgdb_relay;
mod watch;
mod yama;

use std::io;

use tokio::sync::mpsc::UnboundedReceiver;

pub use remains::holds_remains;
pub use shim::exec::{Preparation, run as exec};
pub use shim::process::run as run_shim;
pub use vgdb_relay::run as relay_vgdb;

use self::streams::Streams;
use crate::system;
use crate::wire::{self, Address, AgentSettings, ToAgent};

/// Serves the front end on standard input and output until it leaves or is lost.
pub fn run(address: Address) -> io::Result<()> {
    system::raise_descriptor_limit()?;
    // An arena for each of its short-lived threads would cost more than their work.
    // SAFETY: no other thread runs yet.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1)
    };
    // One thread: ptrace belongs to the thread that attached.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = tokio::task::LocalSet::new().block_on(&runtime, serve(address));
    runtime.shutdown_background();
    result
}

async fn serve(address: Address) -> io::Result<()> {
    tokio::task::spawn_local(tracee::watch_children()?);
    let Streams { mut inbox, outbox, written } = Streams::open(address)?;
    let Some(settings) = first_settings(&mut inbox).await else { return Ok(()) };
    node::Node::new(settings, outbox)?.serve(inbox).await?;
    // The ranks are safe by now, and nobody may be reading.
    let _ = tokio::time::timeout(std::time::Duration::from_secs(1), written).await;
    Ok(())
}

/// `None` if the front end leaves or falls silent before it sends any.
async fn first_settings(inbox: &mut UnboundedReceiver<ToAgent>) -> Option<AgentSettings> {
    loop {
        match tokio::time::timeout(wire::HEARTBEAT * wire::BEATS_UNTIL_ABANDONED, inbox.recv()).await.ok()?? {
            ToAgent::Configure(settings) => return Some(settings),
            ToAgent::Heartbeat => {}
            _ => return None,
        }
    }
}
