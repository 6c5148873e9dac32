//! The processes and threads in /proc.

use std::fs::{DirEntry, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use nix::unistd::{Pid, getuid};
use procfs::process::Process;

/// `pid`, or the oldest other thread if the main one has called `pthread_exit`. /proc, `kill`, ptrace and gdb
/// all take that for the process.
pub fn live_thread(pid: Pid) -> Pid {
    live_program(pid).0
}

/// `live_thread`, and the program that it runs.
pub fn live_program(pid: Pid) -> (Pid, Option<PathBuf>) {
    let program = |thread: Pid| (thread, std::fs::read_link(format!("/proc/{thread}/exe")).ok());
    Some(program(pid)).filter(|(_, path)| path.is_some()).unwrap_or_else(|| program(surviving_thread(pid)))
}

/// A file of /proc/PID, or nothing. procfs refuses all of such a file for one name in it that is not UTF-8.
pub fn proc_text(pid: Pid, name: &str) -> String {
    // These files have no size, by which `fs::read` would begin with a few bytes at a time.
    let mut bytes = Vec::with_capacity(4096);
    let _ = File::open(format!("/proc/{pid}/{name}")).and_then(|file| file.take(u64::MAX).read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).into_owned()
}

fn surviving_thread(pid: Pid) -> Pid {
    let Ok(process) = Process::new(pid.as_raw()) else { return pid };
    let others = process.stat().is_ok_and(|stat| stat.state == 'Z').then(|| process.tasks().ok()).flatten();
    let mut others = others.into_iter().flatten().flatten();
    others.find(|task| task.stat().is_ok_and(|stat| stat.state != 'Z')).map_or(pid, |task| Pid::from_raw(task.tid))
}

fn numbered_entries(folder: &str) -> impl Iterator<Item = (Pid, DirEntry)> + use<> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| Some((Pid::from_raw(entry.file_name().to_str()?.parse().ok()?), entry)))
}

/// The user's.
pub fn own_processes() -> impl Iterator<Item = Pid> {
    let user = getuid().as_raw();
    let is_own = move |entry: &DirEntry| entry.metadata().is_ok_and(|folder| folder.uid() == user);
    numbered_entries("/proc").filter_map(move |(pid, entry)| is_own(&entry).then_some(pid))
}

/// Empty if the process is gone.
pub fn threads_of(pid: Pid) -> impl Iterator<Item = Pid> {
    numbered_entries(&format!("/proc/{pid}/task")).map(|(thread, _)| thread)
}

/// Quicker than `threads_of`. A main thread that has ended before the others counts.
pub fn has_one_thread(pid: Pid) -> bool {
    // A folder has two links, and one more for each folder in it.
    std::fs::metadata(format!("/proc/{pid}/task")).is_ok_and(|folder| folder.nlink() == 3)
}

pub fn parent_of(pid: Pid) -> Option<Pid> {
    // Its name comes first, in brackets, and then its state.
    proc_text(pid, "stat").rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok().map(Pid::from_raw)
}

/// The process and all that descend from it.
pub fn with_descendants(pid: Pid) -> Vec<Pid> {
    let mut family = vec![pid];
    let mut next = 0;
    while let Some(member) = family.get(next) {
        let tasks = Process::new(member.as_raw()).and_then(|process| process.tasks()).into_iter().flatten().flatten();
        let children = tasks.flat_map(|task| task.children().unwrap_or_default());
        family.extend(children.map(|child| Pid::from_raw(child.cast_signed())));
        next += 1;
    }
    family
}
