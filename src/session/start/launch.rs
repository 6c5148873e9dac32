//! Starts a job with a shim before each rank, and brings every rank to its main program.

use std::fs::File;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use itertools::Itertools;
use nix::unistd::Pid;
use tokio::time::Instant;

use super::steps::{self, Found};
use crate::job::slurm::{self, JobId, NewJob};
use crate::job::{Host, LaunchLine, Launcher};
use crate::model::{Program, RankSet, State, count, host_list};
use crate::session::asking;
use crate::session::options::LaunchRequest;
use crate::session::state::Session;
use crate::session::supervisor::Supervisor;
use crate::system;
use crate::transport::Contact;
use crate::wire::Token;

/// How long nodes that cannot be reached are passed over while no shim has spoken.
const UNREACHED_PATIENCE: Duration = Duration::from_secs(5);
/// A launcher that does not tell the size has started every rank when none has come for this long.
const LAST_RANK: Duration = Duration::from_secs(3);
const LOOK_AGAIN: Duration = Duration::from_millis(250);

/// A launch of which all that can be checked beforehand is in order.
pub struct Plan {
    request: LaunchRequest,
    line: LaunchLine,
    input: Option<File>,
}

pub async fn plan(request: LaunchRequest) -> Result<Plan> {
    let words = request.words.clone();
    let mut line = match LaunchLine::launcher_index(&words) {
        Some(_) => LaunchLine::parse(words)?,
        None => LaunchLine::for_program(request.ranks, words).await?,
    };
    line.environment.extend(request.environment.iter().cloned());
    let open =
        |path: &std::path::Path| File::open(path).with_context(|| format!("--stdin: cannot read {}", path.display()));
    Ok(Plan { input: request.input.as_deref().map(open).transpose()?, request, line })
}

pub async fn launch(session: &mut Session, Plan { request, line, input }: Plan) -> Result<()> {
    let token = Token::random();
    request.ranks.map_or(Ok(()), |size| session.traces.check_size(size)).map_err(anyhow::Error::msg)?;
    let mut flags: Vec<String> = (!session.options.records).then(|| "--no-record".to_owned()).into_iter().collect();
    if let Some(checks) = session.options.checks {
        flags.push(format!("--check={checks}"));
        flags.extend(session.options.user_code.iter().map(|pattern| format!("--user-code={pattern}")));
    }
    let shim = session.connector.build.shim_words(token, !line.redirects_output(), &flags);
    line.cluster().into_iter().for_each(|name| slurm::choose_cluster(&name));
    let own_job = match line.allocates(JobId::current().is_some()) {
        true => Some(session.pump_during(NewJob::expect()).await?),
        false => None,
    };
    let (launcher, output) = Launcher::spawn(&line, &shim, token, input)?;
    let mut launch = Launch {
        token,
        pid: launcher.pid,
        name: line.launcher_name(),
        own_job,
        queue: None,
        program: None,
        speakers: Vec::new(),
    };
    session.job.supervise(request.clone(), launcher, output);
    session.notices.progress(format!("starting {}", launch.name));

    let result = launch.bring_up(session, &line).await;
    result.map_err(|error| launch.explain(session, &error, request.ranks))
}

struct Launch {
    token: Token,
    /// The launcher's.
    pid: u32,
    name: String,
    /// The launch asks Slurm for a job of its own, which is not known yet.
    own_job: Option<NewJob>,
    /// What Slurm last said of that job.
    queue: Option<String>,
    /// The shims that were found so far.
    program: Option<Program>,
    /// The hosts on which shims have spoken.
    speakers: Vec<String>,
}

impl Launch {
    async fn bring_up(&mut self, session: &mut Session, line: &LaunchLine) -> Result<()> {
        match JobId::current().filter(|_| self.own_job.is_none()) {
            Some(id) => {
                for job in session.pump_during(slurm::running(&id)).await?? {
                    self.join(session, job).await?;
                }
            }
            None if self.own_job.is_none() && line.redirects_output() => session.job.note_shim(system::host_name()),
            None => {}
        }
        let (found, program) = self.find_shims(session).await?;
        steps::choose_ranks(session, found, &program)?;
        asking::announce_memory_limit(session).await;
        steps::take(session, &session.selection.focus().clone(), false).await?;
        let ended = session.ranks.in_state(State::Exited);
        if !ended.is_empty() || session.job.launcher_has_ended() {
            // The reason is usually in output that is still on its way.
            session.pump_while(Instant::now() + Duration::from_secs(2), |session| session.job.launcher_runs()).await;
            let never = session.ranks.all() - &session.ranks.in_state(State::Stopped);
            bail!("{} ended before the main program started", never.named());
        }
        steps::announce(session, &program);
        Ok(())
    }

    /// Starts agents on the job's nodes.
    async fn join(&mut self, session: &mut Session, job: slurm::Job) -> Result<()> {
        let hosts = session.pump_during(job.hosts()).await??;
        session.job.watch_allocation(job);
        steps::connect(session, hosts, Some(self.token)).await
    }

