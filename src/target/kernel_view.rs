//! What the kernel tells of a live process beside its memory: descriptors, locks, children and use of time.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use itertools::Itertools;
use nix::unistd::Pid;
use procfs::process::{FDPermissions, FDTarget, Process, Task};

use crate::model::{FileLock, LockedFile};
use crate::system;

/// What a descriptor leads to.
pub enum Descriptor {
    /// With its inode.
    Pipe(u64),
    NamedPipe(String),
    /// With the address of its other end.
    Socket(Option<String>),
    Terminal,
    File(String),
    Other,
}

/// Since a thread began.
#[derive(Clone, Copy, Default)]
pub struct ThreadUsage {
    /// Hundredths of a second on a processor.
    pub ticks: u64,
    /// Read and written.
    pub bytes: u64,
    /// How often it has gone to sleep.
    pub sleeps: u64,
}

#[derive(Clone, Copy)]
pub struct KernelView(pub Pid);

impl KernelView {
    fn process(self) -> Option<Process> {
        Process::new(self.0.as_raw()).ok()
    }

    fn tasks(self) -> impl Iterator<Item = Task> {
        self.process().and_then(|process| process.tasks().ok()).into_iter().flatten().flatten()
    }

    fn link(self, descriptor: i32) -> String {
        format!("/proc/{}/fd/{descriptor}", self.0)
    }

    pub fn threads(self) -> Vec<i32> {
        system::threads_of(self.0).map(Pid::as_raw).collect()
    }

    pub fn children(self) -> Vec<i32> {
        self.tasks().flat_map(|task| task.children().unwrap_or_default()).map(u32::cast_signed).collect()
    }

    /// Those that have not ended.
    pub fn descendants(self) -> Vec<Self> {
        let lives = |view: &Self| view.process().and_then(|own| own.stat().ok()).is_some_and(|stat| stat.state != 'Z');
        system::with_descendants(self.0).into_iter().skip(1).map(Self).filter(lives).collect()
    }

    pub fn command_line(self) -> Vec<String> {
        system::proc_text(self.0, "cmdline").split_terminator('\0').map(str::to_owned).collect()
    }

    pub fn working_folder(self) -> Option<std::path::PathBuf> {
        self.process()?.cwd().ok()
    }

    pub fn start_time(self) -> Option<SystemTime> {
        let since_boot =
            Duration::from_secs_f64(self.process()?.stat().ok()?.starttime as f64 / procfs::ticks_per_second() as f64);
        Some(SystemTime::UNIX_EPOCH + Duration::from_secs(procfs::boot_time_secs().ok()?) + since_boot)
    }

    /// Cut to fit into a sentence.
    pub fn command(self) -> String {
        const LONGEST: usize = 48;
        let words = self.command_line();
        let program = words.first().and_then(|path| path.rsplit('/').next());
        let line = program.into_iter().chain(words.iter().skip(1).map(String::as_str)).join(" ");
        format!("{line:.LONGEST$}{}", if line.chars().count() > LONGEST { "…" } else { "" })
    }

    pub fn usage(self, thread: i32) -> ThreadUsage {
        let Some(task) = self.process().and_then(|process| process.task_from_tid(thread).ok()) else {
            return ThreadUsage::default();
        };
        ThreadUsage {
            ticks: task.stat().map_or(0, |stat| stat.utime + stat.stime),
            bytes: task.io().map_or(0, |io| io.rchar + io.wchar),
            sleeps: task.status().ok().and_then(|status| status.voluntary_ctxt_switches).unwrap_or(0),
        }
    }

    /// Whether it has a handler for one of these signals.
    pub fn catches(self, signals: impl IntoIterator<Item = i32>) -> bool {
        let caught = self.process().and_then(|process| process.status().ok()).map_or(u64::MAX, |status| status.sigcgt);
        signals.into_iter().any(|signal| caught >> (signal - 1) & 1 == 1)
    }

    /// One bit for each signal, from 1.
    pub fn blocked_signals(self, thread: i32) -> u64 {
        self.process().and_then(|process| process.task_from_tid(thread).ok()?.status().ok()).map_or(0, |own| own.sigblk)
    }

    /// Whether a timer of its own may interrupt any wait.
    pub fn has_alarm(self) -> bool {
        self.catches([libc::SIGALRM])
            || std::fs::read(format!("/proc/{}/timers", self.0)).is_ok_and(|all| !all.is_empty())
    }

    pub fn descriptor(self, number: i32) -> Descriptor {
        let Some(process) = self.process() else { return Descriptor::Other };
        match process.fd_from_fd(number).map(|info| info.target) {
            Ok(FDTarget::Pipe(inode)) => Descriptor::Pipe(inode),
            Ok(FDTarget::Socket(inode)) => Descriptor::Socket(socket_partner(&process, inode)),
            Ok(FDTarget::Path(path))
                if path.starts_with("/dev/pts") || path.to_string_lossy().starts_with("/dev/tty") =>
            {
                Descriptor::Terminal
            }
            Ok(FDTarget::Path(path)) if self.is_named_pipe(number) => Descriptor::NamedPipe(path.display().to_string()),
            Ok(FDTarget::Path(path)) => Descriptor::File(path.display().to_string()),
            _ => Descriptor::Other,
        }
    }

