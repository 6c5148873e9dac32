//! Tells a process that waits for a file system from one that is idle.

use std::ffi::CString;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;

use nix::unistd::Pid;
use procfs::process::Process;

/// System calls that take a path, each with the position of that argument.
const PATH_CALLS: &[(libc::c_long, usize)] = &[
    (libc::SYS_openat, 1),
    (libc::SYS_newfstatat, 1),
    (libc::SYS_statx, 1),
    (libc::SYS_faccessat, 1),
    (libc::SYS_faccessat2, 1),
    (libc::SYS_readlinkat, 1),
    (libc::SYS_execve, 0),
    (libc::SYS_chdir, 0),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, 0),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_stat, 0),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_lstat, 0),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_access, 0),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_readlink, 0),
];
/// System calls whose first argument is a descriptor.
const DESCRIPTOR_CALLS: &[libc::c_long] = &[
    libc::SYS_read,
    libc::SYS_pread64,
    libc::SYS_write,
    libc::SYS_pwrite64,
    libc::SYS_fstat,
    libc::SYS_fsync,
    libc::SYS_getdents64,
    libc::SYS_close,
];

/// The number and arguments of the system call that a thread is in. Empty if it is in none.
pub fn system_call(pid: Pid, thread: Pid) -> Vec<libc::c_long> {
    let line = std::fs::read_to_string(format!("/proc/{pid}/task/{thread}/syscall")).unwrap_or_default();
    let number = |word: &str| word.strip_prefix("0x").map_or(word.parse(), |hex| u64::from_str_radix(hex, 16)).ok();
    line.split_whitespace().map_while(number).map(|number| number as libc::c_long).collect()
}

/// A wait for a file system, with the file if that is known.
#[derive(Clone, Debug)]
pub struct FileWait(pub Option<String>);

impl std::fmt::Display for FileWait {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "waits for the file system{}", self.0.as_ref().map(|path| format!(" ({path})")).unwrap_or_default())
    }
}

/// Of any thread of the process. Lustre and NFS make it wait in state D, and FUSE in state S.
pub fn file_wait(pid: Pid) -> Option<FileWait> {
    let waits = Process::new(pid.as_raw()).ok()?.tasks().ok()?.flatten().filter_map(|task| {
        let state = task.stat().ok().map(|stat| stat.state).filter(|&state| "SD".contains(state))?;
        let path = awaited_path(pid, &system_call(pid, Pid::from_raw(task.tid)));
        (path.is_some() || state == 'D').then_some(path)
    });
    waits.max().map(FileWait)
}

/// The file that a system call is about.
pub fn awaited_path(pid: Pid, call: &[libc::c_long]) -> Option<String> {
    let (number, arguments) = call.split_first()?;
    let path = if DESCRIPTOR_CALLS.contains(number) {
        std::fs::read_link(format!("/proc/{pid}/fd/{}", arguments.first()?)).ok()?.to_string_lossy().into_owned()
    } else {
        let (_, position) = PATH_CALLS.iter().find(|(known, _)| known == number)?;
        let mut bytes = [0; 256];
        let memory = File::open(format!("/proc/{pid}/mem")).ok()?;
        memory.read_at(&mut bytes, arguments.get(*position)?.cast_unsigned()).ok()?;
        return Some(String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next()?).into_owned());
    };
    // Pipes, sockets and terminals are waited for by whoever is idle.
    (path.starts_with('/') && !path.starts_with("/dev/")).then_some(path)
}

/// The `S_IFMT` bits of a file's mode, without a question to its file system, which may not answer.
pub fn cached_kind(path: &Path) -> Option<u32> {
    const MODE_AT: usize = 14;
    let (path, mut status) = (CString::new(path.as_os_str().as_bytes()).ok()?, [0_u16; 128]);
    // SAFETY: the buffer has the size of `struct statx`. Neither nix nor musl's libc has the call.
    let result = unsafe {
        libc::syscall(libc::SYS_statx, libc::AT_FDCWD, path.as_ptr(), libc::AT_STATX_DONT_SYNC, 1, status.as_mut_ptr())
    };
    (result == 0).then(|| u32::from(status[MODE_AT]) & libc::S_IFMT)
}
