//! What launching and attaching have in common: reach the nodes, find the ranks, take them.

use anyhow::{Result, anyhow, bail};
use itertools::Itertools;
use tokio::time::Instant;

use crate::job::Host;
use crate::model::{Activity, Cause, JobSummary, Program, RankSet, State, Term, count};
use crate::session::asking::ask_nodes;
use crate::session::ranks::Ranks;
use crate::session::state::Session;
use crate::transport::{self, Link, NodeId, Way};
use crate::wire::node_requests::{Find, Processes, Take};
use crate::wire::{AgentSettings, ToAgent, Token};

/// What each node found.
pub struct Found(pub Vec<(NodeId, Program)>);

impl Found {
    pub fn programs(&self) -> Vec<Program> {
        Program::merge(self.0.iter().map(|(_, program)| program.clone()))
    }
}

/// Starts agents on `hosts`. A host that cannot be reached becomes a node with refusals.
pub async fn connect(session: &mut Session, hosts: Vec<Host>, launch: Option<Token>) -> Result<()> {
    let hosts: Vec<(NodeId, Host)> = hosts.into_iter().map(|host| (session.nodes.add(host.clone()), host)).collect();
    let connector = session.connector.clone();
    let connected = session.pump_during(connector.connect(&hosts)).await?;
    enlist(session, connected.links, launch);
    for (node, refusals) in connected.failures {
        session.nodes.note_unreached(node, refusals);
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
        is_unattended: options.unattended,
        defers_gdb: options.defers_gdb,
        records: options.records && launch.is_some(),
    };
    Link::send_to_all(links.iter().map(|(_, link)| link), &ToAgent::Configure(settings));
    for (way, link) in links {
        session.nodes.link(way, link);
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
    let nodes = session.nodes.iter().filter(|node| !node.refusals.is_empty() && matters(&node.host));
    let mut failures = nodes.map(|node| (node.host.name.as_str(), &node.refusals)).peekable();
    failures.peek().is_some().then(|| transport::explain(failures))
}

pub async fn find(session: &mut Session) -> Found {
    let found = ask_nodes(session, Find {}, |_| true).await.answers;
    Found(
        found
            .into_iter()
            .flat_map(|(node, programs)| programs.into_iter().map(move |program| (node, program)))
            .collect(),
    )
}

/// Makes `program` the session's, as far as `--ranks` says.
pub fn choose_ranks(session: &mut Session, found: Found, program: &Program) -> Result<()> {
    let mut all = RankSet::default();
    session.nodes.assign(found.0.into_iter().filter(|(_, part)| part.key == program.key).map(|(node, part)| {
        // Two names may lead to one host, and a rank is taken only once.
        let own = &part.ranks - &all;
        all |= &part.ranks;
        (node, own)
    }));
    if let Some(selector) = &session.options.ranks {
        let lookup = |term: &Term| match term {
            Term::Host(hosts) => session.nodes.ranks_on(hosts),
            _ => Err("only numbers, ranges, all and host:NAME mean something before the session starts".to_owned()),
        };
        let chosen = selector.evaluate(&program.ranks, lookup).map_err(|error| anyhow!("--ranks: {error}"))?;
        if chosen.is_empty() {
            bail!("--ranks leaves no rank; the job has {}", program.ranks.named());
        }
        session
            .nodes
            .assign(session.nodes.ids().map(|node| (node, &session.nodes[node].ranks & &chosen)).collect_vec());
        all = chosen;
    }
    session.job.choose(program);
    session.selection.set_focus(all.clone());
    session.ranks = Ranks::of(all);
    Ok(())
}

/// Takes `ranks`, with `observe` without stopping them, and waits until none is still on its way.
pub async fn take(session: &mut Session, ranks: &RankSet, observe: bool) -> Result<()> {
    let key = session.job.key();
    let answers = ask_nodes(session, Take { key, ranks: ranks & session.ranks.all(), observe }, |_| true).await;
    if let Some(why) = session.nodes.refusal(&answers) {
        bail!("{why}. Debug fewer ranks with --ranks, ask for more memory, or give --no-memory-check");
    }
    let (mut left, mut progress) = (ranks.len(), Instant::now());
    loop {
        let starting = session.ranks.matching(|status| status.activity == Activity::Starting);
        let launcher_ended = session.job.launcher_has_ended();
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
        if !session.pump(Some(session.nodes.last_sign_since(progress) + session.start_patience())).await {
            bail!(stuck(session, &starting).await);
        }
    }

    let losses = session.ranks.statuses().iter().filter(|(status, _)| status.state() == State::Lost);
    let losses: Vec<(RankSet, String)> = losses
        .filter_map(|(status, ranks)| match &status.place.cause {
            Some(Cause::Other(why)) => Some((
                ranks.clone(),
                format!("cannot debug {} on {}: {why}", ranks.named(), session.nodes.hosts_of(ranks)),
            )),
            _ => None,
        })
        .collect();
    if session.ranks.in_state(State::Lost) == *ranks {
        bail!("{}", losses.iter().take(4).map(|(_, text)| text).join("\n"));
    }
    losses.into_iter().for_each(|(ranks, text)| session.notices.warn_of(ranks, text));
    Ok(())
}

async fn stuck(session: &mut Session, ranks: &RankSet) -> String {
    let key = session.job.key();
    let replies = ask_nodes(session, Processes { key }, |node| node.ranks.overlaps(ranks)).await;
    let rows = replies.answers.into_iter().flat_map(|(_, rows)| rows);
    let programs = rows.filter(|row| ranks.contains(row.rank)).map(|row| row.program).unique().join(" and ");
    format!(
        "{} on {} did not reach the main program, and showed no sign of work in {programs} for {} seconds; \
         --timeout SECS allows longer",
        ranks.named(),
        session.nodes.hosts_of(ranks),
        session.start_patience().as_secs()
    )
}

pub fn announce(session: &mut Session, program: &Program) {
    let ways = session.nodes.iter().filter(|node| !node.ranks.is_empty()).filter_map(|node| node.way);
    let job = JobSummary {
        slurm_id: session.job.slurm_id(),
        program: program.name.clone(),
        size: program.world_size(),
        hosts: session.nodes.hosts_of(session.ranks.all()),
        via: ways.sorted().dedup().join(","),
        launched: session.job.launcher().is_some(),
        saved_as: None,
    };
    session.job.announce(job);
    if let Some(text) = &program.unread_python {
        return session.notices.warn_of(RankSet::default(), text.clone());
    }
    let blind = session.ranks.matching(|status| {
        let frames = &status.place.stack.frames;
        status.state() == State::Stopped && frames.iter().all(|frame| frame.line.is_none()) && !program.is_python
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
