//! Threads that wait for a mutex, a condition, another thread's end, or an OpenMP construct.

use libc::c_long;

use super::blockage::{Blockage, EndedBy};
use super::system_calls::{self, PROGRAM_SIGNALS};
use crate::model::{Lock, Wait};
use crate::observe::stacks::ThreadStack;
use crate::symbols::{FrameKind, RawFrame, Symbols};
use crate::target::{Memory, ThreadId};

const OPENMP_RUNTIMES: &[&str] = &["libgomp", "libomp", "libiomp"];

/// By a part of the name of a function that the thread is in.
const POSIX: &[(&str, Lock)] = &[
    ("mutex_", Lock::Mutex),
    ("mtx_", Lock::Mutex),
    ("rwlock_", Lock::ReadWrite),
    ("cond_", Lock::Condition),
    ("cnd_", Lock::Condition),
    ("join", Lock::Join),
    ("barrier_wait", Lock::Barrier),
    ("sem_", Lock::Semaphore),
];
const OPENMP: &[(&str, Lock)] =
    &[("_lock", Lock::OpenMpLock), ("critical", Lock::OpenMpCritical), ("ordered", Lock::OpenMpOrdered)];

struct Futex {
    address: u64,
    expected: u32,
    is_timed: bool,
    /// Another process can wake it.
    is_shared: bool,
}

impl Futex {
    fn of(symbols: &Symbols<'_>, thread: &ThreadStack) -> Option<Self> {
        let [libc::SYS_futex, address, operation, expected, limit, ..] = system_calls::of(symbols, thread)[..] else {
            return None;
        };
        // `pthread_join` leaves the flag out too, so the memory decides.
        let is_shared = operation & c_long::from(libc::FUTEX_PRIVATE_FLAG) == 0
            && symbols.mappings().is_shared(address.cast_unsigned());
        let waits = [libc::FUTEX_WAIT, libc::FUTEX_WAIT_BITSET].contains(&(operation as i32 & libc::FUTEX_CMD_MASK));
        Some(Self {
            address: address.cast_unsigned(),
            expected: expected as u32,
            is_timed: limit != 0 || !waits,
            is_shared,
        })
    }

    /// Nobody has woken it yet.
    fn still_blocks(&self, memory: &dyn Memory) -> bool {
        !self.is_timed && memory.half_word(self.address) == Some(self.expected)
    }

    /// glibc's mutex is its state, a depth, its owner and a count of users. Taken and wanted, its state is 2; a
    /// robust one has its owner there too.
    fn mutex_owner(&self, memory: &dyn Memory) -> Option<ThreadId> {
        const OWNER_BITS: u32 = (1 << 30) - 1;
        let [state, owner, users] = [0, 8, 12].map(|at| memory.half_word(self.address.wrapping_add(at)));
        let (state, owner) = (state?, owner?);
        let fits = (state == 2 || state & OWNER_BITS == owner)
            && (1..1 << 22).contains(&owner)
            && (1..1 << 16).contains(&users?);
        fits.then_some(owner.cast_signed())
    }
}

/// The functions of these libraries that the thread is in. Theirs often end in a tail call, so the calls count too.
fn functions_of<'a>(symbols: &Symbols<'_>, thread: &'a ThreadStack, libraries: &[&str]) -> Vec<&'a str> {
    let is_own = |address: u64| {
        symbols
            .mappings()
            .module_at(address)
            .is_some_and(|module| libraries.iter().any(|start| module.name().starts_with(start)))
    };
    let frames =
        &thread.stack.frames[..thread.stack.user_levels.first().map_or(thread.stack.frames.len(), |level| level + 1)];
    let inside = frames.iter().filter(|raw| is_own(raw.address)).map(|raw| &*raw.frame.function);
    let called =
        frames.iter().skip(1).filter_map(|raw| symbols.call_target(raw.address)).filter(|&start| is_own(start));
    inside.chain(called.filter_map(|start| symbols.symbol_at(start))).collect()
}

fn kind_among(functions: &[&str], kinds: &[(&str, Lock)]) -> Option<Lock> {
    functions.iter().find_map(|function| Some(kinds.iter().find(|(part, _)| function.contains(part))?.1))
}

/// These runtimes spin before they sleep, or for ever.
fn openmp_kind(symbols: &Symbols<'_>, thread: &ThreadStack) -> Option<Lock> {
    let functions = functions_of(symbols, thread, OPENMP_RUNTIMES);
    (!functions.is_empty()).then(|| kind_among(&functions, OPENMP).unwrap_or(Lock::OpenMpBarrier))
}

