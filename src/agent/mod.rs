//! What runs on a node: the agent, which holds and debugs the node's ranks, and the launch shim.

mod arguments;
mod board;
mod debug;
mod find;
mod glimpse;
mod health;
mod held;
mod launch;
mod memory;
mod node;
mod processes;
mod rank;
mod recorder;
mod snapshot;
mod stack;
mod tracee;
mod vitals;
mod watch;

use std::io;
use std::time::Duration;

use futures_util::StreamExt;
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc;

pub use launch::exec::run as exec;
pub use launch::shim::run as run_shim;

use crate::wire::{self, Address, Decoder, FromAgent, Greeting, ToAgent};

/// Serves the front end on standard input and output until it leaves or is lost.
pub fn run(address: Address) -> io::Result<()> {
    // One thread: ptrace belongs to the thread that attached.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = tokio::task::LocalSet::new().block_on(&runtime, serve(address));
    runtime.shutdown_background();
    result
}

async fn serve(address: Address) -> io::Result<()> {
    let (outbox, outgoing) = mpsc::unbounded_channel();
    let (incoming, inbox) = mpsc::unbounded_channel();
    let node = node::Node::new(outbox)?;
    let writer = tokio::task::spawn_local(write_messages(address, outgoing));
    tokio::task::spawn_local(read_messages(address, incoming));
    node.serve(inbox).await;
    // The ranks are safe by now, and nobody may be reading.
    let _ = tokio::time::timeout(Duration::from_secs(1), writer).await;
    Ok(())
}

async fn read_messages(address: Address, incoming: mpsc::UnboundedSender<ToAgent>) {
    let mut lines = wire::lines(tokio::io::stdin());
    let mut decoder = Decoder::default();
    while let Some(Ok(line)) = lines.next().await {
        if Decoder::address(&line) == Some(address) {
            let Ok(message) = decoder.push(&line) else { return };
            if let Some(message) = message {
                let _ = incoming.send(message);
            }
        }
    }
}

async fn write_messages(address: Address, mut outgoing: mpsc::UnboundedReceiver<FromAgent>) -> io::Result<()> {
    let mut stdout = tokio::io::stdout();
    let host = std::env::var("SLURMD_NODENAME").unwrap_or_else(|_| crate::system::host_name());
    let greeting = Greeting::Ready { host }.line(&address.to_string());
    stdout.write_all(format!("\n{greeting}\n").as_bytes()).await?;
    stdout.flush().await?;
    let mut batch = Vec::new();
    while outgoing.recv_many(&mut batch, 64).await > 0 {
        let last = batch.iter().any(|message| matches!(message, FromAgent::Left { .. }));
        let lines: Vec<u8> = batch.drain(..).flat_map(|message| encode(address, &message)).collect();
        stdout.write_all(&lines).await?;
        stdout.flush().await?;
        if last {
            break;
        }
    }
    Ok(())
}

fn encode(address: Address, message: &FromAgent) -> Vec<u8> {
    wire::encode(address, message).unwrap_or_else(|error| match *message {
        FromAgent::Reply { id, .. } => {
            let response = wire::Response::Failed(format!("{error}; ask fewer ranks"));
            encode(address, &FromAgent::Reply { id, response })
        }
        _ => Vec::new(),
    })
}
