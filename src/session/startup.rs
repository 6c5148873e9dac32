//! What launching and attaching have in common: reach the nodes, find the ranks, take them.

use anyhow::{Result, anyhow, bail};
use itertools::Itertools;
use tokio::time::Instant;

use super::allocation::Allocation;
use super::core::Session;
use crate::job::Host;
use crate::job::slurm::Job;
use crate::model::{Activity, Cause, Event, JobSummary, Program, RankSet, State, Term, count, host_list};
use crate::transport::{self, Link, NodeId, Way};
use crate::wire::{AgentSettings, Query, Response, ToAgent, Token};

/// What each node found.
pub struct Found(pub Vec<(NodeId, Program)>);

impl Found {
    pub fn programs(&self) -> Vec<Program> {
        Program::merge(self.0.iter().map(|(_, program)| program.clone()))
    }
}

/// Starts agents on `hosts`. A host that cannot be reached becomes a node with refusals.
pub async fn connect(session: &mut Session, hosts: Vec<Host>, launch: Option<Token>) -> Result<()> {
    let hosts: Vec<(NodeId, Host)> = hosts.into_iter().map(|host| (session.fleet.add(host.clone()), host)).collect();
    let connector = session.connector.clone();
    let connected = session.pump_during(connector.connect(&hosts)).await?;
    enlist(session, connected.links, launch);
    for (node, refusals) in connected.failures {
        session.fleet.nodes[node].refusals = refusals;
    }
    Ok(())
}

/// Gives new agents their settings, and their nodes their links.
pub fn enlist(session: &mut Session, links: Vec<(Way, Link)>, launch: Option<Token>) {
    let options = &session.options;
    let settings = AgentSettings {
        gdb: gdb_candidates(options.gdb.as_deref()),
        gdb_variables: AgentSettings::GDB_VARIABLES
            .iter()
            .filter_map(|&name| Some((name.to_owned(), std::env::var_os(name)?)))
            .collect(),
        checks_memory: options.checks_memory,
        hang_after: options.hang_after,
        user_code: options.user_code.clone(),
        source_map: options.source_map.clone(),
        launch,
        records: options.records && launch.is_some(),
    };
    for (way, link) in links {
        link.send(&ToAgent::Configure(settings.clone()));
        let node = &mut session.fleet.nodes[link.node];
        (node.way, node.link) = (Some(way), Some(link));
    }
}

/// A login over ssh lacks the user's modules, so the gdb on their PATH here is tried first there.
fn gdb_candidates(chosen: Option<&str>) -> Vec<String> {
    let here = |name: &str| Some(std::path::absolute(which::which(name).ok()?).ok()?.to_string_lossy().into_owned());
    let name = chosen.unwrap_or("gdb");
    let others = [Some("/usr/bin/gdb".to_owned()), here("cuda-gdb")].into_iter().filter(|_| chosen.is_none());
    [here(name), Some(name.to_owned())].into_iter().chain(others).flatten().unique().collect()
}

/// Why nodes were not reached, if any of those that `matters` picks were not.
pub fn unreached(session: &Session, matters: impl Fn(&Host) -> bool) -> Option<String> {
    let nodes = session.fleet.nodes.iter().filter(|node| !node.refusals.is_empty() && matters(&node.host));
    let mut failures = nodes.map(|node| (node.host.name.as_str(), &node.refusals)).peekable();
    failures.peek().is_some().then(|| transport::explain(failures))
}

pub fn watch_allocation(session: &mut Session, job: Job) {
    session.allocation = Some(Allocation::watch(job, session.news.clone(), session.notices.clone()));
}

pub async fn find(session: &mut Session) -> Found {
    let id = session.fleet.send(|_, _| Some(Query::Find));
    let programs = |(node, response): (NodeId, Response)| match response {
        Response::Programs(programs) => programs.into_iter().map(|program| (node, program)).collect(),
        _ => Vec::new(),
    };
    Found(session.gather(id).await.responses.into_iter().flat_map(programs).collect())
}

/// The ranks on the nodes of a host list.
pub fn ranks_on(session: &Session, hosts: &str) -> Result<RankSet, String> {
    let nodes = &session.fleet.nodes;
    let mut ranks = RankSet::default();
    for name in host_list::expand(hosts)? {
        let node = nodes.iter().find(|node| node.host.is_called(&name));
        let known =
            || host_list::fold(nodes.iter().map(|node| node.host.name.as_str()).filter(|name| !name.is_empty()));
        ranks |= &node.ok_or_else(|| format!("the job has no host {name}; it runs on {}", known()))?.ranks;
    }
    Ok(ranks)
}

