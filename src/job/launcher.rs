//! The launcher's process, and what comes out of it.

use std::ffi::OsString;
use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::stream::{self, BoxStream, StreamExt};
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use tokio::process::{Child, Command};
use tokio::time::timeout;

use super::{LaunchLine, slurm};
use crate::model::{Output, Stream};
use crate::system;
use crate::wire::{self, Mark, Token};

pub enum Spoken {
    /// A shim waits on this host.
    Waiting(String),
    Output(Output),
}

pub type LauncherOutput = BoxStream<'static, Spoken>;

pub struct Launcher {
    child: Child,
    pub pid: u32,
}

impl Launcher {
    /// Starts `line` with `shim` before each program. If pdbg dies, the launcher gets SIGTERM.
    pub fn spawn(
        line: &LaunchLine,
        shim: &[OsString],
        token: Token,
        input: Option<File>,
    ) -> Result<(Self, LauncherOutput)> {
        let words = line.with_shim(shim, input.is_some());
        tracing::info!(?words, "launching");
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).envs(line.environment.iter().cloned());
        command.envs(slurm::clusters().map(|names| (slurm::CLUSTERS_VARIABLE, names)));
        system::with_inherited_limit(&mut command);
        system::with_inherited_sigpipe(command.as_std_mut());
        command.stdin(input.map_or_else(Stdio::null, Stdio::from)).stdout(Stdio::piped()).stderr(Stdio::piped());
        // SAFETY: prctl is async-signal-safe.
        unsafe { command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGTERM)?)) };
        let mut child = system::in_own_session(&mut command)
            .spawn()
            .with_context(|| format!("cannot run {}", words[0].display()))?;

        let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).context("the launcher has no pipes")?;
        let lines = stream::select(
            wire::lines(stdout).map(|line| (Stream::Stdout, line)),
            wire::lines(stderr).map(|line| (Stream::Stderr, line)),
        );
        let parse = Mark::parser(token);
        let output = lines.flat_map(move |(stream, line)| {
            let line = line.unwrap_or_default();
            let text = String::from_utf8_lossy(&line);
            stream::iter(match parse(&text) {
                Some(Mark::Waiting { host }) => vec![Spoken::Waiting(host)],
                Some(Mark::Output { rank, stream, bytes }) => String::from_utf8_lossy(&bytes)
                    .split_inclusive('\n')
                    .map(|text| Spoken::Output(Output { rank: Some(rank), stream, text: text.to_owned() }))
                    .collect(),
                None => vec![Spoken::Output(Output { rank: None, stream, text: text.into_owned() })],
            })
        });
        Ok((Self { pid: child.id().context("the launcher is gone")?, child }, output.boxed()))
    }

    /// Its exit status, as a shell gives it. Safe to cancel.
    pub async fn wait(&mut self) -> i32 {
        let status = self.child.wait().await.ok();
        status.and_then(|status| status.code().or(status.signal().map(|signal| 128 + signal))).unwrap_or(1)
    }

    /// Ends the job: politely first, so that the launcher cleans up and frees its allocation.
    pub async fn end(&mut self) -> i32 {
        let pid = Pid::from_raw(self.pid as i32);
        if self.child.id().is_some() {
            let _ = kill(pid, Signal::SIGTERM);
        }
        if let Ok(status) = timeout(Duration::from_secs(10), self.wait()).await {
            return status;
        }
        let _ = killpg(pid, Signal::SIGKILL);
        self.wait().await
    }
}
