//! `pdbg doctor`: tries what a session would need, one thing at a time, and stops no rank.

use anyhow::Result;
use indexmap::IndexMap;
use itertools::Itertools;

use super::steps;
use crate::job::slurm::{self, JobId};
use crate::job::{Component, Host};
use crate::model::{Body, Check, Health, Reply, count, host_list};
use crate::session::asking::ask_nodes;
use crate::session::options::{JobChoice, Options};
use crate::session::state::Session;
use crate::system;
use crate::transport::{NodeId, Way};
use crate::wire::Leaving;
use crate::wire::node_requests::Examine;

pub async fn examine(choice: JobChoice, options: Options) -> Result<Reply> {
    let (mut session, _handle) = Session::new(options)?;
    let mut checks = vec![launchers(), slurm_answers().await];
    match hosts(choice).await {
        Ok(hosts) => checks.extend(nodes(&mut session, hosts).await),
        Err(error) => checks.push(Check::faulty(
            Health::Failed,
            "job",
            format!("{error:#}"),
            "name a running job of yours, or none",
        )),
    }
    session.leave(Leaving::Release).await;
    let failed = checks.iter().filter(|check| check.health == Health::Failed).count();
    let error = (failed > 0).then(|| format!("{} failed", count(failed as u64, "check")));
    Ok(Reply { command: "doctor".to_owned(), error, body: Body::Checks(checks), skipped: Vec::new() })
}

fn launchers() -> Check {
    let names =
        ["srun", "mpirun", "mpiexec", "mpirun.openmpi", "mpiexec.mpich", "flux", "ibrun", "aprun", "jsrun", "lrun"];
    match names.iter().filter_map(|name| which::which(name).ok()).map(|path| path.display().to_string()).join(", ") {
        none if none.is_empty() => Check::faulty(
            Health::Warning,
            "launchers",
            "no srun, mpirun or mpiexec is on PATH",
            "for `pdbg run`, load your MPI's module",
        ),
        found => Check::passed("launchers", found),
    }
}

async fn slurm_answers() -> Check {
    if !slurm::is_installed() {
        return Check::passed("Slurm", "not installed; pdbg works on this machine, and on others with --hosts");
    }
    match slurm::own_jobs().await {
        Ok(jobs) => Check::passed("Slurm", format!("answers; you have {}", count(jobs.len() as u64, "job"))),
        Err(error) => Check::faulty(
            Health::Warning,
            "Slurm",
            format!("{error:#}"),
            "ask the administrator, or name the nodes with --hosts",
        ),
    }
}

async fn hosts(choice: JobChoice) -> Result<Vec<Host>> {
    let mut hosts: Vec<Host> = choice.hosts.into_iter().flatten().map(Host::named).collect();
    match choice.job.or_else(JobId::current) {
        _ if !hosts.is_empty() => {}
        None => hosts.push(Host::named(system::host_name())),
        Some(id) => {
            for job in slurm::running(&id).await? {
                hosts.extend(job.hosts().await?);
            }
        }
    }
    Ok(hosts)
}

fn way_remedy(way: Way) -> &'static str {
    match way {
        Way::Local => "check that this machine can start processes",
        Way::Ssh | Way::Command => "make `ssh NODE true` work without a question, or use --via srun",
        Way::Srun => "check that `srun --jobid JOB --overlap true` works, or use --via ssh",
    }
}

/// Tries every way to every node, then has each node that was reached examine itself.
async fn nodes(session: &mut Session, hosts: Vec<Host>) -> Vec<Check> {
    let jobs: Vec<u64> = hosts.iter().filter_map(|host| host.job).flat_map(Component::numbers).unique().collect();
    let hosts: Vec<(NodeId, Host)> = hosts.into_iter().map(|host| (session.nodes.add(host.clone()), host)).collect();
    let connector = session.connector.clone();
    let mut findings: Vec<(NodeId, Check)> = Vec::new();
    for way in Way::ALL {
        let due: Vec<&(NodeId, Host)> = hosts.iter().filter(|(_, host)| connector.ways(host).contains(&way)).collect();
        let name = format!("way by {way}");
        let attempts = connector.try_way(way, &due).await;
        let mut links = Vec::new();
        for (node, result) in attempts {
            findings.push(match result {
                Ok(link) => {
                    links.push((way, link));
                    (node, Check::passed(&name, "works"))
                }
                Err(refusal) => (node, Check::faulty(Health::Warning, &name, refusal.text, way_remedy(way))),
            });
        }
        // One agent a node is asked; any second one ends when its link is dropped.
        links.retain(|(_, link)| !session.nodes[link.node].is_linked());
        steps::enlist(session, links, None);
    }
    for (node, check) in &mut findings {
        if !session.nodes[*node].is_linked() {
            check.health = Health::Failed;
        }
    }
    for (node, checks) in ask_nodes(session, Examine { jobs }, |_| true).await.answers {
        findings.extend(checks.into_iter().map(|check| (node, check)));
    }
    let mut alike: IndexMap<Check, Vec<&str>> = IndexMap::new();
    for (node, check) in findings {
        alike.entry(check).or_default().push(&hosts[node].1.name);
    }
    alike.into_iter().map(|(check, hosts)| Check { hosts: Some(host_list::fold(hosts)), ..check }).collect()
}
