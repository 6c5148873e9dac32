//! Threads that are blocked in a system call, other than for a lock in memory.

use libc::c_long;

use super::blockage::{Blockage, EndedBy};
use crate::model::{FileLock, PipeEnd, Wait};
use crate::observe::stacks::ThreadStack;
use crate::symbols::Symbols;
use crate::system;
use crate::target::{Descriptor, KernelView, Target};

/// Those that programs catch in order to be told of something.
pub const PROGRAM_SIGNALS: [i32; 6] =
    [libc::SIGUSR1, libc::SIGUSR2, libc::SIGCHLD, libc::SIGIO, libc::SIGINT, libc::SIGTERM];

const READS: &[c_long] = &[
    libc::SYS_read,
    libc::SYS_readv,
    libc::SYS_pread64,
    libc::SYS_preadv,
    libc::SYS_recvfrom,
    libc::SYS_recvmsg,
    libc::SYS_accept,
    libc::SYS_accept4,
    libc::SYS_getdents64,
];
const WRITES: &[c_long] = &[
    libc::SYS_write,
    libc::SYS_writev,
    libc::SYS_pwrite64,
    libc::SYS_pwritev,
    libc::SYS_sendto,
    libc::SYS_sendmsg,
    libc::SYS_connect,
    libc::SYS_fsync,
    libc::SYS_fdatasync,
];

/// Each with the position of its number of descriptors. With none, it is a way to sleep.
const POLLS: &[(c_long, Option<usize>)] = &[
    (libc::SYS_ppoll, Some(1)),
    (libc::SYS_pselect6, Some(0)),
    (libc::SYS_epoll_pwait, None),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_poll, Some(1)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_select, Some(0)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_epoll_wait, None),
];
const SIGNAL_WAITS: &[c_long] = &[
    libc::SYS_rt_sigsuspend,
    libc::SYS_rt_sigtimedwait,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_pause,
];

/// The number and arguments of the thread's system call.
pub fn of(symbols: &Symbols<'_>, thread: &ThreadStack) -> Vec<c_long> {
    let mut call = symbols.target.system_call(thread.id);
    if call.first() == Some(&libc::SYS_restart_syscall) {
        call[0] = restarted_call(thread);
    }
    call
}

pub fn wait_of(symbols: &Symbols<'_>, thread: &ThreadStack) -> Option<Blockage> {
    wait_in(symbols.target, &of(symbols, thread))
}

/// Needs no stack, and so serves for a process that runs.
pub fn wait_in(target: &dyn Target, call: &[c_long]) -> Option<Blockage> {
    let (&number, arguments) = call.split_first()?;
    let particular = target.kernel().and_then(|kernel| {
        let blockage = on_object(target, kernel, number, arguments)?;
        Some(Blockage { is_sure: blockage.is_sure && !kernel.has_alarm(), ..blockage })
    });
    let poll = POLLS.iter().find(|&&(poll, _)| poll == number);
    particular.or(Some(Blockage::open(match (number, poll) {
        (_, Some((_, count))) if count.and_then(|position| arguments.get(position)) == Some(&0) => Wait::Sleep,
        (_, Some(_)) => Wait::Descriptors,
        (libc::SYS_nanosleep | libc::SYS_clock_nanosleep | libc::SYS_restart_syscall, _) => Wait::Sleep,
        _ if SIGNAL_WAITS.contains(&number) => Wait::Signal,
        _ if READS.contains(&number) || WRITES.contains(&number) => Wait::Io(None),
        _ => Wait::OtherSystemCall,
    })))
}

/// A wait for a descriptor, a file or a child.
fn on_object(target: &dyn Target, kernel: KernelView, number: c_long, arguments: &[c_long]) -> Option<Blockage> {
    let &[first, second, third, ..] = arguments else { return None };
    let children = |wanted: i32| {
        let children = kernel.children().into_iter().filter(|&child| wanted <= 0 || target.own_id(child) == wanted);
        Some(Blockage { wait: Wait::Child, ended_by: EndedBy::Processes(children.collect()), is_sure: true })
    };
    let file_lock = |bytes: Option<(i64, i64)>, is_exclusive: bool| {
        let lock = FileLock { file: kernel.locked_file(first as i32)?, bytes, is_exclusive };
        let wait = Wait::FileLock { lock, other_holder: kernel.other_locker(first as i32) };
        Some(Blockage { wait, ended_by: EndedBy::FileHolder, is_sure: true })
    };
    match number {
        libc::SYS_wait4 if third as i32 & libc::WNOHANG == 0 => children(first as i32),
        libc::SYS_waitid if *arguments.get(3)? as i32 & libc::WNOHANG == 0 => {
            children(if first as u32 == libc::P_PID { second as i32 } else { 0 })
        }
        libc::SYS_flock if [libc::LOCK_SH, libc::LOCK_EX].contains(&(second as i32)) => {
            file_lock(None, second as i32 == libc::LOCK_EX)
        }
        libc::SYS_fcntl if [libc::F_SETLKW, libc::F_OFD_SETLKW].contains(&(second as i32)) => {
            let [kinds, start, length] =
                [0, 8, 16].map(|at| target.word(third.cast_unsigned().wrapping_add(at)).map(u64::cast_signed));
            let (kind, whence, length) = (kinds? as i16, (kinds? >> 16) as i16, length?);
            let start = start?.checked_add(kernel.offset_for(first as i32, whence.into())?)?;
            let bytes = match length {
                0 => (start, i64::MAX),
                1.. => (start, start.checked_add(length - 1)?),
                _ => (start.checked_add(length)?, start.checked_sub(1)?),
            };
            file_lock(Some(bytes), i32::from(kind) == libc::F_WRLCK)
        }
        _ if READS.contains(&number) => on_descriptor(kernel, first as i32, PipeEnd::Reading),
        _ if WRITES.contains(&number) => on_descriptor(kernel, first as i32, PipeEnd::Writing),
        _ => {
            let path = system::awaited_path(kernel.0, &[&[number], arguments].concat())?;
            let is_pipe = number == libc::SYS_openat
                && system::cached_kind(&target.root().resolve(path.as_ref())) == Some(libc::S_IFIFO);
            Some(Blockage::open(if is_pipe {
                Wait::Pipe { end: PipeEnd::Opening, path: Some(path) }
            } else {
                Wait::Io(Some(path))
            }))
        }
    }
}

