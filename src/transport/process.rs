//! Channels that are the standard streams of a child: a local agent, a remote shell, or srun.

use std::future::ready;
use std::process::Stdio;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, stream};
use nix::unistd::Pid;
use tokio::process::Command;

use super::bootstrap::{AgentSource, Build};
use super::{Channel, Refusal};
use crate::job::{Component, slurm};
use crate::model::host_list;
use crate::system;
use crate::wire::{self, AGENT_VARIABLE, Greeting};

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
    let script = build.agent_script("$SLURM_PROCID", source);
    if source == AgentSource::Upload {
        command.args([REMOTE_COMMAND, "-c", &script]);
        return spawn(command, false);
    }
    command.arg("--verbose");
    match build.trusted_step_words() {
        Some(words) => command.env(AGENT_VARIABLE, "1").args(words),
        None => command.args([REMOTE_COMMAND, "-c", &script]),
    };
    let channel = spawn(command, false)?;
    Ok(Channel { output: channel.output.filter_map(|line| ready(without_srun_log(line))).boxed(), ..channel })
}

/// Makes greetings of what `srun --verbose` says of its tasks, and drops the rest of that but for errors.
fn without_srun_log(line: Bytes) -> Option<Bytes> {
    let Some(log) = line.strip_prefix(b"srun: ").map(String::from_utf8_lossy) else { return Some(line) };
    let greeting = match log.trim_end().strip_suffix(", 1 tasks started").and_then(|start| start.rsplit(' ').next()) {
        Some(host) => Greeting::Starting { host: host.to_owned() },
        None if log.contains("task exit notification") => Greeting::Ended,
        None => return ["error:", "fatal:"].iter().any(|level| log.contains(level)).then(|| line.clone()),
    };
    Some(greeting.line("0").into())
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
    fn the_log_of_srun_gives_greetings_and_errors_only() {
        let read = |line: &'static str| without_srun_log(line.into());
        let greeting = |line| Greeting::parse(&read(line).unwrap()).unwrap().1;
        for line in
            ["srun: Node n-7, 1 tasks started\n", "srun: launch/slurm: _task_start: Node n-7, 1 tasks started\n"]
        {
            assert!(matches!(greeting(line), Greeting::Starting { host } if host == "n-7"));
        }
        let end = "srun: Received task exit notification for 1 task of StepId=1.2 (status=0x0200).\n";
        assert!(matches!(greeting(end), Greeting::Ended));
        assert_eq!(read("srun: launching StepId=1.2 on host n-7, 1 tasks: 0\n"), None);
        for line in
            ["srun: error: n-7: task 1: Exited with exit code 2\n", "slurmstepd: error: execve()\n", "@pdbg 1 =AA\n"]
        {
            assert_eq!(read(line).unwrap(), line);
        }
    }

    #[test]
    fn older_slurm_needs_other_options() {
        assert_eq!(sharing_options("slurm 20.02.7"), ["--mem=0"]);
        assert_eq!(sharing_options("slurm 21.08.5"), ["--overlap", "--mem=0"]);
        assert_eq!(sharing_options("slurm-wlm 22.05.8"), ["--overlap"]);
    }
}
