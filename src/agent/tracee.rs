//! The agent's own hold on a process, by ptrace.
//!
//! A hold writes nothing into the process, and if the agent dies the kernel lets the process run on.
//! Stops are looked at and never collected, so that a signal which a thread was about to receive
//! outlives the agent too. The type is not `Send`, since ptrace belongs to the thread that attached.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::marker::PhantomData;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::sys::ptrace::{self, Options, Request};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::Pid;
use procfs::process::Process;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;

use crate::model::Cause;
use crate::system::{self, FileWait};

/// A thread in uninterruptible I/O cannot be stopped until the I/O ends.
const STOP_PATIENCE: Duration = Duration::from_secs(5);

static CHILD_CHANGED: Notify = Notify::const_new();

thread_local! {
    /// Threads that had not stopped when their hold ended. Only a stopped thread can be let go.
    static UNRELEASED: RefCell<HashSet<Pid>> = RefCell::default();
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum HoldError {
    #[error("it cannot be stopped now: it {}", .0.as_ref().map_or("is busy in the kernel".to_owned(), FileWait::to_string))]
    InKernel(Option<FileWait>),
    #[error("{0}")]
    Failed(String),
}

/// What has become of a thread.
#[derive(Clone, Debug)]
pub enum Change {
    /// Without an `event`, `signal` is one that the thread was about to receive.
    Stopped {
        event: i32,
        signal: i32,
    },
    Ended(Cause),
}

impl Change {
    /// The signal of a stop at the start or the end of a system call.
    pub const SYSTEM_CALL: i32 = libc::SIGTRAP | 0x80;

    fn is_suspension(&self) -> bool {
        matches!(*self, Self::Stopped { event: libc::PTRACE_EVENT_STOP, signal } if signal != libc::SIGTRAP)
    }

    /// The signal that the thread must get when it goes on, or 0.
    fn owed_signal(&self) -> i32 {
        match *self {
            Self::Stopped { event: 0, signal } if signal != Self::SYSTEM_CALL => signal,
            _ => 0,
        }
    }
}

pub struct Tracee {
    /// `first`, or another thread if that one had ended at the last stop.
    pub pid: Pid,
    first: Pid,
    pub since: Instant,
    /// Each traced thread, and once it is stopped, the signal that it is owed.
    threads: HashMap<Pid, Option<i32>>,
    /// Somebody else has stopped the process, as SIGSTOP does.
    pub is_suspended: bool,
    /// Once `next_change` has seen the end of `first`.
    pub ending: Option<Cause>,
    _one_thread: PhantomData<*const ()>,
}

impl Tracee {
    /// Traces one thread of the process, the main one if that lives, and leaves it running.
    pub fn seize(pid: Pid, options: Options) -> Result<Self, HoldError> {
        let seize = |thread: Pid| {
            seize_thread(thread, options).map(|()| thread).map_err(|errno| HoldError::Failed(refusal(thread, errno)))
        };
        // Asking /proc for a live thread costs more than trying.
        let pid = seize(pid).or_else(|_| seize(system::live_thread(pid)))?;
        Ok(Self::new(pid, HashMap::from([(pid, None)])))
    }

    fn new(pid: Pid, threads: HashMap<Pid, Option<i32>>) -> Self {
        Self {
            pid,
            first: pid,
            since: Instant::now(),
            threads,
            is_suspended: false,
            ending: None,
            _one_thread: PhantomData,
        }
    }

    /// Stops every thread of the process.
    pub async fn hold(pid: Pid) -> Result<Self, HoldError> {
        let mut tracee = Self::seize(pid, Options::empty())?;
        tracee.stop_every_thread().await?;
        Ok(tracee)
    }

    /// Stops only the thread that `seize` takes.
    pub async fn hold_one_thread(pid: Pid, patience: Duration) -> Result<Self, HoldError> {
        let mut tracee = Self::seize(pid, Options::empty())?;
        let _ = ptrace::interrupt(tracee.pid);
        match tokio::time::timeout(patience, tracee.next_change()).await {
            Ok((_, Change::Stopped { .. })) => Ok(tracee),
            Ok((_, Change::Ended(_))) => Err(HoldError::Failed("it has exited".to_owned())),
            Err(_) => Err(HoldError::InKernel(None)),
        }
    }

    /// After an error, the threads still stop as soon as they can. Safe to cancel.
    pub async fn stop_every_thread(&mut self) -> Result<(), HoldError> {
        // A thread that still ran may have started another, so look until none is new.
        loop {
            if self.pid != self.first || !self.threads.contains_key(&self.pid) || !system::has_one_thread(self.pid) {
                self.seize_other_threads();
            }
            if !self.threads.contains_key(&self.pid) {
                return Err(HoldError::Failed("it has exited".to_owned()));
            }
            if self.is_stopped() {
                return Ok(());
            }
            for (&thread, _) in self.threads.iter().filter(|(_, stop)| stop.is_none()) {
                let _ = ptrace::interrupt(thread);
            }
            let stopped = async {
                while !self.is_stopped() {
                    self.next_change().await;
                }
            };
            if tokio::time::timeout(STOP_PATIENCE, stopped).await.is_err() {
                return Err(HoldError::InKernel(system::file_wait(self.pid)));
            }
        }
    }

    fn seize_other_threads(&mut self) {
        // A main thread that has ended before the others never stops, and its end is told only after theirs.
        self.pid = system::live_thread(self.first);
        if self.pid != self.first {
            self.threads.entry(self.first).and_modify(|stop| *stop = Some(0));
        }
        for thread in system::threads_of(self.pid) {
            if !self.threads.contains_key(&thread) && seize_thread(thread, Options::empty()).is_ok() {
                self.threads.insert(thread, None);
            }
        }
    }

    /// Takes out a traced child that has one thread, as after `fork` or `exec`.
    pub fn split_off(&mut self, pid: Pid) -> Self {
        Self::new(pid, self.threads.remove_entry(&pid).into_iter().collect())
    }

    pub fn threads(&self) -> Vec<Pid> {
        self.threads.keys().copied().filter(|&thread| thread != self.first || thread == self.pid).collect()
    }

    pub fn is_stopped(&self) -> bool {
        self.threads.values().all(Option::is_some)
    }

    #[cfg(target_arch = "x86_64")]
    pub fn is_owed(&self, signal: Signal) -> bool {
        self.threads.values().any(|&stop| stop == Some(signal as i32))
    }

    /// Safe to cancel. A held process must be watched too: its parent learns of its death only after us.
    pub async fn next_change(&mut self) -> (Pid, Change) {
        loop {
            let signalled = CHILD_CHANGED.notified();
            let news = self.threads.iter().find_map(|(&thread, stop)| {
                let is_news = |change: &Change| stop.is_none() || matches!(change, Change::Ended(_));
                Some((thread, look_at(thread).filter(is_news)?))
            });
            if let Some((thread, change)) = news {
                self.note(thread, &change);
                return (thread, change);
            }
            signalled.await;
        }
    }

    fn note(&mut self, thread: Pid, change: &Change) {
        let event = match change {
            Change::Stopped { event, .. } => *event,
            Change::Ended(cause) => {
                self.threads.remove(&thread);
                self.ending = self.ending.take().or((thread == self.first).then(|| cause.clone()));
                return;
            }
        };
        self.is_suspended |= change.is_suspension();
        self.threads.insert(thread, Some(change.owed_signal()));
        collect_exec(thread, event);
        if let libc::PTRACE_EVENT_FORK | libc::PTRACE_EVENT_VFORK | libc::PTRACE_EVENT_CLONE = event
            && let Ok(child) = ptrace::getevent(thread)
        {
            self.threads.insert(Pid::from_raw(child as i32), None);
        }
    }

    pub fn resume(&mut self, thread: Pid) {
        self.resume_by(Request::PTRACE_CONT, thread);
    }

    pub fn resume_by(&mut self, request: Request, thread: Pid) {
        if let Some(signal) = self.threads.get_mut(&thread).and_then(Option::take) {
            let _ = restart(request, thread, signal);
        }
    }

    /// Each stopped thread, with the signal that it is owed or 0.
    pub fn stopped(&self) -> impl Iterator<Item = (Pid, i32)> {
        self.threads.iter().filter_map(|(&thread, &stop)| Some((thread, stop?)))
    }

    pub fn cancel_signal(&mut self, thread: Pid) {
        self.threads.entry(thread).and_modify(|stop| *stop = stop.and(Some(0)));
    }

    /// Of the stopped threads, those that somebody has suspended wait for SIGCONT.
    pub fn resume_unless_suspended(&mut self) {
        for (thread, _) in self.stopped().collect::<Vec<_>>() {
            let is_suspended = look_at(thread).is_some_and(|change| change.is_suspension());
            self.resume_by(if is_suspended { Request::PTRACE_LISTEN } else { Request::PTRACE_CONT }, thread);
        }
    }

    pub fn let_go(&mut self) {
        self.threads.drain().for_each(|(thread, stop)| let_go(thread, stop));
    }

    /// As dropping does, and waits until the threads that were running are free too.
    pub async fn release(self) {
        let (threads, start) = (self.threads(), Instant::now());
        drop(self);
        let is_held = |thread: &Pid| UNRELEASED.with_borrow(|held| held.contains(thread));
        while threads.iter().any(is_held) && start.elapsed() < STOP_PATIENCE {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    /// Lets go of the process so that gdb can attach before it runs one instruction. Follow the attach
    /// with SIGCONT, or the process stops again when gdb detaches.
    pub fn hand_over(self) {
        let _ = kill(self.pid, Signal::SIGSTOP);
    }
}

impl Drop for Tracee {
    fn drop(&mut self) {
        self.let_go();
    }
}

fn seize_thread(thread: Pid, options: Options) -> nix::Result<()> {
    if UNRELEASED.with_borrow_mut(|threads| threads.remove(&thread)) { Ok(()) } else { ptrace::seize(thread, options) }
}

fn let_go(thread: Pid, stop: Option<i32>) {
    if stop.is_none_or(|signal| restart(Request::PTRACE_DETACH, thread, signal).is_err()) {
        let _ = ptrace::interrupt(thread);
        if !try_to_release(thread) {
            UNRELEASED.with_borrow_mut(|threads| threads.insert(thread));
        }
    }
}

fn try_to_release(thread: Pid) -> bool {
    let Some(change) = look_at(thread) else { return false };
    if let Change::Stopped { event, .. } = change {
        collect_exec(thread, event);
        // A traced thread's new child is traced too.
        let has_child = matches!(event, libc::PTRACE_EVENT_FORK | libc::PTRACE_EVENT_VFORK | libc::PTRACE_EVENT_CLONE);
        if let Some(child) = ptrace::getevent(thread).ok().filter(|_| has_child) {
            let_go(Pid::from_raw(child as i32), None);
        }
        return restart(Request::PTRACE_DETACH, thread, change.owed_signal()).is_ok();
    }
    true
}

/// Must run beside every hold. It also lets go of the threads that stop only after their hold has ended.
pub fn watch_children() -> std::io::Result<impl Future<Output = ()>> {
    let mut children = signal(SignalKind::child())?;
    Ok(async move {
        while children.recv().await.is_some() {
            CHILD_CHANGED.notify_waiters();
            let left: Vec<Pid> = UNRELEASED.take().into_iter().filter(|&thread| !try_to_release(thread)).collect();
            UNRELEASED.with_borrow_mut(|threads| threads.extend(left));
        }
    })
}

fn restart(request: Request, thread: Pid, signal: i32) -> nix::Result<()> {
    // SAFETY: these requests read no pointer. nix's wrappers cannot pass a real-time signal.
    let result = unsafe { libc::ptrace(request as _, thread.as_raw(), 0usize, signal as usize) };
    Errno::result(result).map(drop)
}

/// After an `exec` by another thread than the main one, ptrace refuses every request until the stop is collected.
fn collect_exec(thread: Pid, event: i32) {
    if event == libc::PTRACE_EVENT_EXEC {
        let _ = waitpid(thread, Some(WaitPidFlag::WNOHANG | WaitPidFlag::__WALL));
    }
}

/// Collects an end, and leaves a stop to be seen again.
fn look_at(thread: Pid) -> Option<Change> {
    let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT | libc::__WALL;
    // SAFETY: `info` and `status` outlive the calls. nix's wrappers lose a stop by a real-time signal.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        if libc::waitid(libc::P_PID, thread.as_raw().cast_unsigned(), &mut info, options) != 0 {
            return Some(Change::Ended(Cause::Other("it is gone".to_owned())));
        }
        let mut status = info.si_status();
        match info.si_code {
            _ if info.si_pid() == 0 => None,
            libc::CLD_TRAPPED => Some(Change::Stopped { event: status >> 8, signal: status & 0xff }),
            _ => {
                libc::waitpid(thread.as_raw(), &mut status, libc::WNOHANG | libc::__WALL);
                Some(Change::Ended(super::processes::cause_of_end(status)))
            }
        }
    }
}

fn refusal(pid: Pid, errno: Errno) -> String {
    let status = Process::new(pid.as_raw()).and_then(|process| process.status());
    match status.map(|status| status.tracerpid) {
        Ok(0) => format!("ptrace is not permitted ({}); {}", errno.desc(), super::yama::remedy()),
        Ok(tracer) => {
            let name = super::processes::stat(Pid::from_raw(tracer)).map(|stat| stat.comm).unwrap_or_default();
            format!("it is already traced by {name} (pid {tracer}); detach that debugger first")
        }
        Err(_) => "it has exited".to_owned(),
    }
}
