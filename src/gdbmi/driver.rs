//! Drives one gdb process: commands in, responses and notifications out.

use std::collections::VecDeque;
use std::io;
use std::process::Stdio;
use std::time::Duration;

use futures_util::StreamExt;
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe::Receiver;
use tokio::process::{Child, ChildStdin, Command};
use tokio_util::codec::{AnyDelimiterCodec, FramedRead};

use super::{Fields, MiCommand, Record, parse};

const LINE_BYTES: usize = 256 << 20;
/// How much of one command's console output is kept.
const CONSOLE_BYTES: usize = 1 << 20;
const EXIT_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum GdbError {
    /// gdb answered `^error`, and is still there.
    #[error("{0}")]
    Refused(String),
    /// With its last words, if any.
    #[error("gdb ended unexpectedly{}{}", if .0.is_empty() { "" } else { ": " }, .0)]
    Ended(String),
}

#[derive(Debug)]
pub struct Response {
    pub fields: Fields,
    pub console: String,
    /// The command resumed the program.
    pub running: bool,
}

#[derive(Debug)]
pub struct Notification {
    pub class: String,
    pub fields: Fields,
}

pub struct Gdb {
    child: Child,
    pid: Pid,
    input: Option<ChildStdin>,
    output: FramedRead<Receiver, AnyDelimiterCodec>,
    token: u64,
    console: String,
    notifications: VecDeque<Notification>,
}

impl Gdb {
    /// Starts gdb in a process group of its own, out of reach of a terminal's signals.
    pub async fn spawn(mut command: Command) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        // mi2 is the newest dialect that gdb 8.2 speaks.
        command.args(["--quiet", "--nx", "--interpreter=mi2"]).process_group(0);
        command.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer);
        // That waits for the file system that gdb lies on.
        let mut child = tokio::task::spawn_blocking(move || command.spawn()).await??;
        let lines = AnyDelimiterCodec::new_with_max_length(b"\n".to_vec(), Vec::new(), LINE_BYTES);
        Ok(Self {
            pid: Pid::from_raw(child.id().ok_or(io::ErrorKind::NotFound)?.cast_signed()),
            input: child.stdin.take(),
            output: FramedRead::new(Receiver::from_owned_fd(reader.into())?, lines),
            child,
            token: 0,
            console: String::new(),
            notifications: VecDeque::new(),
        })
    }

    pub fn pid(&self) -> Pid {
        self.pid
    }

    /// Runs one command. If the future is dropped, the command's response is passed over later.
    pub async fn run(&mut self, command: &MiCommand) -> Result<Response, GdbError> {
        self.token += 1;
        self.console.clear();
        if let Some(input) = &mut self.input {
            // A gdb that is gone shows below, with its last words.
            let _ = input.write_all(format!("{}{command}\n", self.token).as_bytes()).await;
        }
        let (is_attach, earlier) = (command.is("-target-attach"), self.notifications.len());
        loop {
            if let Some(response) = self.read_record(Some(self.token)).await? {
                return Ok(response);
            }
            // cuda-gdb 13.2 answers that only with the stop.
            if is_attach && self.notifications.iter().skip(earlier).any(|notification| notification.class == "stopped")
            {
                return Ok(Response { fields: Fields::default(), console: String::new(), running: false });
            }
        }
    }

    /// The next notification. Safe to cancel.
    pub async fn notification(&mut self) -> Result<Notification, GdbError> {
        loop {
            if let Some(notification) = self.notifications.pop_front() {
                return Ok(notification);
            }
            self.read_record(None).await?;
        }
    }

    async fn read_record(&mut self, awaited: Option<u64>) -> Result<Option<Response>, GdbError> {
        let Some(Ok(line)) = self.output.next().await else {
            let said = || self.console.trim().lines();
            let last_words = said().find(|line| line.starts_with("Fatal")).or(said().last()).unwrap_or_default();
            return Err(GdbError::Ended(last_words.to_owned()));
        };
        match parse(&line) {
            Record::Result { token, class, fields } if token.is_some() && token == awaited => {
                if class == "error" {
                    return Err(GdbError::Refused(fields.text("msg").unwrap_or_default().to_owned()));
                }
                let console = std::mem::take(&mut self.console);
                return Ok(Some(Response { fields, console, running: class == "running" }));
            }
            // `^running` may be followed by `^error`: the program did not move after all.
            Record::Result { token, class, fields } if class == "error" && token == Some(self.token) => {
                self.notifications.push_back(Notification { class, fields });
            }
            Record::Async { class, fields } => self.notifications.push_back(Notification { class, fields }),
            Record::Console(text) if self.console.len() < CONSOLE_BYTES => self.console += &text,
            Record::Other(text) if self.console.len() < CONSOLE_BYTES => self.console += &(text + "\n"),
            _ => {}
        }
        Ok(None)
    }

    /// Makes gdb take its breakpoints out, detach and exit, by ending its input.
    ///
    /// `last_resort` is for a gdb that stays in one command. After SIGKILL its breakpoints stay in the
    /// program. A SIGTERM that it gets just as it attaches or resumes, it passes on as SIGINT.
    pub async fn terminate(&mut self, last_resort: Signal) {
        self.input = None;
        self.signal(Signal::SIGCONT);
        if tokio::time::timeout(EXIT_PATIENCE, self.wait()).await.is_err() {
            self.signal(last_resort);
            self.wait().await;
        }
        self.wake_children();
    }

    fn signal(&mut self, signal: Signal) {
        if let Ok(None) = self.child.try_wait() {
            let _ = kill(self.pid, signal);
        }
    }

    async fn wait(&mut self) {
        let drain = async {
            while let Some(Ok(_)) = self.output.next().await {}
            std::future::pending::<()>().await;
        };
        tokio::select! {
            _ = self.child.wait() => {}
            () = drain => {}
        }
    }

    /// Only for a gdb that has no live program.
    pub async fn kill(&mut self) {
        let _ = self.child.kill().await;
        self.wake_children();
    }

    /// gdb tries ptrace out on a child that stops itself, and that would stay so if gdb is killed just then.
    fn wake_children(&self) {
        let _ = killpg(self.pid, Signal::SIGCONT);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_gdb_is_ended_without_a_signal_that_it_could_pass_on() {
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"trap 'exit 9' TERM; gdb "$@"; sleep 0.2"#, "sh"]);
        let mut gdb = Gdb::spawn(shell).await.unwrap();
        let sum = gdb.run(&MiCommand::new("-data-evaluate-expression").text("1 + 2")).await.unwrap();
        assert_eq!(sum.fields.text("value"), Some("3"));
        gdb.terminate(Signal::SIGTERM).await;
        assert_eq!(gdb.child.wait().await.unwrap().code(), Some(0));
    }
}
