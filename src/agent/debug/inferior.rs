//! A process as its gdb shows it: stopped or running, with threads, stacks and stops.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::time::Duration;

use futures_util::FutureExt;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::process::Command;
use tokio::time::{sleep, timeout};

use crate::agent::health::GDB_REMEDY;
use crate::agent::processes;
use crate::agent::rank::Context;
use crate::agent::stack::{AddressSpace, Backtrace, RawFrame, Symboliser};
use crate::gdbmi::{Fields, Gdb, GdbError, MiCommand, Notification, Response};
use crate::model::{Cause, Frame};

/// Each may be unknown to an older gdb, which is no reason to stop.
const SETTINGS: &[&str] = &[
    "set mi-async on",
    "set confirm off",
    "set width 0",
    "set height 0",
    "set charset UTF-8",
    "set debuginfod enabled off",
    "maintenance set worker-threads 0",
    "set print frame-arguments none",
    "set print finish off",
    "set unwindonsignal on",
    // A frame is known by its distance from the outermost, which must not move when main returns.
    "set backtrace past-main on",
    "handle all SIGINT nostop noprint pass",
    "handle SIGSEGV SIGBUS SIGFPE SIGILL SIGABRT SIGSYS stop print pass",
    // A pause is a SIGSTOP that is not passed on. gdb's own way, SIGINT, can be blocked or waited for.
    "handle SIGSTOP stop print nopass",
];
/// How long a gdb may owe an answer without using the processor.
const HUNG_AFTER: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// This one request cannot be met.
    #[error("{0}")]
    Refused(String),
    /// The gdb is of no more use.
    #[error("{0}")]
    Broken(String),
}

impl From<GdbError> for Failure {
    fn from(error: GdbError) -> Self {
        match error {
            GdbError::Refused(text) => Self::Refused(text),
            ended @ GdbError::Ended(_) => Self::Broken(ended.to_string()),
        }
    }
}

impl Failure {
    /// Turns a refusal into data, and leaves a broken gdb an error.
    pub fn tolerate<T>(result: Result<T, Self>) -> Result<Result<T, String>, Self> {
        match result {
            Err(Self::Refused(text)) => Ok(Err(text)),
            other => other.map(Ok),
        }
    }
}

#[derive(Debug, PartialEq)]
pub enum Stop {
    /// By a SIGSTOP: one that was just asked for, or an earlier one that came too late.
    Paused,
    /// gdb finished a step or came out of a function.
    Stepped,
    /// `numbers` are gdb's, for every breakpoint that was hit at this address.
    Breakpoint {
        thread: u32,
        numbers: Vec<u32>,
        /// A watched value, before and after.
        change: Option<(String, String)>,
    },
    /// The frame of the variable that this watchpoint watched has returned.
    Expired {
        thread: u32,
        number: u32,
    },
    Signal {
        thread: u32,
        name: String,
    },
    Exited(Cause),
    /// For a reason of the user's own making, such as `gdb watch x`.
    Other {
        thread: u32,
    },
    /// It did not move after all.
    Failed(String),
}

pub struct Inferior {
    pub pid: Pid,
    pub context: Rc<Context>,
    /// False if this gdb cannot be told to keep from calling functions.
    pub forbids_calls: bool,
    gdb: Gdb,
    running: bool,
    /// gdb is inside a function call, and hears nothing until that ends.
    calling: bool,
    threads: BTreeSet<u32>,
    space: AddressSpace,
    libraries_changed: bool,
    hit_counts: HashMap<u32, u32>,
    just_hit: Vec<u32>,
}

impl Inferior {
    pub const MAIN_THREAD: u32 = 1;

    /// Starts a gdb for `pid`, without attaching yet.
    pub fn spawn(pid: Pid, context: Rc<Context>) -> Result<Self, Failure> {
        let mut failure = String::new();
        for path in &context.settings.gdb {
            let mut command = Command::new(path);
            // pdbg reads some of gdb's messages, so they must be in English.
            command.env_remove("DEBUGINFOD_URLS").env_remove("LANGUAGE").env("LC_ALL", "C.UTF-8");
            // gdb looks for a library that was loaded by a relative path from its own working folder.
            command.current_dir(format!("/proc/{pid}/cwd"));
            match Gdb::spawn(command) {
                Err(error) => failure = format!("cannot run {path}: {error}; {GDB_REMEDY}"),
                Ok(gdb) => {
                    return Ok(Self {
                        pid,
                        context,
                        forbids_calls: false,
                        gdb,
                        running: false,
                        calling: false,
                        threads: BTreeSet::new(),
                        space: AddressSpace::read(pid),
                        libraries_changed: false,
                        hit_counts: HashMap::new(),
                        just_hit: Vec::new(),
                    });
                }
            }
        }
        Err(Failure::Broken(failure))
    }

