//! Asks Slurm about jobs and their nodes.

use std::collections::HashMap;
use std::fmt;
use std::process::Stdio;
use std::str::FromStr;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use tokio::process::Command;

use super::{Component, Host};
use crate::model::{MemoryGrant, SlurmStep, host_list};

const PATIENCE: Duration = Duration::from_secs(20);

pub const CLUSTERS_VARIABLE: &str = "SLURM_CLUSTERS";

/// The cluster that is meant, once `-M`, a launch line or a job has settled that.
static CLUSTER: Mutex<Option<String>> = Mutex::new(None);

pub fn choose_cluster(name: &str) {
    *CLUSTER.lock().unwrap_or_else(PoisonError::into_inner) = Some(name.to_owned());
}

/// One name, a list of them, or `all`. `None` at a site with one cluster.
pub fn clusters() -> Option<String> {
    let chosen = CLUSTER.lock().unwrap_or_else(PoisonError::into_inner).clone();
    chosen.or_else(|| std::env::var(CLUSTERS_VARIABLE).ok()).filter(|names| !names.is_empty())
}

/// `123`, `123_7` or `123+1`, and perhaps a step: `123.4`.
#[derive(Clone, Debug, PartialEq)]
pub struct JobId {
    pub job: String,
    /// `Some(None)` is the batch script itself.
    step: Option<Option<u32>>,
}

impl JobId {
    /// The allocation that pdbg runs in.
    pub fn current() -> Option<Self> {
        std::env::var("SLURM_JOB_ID").ok()?.parse().ok()
    }

    pub fn covers(&self, step: &SlurmStep) -> bool {
        self.step.is_none_or(|wanted| wanted == step.step)
    }
}

impl FromStr for JobId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bad = || {
            "a Slurm job looks like 123, 123.4, 123_7 or 123+1; for hosts without Slurm use --hosts, and for cores or dumps `pdbg open`".to_owned()
        };
        let (job, step) = text.trim().split_once('.').map_or((text.trim(), None), |(job, step)| (job, Some(step)));
        let is_number =
            |digits: &str| digits.bytes().all(|byte| byte.is_ascii_digit()) && digits.parse::<u32>().is_ok();
        if !job.splitn(2, ['_', '+']).all(is_number) {
            return Err(bad());
        }
        let step = match step {
            None => None,
            Some(step) if step.eq_ignore_ascii_case("batch") => Some(None),
            Some(step) => Some(Some(step.parse().map_err(|_| bad())?)),
        };
        Ok(Self { job: job.to_owned(), step })
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.step {
            None => f.write_str(&self.job),
            Some(None) => write!(f, "{}.batch", self.job),
            Some(Some(step)) => write!(f, "{}.{step}", self.job),
        }
    }
}

/// One row of `squeue`.
#[derive(Clone, Debug)]
pub struct Job {
    number: u64,
    /// As users know it: `123_7`.
    pub id: String,
    pub state: String,
    pub nodes: String,
    pub time_left: Option<Duration>,
    pub reason: String,
    pub name: String,
    user: String,
    uid: u32,
    /// The host and session of the `salloc` or `srun` that asked for it.
    origin: (String, u32),
    pub cluster: String,
}

