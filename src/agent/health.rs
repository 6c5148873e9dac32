//! Checks whether a node can debug. The remedies are also those given when it fails for real.

use std::process::Stdio;
use std::rc::Rc;

use nix::sys::ptrace::{self, Options};
use nix::unistd::Pid;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use super::context::Context;
use super::gdb::{self, GDB_REMEDY};
use super::returns::ReturnCounter;
use super::{discover, yama};
use crate::model::{Check, Health};
use crate::target::LiveTarget;

pub async fn examine(context: &Rc<Context>, jobs: &[u64]) -> Vec<Check> {
    let ptrace = ptrace_own_child();
    let mut checks = vec![gdb(context, ptrace.health != Health::Failed).await, ptrace, counters()];
    for launch in context.symbols.run(discover::launches).await.into_values() {
        let is_wanted = jobs.is_empty() || launch.program.steps.iter().any(|step| jobs.contains(&step.job));
        if let (true, Some(&pid)) = (is_wanted, launch.pids.values().next()) {
            checks.extend(program(context, &launch.program.name, pid).await);
        }
    }
    checks
}

/// Has gdb debug a program for real, where ptrace allows that.
async fn gdb(context: &Rc<Context>, may_attach: bool) -> Check {
    let trial = async {
        let mut command = Command::new(format!("/proc/{}/exe", std::process::id()));
        command.args(["exec", "--no-record", "cat"]).stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn()?;
        let (mut input, mut output) =
            child.stdin.take().zip(child.stdout.take()).ok_or(std::io::ErrorKind::BrokenPipe)?;
        // Its echo shows that it has started, and the end of its input will take it to `exit`.
        input.write_all(b"?").await?;
        output.read_u8().await?;
        let pid = Pid::from_raw(child.id().ok_or(std::io::ErrorKind::NotFound)?.cast_signed());
        gdb::try_out(context, pid, may_attach, input).await.map_err(std::io::Error::other)
    };
    match trial.await.map_err(|error: std::io::Error| error.to_string()) {
        Ok(description) => Check::passed("gdb", description),
        Err(why) => {
            Check::faulty(Health::Failed, "gdb", why.trim_end_matches(GDB_REMEDY).trim_end_matches("; "), GDB_REMEDY)
        }
    }
}

fn counters() -> Check {
    const NAME: &str = "perf counters";
    if ReturnCounter::is_allowed() {
        return Check::passed(NAME, "permitted");
    }
    let detail = "perf_event_open is forbidden, so `why` judges calls that were not recorded from samples";
    Check::faulty(
        Health::Warning,
        NAME,
        detail,
        "start jobs with `pdbg exec`, or have root run `sysctl kernel.perf_event_paranoid=2`",
    )
}

/// Tries ptrace on a child that does nothing, which shows what a container forbids.
fn ptrace_own_child() -> Check {
    let seized =
        std::process::Command::new("cat").stdin(Stdio::piped()).stdout(Stdio::null()).spawn().and_then(|mut child| {
            let seized = ptrace::seize(Pid::from_raw(child.id() as i32), Options::empty());
            child.kill().and_then(|()| child.wait())?;
            Ok(seized?)
        });
    match (seized, yama::scope()) {
        (Err(error), _) => Check::faulty(Health::Failed, "ptrace", format!("not permitted: {error}"), yama::remedy()),
        (Ok(()), 1) => {
            let detail = "kernel.yama.ptrace_scope is 1: pdbg can launch, but attach only to programs that allow it, as Open MPI's and those of `pdbg exec` do";
            Check::faulty(Health::Warning, "ptrace", detail, yama::remedy())
        }
        (Ok(()), _) => Check::passed("ptrace", "permitted"),
    }
}

async fn program(context: &Context, name: &str, pid: Pid) -> Vec<Check> {
    const SYMBOLS: &str = "debug information";
    let target = LiveTarget::of(pid);
    let has_them = context
        .symbols
        .read(&target, |symbols| symbols.executable().is_some_and(|binary| binary.has_debug_information()));
    let mut checks = vec![match has_them.await {
        true => Check::passed(SYMBOLS, format!("{name} has it")),
        false => Check::faulty(
            Health::Warning,
            SYMBOLS,
            format!("{name} has none, so there are no lines or variables"),
            "compile it with -g",
        ),
    }];
    // Opening a process's memory takes the same permission as attaching, and stops nothing.
    if let Err(error) = std::fs::File::open(format!("/proc/{}/mem", target.pid)) {
        checks.push(Check::faulty(
            Health::Failed,
            "ptrace",
            format!("not permitted on {name}: {error}"),
            yama::remedy(),
        ));
    }
    checks
}