    pub async fn configure(&mut self) -> Result<(), Failure> {
        for setting in SETTINGS {
            self.try_run(&MiCommand::console(setting)).await?;
        }
        self.forbids_calls = self.try_run(&MiCommand::console("set may-call-functions off")).await?.is_some();
        // The C library's separate debug file doubles gdb's time and memory, and tells users nothing.
        if self.space.executable(&self.context.binaries).is_some_and(|binary| binary.has_own_debug_information()) {
            self.try_run(&MiCommand::console("set debug-file-directory")).await?;
        }
        Ok(())
    }

    /// Attaches to the process that `Tracee::hand_over` left stopped.
    pub async fn attach(&mut self) -> Result<(), Failure> {
        let pid = self.pid.as_raw().unsigned_abs();
        // A program that was deleted or built again since its start is to be had only through this link.
        let link = format!("/proc/{pid}/exe");
        if std::fs::read_link(&link).is_ok_and(|path| !path.exists()) {
            self.try_run(&MiCommand::console("set exec-file-mismatch off")).await?;
            self.try_run(&MiCommand::new("-file-exec-and-symbols").text(&link)).await?;
        }
        self.run(&MiCommand::new("-target-attach").number(pid)).await?;
        let gdb = self.gdb.pid();
        if let Stop::Failed(why) = unless_hung(gdb, self.next_stop()).await? {
            return Err(Failure::Refused(why));
        }
        let _ = kill(self.pid, Signal::SIGCONT);
        Ok(())
    }

    pub fn is_running(&self) -> bool {
        self.running
    }

    pub fn threads(&self) -> Vec<u32> {
        self.threads.iter().copied().collect()
    }

    pub async fn run(&mut self, command: &MiCommand) -> Result<Response, Failure> {
        let gdb = self.gdb.pid();
        let response = unless_hung(gdb, async { Ok(self.gdb.run(command).await?) }).await?;
        self.running |= response.running;
        Ok(response)
    }

    /// Runs a command that calls a function of the program. gdb is deaf until that returns, so after
    /// `patience` a signal makes it give the call up.
    pub async fn run_call(&mut self, command: &MiCommand, patience: Duration) -> Result<Response, Failure> {
        let pid = self.pid;
        let alarm = async {
            sleep(patience).await;
            let _ = kill(pid, Signal::SIGSTOP);
            sleep(HUNG_AFTER).await;
        };
        self.calling = true;
        let result = tokio::select! {
            result = self.gdb.run(command) => result.map_err(Failure::from),
            () = alarm => Err(Failure::Broken("its gdb stopped answering".to_owned())),
        };
        self.calling = false;
        self.try_run(&MiCommand::new("-list-features")).await?;
        // The stop that ended the call is none of the rank's own.
        while let Some(Ok(_)) = self.next_stop().now_or_never() {}
        result
    }

    /// `None` if gdb refuses the command.
    pub async fn try_run(&mut self, command: &MiCommand) -> Result<Option<Response>, Failure> {
        Ok(Failure::tolerate(self.run(command).await)?.ok())
    }

    /// Stops the running process. Something else may stop it first, so the stop must be looked at.
    pub async fn pause(&mut self) -> Result<Stop, Failure> {
        let _ = kill(self.pid, Signal::SIGSTOP);
        let gdb = self.gdb.pid();
        match unless_hung(gdb, self.next_stop()).await {
            Err(Failure::Broken(_)) if processes::stat(self.pid).is_some_and(|stat| stat.state == 'D') => {
                Err(Failure::Refused(
                    "it cannot be stopped now: it is waiting in the kernel, most likely for a file system".into(),
                ))
            }
            result => result,
        }
    }

    /// Safe to cancel.
    pub async fn next_stop(&mut self) -> Result<Stop, Failure> {
        loop {
            let Notification { class, fields } = self.gdb.notification().await?;
            let stop = match class.as_str() {
                "stopped" => self.read_stop(&fields),
                "error" => Stop::Failed(fields.text("msg").unwrap_or_default().to_owned()),
                _ => {
                    self.note(&class, &fields);
                    continue;
                }
            };
            self.running = false;
            return Ok(stop);
        }
    }

    fn note(&mut self, class: &str, fields: &Fields) {
        match (class, fields.number("id"), fields.child("bkpt")) {
            ("thread-created", Some(thread), _) => drop(self.threads.insert(thread)),
            ("thread-exited", Some(thread), _) => drop(self.threads.remove(&thread)),
            ("library-loaded" | "library-unloaded", ..) => self.libraries_changed = true,
            // A stop names one breakpoint, but several can share an address.
            ("breakpoint-modified", _, Some(breakpoint)) => {
                if let (Some(number), Some(count)) = (breakpoint.number("number"), breakpoint.number("times"))
                    && self.hit_counts.insert(number, count).unwrap_or(0) < count
                {
                    self.just_hit.push(number);
                }
            }
            _ => {}
        }
    }