    fn is_named_pipe(self, descriptor: i32) -> bool {
        system::cached_kind(self.link(descriptor).as_ref()).is_some_and(|kind| kind == libc::S_IFIFO)
    }

    /// The processes in sight that can write to an unnamed pipe, or else read from it.
    pub fn users_of_pipe(inode: u64, can_write: bool) -> Vec<i32> {
        let mode = if can_write { FDPermissions::WRITE } else { FDPermissions::READ };
        let uses = |process: &Process| {
            let mut all = process.fd().into_iter().flatten().flatten();
            all.any(|info| matches!(info.target, FDTarget::Pipe(own) if own == inode) && info.mode().contains(mode))
        };
        procfs::process::all_processes()
            .into_iter()
            .flatten()
            .flatten()
            .filter(uses)
            .map(|process| process.pid)
            .collect()
    }

    /// The same on all nodes that share the file. Its device number is each node's own.
    pub fn locked_file(self, descriptor: i32) -> Option<LockedFile> {
        /// NFS, Lustre, GPFS, BeeGFS and Ceph.
        const NETWORK: [u32; 5] = [0x6969, 0x0bd0_0bd0, 0x4750_4653, 0x1983_0326, 0x00c3_6400];
        let link = self.link(descriptor);
        let (path, file) = (std::fs::read_link(&link).ok()?.display().to_string(), std::fs::metadata(&link).ok()?);
        let mut hasher = DefaultHasher::new();
        let is_network = NETWORK.contains(&(nix::sys::statfs::statfs(&*link).ok()?.filesystem_type().0 as u32));
        match file.created() {
            _ if is_network => (file.ino(), &path).hash(&mut hasher),
            Ok(birth) => (file.ino(), birth).hash(&mut hasher),
            Err(_) => (file.ino(), file.ctime(), file.ctime_nsec()).hash(&mut hasher),
        }
        Some(LockedFile { path, id: hasher.finish() })
    }

    pub fn held_locks(self) -> Vec<FileLock> {
        let descriptors = self.process().and_then(|process| process.fd().ok()).into_iter().flatten().flatten();
        let of_descriptor = |number: i32| {
            let info = std::fs::read_to_string(format!("/proc/{}/fdinfo/{number}", self.0)).unwrap_or_default();
            info.lines().filter_map(|line| parse_lock(line, || self.locked_file(number))).collect_vec()
        };
        descriptors
            .filter(|info| matches!(info.target, FDTarget::Path(_)))
            .flat_map(|info| of_descriptor(info.fd))
            .unique()
            .collect()
    }

    /// The command of another process of this node that has a lock on the descriptor's file.
    pub fn other_locker(self, descriptor: i32) -> Option<String> {
        let inode = std::fs::metadata(self.link(descriptor)).ok()?.ino();
        let locks = std::fs::read_to_string("/proc/locks").ok()?;
        // A process that waits has an arrow in its line, and so one word more.
        let holder = |line: &str| match line.split_whitespace().collect_vec()[..] {
            [_, _, _, _, pid, file, _, _] if file.ends_with(&format!(":{inode}")) => pid.parse().ok(),
            _ => None,
        };
        let pid = locks.lines().filter_map(holder).find(|&pid| pid > 0 && pid != self.0.as_raw())?;
        Some(format!("`{}` (pid {pid})", Self(Pid::from_raw(pid)).command()))
    }

    /// Where a lock's range starts that is given from the descriptor's position or from the file's end.
    pub fn offset_for(self, descriptor: i32, whence: i32) -> Option<i64> {
        match whence {
            libc::SEEK_SET => Some(0),
            libc::SEEK_END => std::fs::metadata(self.link(descriptor)).ok()?.len().try_into().ok(),
            _ => {
                let info = std::fs::read_to_string(format!("/proc/{}/fdinfo/{descriptor}", self.0)).ok()?;
                info.lines().find_map(|line| line.strip_prefix("pos:")?.trim().parse().ok())
            }
        }
    }
}

/// `lock: 1: POSIX ADVISORY WRITE 61 fe:00:1234 0 EOF`
fn parse_lock(line: &str, file: impl FnOnce() -> Option<LockedFile>) -> Option<FileLock> {
    let ["lock:", _, kind @ ("FLOCK" | "POSIX" | "OFDLCK"), _, mode, _, _, first, last] =
        line.split_whitespace().collect_vec()[..]
    else {
        return None;
    };
    let bytes = if kind == "FLOCK" { None } else { Some((first.parse().ok()?, last.parse().unwrap_or(i64::MAX))) };
    Some(FileLock { file: file()?, bytes, is_exclusive: mode == "WRITE" })
}

fn socket_partner(process: &Process, inode: u64) -> Option<String> {
    let mut streams = [process.tcp(), process.tcp6()].into_iter().flatten().flatten();
    let by_address = streams.find(|socket| socket.inode == inode).map(|socket| match socket.remote_address.port() {
        0 => format!("listening on port {}", socket.local_address.port()),
        _ => format!("to {}", socket.remote_address),
    });
    by_address.or_else(|| {
        Some(format!("at {}", process.unix().ok()?.into_iter().find(|socket| socket.inode == inode)?.path?.display()))
    })
}
