//! Tries the ways to the nodes in turn, until each node has an agent or no way is left.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use futures_util::stream::{FuturesUnordered, StreamExt};
use indexmap::IndexMap;
use tokio::io::AsyncWriteExt;
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinHandle;

use super::bootstrap::{AgentSource, Build};
use super::ssh::Ssh;
use super::{Channel, Contact, Delivery, Link, NodeId, Refusal, RefusalKind, open, process};
use crate::job::{Component, Host};
use crate::model::host_list;
use crate::system;

const AT_ONCE: usize = 32;
/// A way that has failed for this many hosts, and worked for none, is not tried on the rest.
const HOPELESS: usize = 8;
/// On more nodes than this, one job step starts sooner than a login on each.
const SRUN_IS_FASTER: usize = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Via {
    /// Built-in ssh, then the system's ssh, then srun
    #[default]
    Auto,
    /// The built-in ssh client
    Ssh,
    /// One job step beside the job's own
    Srun,
    /// The command of --remote-shell
    Command,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Way {
    Local,
    Ssh,
    Command,
    Srun,
}

impl Way {
    /// In the order in which they are tried.
    pub const ALL: [Self; 4] = [Self::Local, Self::Ssh, Self::Command, Self::Srun];
}

impl fmt::Display for Way {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Local => "local",
            Self::Ssh => "ssh",
            Self::Command => "command",
            Self::Srun => "srun",
        })
    }
}

/// The user's choice of ways.
#[derive(Clone, Debug, Default)]
pub struct Route {
    pub via: Via,
    pub remote_shell: Option<Vec<String>>,
    /// `auto` may take the fastest way first, rather than the one that is best for a long session.
    pub hurry: bool,
}

/// Each way that was tried on a host, and why it failed.
pub type Refusals = Vec<(Way, Refusal)>;

#[derive(Default)]
pub struct Connected {
    pub links: Vec<(Way, Link)>,
    pub failures: BTreeMap<NodeId, Refusals>,
}

pub struct Connector {
    route: Route,
    pub build: Build,
    ssh: Ssh,
    contact: Arc<dyn Contact>,
    deliveries: mpsc::UnboundedSender<Delivery>,
    channels: Mutex<Vec<JoinHandle<()>>>,
}

type Attempt = (NodeId, Result<Link, Refusal>);

impl Connector {
    #[cfg(test)]
    pub fn deliveries(&self) -> mpsc::UnboundedSender<Delivery> {
        self.deliveries.clone()
    }

    pub fn new(
        route: Route,
        contact: Arc<dyn Contact>,
        deliveries: mpsc::UnboundedSender<Delivery>,
    ) -> std::io::Result<Self> {
        Ok(Self {
            route,
            build: Build::own()?,
            ssh: Ssh::new(contact.clone()),
            contact,
            deliveries,
            channels: Mutex::default(),
        })
    }

    /// The ways that `connect` would try, in order.
    pub fn ways(&self, host: &Host) -> Vec<Way> {
        match self.route.via {
            Via::Ssh => vec![Way::Ssh],
            Via::Command => vec![Way::Command],
            Via::Srun if host.job.is_some() || !is_here(host) => vec![Way::Srun],
            _ if is_here(host) => vec![Way::Local],
            _ if self.route.remote_shell.is_some() => vec![Way::Command],
            _ => [Way::Ssh, Way::Command].into_iter().chain(host.job.map(|_| Way::Srun)).collect(),
        }
    }

