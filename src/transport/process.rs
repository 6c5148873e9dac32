//! Channels that are the standard streams of a child: a local agent, a remote shell, or srun.

use std::process::Stdio;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, stream};
use tokio::process::Command;

use super::bootstrap::Build;
use super::{Channel, Refusal};
use crate::job::slurm::{self, Component};
use crate::model::host_list;
use crate::system;
use crate::wire::{self, AGENT_VARIABLE};

/// What a remote shell is told to run. The script follows on its input.
pub const REMOTE_COMMAND: &str = "/bin/sh";

/// `may_kill` is false if killing the child would kill agents, and their gdbs with them.
fn spawn(mut command: Command, may_kill: bool) -> Result<Channel, Refusal> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let program = command.as_std().get_program().display().to_string();
    let mut child = system::in_own_session(&mut command)
        .spawn()
        .map_err(|error| Refusal::new(format!("cannot run {program}: {error}")))?;
    let (Some(input), Some(output), Some(errors)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err(Refusal::new(format!("{program} has no pipes")));
    };
    let output = stream::select(wire::lines(output), wire::lines(errors)).map(Result::unwrap_or_default).boxed();
    let close = async move {
        if tokio::time::timeout(Duration::from_secs(2), child.wait()).await.is_err() && may_kill {
            let _ = child.kill().await;
        }
    };
    Ok(Channel { input: Box::new(input), output, close: close.boxed() })
}

pub fn local() -> Result<Channel, Refusal> {
    let mut command = Command::new(format!("/proc/{}/exe", std::process::id()));
    command.arg0("pdbg").args(["agent", "0"]).env(AGENT_VARIABLE, "1");
    spawn(command, false)
}

/// Runs `SHELL... HOST COMMAND`.
pub fn remote_shell(shell: &[String], host: &str) -> Result<Channel, Refusal> {
    let (program, arguments) = shell.split_first().ok_or_else(|| Refusal::new("--remote-shell is empty"))?;
    let mut command = Command::new(program);
    command.args(arguments).args([host, REMOTE_COMMAND]);
    spawn(command, true)
}

/// One step on all of `hosts`, beside the job's own steps.
pub async fn srun(job: Component, hosts: &[&str], build: &Build) -> Result<Channel, Refusal> {
    let version = slurm::ask("srun", &["--version"]).await.map_err(Refusal::new)?;
    let mut command = slurm::command("srun");
    command.args(sharing_options(&version));
    command.args([
        "--job-name=pdbg",
        "--mpi=none",
        "--cpu-bind=none",
        "--kill-on-bad-exit=0",
        "--wait=0",
        "--immediate=10",
    ]);
    command.args(["--ntasks-per-node=1", "--no-kill", "--chdir=/", "--export=ALL"]);
    command.args(job.srun_options());
    command.args([format!("--nodes={}", hosts.len()), format!("--ntasks={}", hosts.len())]);
    command.arg(format!("--nodelist={}", host_list::fold(hosts.iter().copied())));
    command.args([REMOTE_COMMAND, "-c", &build.agent_script("$SLURM_PROCID")]);
    spawn(command, false)
}

/// What lets a step share the job's processors and memory, by the output of `srun --version`.
fn sharing_options(version: &str) -> &'static [&'static str] {
    let mut numbers = version.split([' ', '.']).filter_map(|word| word.parse::<u32>().ok());
    match numbers.next().zip(numbers.next()) {
        Some(release) if release < (20, 11) => &["--mem=0", "--gres=none"],
        Some(release) if release < (22, 5) => &["--overlap", "--mem=0", "--gres=none"],
        _ => &["--overlap"],
    }
}

#[cfg(test)]
mod tests {
    use super::sharing_options;

    #[test]
    fn older_slurm_needs_other_options() {
        assert_eq!(sharing_options("slurm 20.02.7"), ["--mem=0", "--gres=none"]);
        assert_eq!(sharing_options("slurm 21.08.5"), ["--overlap", "--mem=0", "--gres=none"]);
        assert_eq!(sharing_options("slurm-wlm 22.05.8"), ["--overlap"]);
    }
}
