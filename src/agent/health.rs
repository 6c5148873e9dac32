//! Checks whether a node can debug. The remedies are also those given when it fails for real.

use std::process::Stdio;
use std::time::Duration;

use nix::sys::ptrace::{self, Options};
use nix::unistd::Pid;
use tokio::process::Command;

use super::find;
use super::rank::Context;
use super::stack::AddressSpace;
use crate::model::{Check, Health};

pub const GDB_REMEDY: &str = "install gdb 8.2 or newer, load its module, or name it with --gdb PATH";

fn yama_scope() -> u8 {
    let scope = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    scope.trim().parse().unwrap_or(0)
}

pub fn ptrace_remedy() -> &'static str {
    remedy_for_scope(yama_scope())
}

fn remedy_for_scope(scope: u8) -> &'static str {
    match scope {
        0 => "a container needs --cap-add=SYS_PTRACE, and a set-user-id or unreadable program cannot be debugged",
        1 => "start the job with `pdbg run`, or have root run `sysctl kernel.yama.ptrace_scope=0`",
        _ => "kernel.yama.ptrace_scope forbids debuggers; ask the administrator to set it to 0 or 1",
    }
}

pub async fn examine(context: &Context, jobs: &[u64]) -> Vec<Check> {
    let mut checks = vec![gdb(&context.settings.gdb).await, ptrace_own_child()];
    for launch in find::launches(&context.binaries).into_values() {
        let is_wanted = jobs.is_empty() || launch.program.steps.iter().any(|step| jobs.contains(&step.job));
        if let (true, Some(&pid)) = (is_wanted, launch.pids.values().next()) {
            checks.extend(program(context, &launch.program.name, pid));
        }
    }
    checks
}

async fn gdb(candidates: &[String]) -> Check {
    let mut failure = String::new();
    for path in candidates {
        let output = Command::new(path).arg("--version").stdin(Stdio::null()).kill_on_drop(true).output();
        match tokio::time::timeout(Duration::from_secs(20), output).await.unwrap_or_else(|late| Err(late.into())) {
            Err(error) => failure = format!("cannot run {path}: {error}"),
            Ok(output) => {
                let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
                let first = text.lines().next().unwrap_or_default();
                return match gdb_version(first) {
                    Some(version) if version >= (8, 2) => Check::passed("gdb", format!("{first} at {path}")),
                    Some(_) => Check::faulty(Health::Failed, "gdb", format!("{first} is too old"), GDB_REMEDY),
                    None => {
                        Check::faulty(Health::Failed, "gdb", format!("{path} is no working gdb: {first}"), GDB_REMEDY)
                    }
                };
            }
        }
    }
    Check::faulty(Health::Failed, "gdb", failure, GDB_REMEDY)
}

fn gdb_version(first_line: &str) -> Option<(u32, u32)> {
    let mut numbers = first_line.strip_prefix("GNU gdb")?.rsplit(' ').next()?.split(['.', '-']);
    numbers.next()?.parse().ok().zip(numbers.next()?.parse().ok())
}

/// Tries ptrace on a child that does nothing, which shows what a container forbids.
fn ptrace_own_child() -> Check {
    let seized =
        std::process::Command::new("cat").stdin(Stdio::piped()).stdout(Stdio::null()).spawn().and_then(|mut child| {
            let seized = ptrace::seize(Pid::from_raw(child.id() as i32), Options::empty());
            child.kill().and_then(|()| child.wait())?;
            Ok(seized?)
        });
    match (seized, yama_scope()) {
        (Err(error), _) => Check::faulty(Health::Failed, "ptrace", format!("not permitted: {error}"), ptrace_remedy()),
        (Ok(()), 1) => {
            let detail = "kernel.yama.ptrace_scope is 1: pdbg can launch, but attach only to programs that allow it, as Open MPI's do";
            Check::faulty(Health::Warning, "ptrace", detail, ptrace_remedy())
        }
        (Ok(()), _) => Check::passed("ptrace", "permitted"),
    }
}

fn program(context: &Context, name: &str, pid: Pid) -> Vec<Check> {
    const SYMBOLS: &str = "debug information";
    let executable = AddressSpace::read(pid).executable(&context.binaries);
    let mut checks = vec![match executable.is_some_and(|binary| binary.has_debug_information()) {
        true => Check::passed(SYMBOLS, format!("{name} has it")),
        false => Check::faulty(
            Health::Warning,
            SYMBOLS,
            format!("{name} has none, so there are no lines or variables"),
            "compile it with -g",
        ),
    }];
    // Opening a process's memory takes the same permission as attaching, and stops nothing.
    if let Err(error) = std::fs::File::open(format!("/proc/{pid}/mem")) {
        checks.push(Check::faulty(
            Health::Failed,
            "ptrace",
            format!("not permitted on {name}: {error}"),
            ptrace_remedy(),
        ));
    }
    checks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vendors_versions_are_read() {
        assert_eq!(gdb_version("GNU gdb (GDB) Red Hat Enterprise Linux 8.2-20.el8"), Some((8, 2)));
        assert_eq!(gdb_version("GNU gdb (Debian 13.1-3) 13.1"), Some((13, 1)));
        assert_eq!(gdb_version("true (GNU coreutils) 9.1"), None);
    }

    #[test]
    fn each_yama_scope_has_its_own_remedy() {
        assert!(remedy_for_scope(0).contains("SYS_PTRACE"));
        assert!(remedy_for_scope(1).contains("pdbg run"));
        assert!(remedy_for_scope(3).contains("administrator"));
    }
}
