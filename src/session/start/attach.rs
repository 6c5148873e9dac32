//! Finds the job that the user means, and never guesses.

use anyhow::{Result, bail};
use itertools::Itertools;

use super::steps;
use crate::job::Host;
use crate::job::slurm::{self, Job, JobId};
use crate::model::{Program, RankSet, count, host_list};
use crate::session::handle::Question;
use crate::session::options::JobChoice;
use crate::session::state::Session;
use crate::system;
use crate::transport::Contact;

pub async fn attach(session: &mut Session, choice: JobChoice) -> Result<()> {
    let name = choice.name.as_deref();
    let (found, programs, searched) = match (choice.hosts, choice.job.or_else(JobId::current)) {
        (Some(names), _) => search_hosts(session, names).await?,
        (None, Some(id)) => search_job(session, &id).await?,
        (None, None) => match search_hosts(session, vec![system::host_name()]).await? {
            (_, programs, _) if !programs.iter().any(|program| is_named(program, name)) && slurm::is_installed() => {
                session.nodes.ids().for_each(|node| session.nodes.unlink(node));
                let id = pick_job(session).await?;
                search_job(session, &id).await?
            }
            here => here,
        },
    };
    let program = pick_program(session, programs, name, &searched).await?;
    let parts = found.0.iter().filter(|(_, part)| part.key == program.key);
    let is_whole = session.job.slurm_id().is_some()
        || parts.filter_map(|(_, part)| part.local_size).sum::<u32>() == program.world_size();
    steps::choose_ranks(session, found, &program)?;
    let missing = &RankSet::below(program.world_size()) - &program.ranks;
    if is_whole && steps::unreached(session, |_| true).is_none() {
        session.ranks.note_gone(missing.clone());
    }
    if !session.source.is_observed() {
        steps::take(session, &session.selection.focus().clone(), false).await?;
    }
    steps::announce(session, &program);
    if !missing.is_empty() {
        let text =
            format!("{} not found {searched}: exited already, not started yet, or on another host", missing.named());
        session.notices.warn_of(missing, text);
    }
    Ok(())
}

/// What the nodes found, the programs among it that may be meant, and where the search went.
type Search = (steps::Found, Vec<Program>, String);

async fn search(session: &mut Session, hosts: Vec<Host>, searched: String) -> Result<Search> {
    steps::connect(session, hosts, None).await?;
    if let Some(text) = steps::unreached(session, |_| true) {
        if !session.nodes.is_any_linked() {
            bail!(text);
        }
        session.notices.warn(text);
    }
    let found = steps::find(session).await;
    let programs = found.programs();
    Ok((found, programs, searched))
}

async fn search_hosts(session: &mut Session, names: Vec<String>) -> Result<Search> {
    let searched = format!("on {}", host_list::fold(names.iter().map(String::as_str)));
    search(session, names.into_iter().map(Host::named).collect(), searched).await
}

async fn search_job(session: &mut Session, id: &JobId) -> Result<Search> {
    session.notices.progress(format!("asking Slurm about job {id}"));
    let mut jobs = session.pump_during(slurm::running(id)).await??;
    if jobs.iter().any(|job| job.id != id.job && job.id.contains('_')) && jobs.len() > 1 {
        let prompt = format!("job {id} is an array; name one of its tasks");
        jobs = vec![jobs.swap_remove(pick(session, prompt, jobs.iter().map(describe_job).collect()).await?)];
    }
    let mut hosts = Vec::new();
    for job in &jobs {
        hosts.extend(session.pump_during(job.hosts()).await??);
    }
    let hosts = hosts.into_iter().unique_by(|host| host.name.clone()).collect();
    let (found, mut programs, searched) = search(session, hosts, format!("in job {id}")).await?;
    programs.retain(|program| {
        program
            .steps
            .iter()
            .any(|step| jobs.iter().any(|job| job.component().numbers().contains(&step.job)) && id.covers(step))
    });
    session.job.watch_allocation(jobs.swap_remove(0));
    Ok((found, programs, searched))
}

fn describe_job(job: &Job) -> String {
    format!("{:<10} {:<20} {}", job.id, job.name, job.nodes)
}

async fn pick_job(session: &mut Session) -> Result<JobId> {
    const NOTHING: &str = "no ranks of yours run on this machine";
    let jobs = session.pump_during(slurm::own_jobs()).await?.map_err(|error| error.context(NOTHING))?;
    let (running, others): (Vec<Job>, Vec<Job>) = jobs.into_iter().partition(Job::is_running);
    if running.is_empty() {
        let others = others.iter().take(5).map(|job| format!("; job {} {}", job.id, job.condition())).join("");
        bail!(
            "{NOTHING}, and you have no running Slurm job{others}. Start one with `pdbg run`, or name the nodes with --hosts"
        );
    }
    let index =
        pick(session, "name one of your Slurm jobs".to_owned(), running.iter().map(describe_job).collect()).await?;
    running[index].choose_cluster();
    running[index].id.parse().map_err(anyhow::Error::msg)
}

fn is_named(program: &Program, name: Option<&str>) -> bool {
    name.is_none_or(|name| program.command_lines.iter().any(|line| line.contains(name)))
}

fn describe_program(program: &Program) -> String {
    let step = program.steps.iter().find_map(|step| Some(format!("{}.{}  ", step.job, step.step?))).unwrap_or_default();
    format!("{step}{}  {:.100}", count(program.ranks.len(), "rank"), program.command_lines.join(" : "))
}

async fn pick_program(session: &mut Session, all: Vec<Program>, name: Option<&str>, searched: &str) -> Result<Program> {
    let (mut programs, others): (Vec<Program>, Vec<Program>) =
        all.into_iter().partition(|program| is_named(program, name));
    // An interactive shell or a monitor is a job step too, but not what an MPI user means.
    if programs.iter().any(|program| program.uses_mpi) {
        programs.retain(|program| program.uses_mpi);
    }
    let index = match (programs.len(), name) {
        (0, Some(name)) if !others.is_empty() => {
            bail!(
                "no rank {searched} has '{name}' in its command line. There are:\n  {}",
                others.iter().map(describe_program).join("\n  ")
            )
        }
        (0, _) => {
            bail!("no ranks of yours run {searched}; start the program with srun or mpirun first, or use `pdbg run`")
        }
        (1, _) => 0,
        _ => {
            let prompt =
                format!("several parallel programs run {searched}; choose one by JOB.STEP or with --name TEXT");
            pick(session, prompt, programs.iter().map(describe_program).collect()).await?
        }
    };
    Ok(programs.swap_remove(index))
}

/// The index of the user's choice. Where nobody can be asked, the error lists the choices.
async fn pick(session: &mut Session, prompt: String, choices: Vec<String>) -> Result<usize> {
    let answer = session.notices.ask(Question::Choose(choices.clone()));
    match session.pump_during(answer).await?.and_then(|answer| answer.parse().ok()) {
        Some(index) if index < choices.len() => Ok(index),
        _ => bail!("{prompt}:\n  {}", choices.join("\n  ")),
    }
}