impl Job {
    const FIELDS: &str = "JobID:0|,JobArrayID:0|,State:0|,NodeList:0|,TimeLeft:0|,Reason:0|,UserName:0|,UserID:0|,AllocNodes:0|,AllocSID:0|,Cluster:0|,Name:0";

    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.splitn(12, '|').map(str::trim);
        let mut next = || fields.next().map(str::to_owned);
        Some(Self {
            number: next()?.parse().ok()?,
            id: next()?,
            state: next()?,
            nodes: next()?,
            time_left: parse_duration(&next()?),
            reason: next()?,
            user: next()?,
            uid: next()?.parse().ok()?,
            origin: (next()?, next()?.parse().unwrap_or(0)),
            cluster: next()?,
            name: next()?,
        })
    }

    /// Of several clusters, all later questions go to this job's.
    pub fn choose_cluster(&self) {
        if clusters().is_some() {
            choose_cluster(&self.cluster);
        }
    }

    pub fn is_running(&self) -> bool {
        self.state == "RUNNING"
    }

    pub fn is_queued(&self) -> bool {
        ["PENDING", "CONFIGURING"].contains(&self.state.as_str())
    }

    /// What has become of a job that is not running, to follow its name in a sentence.
    pub fn condition(&self) -> String {
        match self.state.as_str() {
            _ if self.is_queued() => format!("is still pending in the Slurm queue ({})", self.reason),
            _ if self.state == "TIMEOUT" || self.reason == "TimeLimit" => "ran out of time".to_owned(),
            "CANCELLED" => "was cancelled".to_owned(),
            // Until the job's processes are gone, Slurm does not tell the two apart.
            "COMPLETING" if self.reason == "None" => "was cancelled, or its script has finished".to_owned(),
            "SUSPENDED" | "STOPPED" => "is suspended".to_owned(),
            state => format!("has finished ({state})"),
        }
    }

    pub fn has_ended(&self) -> bool {
        !self.is_running()
            && !self.is_queued()
            && !["SUSPENDED", "STOPPED", "RESIZING", "SIGNALING"].contains(&self.state.as_str())
    }

    pub fn component(&self) -> Component {
        let group = self.id.split_once('+').and_then(|(leader, group)| leader.parse().ok().zip(group.parse().ok()));
        Component { number: self.number, group }
    }

    pub async fn hosts(&self) -> Result<Vec<Host>> {
        let names = host_list::expand(&self.nodes).map_err(|error| anyhow!(error))?;
        // The aliases only help, so a site that hides its nodes from sinfo still works.
        let table = ask("sinfo", &["-a", "-h", "-N", "-n", &self.nodes, "-o", "%N %n %o"]).await.unwrap_or_default();
        let aliases: HashMap<&str, &str> = table.lines().filter_map(|line| line.split_once(' ')).collect();
        let host = |name: String| {
            let others = aliases.get(name.as_str()).into_iter().flat_map(|others| others.split_whitespace());
            let aliases = others.filter(|other| *other != name).map(str::to_owned).collect();
            Host { name, aliases, job: Some(self.component()) }
        };
        Ok(names.into_iter().map(host).collect())
    }
}

/// `[days-][hours:]minutes:seconds`; `None` for `UNLIMITED` and the like.
fn parse_duration(text: &str) -> Option<Duration> {
    let (days, clock) = text.split_once('-').unwrap_or(("0", text));
    let seconds = clock.split(':').try_fold(0, |sum, part| Some(sum * 60 + u64::from(part.parse::<u32>().ok()?)))?;
    Some(Duration::from_secs(u64::from(days.parse::<u32>().ok()?) * 86_400 + seconds))
}

/// One of Slurm's programs, without the variables through which a user's shell would steer it.
pub fn command(program: &str) -> Command {
    const STEERING: &[&str] = &["SLURM_", "SRUN_", "SQUEUE_", "SINFO_", "SLURMD_", "PMI_", "PMIX_", "OMPI_"];
    const NEEDED: &[&str] = &["SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT", "SLURM_WORKING_CLUSTER"];
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if STEERING.iter().any(|start| text.starts_with(start)) && !NEEDED.contains(&text.as_ref()) {
            command.env_remove(&name);
        }
    }
    command.envs(clusters().map(|names| (CLUSTERS_VARIABLE, names)));
    command
}

pub fn is_installed() -> bool {
    which::which("squeue").is_ok()
}

