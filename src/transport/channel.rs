//! A byte stream to one agent or to several: the handshake, heartbeats, and messages both ways.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::{BoxStream, StreamExt};
use itertools::Itertools;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::io::{AsyncWrite, AsyncWriteExt, BufWriter};
use tokio::sync::mpsc;
use tokio::time::{MissedTickBehavior, interval, timeout};

use super::Refusal;
use super::bootstrap::{Build, START_PATIENCE};
use crate::model::RankSet;
use crate::wire::{self, Address, Decoder, FromAgent, Greeting, ToAgent, ToSeveral};

/// How long the nodes may stay silent before they have greeted.
const GREETING_PATIENCE: Duration = Duration::from_secs(20);

pub type NodeId = usize;

pub struct Channel {
    pub input: Box<dyn AsyncWrite + Send + Unpin>,
    /// Lines of the far side's output, and of its errors.
    pub output: BoxStream<'static, Bytes>,
    /// The process that carries it, if that is a child.
    pub process: Option<Pid>,
    /// Runs when the channel is done with, and ends whatever carried it.
    pub close: BoxFuture<'static, ()>,
}

#[derive(Debug)]
pub enum Delivery {
    Message(NodeId, FromAgent),
    /// Nothing more comes from the node. Says why, to follow the node's name in a sentence.
    Closed(NodeId, String),
}

/// The way into a channel. Dropping it ends the channel.
struct Outlet {
    lines: mpsc::UnboundedSender<Vec<u8>>,
    /// The addresses of its links, which get the heartbeat.
    linked: Mutex<RankSet>,
}

impl Outlet {
    fn open(lines: mpsc::UnboundedSender<Vec<u8>>, linked: RankSet) -> Arc<Self> {
        let outlet = Arc::new(Self { lines, linked: linked.into() });
        let weak = Arc::downgrade(&outlet);
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(wire::HEARTBEAT).await;
                let Some(outlet) = weak.upgrade() else { return };
                let linked = outlet.linked.lock().unwrap_or_else(PoisonError::into_inner).clone();
                outlet.send(linked, ToAgent::Heartbeat);
            }
        });
        outlet
    }

    fn send(&self, addresses: RankSet, message: ToAgent) {
        let lines = match addresses.first().filter(|_| addresses.len() == 1) {
            Some(only) => wire::encode(only, &message),
            None => wire::encode(wire::SEVERAL, &ToSeveral { addresses, message }),
        };
        let _ = lines.map(|lines| self.lines.send(lines));
    }
}

/// The way to one agent. Dropping it ends the heartbeat, and the channel with its last link.
pub struct Link {
    pub node: NodeId,
    /// The Slurm job that the agent is part of, and ends with.
    pub job: Option<u64>,
    address: Address,
    outlet: Arc<Outlet>,
}

impl Link {
    /// A broken channel shows as `Delivery::Closed`, not here.
    pub fn send_to_all<'a>(links: impl IntoIterator<Item = &'a Self>, message: &ToAgent) {
        for links in links.into_iter().into_group_map_by(|link| Arc::as_ptr(&link.outlet)).values() {
            tracing::debug!(node = links[0].node, nodes = links.len(), ?message, "sent");
            links[0].outlet.send(links.iter().map(|link| link.address).collect(), message.clone());
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        *self.outlet.linked.lock().unwrap_or_else(PoisonError::into_inner) -= &RankSet::one(self.address);
    }
}

/// The last lines that were no messages: what the far side had to say when it failed.
#[derive(Default)]
struct LastWords(VecDeque<String>);

impl LastWords {
    fn note(&mut self, line: &[u8]) {
        let text = String::from_utf8_lossy(line);
        if !text.trim().is_empty() && Decoder::address(line).is_none() && Greeting::parse(line).is_none() {
            self.0.truncate(3);
            self.0.push_front(text.trim().to_owned());
        }
    }

    fn after(&self, text: &str) -> String {
        self.0.iter().rev().fold(text.to_owned(), |text, line| text + ": " + line)
    }
}

/// The links to the agents that answered, and why the other nodes have none.
pub struct Opened {
    pub links: Vec<Link>,
    /// Nodes that have spoken, and that another channel would reach: one without the silent nodes, since srun
    /// passes on no input while it has any, or one that uploads.
    pub hindered: HashSet<NodeId>,
    /// On some node, the file at pdbg's own path is another build, is slow to run, or does not run.
    pub needs_upload: bool,
    pub refusal: Refusal,
    /// Done when the channel is closed and its process has ended.
    pub closed: tokio::task::JoinHandle<()>,
}

