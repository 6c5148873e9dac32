//! The agent's own hold on a process, by ptrace.
//!
//! A hold is cheap and safe: it writes nothing into the process, and if the agent dies the kernel
//! lets the process run on. Only `run_until` leaves something behind. The type is not `Send`, since ptrace belongs to the thread that attached.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::ptrace::{self, Options};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use procfs::process::Process;
use tokio::signal::unix::{SignalKind, signal};

use crate::model::Cause;

/// A thread in uninterruptible I/O cannot be stopped until the I/O ends.
const STOP_PATIENCE: Duration = Duration::from_secs(5);

/// What `waitpid` said of a thread.
#[derive(Clone, Debug)]
pub enum Change {
    /// Without an `event`, `signal` is one that the thread was about to receive.
    Stopped {
        event: i32,
        signal: i32,
    },
    Ended(Cause),
}

pub struct Tracee {
    /// Each traced thread, and once it is stopped, the signal that it is owed.
    threads: HashMap<Pid, Option<i32>>,
    /// The threads whose debug register is set.
    armed: Vec<Pid>,
    /// One of them has reached its address.
    pub has_tripped: bool,
    /// Somebody else has stopped the process, as SIGSTOP does.
    pub is_suspended: bool,
    children: tokio::signal::unix::Signal,
    _one_thread: PhantomData<*const ()>,
}

impl Tracee {
    /// Traces the thread `pid` and leaves it running.
    pub fn seize(pid: Pid, options: Options) -> Result<Self, String> {
        let children = signal(SignalKind::child()).map_err(|error| error.to_string())?;
        ptrace::seize(pid, options).map_err(|errno| refusal(pid, errno))?;
        Ok(Self {
            threads: HashMap::from([(pid, None)]),
            armed: Vec::new(),
            has_tripped: false,
            is_suspended: false,
            children,
            _one_thread: PhantomData,
        })
    }

    /// Stops every thread of the process.
    pub async fn hold(pid: Pid) -> Result<Self, String> {
        let mut tracee = Self::seize(pid, Options::empty())?;
        tracee.stop_every_thread(pid).await?;
        Ok(tracee)
    }

    async fn stop_every_thread(&mut self, pid: Pid) -> Result<(), String> {
        // A thread that still ran may have started another, so look until none is new.
        loop {
            let tasks = Process::new(pid.as_raw()).and_then(|process| process.tasks());
            for task in tasks.into_iter().flatten().flatten() {
                let thread = Pid::from_raw(task.tid);
                if !self.threads.contains_key(&thread) && ptrace::seize(thread, Options::empty()).is_ok() {
                    self.expect(thread);
                }
            }
            if !self.threads.contains_key(&pid) {
                return Err("it has exited".to_owned());
            }
            if self.all_stopped() {
                return Ok(());
            }
            self.stop_all().await?;
        }
    }

    pub fn is_armed(&self) -> bool {
        !self.armed.is_empty()
    }

    /// Lets the held process run, with a debug register on an address for each of these threads.
    /// Returns false, and leaves it held, if that cannot be done. `disarm` must follow.
    pub fn run_until(&mut self, addresses: &[(Pid, u64)]) -> bool {
        if addresses.is_empty() || !addresses.iter().all(|&(thread, address)| set_tripwire(thread, Some(address))) {
            addresses.iter().for_each(|&(thread, _)| _ = set_tripwire(thread, None));
            return false;
        }
        (self.armed, self.has_tripped) = (addresses.iter().map(|&(thread, _)| thread).collect(), false);
        self.threads().into_iter().for_each(|thread| self.resume(thread));
        true
    }

    /// Holds the process again. Returns whether a thread has reached its address. Safe to cancel.
    pub async fn disarm(&mut self, pid: Pid) -> Result<bool, String> {
        self.stop_every_thread(pid).await?;
        while let Some(&thread) = self.armed.last() {
            set_tripwire(thread, None);
            // A thread that trips just as it is interrupted has its SIGTRAP still to come. It gets
            // that before it runs any instruction.
            let status =
                Process::new(pid.as_raw()).and_then(|process| process.task_from_tid(thread.as_raw())?.status());
            if status.is_ok_and(|status| status.sigpnd & !status.sigblk & (1 << (libc::SIGTRAP - 1)) != 0) {
                self.resume(thread);
                while !self.all_stopped() {
                    self.next_change().await;
                }
            } else {
                self.armed.pop();
            }
        }
        Ok(self.has_tripped)
    }

    /// Notes a thread that is traced and has not been seen to stop.
    fn expect(&mut self, thread: Pid) {
        self.threads.insert(thread, None);
    }

    pub fn threads(&self) -> Vec<Pid> {
        self.threads.keys().copied().collect()
    }

    fn all_stopped(&self) -> bool {
        self.threads.values().all(Option::is_some)
    }