/// The interpreter builds its global lock from a condition, and all of `threading` from semaphores.
fn python_kind(thread: &ThreadStack, kind: Lock, futex: &Futex) -> Option<Lock> {
    let is_in_libc = |raw: &&RawFrame| {
        raw.frame
            .library
            .as_deref()
            .is_some_and(|name| ["libc.", "libc-", "libpthread"].iter().any(|start| name.starts_with(start)))
    };
    let mut outer = thread.stack.frames.iter().skip_while(is_in_libc);
    outer.next().filter(|raw| raw.kind == FrameKind::Interpreter && !futex.is_shared)?;
    let caller = outer.find(|raw| raw.frame.is_python && raw.frame.function != "_wait_for_tstate_lock");
    Some(match caller.filter(|raw| raw.frame.is_in("/threading.py")).map(|raw| &*raw.frame.function) {
        _ if kind == Lock::Condition => Lock::Interpreter,
        Some("join" | "_shutdown") => Lock::Join,
        Some("wait") => Lock::Condition,
        _ => Lock::Python,
    })
}

pub fn wait_of(symbols: &Symbols<'_>, thread: &ThreadStack) -> Option<Blockage> {
    let (target, openmp) = (symbols.target, openmp_kind(symbols, thread));
    let Some(futex) = Futex::of(symbols, thread) else {
        return Some(Blockage { wait: Wait::Lock(openmp?), ended_by: EndedBy::OwnThreads, is_sure: false });
    };
    let kind = openmp
        .or_else(|| kind_among(&functions_of(symbols, thread, &["libc.", "libc-", "libpthread"]), POSIX))
        .unwrap_or(Lock::Other);
    let own = |id: ThreadId| {
        target.threads().iter().find(|thread| target.own_id(thread.id) == id).map(|thread| EndedBy::Thread(thread.id))
    };
    let owner = (kind == Lock::Mutex).then(|| futex.mutex_owner(target)).flatten();
    let ended_by = match (kind, owner) {
        _ if futex.is_timed => EndedBy::Time,
        (_, Some(owner)) if futex.is_shared && !target.root().is_container => {
            own(owner).unwrap_or(EndedBy::ForeignThread(owner))
        }
        _ if futex.is_shared => EndedBy::Outside,
        (_, Some(owner)) => own(owner).unwrap_or(EndedBy::Nobody),
        (Lock::Join, _) => own(futex.expected.cast_signed()).unwrap_or(EndedBy::OwnThreads),
        _ => EndedBy::OwnThreads,
    };
    // A signal handler may post a semaphore or set a bare futex, and may touch none of the others.
    let has_handler = || target.kernel().is_none_or(|kernel| kernel.has_alarm() || kernel.catches(PROGRAM_SIGNALS));
    if let Some(kind) = python_kind(thread, kind, &futex) {
        // Every interpreter catches SIGINT, and PyTorch SIGCHLD, only to raise an exception.
        let is_told =
            target.kernel().is_none_or(|kernel| kernel.has_alarm() || kernel.catches([libc::SIGUSR1, libc::SIGUSR2]));
        return Some(Blockage { wait: Wait::Lock(kind), ended_by, is_sure: futex.still_blocks(target) && !is_told });
    }
    let is_sure = futex.still_blocks(target) && !(matches!(kind, Lock::Semaphore | Lock::Other) && has_handler());
    Some(Blockage { wait: Wait::Lock(kind), ended_by, is_sure })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::observe::os::system_calls::tests::observed;

    fn mutex(address: c_long, operation: c_long, words: [u32; 4]) -> (EndedBy, bool) {
        let call = [libc::SYS_futex, address, operation, 2, 0];
        let blockage =
            observed(wait_of, "pthread_mutex_lock", &call, (address.cast_unsigned(), bytemuck::cast_slice(&words)))
                .unwrap();
        (blockage.ended_by, blockage.is_sure)
    }

    #[test]
    fn a_mutex_names_its_owner_only_if_it_looks_like_one() {
        assert_eq!(mutex(0x7000, 128, [2, 0, 1, 1]), (EndedBy::Thread(1), true));
        assert_eq!(mutex(0x7000, 128, [2, 0, 9, 1]), (EndedBy::Nobody, true));
        assert_eq!(mutex(0x7000, 128, [2, 0, 9, 0]), (EndedBy::OwnThreads, true));
        assert_eq!(mutex(0x7000, 128, [0, 0, 0, 0]), (EndedBy::OwnThreads, false));
    }

    #[test]
    fn only_a_futex_in_shared_memory_can_be_woken_from_outside() {
        assert_eq!(mutex(0x5008, 0, [2, 0, 9, 1]).0, EndedBy::ForeignThread(9));
        assert_eq!(mutex(0x5008, 265, [2, 0, 0, 0]).0, EndedBy::Outside);
        assert_eq!(mutex(0x5008, 128, [2, 0, 0, 0]).0, EndedBy::OwnThreads);
        assert_eq!(mutex(0x7000, 265, [2, 0, 0, 0]).0, EndedBy::OwnThreads);
    }
}