/// Waits for the agents of `nodes` (by name) to greet, uploading the build if one asks for it.
pub async fn open(
    mut channel: Channel,
    nodes: &[(NodeId, &str)],
    build: &Build,
    deliveries: mpsc::UnboundedSender<Delivery>,
) -> Opened {
    let (mut ready, mut jobs): (HashMap<Address, NodeId>, HashMap<Address, u64>) = Default::default();
    let by_name: HashMap<&str, NodeId> = nodes.iter().map(|&(node, name)| (name, node)).collect();
    let named = |host: &str| if let [(only, _)] = nodes { Some(*only) } else { by_name.get(host).copied() };
    let (mut started, mut answered): (HashSet<NodeId>, HashSet<NodeId>) = Default::default();
    let (mut uploaded, mut is_file_unusable) = (false, false);
    let mut words = LastWords::default();
    let mut deadline = tokio::time::Instant::now() + GREETING_PATIENCE;
    let refusal = loop {
        if ready.len() == nodes.len() || (is_file_unusable && started.len() == nodes.len()) {
            break String::new();
        }
        // Input is broadcast, so the upload waits until every node has said whether it reads it.
        if !uploaded && answered.len() == nodes.len() {
            uploaded = true;
            if let Err(error) = upload(&mut channel, build).await {
                words.note(format!("uploading pdbg failed: {error}").as_bytes());
            }
            deadline = tokio::time::Instant::now() + GREETING_PATIENCE;
        }
        let line = match tokio::time::timeout_at(deadline, channel.output.next()).await {
            Ok(Some(line)) => line,
            Ok(None) => break words.after("no agent started"),
            Err(_) => break words.after(&format!("no answer in {} seconds", GREETING_PATIENCE.as_secs())),
        };
        match Greeting::parse(&line) {
            Some((_, Greeting::Starting { host })) => {
                started.extend(named(&host));
                if started.len() == nodes.len() {
                    deadline = tokio::time::Instant::now() + START_PATIENCE;
                }
            }
            Some((_, Greeting::Upload { host })) => answered.extend(named(&host)),
            Some((_, Greeting::Ready { build: other, .. })) if other != build.id => is_file_unusable = true,
            Some((_, Greeting::Ended)) => is_file_unusable = true,
            Some((address, Greeting::Ready { host, job, .. })) => {
                answered.extend(named(&host));
                ready.extend(named(&host).map(|node| (address, node)));
                jobs.extend(job.map(|job| (address, job)));
            }
            None => words.note(&line),
        }
    };

    let Channel { input, output, process, close } = channel;
    let needs_upload = !started.is_subset(&answered);
    let hindered = if answered.len() < nodes.len() { &answered | &started } else { HashSet::new() };
    if ready.is_empty() || !hindered.is_empty() {
        // No agent has taken a rank yet.
        ready.clear();
        process.into_iter().for_each(|process| _ = kill(process, Signal::SIGTERM));
    }
    let (lines, outgoing) = mpsc::unbounded_channel();
    let outlet = Outlet::open(lines, ready.keys().copied().collect());
    let link = |(&address, &node): (&Address, &NodeId)| Link {
        node,
        job: jobs.get(&address).copied(),
        address,
        outlet: outlet.clone(),
    };
    let links = ready.iter().map(link).collect();
    let closed = tokio::spawn(async move {
        tokio::select! {
            () = read(output, ready, &deliveries) => {}
            () = write(input, outgoing) => {}
        }
        close.await;
    });
    Opened { links, hindered, needs_upload, refusal: Refusal::new(refusal), closed }
}

async fn upload(channel: &mut Channel, build: &Build) -> std::io::Result<()> {
    const STALL: Duration = Duration::from_secs(20);
    tracing::info!("uploading pdbg");
    let mut input = BufWriter::with_capacity(1 << 16, &mut channel.input);
    for line in build.upload_lines() {
        timeout(STALL, input.write_all(line.as_bytes())).await??;
    }
    timeout(STALL, input.flush()).await?
}

/// Ends when every link is dropped. After an error it leaves the ending to the reader, who learns why.
async fn write(mut input: Box<dyn AsyncWrite + Send + Unpin>, mut outgoing: mpsc::UnboundedReceiver<Vec<u8>>) {
    let mut batch = Vec::new();
    while outgoing.recv_many(&mut batch, 1024).await > 0 {
        if input.write_all(&std::mem::take(&mut batch).concat()).await.and(input.flush().await).is_err() {
            std::future::pending::<()>().await;
        }
    }
    let _ = input.shutdown().await;
}

/// Ends when every agent has been reported closed.
async fn read(
    mut output: BoxStream<'static, Bytes>,
    agents: HashMap<Address, NodeId>,
    deliveries: &mpsc::UnboundedSender<Delivery>,
) {
    let mut agents: HashMap<Address, (NodeId, u32)> =
        agents.into_iter().map(|(address, node)| (address, (node, 0))).collect();
    let close = |node: NodeId, why: String| drop(deliveries.send(Delivery::Closed(node, why)));
    let mut decoder = Decoder::default();
    let mut words = LastWords::default();
    // Beats are counted, not seconds: a front end that was suspended has not lost its nodes.
    let mut beats = interval(wire::HEARTBEAT);
    beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
    while !agents.is_empty() {
        let line = tokio::select! {
            line = output.next() => line,
            _ = beats.tick() => {
                agents.values_mut().for_each(|(_, silence)| *silence += 1);
                for (_, (node, _)) in agents.extract_if(|_, (_, silence)| *silence > wire::BEATS_UNTIL_LOST) {
                    close(node, "stopped answering".to_owned());
                }
                continue;
            }
        };
        let Some(line) = line else {
            return agents.into_values().for_each(|(node, _)| close(node, words.after("closed the connection")));
        };
        let Some((address, (node, silence))) =
            Decoder::address(&line).and_then(|address| Some((address, agents.get_mut(&address)?)))
        else {
            words.note(&line);
            continue;
        };
        *silence = 0;
        let why = match decoder.push(&line) {
            Ok(None | Some(FromAgent::Heartbeat)) => continue,
            Ok(Some(FromAgent::Left { why })) => format!("has left the session: {why}"),
            Err(error) => format!("cannot be understood: {error}"),
            Ok(Some(message)) => {
                tracing::debug!(node, ?message, "received");
                let _ = deliveries.send(Delivery::Message(*node, message));
                continue;
            }
        };
        close(*node, why);
        agents.remove(&address);
    }
}
