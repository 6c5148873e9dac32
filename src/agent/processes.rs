//! What /proc tells of processes without stopping them.

use std::ffi::CString;
use std::path::Path;
use std::time::Duration;

use nix::sys::signal::Signal;
use nix::unistd::Pid;
use procfs::FromBufRead;
use procfs::process::{MemoryMaps, Process, Stat};
use tokio::time::{Instant, sleep};

use crate::model::{Cause, ChildProcess, ProcessRow, Rank};
use crate::system;
use crate::target::{KernelView, LiveTarget, Target, is_valgrind};

pub fn set_own_name(name: &str) {
    let _ = CString::new(name).map(|name| nix::sys::prctl::set_name(&name));
}

/// A process whose main thread has called `pthread_exit` is no zombie.
pub fn stat(pid: Pid) -> Option<Stat> {
    let read = |pid: Pid| Process::new(pid.as_raw()).ok()?.stat().ok();
    let stat = read(pid)?;
    if stat.state == 'Z' { read(system::live_thread(pid)) } else { Some(stat) }
}

pub fn is_alive(pid: Pid) -> bool {
    stat(pid).is_some_and(|stat| stat.state != 'Z')
}

pub fn resident_bytes(pid: Pid) -> u64 {
    stat(pid).map_or(0, |stat| stat.rss * procfs::page_size())
}

pub fn cpu_time(stat: &Stat) -> Duration {
    Duration::from_secs_f64((stat.utime + stat.stime) as f64 / procfs::ticks_per_second() as f64)
}

/// A signal's bit in the masks of /proc.
pub fn signal_bit(signal: Signal) -> u64 {
    1 << (signal as i32 - 1)
}

/// `table` is `maps` or `smaps`.
pub fn memory_maps(pid: Pid, table: &str) -> Option<MemoryMaps> {
    MemoryMaps::from_buf_read(system::proc_text(pid, table).as_bytes()).ok().filter(|maps| !maps.0.is_empty())
}

pub fn command_line(pid: Pid) -> Vec<String> {
    KernelView(pid).command_line()
}

/// From a wait status.
pub fn cause_of_end(status: i32) -> Cause {
    if libc::WIFEXITED(status) {
        return Cause::Code(libc::WEXITSTATUS(status));
    }
    Cause::Signal(system::signal_name(libc::WTERMSIG(status)))
}

/// The file name of the program that the process runs.
pub fn program_name(pid: Pid) -> Option<String> {
    name_of_program(pid, &system::live_program(pid).1?)
}

/// `path` is the process's executable.
pub fn name_of_program(pid: Pid, path: &Path) -> Option<String> {
    let guest = is_valgrind(path).then(|| LiveTarget::of(pid));
    let name = match guest.as_ref().and_then(|guest| guest.mappings().executable()) {
        Some(module) => module.name().into(),
        None => path.file_name()?.to_string_lossy(),
    };
    Some(name.trim_end_matches(" (deleted)").to_owned())
}

/// Takes `span`. Gives bytes a second, if the process has grown in each half of that.
pub async fn growth(pid: Pid, span: Duration) -> Option<u64> {
    const LEAST: u64 = 256 << 10;
    let size = || resident_bytes(pid);
    let first = size();
    sleep(span / 2).await;
    let middle = size();
    sleep(span / 2).await;
    let last = size();
    (first + LEAST < middle && middle + LEAST < last).then(|| ((last - first) as f64 / span.as_secs_f64()) as u64)
}

