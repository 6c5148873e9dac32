//! Threads that are blocked in a system call.

use libc::c_long;

use crate::model::{EndedBy, Wait};
use crate::observe::stacks::ThreadStack;
use crate::symbols::Symbols;

const IO: &[c_long] =
    &[libc::SYS_read, libc::SYS_write, libc::SYS_pread64, libc::SYS_pwrite64, libc::SYS_openat, libc::SYS_fsync];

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

pub fn wait_of(symbols: &Symbols<'_>, thread: &ThreadStack) -> Option<Wait> {
    let call = symbols.target.system_call(thread.id);
    let (&number, arguments) = call.split_first()?;
    let number = if number == libc::SYS_restart_syscall { restarted_call(thread) } else { number };
    if let Some((_, count)) = POLLS.iter().find(|&&(poll, _)| poll == number) {
        let has_none = count.and_then(|position| arguments.get(position)) == Some(&0);
        return Some(if has_none { Wait::Sleep } else { Wait::Descriptors });
    }
    Some(match (number, arguments) {
        (libc::SYS_nanosleep | libc::SYS_clock_nanosleep, _) => Wait::Sleep,
        // A futex's fourth argument is its time limit.
        (libc::SYS_futex, &[address, operation, _, 0, ..]) => {
            // `pthread_join` leaves the flag out too, so the memory decides.
            let is_private = operation & c_long::from(libc::FUTEX_PRIVATE_FLAG) != 0
                || !symbols.mappings().is_shared(address.cast_unsigned());
            Wait::Lock(if is_private { EndedBy::OwnThreads } else { EndedBy::Outside })
        }
        (libc::SYS_futex, _) => Wait::Lock(EndedBy::Time),
        _ if IO.contains(&number) => Wait::Io,
        _ => Wait::OtherSystemCall,
    })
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
mod tests {
    use std::path::Path;

    use super::*;
    use crate::model::Frame;
    use crate::symbols::{Backtrace, Binaries, RawFrame, Unwinder};
    use crate::target::{FixtureTarget, Mappings, NATIVE};

    fn wait_in(function: &str, call: &[c_long]) -> Option<Wait> {
        let (mut target, binaries) = (FixtureTarget::new(NATIVE), Binaries::default());
        target.mappings = Mappings::parse("5000-6000 rw-s 00000000 00:01 9 /dev/shm/segment", Path::new("/app"));
        target.system_calls.insert(1, call.to_vec());
        let symbols = Symbols::new(&target, &binaries);
        let frames = vec![RawFrame { address: 0, frame: Frame { function: function.to_owned(), ..Frame::default() } }];
        let (stack, unwound) = (Backtrace { frames, ..Backtrace::default() }, Unwinder::new(&symbols, None).up_to(1));
        wait_of(&symbols, &ThreadStack { id: 1, is_main: true, stack, unwound })
    }

    #[test]
    fn a_restarted_call_is_told_by_its_stack() {
        let restarted = [libc::SYS_restart_syscall, 0x7000, 137, 0, 0x7100];
        assert_eq!(wait_in("clock_nanosleep", &restarted), Some(Wait::Sleep));
        assert_eq!(wait_in("poll", &restarted), Some(Wait::Descriptors));
        assert_eq!(wait_in("??", &restarted), Some(Wait::Lock(EndedBy::Time)));
        assert_eq!(wait_in("poll", &[libc::SYS_restart_syscall, 0, 0, 500]), Some(Wait::Sleep));
        assert_eq!(wait_in("main", &[]), None);
    }

    #[test]
    fn only_a_futex_in_shared_memory_can_be_woken_from_outside() {
        let futex =
            |address, operation| wait_in("??", &[libc::SYS_futex, address, operation, 0, 0]).unwrap().ended_by();
        assert_eq!(
            [futex(0x5008, 265), futex(0x5008, 128), futex(0x7000, 265)],
            [EndedBy::Outside, EndedBy::OwnThreads, EndedBy::OwnThreads]
        );
    }
}