fn on_descriptor(kernel: KernelView, number: i32, end: PipeEnd) -> Option<Blockage> {
    let (descriptor, is_input) = (kernel.descriptor(number), number == 0 && end == PipeEnd::Reading);
    let is_output = matches!(number, 1 | 2) && end == PipeEnd::Writing;
    let wait = match &descriptor {
        Descriptor::File(path) => Wait::Io(Some(path.clone())),
        _ if is_input => Wait::StandardInput,
        _ if is_output => Wait::StandardOutput,
        Descriptor::Pipe(_) => Wait::Pipe { end, path: None },
        Descriptor::NamedPipe(path) => Wait::Pipe { end, path: Some(path.clone()) },
        Descriptor::Socket(partner) => Wait::Socket(partner.clone()),
        Descriptor::Terminal | Descriptor::Other => return None,
    };
    let Descriptor::Pipe(inode) = descriptor else { return Some(Blockage::open(wait)) };
    let users = KernelView::users_of_pipe(inode, end == PipeEnd::Reading);
    // Signal handlers write to a pipe of the process's own.
    let is_sure = !(end == PipeEnd::Reading && users.contains(&kernel.0.as_raw()) && kernel.catches(PROGRAM_SIGNALS));
    Some(Blockage { wait, ended_by: EndedBy::Processes(users), is_sure })
}

/// After any stop, the kernel resumes a sleep, a `poll` or a timed futex under one number. Their arguments stay.
fn restarted_call(thread: &ThreadStack) -> c_long {
    let calls = |word: &str| {
        thread.stack.frames.iter().take(3).any(|raw| {
            let function = raw.frame.function.trim_start_matches('_');
            function.ends_with(word)
                && ["", "nano", "clock_nano", "libc_"].contains(&&function[..function.len() - word.len()])
        })
    };
    match () {
        () if calls("sleep") => libc::SYS_nanosleep,
        () if calls("poll") => libc::SYS_ppoll,
        () => libc::SYS_futex,
    }
}

#[cfg(test)]
pub mod tests {
    use std::path::Path;

    use super::*;
    use crate::model::Frame;
    use crate::symbols::{Backtrace, Binaries, RawFrame, Unwinder};
    use crate::target::{FixtureTarget, Mappings, NATIVE, Thread};

    /// What an observer says of the only thread of a process, which is in this function of the C library's.
    pub fn observed<T>(
        observer: fn(&Symbols<'_>, &ThreadStack) -> T,
        function: &str,
        call: &[c_long],
        memory: (u64, &[u8]),
    ) -> T {
        let (mut target, binaries) = (FixtureTarget::new(NATIVE), Binaries::default());
        target.mappings = Mappings::parse(
            "1000-2000 r-xp 00000000 00:01 8 /lib/libc.so.6\n5000-6000 rw-s 00000000 00:01 9 /dev/shm/segment",
            Path::new("/app"),
        );
        target.threads.push(Thread { id: 1, number: 1, is_main: true, registers: None });
        target.system_calls.insert(1, call.to_vec());
        target.put(memory.0, memory.1);
        let symbols = Symbols::new(&target, &binaries);
        let frame = Frame { function: function.to_owned(), library: Some("libc.so.6".to_owned()), ..Frame::default() };
        let frames = vec![RawFrame { address: 0x1100, frame, ..RawFrame::default() }];
        let (stack, unwound) = (Backtrace { frames, ..Backtrace::default() }, Unwinder::new(&symbols, None).up_to(1));
        observer(&symbols, &ThreadStack { id: 1, number: 1, is_main: true, stack, unwound })
    }

    #[test]
    fn a_restarted_call_is_told_by_its_stack() {
        let wait =
            |function, call: &[c_long]| observed(wait_of, function, call, (0, &[])).map(|blockage| blockage.wait);
        let restarted = [libc::SYS_restart_syscall, 0x7000, 137, 0, 0x7100];
        assert_eq!(wait("clock_nanosleep", &restarted), Some(Wait::Sleep));
        assert_eq!(wait("poll", &restarted), Some(Wait::Descriptors));
        assert_eq!(observed(of, "??", &restarted, (0, &[]))[0], libc::SYS_futex);
        assert_eq!(wait("poll", &[libc::SYS_restart_syscall, 0, 0, 500]), Some(Wait::Sleep));
        assert_eq!(wait("main", &[]), None);
    }
}
