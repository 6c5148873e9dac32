//! Channels that are the standard streams of a child: a local agent, a remote shell, or srun.

use std::process::Stdio;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, stream};
use nix::unistd::Pid;
use tokio::process::Command;

use super::bootstrap::{AgentSource, Build};
use super::{Channel, Refusal};
use crate::job::{Component, slurm};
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
    let process = child.id().map(|id| Pid::from_raw(id.cast_signed()));
    let close = async move {
        if tokio::time::timeout(Duration::from_secs(2), child.wait()).await.is_err() && may_kill {
            let _ = child.kill().await;
        }
    };
    Ok(Channel { input: Box::new(input), output, process, close: close.boxed() })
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
pub async fn srun(job: Component, hosts: &[String], build: &Build, source: AgentSource) -> Result<Channel, Refusal> {
    let (version, settings) =
        tokio::join!(slurm::ask("srun", &["--version"]), slurm::ask("scontrol", &["show", "config"]));
    let mut command = slurm::command("srun");
    command.args(sharing_options(&version.map_err(Refusal::new)?)).args(network_option(&settings.unwrap_or_default()));
    command.args([
        "--job-name=pdbg",
        "--mpi=none",
        "--gres=none",
        "--cpu-bind=none",
        "--kill-on-bad-exit=0",
        "--wait=0",
        "--immediate=10",
    ]);
    command.args(["--ntasks-per-node=1", "--no-kill", "--chdir=/", "--export=ALL"]);
    command.args(job.srun_options());
    command.args([format!("--nodes={}", hosts.len()), format!("--ntasks={}", hosts.len())]);
    command.arg(format!("--nodelist={}", host_list::fold(hosts.iter().map(String::as_str))));
    command.args([REMOTE_COMMAND, "-c", &build.agent_script("$SLURM_PROCID", source)]);
    spawn(command, false)
}

/// What lets a step share the job's processors and memory, by the output of `srun --version`.
fn sharing_options(version: &str) -> &'static [&'static str] {
    let mut numbers = version.split([' ', '.']).filter_map(|word| word.parse::<u32>().ok());
    match numbers.next().zip(numbers.next()) {
        Some(release) if release < (20, 11) => &["--mem=0"],
        Some(release) if release < (22, 5) => &["--overlap", "--mem=0"],
        _ => &["--overlap"],
    }
}

/// On Cray's Slingshot a node has few network resources for steps, and a step that asks for one may wait.
fn network_option(settings: &str) -> Option<&'static str> {
    let is_slingshot = |line: &str| line.starts_with("SwitchType") && line.contains("hpe_slingshot");
    settings.lines().any(is_slingshot).then_some("--network=no_vni")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_slingshot_gets_a_network_option() {
        assert_eq!(
            network_option("SuspendTime = INFINITE\nSwitchType = switch/hpe_slingshot\n"),
            Some("--network=no_vni")
        );
        assert_eq!(network_option("SwitchType = switch/none\nClusterName = hpe_slingshot\n"), None);
    }

    #[test]
    fn older_slurm_needs_other_options() {
        assert_eq!(sharing_options("slurm 20.02.7"), ["--mem=0"]);
        assert_eq!(sharing_options("slurm 21.08.5"), ["--overlap", "--mem=0"]);
        assert_eq!(sharing_options("slurm-wlm 22.05.8"), ["--overlap"]);
    }
}