pub async fn ask(program: &str, arguments: &[&str]) -> Result<String> {
    let output = command(program).args(arguments).stdin(Stdio::null()).kill_on_drop(true).output();
    let output = tokio::time::timeout(PATIENCE, output)
        .await
        .map_err(|_| {
            anyhow!("{program} gave no answer in {} seconds; is the Slurm controller up?", PATIENCE.as_secs())
        })?
        .map_err(|error| {
            anyhow!("cannot run {program}: {error}; load Slurm's module, or name the nodes with --hosts")
        })?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    // Of several clusters, one may lack the job that another has.
    if !output.status.success() && !complaint.contains("Invalid job id") {
        bail!("{program} failed: {}", complaint.trim());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

async fn squeue(selection: &[&str]) -> Result<Vec<Job>> {
    let table = ask("squeue", &[&["-a", "-h", "-O", Job::FIELDS], selection].concat()).await?;
    Ok(table.lines().filter_map(Job::parse).collect())
}

/// The user's jobs that run or wait.
pub async fn own_jobs() -> Result<Vec<Job>> {
    squeue(&["-u", &nix::unistd::getuid().to_string()]).await
}

/// Tells the job that a launcher asks for from the user's others.
pub struct NewJob {
    earlier: Vec<(String, u64)>,
}

impl NewJob {
    /// Before the launcher starts.
    pub async fn expect() -> Self {
        Self { earlier: own_jobs().await.into_iter().flatten().map(|job| (job.cluster, job.number)).collect() }
    }

    /// The job that was asked for by the session that the process `leader` leads. Another login host may have
    /// a session of that number, but the name under which Slurm knows this host need not be its own.
    pub async fn find(&self, leader: u32) -> Option<Job> {
        let here = crate::system::host_name();
        let is_new =
            |job: &Job| !self.earlier.iter().any(|(cluster, number)| (cluster, *number) == (&job.cluster, job.number));
        let candidates = own_jobs().await.ok()?.into_iter().filter(|job| job.origin.1 == leader && is_new(job));
        candidates.min_by_key(|job| !Host::named(job.origin.0.clone()).is_called(&here)).inspect(Job::choose_cluster)
    }
}

/// Every row of `id`, also of a job that ended a short while ago: several for an array or a
/// heterogeneous job.
pub async fn look_up(id: &str) -> Result<Vec<Job>> {
    let mut jobs = squeue(&["-t", "all", "-j", id]).await?;
    if jobs.iter().any(|job| job.id == id) {
        jobs.retain(|job| job.id == id);
    }
    Ok(jobs)
}

/// The memory that job `id` asked for, unless it may use all.
pub async fn memory_grant(id: &str) -> Option<MemoryGrant> {
    let description = ask("scontrol", &["show", "job", id]).await.ok()?;
    description.split_whitespace().find_map(|field| match field.split_once('=')? {
        ("MinMemoryNode", size) => parse_size(size).map(MemoryGrant::PerNode),
        ("MinMemoryCPU", size) => parse_size(size).map(MemoryGrant::PerCpu),
        _ => None,
    })
}

/// `130M` or `1.50G` in bytes.
fn parse_size(text: &str) -> Option<u64> {
    let (number, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    Some((number.parse::<f64>().ok()? * 1024f64.powi("KMGTP".find(unit)? as i32 + 1)) as u64)
}

/// The running rows of `id`, or why the user cannot debug it.
pub async fn running(id: &JobId) -> Result<Vec<Job>> {
    let mut jobs = look_up(&id.job).await?;
    let uid = nix::unistd::getuid().as_raw();
    let job = jobs.iter().min_by_key(|job| (job.uid != uid, !job.is_running())).cloned().with_context(|| {
        let place = clusters().map(|names| format!(" on cluster {names}")).unwrap_or_default();
        format!("Slurm has no job {}{place}, or it ended a while ago; `squeue --me` lists your jobs", id.job)
    })?;
    if job.uid != uid {
        bail!("job {} belongs to another user, {}; pdbg can debug only your own jobs", id.job, job.user);
    }
    if let Some(twin) = jobs.iter().find(|twin| twin.cluster != job.cluster && twin.uid == uid && twin.is_running()) {
        bail!("you have a job {} on both {} and {}; name its cluster with -M", id.job, job.cluster, twin.cluster);
    }
    job.choose_cluster();
    jobs.retain(|other| other.cluster == job.cluster);
    jobs.retain(Job::is_running);
    if jobs.is_empty() {
        bail!(
            "job {} {}; pdbg needs a running job. `pdbg open` takes the cores or dumps of one that has ended",
            id.job,
            job.condition()
        );
    }
    Ok(jobs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn job_ids() {
        for id in ["123", "123.4", "123_7", "123+1", "123_7.0", "123.batch"] {
            assert_eq!(id.parse::<JobId>().unwrap().to_string(), id);
        }
        for id in ["", "abc", "-1", "1_", "1_2_3", "1.x", "1,2", "99999999999"] {
            assert!(id.parse::<JobId>().is_err(), "{id}");
        }
    }

    #[test]
    fn durations_and_sizes() {
        assert_eq!([parse_size("130M"), parse_size("1.50G"), parse_size("0")], [Some(130 << 20), Some(3 << 29), None]);
        assert_eq!(parse_duration("1-02:03:04"), Some(Duration::from_secs(93_784)));
        assert_eq!(parse_duration("3:04"), Some(Duration::from_secs(184)));
        assert_eq!(parse_duration("UNLIMITED"), None);
    }
}