    pub async fn stop_all(&mut self) -> Result<(), String> {
        for (&thread, _) in self.threads.iter().filter(|(_, stop)| stop.is_none()) {
            let _ = ptrace::interrupt(thread);
        }
        let stopped = async {
            while !self.all_stopped() {
                self.next_change().await;
            }
        };
        let stuck = |_| "it cannot be stopped: it is stuck in the kernel, most likely on a file system".to_owned();
        tokio::time::timeout(STOP_PATIENCE, stopped).await.map_err(stuck)
    }

    /// Safe to cancel. A held process must be watched too: its parent learns of its death only after us.
    pub async fn next_change(&mut self) -> (Pid, Change) {
        loop {
            if let Some((thread, change)) = self.threads.keys().find_map(|&thread| Some((thread, poll(thread)?))) {
                self.note(thread, &change);
                return (thread, change);
            }
            self.children.recv().await;
        }
    }

    fn note(&mut self, thread: Pid, change: &Change) {
        let &Change::Stopped { event, signal } = change else {
            self.threads.remove(&thread);
            self.has_tripped |= self.armed.extract_if(.., |armed| *armed == thread).count() > 0;
            return;
        };
        let is_ours = |info: libc::siginfo_t| info.si_code == libc::TRAP_HWBKPT && self.armed.contains(&thread);
        let trips = signal == libc::SIGTRAP && event == 0 && ptrace::getsiginfo(thread).is_ok_and(is_ours);
        self.has_tripped |= trips;
        self.is_suspended |= event == libc::PTRACE_EVENT_STOP && signal != libc::SIGTRAP;
        self.threads.insert(thread, Some(if event == 0 && !trips { signal } else { 0 }));
        if let (libc::PTRACE_EVENT_FORK | libc::PTRACE_EVENT_VFORK, Ok(child)) = (event, ptrace::getevent(thread)) {
            self.expect(Pid::from_raw(child as i32));
        }
    }

    pub fn resume(&mut self, thread: Pid) {
        if let Some(signal) = self.threads.get_mut(&thread).and_then(Option::take) {
            let _ = restart(ptrace::Request::PTRACE_CONT, thread, signal);
        }
    }

    /// Lets go of `pid` so that gdb can attach before it runs one instruction. Follow the attach
    /// with SIGCONT, or the process stops again when gdb detaches.
    pub fn hand_over(self, pid: Pid) {
        let _ = kill(pid, Signal::SIGSTOP);
    }
}

impl Drop for Tracee {
    fn drop(&mut self) {
        for (&thread, &stop) in &self.threads {
            let _ = restart(ptrace::Request::PTRACE_DETACH, thread, stop.unwrap_or(0));
        }
    }
}

/// Sets a stopped thread's first debug register to trap at `address`, or turns it off.
#[cfg(target_arch = "x86_64")]
fn set_tripwire(thread: Pid, address: Option<u64>) -> bool {
    const CONTROL: usize = 7;
    let set = |register: usize, value: u64| {
        let offset = std::mem::offset_of!(libc::user, u_debugreg) + register * size_of::<u64>();
        ptrace::write_user(thread, offset as ptrace::AddressType, value.cast_signed()).is_ok()
    };
    address.map_or_else(|| set(CONTROL, 0), |address| set(0, address) && set(CONTROL, 1))
}

#[cfg(not(target_arch = "x86_64"))]
fn set_tripwire(_: Pid, _: Option<u64>) -> bool {
    false
}

fn restart(request: ptrace::Request, thread: Pid, signal: i32) -> nix::Result<()> {
    // SAFETY: these requests read no pointer. nix's wrappers cannot pass a real-time signal.
    let result = unsafe { libc::ptrace(request as _, thread.as_raw(), 0usize, signal as usize) };
    Errno::result(result).map(drop)
}

fn poll(thread: Pid) -> Option<Change> {
    let mut status = 0;
    // SAFETY: `status` outlives the call. nix's wrapper loses a stop by a real-time signal.
    let waited = unsafe { libc::waitpid(thread.as_raw(), &mut status, libc::WNOHANG | libc::__WALL) };
    Some(match waited {
        0 => return None,
        -1 => Change::Ended(Cause::Other("it is gone".to_owned())),
        _ if !libc::WIFSTOPPED(status) => Change::Ended(super::processes::cause_of_end(status)),
        _ => Change::Stopped { event: status >> 16, signal: libc::WSTOPSIG(status) },
    })
}

fn refusal(pid: Pid, errno: Errno) -> String {
    let status = Process::new(pid.as_raw()).and_then(|process| process.status());
    match status.map(|status| status.tracerpid) {
        Ok(0) => format!("ptrace is not permitted ({}); {}", errno.desc(), super::health::ptrace_remedy()),
        Ok(tracer) => {
            let name = super::processes::stat(Pid::from_raw(tracer)).map(|stat| stat.comm).unwrap_or_default();
            format!("it is already traced by {name} (pid {tracer}); detach that debugger first")
        }
        Err(_) => "it has exited".to_owned(),
    }
}
