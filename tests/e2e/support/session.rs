//! Drives `pdbg --json` as a user's program would.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};

use serde_json::Value;

use super::{PATIENCE, Site};

pub struct Session<'a> {
    site: &'a Site,
    child: Child,
    lines: Receiver<Value>,
    last_command: String,
    /// Every event so far.
    pub events: Vec<Value>,
}

/// Each group as `RANKS STATE [MPI_CALL] [FUNCTION:LINE] [SIGNAL or CAUSE] [diverged]`.
pub fn groups(reply: &Value) -> Vec<String> {
    let describe = |group: &Value| {
        let text = |key: &str| group[key].as_str().map(str::to_owned);
        let place = text("function").map(|function| format!("{function}:{}", group["line"]));
        let diverged = (group["diverged"] == true).then(|| "diverged".to_owned());
        let parts = [text("ranks"), text("state"), text("mpi_call"), place, text("signal").or(text("cause")), diverged];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
    };
    reply["groups"].as_array().unwrap_or_else(|| panic!("{reply}")).iter().map(describe).collect()
}

/// Each group as `RANKS=VALUE`.
pub fn values(reply: &Value) -> Vec<String> {
    let describe = |group: &Value| {
        let value = ["value", "output", "error"].iter().find_map(|key| group[key].as_str());
        format!("{}={}", group["ranks"].as_str().unwrap(), value.unwrap())
    };
    reply["groups"].as_array().unwrap_or_else(|| panic!("{reply}")).iter().map(describe).collect()
}

impl<'a> Session<'a> {
    /// Starts `pdbg ARGUMENTS` and waits until it is ready.
    #[track_caller]
    pub fn start(site: &'a Site, arguments: &str) -> Self {
        Self::start_behind(site, "", arguments)
    }

    /// The same behind a prefix such as `salloc -N2`.
    #[track_caller]
    pub fn start_behind(site: &'a Site, prefix: &str, arguments: &str) -> Self {
        let mut session = Self::spawn(site, prefix, arguments);
        session.event("ready");
        session
    }

    pub fn spawn(site: &'a Site, prefix: &str, arguments: &str) -> Self {
        let hang_after = if arguments.contains("--hang-after") { "" } else { "--hang-after 0.5" };
        let script = format!(
            r#"rm -f pid; exec {prefix} sh -c 'echo $$ >pid; exec "$@"' sh pdbg --json {hang_after} {arguments}"#
        );
        let mut child =
            site.command(&script).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // In this way it is shown with the test, and only if that fails.
        let errors = BufReader::new(child.stderr.take().unwrap());
        std::thread::spawn(move || {
            errors.split(b'\n').map_while(Result::ok).for_each(|line| eprintln!("{}", String::from_utf8_lossy(&line)))
        });
        let output = BufReader::new(child.stdout.take().unwrap());
        let (sender, lines) = channel();
        std::thread::spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|line| sender.send(serde_json::from_str(&line).unwrap()))
        });
        Self { site, child, lines, last_command: arguments.to_owned(), events: Vec::new() }
    }

    #[track_caller]
    fn read(&mut self) -> Value {
        let line = match self.lines.recv_timeout(PATIENCE) {
            Ok(line) => line,
            Err(why) => panic!("{why} after `{}`\n{}", self.last_command, self.post_mortem()),
        };
        if line["event"].is_string() {
            self.events.push(line.clone());
        }
        line
    }

    /// What can still be learnt of a session that has gone silent.
    fn post_mortem(&self) -> String {
        let (processes, jobs) = (self.site.processes(), self.site.run("tail job-*.out").stdout);
        self.site.run("kill -INT $(cat pid)");
        let answer = self.lines.recv_timeout(PATIENCE / 6).unwrap_or_default();
        let events = Value::from_iter(self.events.iter().rev().take(8).cloned());
        format!("the last events: {events}\nafter Ctrl-C: {answer}\n{processes}\n{jobs}")
    }

    pub fn send(&mut self, command: &str) {
        self.last_command = command.to_owned();
        writeln!(self.child.stdin.as_mut().unwrap(), "{command}").unwrap();
    }

    #[track_caller]
    pub fn reply(&mut self) -> Value {
        loop {
            let line = self.read();
            if line["command"].is_string() {
                return line;
            }
        }
    }

    #[track_caller]
    pub fn ok(&mut self, command: &str) -> Value {
        self.send(command);
        let reply = self.reply();
        assert!(reply["command"] == command && reply["ok"] == true, "{reply}");
        reply
    }

    #[track_caller]
    pub fn error(&mut self, command: &str) -> String {
        self.send(command);
        let reply = self.reply();
        assert_eq!(reply["ok"], false, "{reply}");
        reply["error"].as_str().unwrap().to_owned()
    }

    /// Runs a command that moves ranks, checks its reason, and gives its groups.
    #[track_caller]
    pub fn moves(&mut self, command: &str, reason: &str) -> Vec<String> {
        let reply = self.ok(command);
        assert_eq!(
            reply["reason"],
            reason,
            "{reply} after {}",
            Value::from(&self.events[self.events.len().saturating_sub(30)..])
        );
        groups(&reply)
    }

    /// The first event of this kind, past or to come.
    #[track_caller]
    pub fn event(&mut self, kind: &str) -> Value {
        self.event_with(kind, "")
    }

    #[track_caller]
    pub fn event_with(&mut self, kind: &str, text: &str) -> Value {
        let fits = |event: &Value| event["event"] == kind && event.to_string().contains(text);
        let mut found = self.events.iter().find(|event| fits(event)).cloned();
        while found.is_none() {
            found = Some(self.read()).filter(fits);
        }
        found.unwrap()
    }

    pub fn signal(&self, name: &str) {
        self.site.sh(&format!("until [ -s pid ]; do sleep 0.01; done; kill -{name} $(cat pid)"));
    }

    /// Ends the input, and gives the exit status.
    pub fn finish(mut self) -> i32 {
        drop(self.child.stdin.take());
        self.child.wait().unwrap().code().unwrap_or(-1)
    }
}