    pub async fn connect(&self, hosts: &[(NodeId, Host)]) -> Connected {
        let mut connected = Connected::default();
        connected.failures.extend(hosts.iter().map(|(node, _)| (*node, Vec::new())));
        let jobs: BTreeMap<NodeId, Component> =
            hosts.iter().filter_map(|(node, host)| Some((*node, host.job?))).collect();
        // Agents that a login has put into another of the user's jobs. They serve only if no other way does.
        let mut misplaced: Vec<(Way, Link)> = Vec::new();
        let mut order = Way::ALL;
        if self.route.hurry && hosts.len() > SRUN_IS_FASTER {
            order.sort_by_key(|&way| way != Way::Srun);
        }
        for way in order {
            let is_due = |(node, host): &&(NodeId, Host)| {
                let worth_trying = |refusals: &Refusals| {
                    way != Way::Command || refusals.iter().all(|(_, refusal)| refusal.kind == RefusalKind::Other)
                };
                self.ways(host).contains(&way) && connected.failures.get(node).is_some_and(worth_trying)
            };
            let due: Vec<&(NodeId, Host)> = hosts.iter().filter(is_due).collect();
            for (node, result) in self.try_way(way, &due).await {
                match result {
                    Ok(link) if way != Way::Local && is_in_other_job(&link, jobs.get(&node)) => {
                        let refusal = Refusal {
                            text: "the login is part of another job".to_owned(),
                            kind: RefusalKind::Unreachable,
                        };
                        connected.failures.entry(node).or_default().push((way, refusal));
                        misplaced.push((way, link));
                    }
                    Ok(link) => {
                        let earlier = connected.failures.remove(&node).unwrap_or_default();
                        let wrong_keys =
                            earlier.into_iter().filter(|(_, refusal)| refusal.kind == RefusalKind::WrongKey);
                        wrong_keys
                            .for_each(|(_, refusal)| self.contact.warn(format!("{refusal}. Using {way} instead")));
                        connected.links.push((way, link));
                    }
                    Err(refusal) => connected.failures.entry(node).or_default().push((way, refusal)),
                }
            }
        }
        misplaced.retain(|(_, link)| connected.failures.remove(&link.node).is_some());
        if let Some(job) = misplaced.first().and_then(|(_, link)| link.job) {
            let is_misplaced = |node: NodeId| misplaced.iter().any(|(_, link)| link.node == node);
            let names = hosts.iter().filter(|(node, _)| is_misplaced(*node)).map(|(_, host)| host.name.as_str());
            self.contact.warn(format!(
                "on {}, the login has become part of another job of yours ({job}), and pdbg will lose those nodes when \
                 that ends; --via srun avoids it",
                host_list::fold(names)
            ));
        }
        self.ssh.take_warning().into_iter().for_each(|warning| self.contact.warn(warning));
        connected.links.append(&mut misplaced);
        connected
    }

    pub async fn try_way(&self, way: Way, hosts: &[&(NodeId, Host)]) -> Vec<Attempt> {
        let report =
            |done: usize| self.contact.progress(format!("connecting by {way}: {done} of {} nodes", hosts.len()));
        if hosts.is_empty() {
            return Vec::new();
        }
        report(0);
        if way == Way::Srun {
            let mut jobs: IndexMap<Option<Component>, Vec<(NodeId, &str)>> = IndexMap::new();
            hosts.iter().for_each(|(node, host)| jobs.entry(host.job).or_default().push((*node, &host.name)));
            return join_all(jobs.iter().map(|(job, nodes)| self.by_srun(*job, nodes)))
                .await
                .into_iter()
                .flatten()
                .collect();
        }
        let turns = Semaphore::new(AT_ONCE);
        let mut each = FuturesUnordered::new();
        for (node, host) in hosts {
            each.push(async {
                let _turn = turns.acquire().await;
                self.to_one(way, *node, host).await
            });
        }
        let mut attempts: Vec<Attempt> = Vec::new();
        let mut reached = 0;
        while let Some(more) = each.next().await {
            reached += more.iter().filter(|(_, result)| result.is_ok()).count();
            attempts.extend(more);
            report(reached);
            if let (0, Some((_, Err(refusal)))) = (reached, attempts.get(HOPELESS)) {
                return hosts.iter().map(|(node, _)| (*node, Err(refusal.clone()))).collect();
            }
        }
        attempts
    }

    async fn by_srun(&self, job: Option<Component>, nodes: &[(NodeId, &str)]) -> Vec<Attempt> {
        let step = async |names: Vec<String>, source: AgentSource| match job {
            Some(job) => process::srun(job, &names, &self.build, source).await,
            None => Err(Refusal::new("srun reaches only the nodes of a Slurm job; name the job instead of --hosts")),
        };
        self.start_agents(nodes, step).await
    }