    async fn ask_queue(&mut self, session: &mut Session) -> Result<()> {
        self.queue = None;
        let Some(own_job) = &self.own_job else { return Ok(()) };
        match session.pump_during(own_job.find(self.pid)).await? {
            Some(job) if job.is_running() => {
                self.own_job = None;
                self.join(session, job).await?;
            }
            Some(job) if job.is_queued() => {
                self.queue = Some(format!("job {} is waiting in the Slurm queue ({})", job.id, job.reason))
            }
            _ => {}
        }
        Ok(())
    }

    /// Reaches the hosts on which shims have spoken and no agent was tried.
    async fn follow_speakers(&mut self, session: &mut Session) -> Result<()> {
        let names: Vec<String> = session.job.take_shim_hosts().into_iter().unique().collect();
        let is_new = |name: &&String| !session.nodes.iter().any(|node| node.host.is_called(name));
        let new = names.iter().filter(is_new).filter(|name| host_list::expand(name).is_ok());
        let new: Vec<Host> = new.cloned().map(Host::named).collect();
        self.speakers.extend(names);
        steps::connect(session, new, Some(self.token)).await
    }

    async fn find_shims(&mut self, session: &mut Session) -> Result<(Found, Program)> {
        let started = Instant::now();
        let (mut last_progress, mut next_queue_check) = (started, started + Duration::from_secs(1));
        loop {
            if self.own_job.is_some() && (session.job.has_shim_hosts() || Instant::now() >= next_queue_check) {
                self.ask_queue(session).await?;
                next_queue_check =
                    Instant::now() + (started.elapsed() / 4).clamp(Duration::from_secs(1), Duration::from_secs(30));
            }
            self.follow_speakers(session).await?;
            let nobody_reached = !session.nodes.is_any_linked();
            let matters = |host: &Host| {
                self.speakers.iter().any(|name| host.is_called(name))
                    || (nobody_reached && started.elapsed() > UNREACHED_PATIENCE)
            };
            if let Some(text) = steps::unreached(session, matters) {
                bail!(text);
            }

            let found = steps::find(session).await;
            let before = self.found();
            self.program = found.programs().pop();
            if let Some(program) = self.program.take_if(|program| program.size == Some(program.ranks.len() as u32)) {
                return Ok((found, program));
            }
            let family = system::with_descendants(Pid::from_raw(self.pid.cast_signed()));
            let wait = family.into_iter().find_map(system::file_wait).map(|wait| format!("{} {wait}", self.name));
            if self.found() > before || self.queue.is_some() || wait.is_some() {
                last_progress = Instant::now();
            }
            last_progress = session.nodes.last_sign_since(last_progress);
            if let Some(program) =
                self.program.take_if(|program| program.size.is_none() && last_progress.elapsed() > LAST_RANK)
            {
                return Ok((found, program));
            }
            self.check_progress(session, last_progress, wait)?;
            session.pump_while(Instant::now() + LOOK_AGAIN, |session| !session.job.has_shim_hosts()).await;
        }
    }

    fn found(&self) -> u64 {
        self.program.as_ref().map_or(0, |program| program.ranks.len())
    }

    fn check_progress(&self, session: &Session, last_progress: Instant, wait: Option<String>) -> Result<()> {
        let launch = session.job.launcher().context("there is no launcher")?;
        let patience = session.start_patience();
        match launch.status {
            _ if session.is_cancelled() => bail!("interrupted"),
            Some(status) => bail!("{} ended with status {status}", self.name),
            None if last_progress.elapsed() > patience => {
                bail!("{} started no rank for {} seconds; --timeout SECS allows longer", self.name, patience.as_secs())
            }
            None => {}
        }
        let said = launch.last_words().pop().map(|line| format!(" ({line})")).unwrap_or_default();
        let waiting = format!("waiting for {}: {} started{said}", self.name, count(self.found(), "rank"));
        session.tell_wait(self.queue.clone().or(wait).unwrap_or(waiting));
        Ok(())
    }

    fn explain(&self, session: &Session, error: &anyhow::Error, asked: Option<u32>) -> anyhow::Error {
        let size = self.program.as_ref().map(Program::world_size).or(asked);
        let started = self.program.as_ref().map(|program| program.ranks.clone()).unwrap_or_default();
        let never = match size.map(|size| &RankSet::below(size) - &started) {
            _ if !session.ranks.all().is_empty() => String::new(),
            Some(never) => format!("\n{} never started.", never.named()),
            None => "\nNo rank started.".to_owned(),
        };
        let words = session.job.launcher().map(Supervisor::last_words).unwrap_or_default();
        let said =
            if words.is_empty() { String::new() } else { format!("\n{} said:\n  {}", self.name, words.join("\n  ")) };
        anyhow!("the launch failed: {error:#}{never}{said}")
    }
}