    fn read_stop(&mut self, fields: &Fields) -> Stop {
        let thread = fields.number("thread-id").unwrap_or(Self::MAIN_THREAD);
        let signal = || fields.text("signal-name").unwrap_or("a signal").to_owned();
        let mut numbers = std::mem::take(&mut self.just_hit);
        numbers.extend(fields.number("bkptno").filter(|number| !numbers.contains(number)));
        match fields.text("reason").unwrap_or_default() {
            "exited-normally" => Stop::Exited(Cause::Code(0)),
            "exited" => {
                let octal = fields.text("exit-code").and_then(|code| i32::from_str_radix(code, 8).ok());
                Stop::Exited(Cause::Code(octal.unwrap_or(1)))
            }
            "exited-signalled" => Stop::Exited(Cause::Signal(signal())),
            "signal-received" if signal() == "SIGSTOP" => Stop::Paused,
            "signal-received" => Stop::Signal { thread, name: signal() },
            "watchpoint-scope" => Stop::Expired { thread, number: fields.number("wpnum").unwrap_or(0) },
            _ if !numbers.is_empty() => {
                let change = fields
                    .child("value")
                    .and_then(|value| Some((value.text("old")?.to_owned(), value.text("new")?.to_owned())));
                Stop::Breakpoint { thread, numbers, change }
            }
            "end-stepping-range" | "function-finished" => Stop::Stepped,
            _ => Stop::Other { thread },
        }
    }

    pub fn address_space(&mut self) -> &AddressSpace {
        if std::mem::take(&mut self.libraries_changed) {
            self.space = AddressSpace::read(self.pid);
        }
        &self.space
    }

    /// The innermost `depth` frames of a thread. Empty if gdb can give none.
    pub async fn backtrace(&mut self, thread: u32, depth: u32) -> Result<Backtrace, Failure> {
        let list = |last: u32| MiCommand::new("-stack-list-frames").in_thread(thread).numbers([0, last]);
        let mut last = depth;
        let fields = loop {
            // On a corrupt stack gdb may refuse the whole list, and yet give its inner part.
            match self.try_run(&list(last)).await? {
                Some(response) => break response.fields,
                None if last == 0 => break Fields::default(),
                None => last /= 2,
            }
        };
        let mut frames: Vec<RawFrame> = fields.list("stack").map(raw_frame).collect();
        let context = self.context.clone();
        let cut = frames.len() > last as usize;
        let symboliser = Symboliser { space: self.address_space(), binaries: &context.binaries };
        symboliser.rename(&mut frames);
        Ok(Backtrace::new(frames, cut, &symboliser, &context.user_code))
    }

    /// Leaves the process running without breakpoints, and ends gdb.
    pub async fn release(&mut self) {
        if self.running || self.calling {
            let _ = timeout(Duration::from_secs(2), self.pause()).await;
        }
        self.gdb.terminate().await;
        // Takes back a SIGSTOP that is still on its way, or that gdb never got to see.
        let _ = kill(self.pid, Signal::SIGCONT);
    }

    /// Ends the gdb of a process that is dead.
    pub async fn discard(&mut self) {
        self.gdb.kill().await;
    }
}

/// A source position from one of gdb's frame or breakpoint tuples.
pub fn frame(fields: &Fields) -> Frame {
    let text = |name: &str| fields.text(name).map(str::to_owned);
    Frame {
        function: text("func").unwrap_or_else(|| Frame::UNKNOWN.to_owned()),
        file: text("file"),
        line: fields.number("line"),
        path: text("fullname"),
        library: None,
    }
}

fn raw_frame(fields: &Fields) -> RawFrame {
    RawFrame { address: fields.address("addr").unwrap_or(0), frame: frame(fields) }
}

/// Reading a large program's symbols can take minutes, so time alone does not show a hung gdb.
async fn unless_hung<T>(gdb: i32, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let hung = async {
        let (mut used, mut idle) = (None, Duration::ZERO);
        while idle < HUNG_AFTER {
            const LOOK: Duration = Duration::from_secs(1);
            sleep(LOOK).await;
            let stat = processes::stat(Pid::from_raw(gdb));
            let busy = stat.as_ref().is_some_and(|stat| "RD".contains(stat.state));
            let now = stat.as_ref().map(processes::cpu_time);
            idle = if busy || std::mem::replace(&mut used, now) != now { Duration::ZERO } else { idle + LOOK };
        }
    };
    tokio::select! {
        biased;
        result = work => result,
        () = hung => Err(Failure::Broken("its gdb stopped answering".to_owned())),
    }
}