    async fn to_one(&self, way: Way, node: NodeId, host: &Host) -> Vec<Attempt> {
        let shell = async |_, source: AgentSource| {
            let mut channel = match way {
                Way::Local => return process::local(),
                // A passphrase is not worth asking for where srun needs none.
                Way::Ssh => {
                    self.ssh.shell(&network_name(host).await, self.route.via == Via::Ssh || host.job.is_none()).await?
                }
                _ => process::remote_shell(&self.remote_shell(), &network_name(host).await)?,
            };
            // A shell that has already failed says why in its output.
            let _ = channel.input.write_all(self.build.agent_script("0", source).as_bytes()).await;
            let _ = channel.input.flush().await;
            Ok(channel)
        };
        self.start_agents(&[(node, &host.name)], shell).await
    }

    fn remote_shell(&self) -> Vec<String> {
        const UNATTENDED_SSH: &[&str] =
            &["ssh", "-T", "-x", "-oBatchMode=yes", "-oConnectTimeout=5", "-oServerAliveInterval=10"];
        let default = if self.route.via == Via::Auto { UNATTENDED_SSH } else { &["ssh"] };
        self.route.remote_shell.clone().unwrap_or_else(|| default.iter().map(|&word| word.to_owned()).collect())
    }

    /// Opens a channel to the hosts of these names, and another for as long as that would help some of them.
    async fn start_agents<Opening: Future<Output = Result<Channel, Refusal>>>(
        &self,
        nodes: &[(NodeId, &str)],
        channel_to: impl Fn(Vec<String>, AgentSource) -> Opening,
    ) -> Vec<Attempt> {
        let (mut attempts, mut due, mut source) = (BTreeMap::new(), nodes.to_vec(), AgentSource::OwnPath);
        while !due.is_empty() {
            let channel = match channel_to(due.iter().map(|&(_, name)| name.to_owned()).collect(), source).await {
                Ok(channel) => channel,
                Err(refusal) => {
                    attempts.extend(due.iter().map(|&(node, _)| (node, Err(refusal.clone()))));
                    break;
                }
            };
            let opened = open(channel, &due, &self.build, self.deliveries.clone()).await;
            let _ = self.channels.lock().map(|mut channels| channels.push(opened.closed));
            attempts.extend(due.iter().map(|&(node, _)| (node, Err(opened.refusal.clone()))));
            attempts.extend(opened.links.into_iter().map(|link| (link.node, Ok(link))));
            due.retain(|(node, _)| opened.hindered.contains(node));
            if opened.needs_upload {
                source = AgentSource::Upload;
            }
        }
        attempts.into_iter().collect()
    }

    /// Waits for the processes behind channels whose links are all dropped.
    pub async fn wait_until_closed(&self) {
        let channels = self.channels.lock().map(|mut channels| std::mem::take(&mut *channels));
        join_all(channels.unwrap_or_default()).await;
    }
}

fn is_in_other_job(link: &Link, wanted: Option<&Component>) -> bool {
    link.job.zip(wanted).is_some_and(|(job, wanted)| wanted.numbers().all(|number| number != job))
}

fn is_here(host: &Host) -> bool {
    host.name == "localhost" || host.is_called(&system::host_name())
}

/// The name for ssh. Slurm's NodeName need not be one that the network knows.
async fn network_name(host: &Host) -> String {
    if !host.aliases.is_empty() {
        for name in host.aliases.iter().chain([&host.name]).filter(|name| name.parse::<std::net::IpAddr>().is_err()) {
            if tokio::net::lookup_host((name.as_str(), 22)).await.is_ok() {
                return name.clone();
            }
        }
    }
    host.aliases.last().unwrap_or(&host.name).clone()
}

/// Says which hosts were not reached and why, with hosts that failed alike folded together.
pub fn explain<'a>(failures: impl Iterator<Item = (&'a str, &'a Refusals)>) -> String {
    let mut alike: IndexMap<String, (Vec<&str>, String)> = IndexMap::new();
    for (host, refusals) in failures {
        let reasons: String = refusals.iter().map(|(way, refusal)| format!("\n  by {way}: {refusal}")).collect();
        alike.entry(reasons.replace(host, "")).or_insert_with(|| (Vec::new(), reasons)).0.push(host);
    }
    let each = alike
        .into_values()
        .take(4)
        .map(|(hosts, reasons)| format!("cannot reach {}{reasons}\n", host_list::fold(hosts)));
    each.collect::<String>() + "Try another way with --via; `pdbg doctor` checks them all."
}