/// One row for each process that is alive, with its share of a processor over a moment.
pub async fn rows(pids: Vec<(Rank, Pid)>) -> Vec<ProcessRow> {
    let start = Instant::now();
    let before: Vec<Option<Stat>> = pids.iter().map(|&(_, pid)| stat(pid)).collect();
    let growths =
        futures_util::future::join_all(pids.iter().map(|&(_, pid)| growth(pid, Duration::from_millis(250)))).await;
    let elapsed = start.elapsed();
    let child = |pid: Pid| Some(ChildProcess { pid: pid.as_raw(), program: program_name(pid)? });
    let row = |(&(rank, pid), before, growth): (&(Rank, Pid), Option<Stat>, Option<u64>)| {
        let now = stat(pid)?;
        let busy = cpu_time(&now).saturating_sub(cpu_time(&before?));
        Some(ProcessRow {
            rank,
            host: String::new(),
            pid: pid.as_raw(),
            state: now.state,
            cpu_percent: (busy.div_duration_f64(elapsed) * 1000.0).round() / 10.0,
            rss_bytes: now.rss * procfs::page_size(),
            rss_bytes_a_second: growth,
            program: program_name(pid)?,
            children: system::with_descendants(pid).into_iter().skip(1).filter_map(child).collect(),
        })
    };
    itertools::izip!(&pids, before, growths).filter_map(row).collect()
}

/// Waits until each process is in one of the `resting` states or has had some time slices. On a crowded node, time by the
/// clock does not show that a busy-waiting rank has seen its partner's message.
pub async fn settle(pids: Vec<Pid>, at_least: Duration, resting: &str) {
    const SLICES: Duration = Duration::from_millis(40);
    const PATIENCE: Duration = Duration::from_secs(2);
    let deadline = Instant::now() + at_least + PATIENCE;
    let mut unsettled: Vec<(Pid, Duration)> =
        pids.into_iter().filter_map(|pid| Some((pid, cpu_time(&stat(pid)?)))).collect();
    sleep(at_least).await;
    loop {
        unsettled.retain(|&(pid, before)| {
            stat(pid).is_some_and(|now| !resting.contains(now.state) && cpu_time(&now) < before + SLICES)
        });
        if unsettled.is_empty() || Instant::now() >= deadline {
            return;
        }
        sleep(SLICES).await;
    }
}

pub fn has_thread(process: Pid, thread: Pid) -> bool {
    std::path::Path::new(&format!("/proc/{process}/task/{thread}")).exists()
}

/// Those for this thread alone that it does not block.
pub fn pending_signals(thread: Pid) -> impl Iterator<Item = i32> {
    let status = Process::new(thread.as_raw()).and_then(|thread| thread.status());
    let bits = status.map_or(0, |status| status.sigpnd & !status.sigblk);
    (1..=64).filter(move |signal| bits >> (signal - 1) & 1 == 1)
}

/// An entry of the auxiliary vector.
pub fn auxiliary(pid: Pid, key: u64) -> Option<u64> {
    Process::new(pid.as_raw()).ok()?.auxv().ok()?.get(&key).copied()
}

/// Whether the main thread is in a system call that may be part of a deadlock.
pub fn waits_for_others(pid: Pid) -> bool {
    const CALLS: &[libc::c_long] = &[
        libc::SYS_futex,
        libc::SYS_flock,
        libc::SYS_fcntl,
        libc::SYS_wait4,
        libc::SYS_waitid,
        libc::SYS_read,
        libc::SYS_write,
    ];
    system::system_call(pid, pid).first().is_some_and(|call| CALLS.contains(call))
}

/// Whether the main thread sleeps in a system call that even a brief stop would end with EINTR.
pub fn pause_would_show(pid: Pid) -> bool {
    is_ended_by_a_stop(&system::system_call(pid, pid))
}

/// signal(7) lists them.
pub fn is_ended_by_a_stop(call: &[libc::c_long]) -> bool {
    const CALLS: &[libc::c_long] = &[
        libc::SYS_rt_sigtimedwait,
        #[cfg(not(target_arch = "powerpc64"))]
        libc::SYS_semop,
        #[cfg(not(target_arch = "powerpc64"))]
        libc::SYS_semtimedop,
        libc::SYS_epoll_pwait,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_epoll_wait,
    ];
    call.first().is_some_and(|number| CALLS.contains(number))
}