/// Makes `program` the session's, as far as `--ranks` says.
pub fn choose_ranks(session: &mut Session, found: Found, program: &Program) -> Result<()> {
    for (node, part) in found.0.into_iter().filter(|(_, part)| part.key == program.key) {
        // Two names may lead to one host, and a rank is taken only once.
        session.fleet.nodes[node].ranks = &part.ranks - &session.fleet.all;
        session.fleet.all |= &part.ranks;
    }
    if let Some(selector) = &session.options.ranks {
        let lookup = |term: &Term| match term {
            Term::Host(hosts) => ranks_on(session, hosts),
            _ => Err("only numbers, ranges, all and host:NAME mean something before the session starts".to_owned()),
        };
        let chosen = selector.evaluate(&program.ranks, lookup).map_err(|error| anyhow!("--ranks: {error}"))?;
        if chosen.is_empty() {
            bail!("--ranks leaves no rank; the job has {}", program.ranks.named());
        }
        session.fleet.nodes.iter_mut().for_each(|node| node.ranks = &node.ranks & &chosen);
        session.fleet.all = chosen;
    }
    session.in_container = program.in_container;
    (session.key, session.focus) = (program.key.clone(), session.fleet.all.clone());
    Ok(())
}

/// Takes `ranks`, with `observe` without stopping them, and waits until none is still on its way.
pub async fn take(session: &mut Session, ranks: &RankSet, observe: bool) -> Result<()> {
    let key = session.key.clone();
    let id = session.fleet.send(|_, node| Some(Query::Take { key: key.clone(), ranks: &node.ranks & ranks, observe }));
    let answers = session.gather(id).await;
    if let Some(why) = session.fleet.refusal(&answers) {
        bail!("{why}. Debug fewer ranks with --ranks, ask for more memory, or give --no-memory-check");
    }
    let (mut left, mut progress) = (ranks.len(), Instant::now());
    loop {
        let starting = session.fleet.ranks_where(|standing| standing.activity == Activity::Starting);
        let launcher_ended = session.launch.as_ref().is_some_and(|launch| launch.status.is_some());
        if session.is_cancelled() {
            bail!("interrupted while {} had not started", starting.named());
        }
        if starting.is_empty() || launcher_ended {
            break;
        }
        if std::mem::replace(&mut left, starting.len()) != left {
            progress = Instant::now();
        }
        session.tell_wait(format!("starting: {} of {} ready", ranks.len() - left, count(ranks.len(), "rank")));
        if !session.pump(Some(session.last_sign_since(progress) + session.start_patience())).await {
            bail!(stuck(session, &starting).await);
        }
    }

    let losses = session.fleet.standings.iter().filter(|(standing, _)| standing.state() == State::Lost);
    let losses: Vec<(RankSet, String)> = losses
        .filter_map(|(standing, ranks)| match &standing.situation.cause {
            Some(Cause::Other(why)) => {
                Some((ranks.clone(), format!("cannot debug {} on {}: {why}", ranks.named(), hosts_of(session, ranks))))
            }
            _ => None,
        })
        .collect();
    if session.fleet.in_state(State::Lost) == *ranks {
        bail!("{}", losses.iter().take(4).map(|(_, text)| text).join("\n"));
    }
    losses.into_iter().for_each(|(ranks, text)| session.notices.warn_of(ranks, text));
    Ok(())
}

async fn stuck(session: &mut Session, ranks: &RankSet) -> String {
    let key = session.key.clone();
    let id = session.fleet.send(|_, node| node.ranks.overlaps(ranks).then(|| Query::Processes { key: key.clone() }));
    let rows = session.gather(id).await.responses.into_iter().flat_map(|(_, response)| match response {
        Response::Processes(rows) => rows,
        _ => Vec::new(),
    });
    let programs = rows.filter(|row| ranks.contains(row.rank)).map(|row| row.program).unique().join(" and ");
    format!(
        "{} on {} did not reach the main program, and showed no sign of work in {programs} for {} seconds; \
         --timeout SECS allows longer",
        ranks.named(),
        hosts_of(session, ranks),
        session.start_patience().as_secs()
    )
}

fn hosts_of(session: &Session, ranks: &RankSet) -> String {
    let nodes = session.fleet.nodes.iter().filter(|node| node.ranks.overlaps(ranks));
    host_list::fold(nodes.map(|node| node.host.name.as_str()))
}

pub fn announce(session: &mut Session, program: &Program) {
    let ways = session.fleet.nodes.iter().filter(|node| !node.ranks.is_empty()).filter_map(|node| node.way);
    let job = JobSummary {
        slurm_id: session.allocation.as_ref().map(|allocation| allocation.id.clone()),
        program: program.name.clone(),
        size: program.world_size(),
        hosts: hosts_of(session, &session.fleet.all),
        via: ways.sorted().dedup().join(","),
        launched: session.launch.is_some(),
        is_saved: false,
    };
    (session.job, session.hosts) = (Some(job.clone()), session.fleet.hosts().into());
    session.notices.event(Event::Ready(job));

    let blind = session.fleet.ranks_where(|standing| {
        let frames = &standing.situation.stack.frames;
        standing.state() == State::Stopped && frames.iter().all(|frame| frame.line.is_none())
    });
    if !blind.is_empty() {
        let text = match &session.options.user_code[..] {
            [] => format!(
                "{} has no debug information here, so there are no lines or variables; compile it with -g",
                program.name
            ),
            globs => format!(
                "no source file on the stack matches --user-code {}, or it was compiled without -g",
                globs.join(" ")
            ),
        };
        session.notices.warn_of(blind, text);
    }
}
