//! Finds out whether a thread comes back from its MPI call, and leaves nothing in it that could outlive pdbg.
//!
//! A debug register that ptrace has set stays when its tracer is killed, and then kills the rank. One that
//! belongs to a performance counter goes with the counter's descriptor.

use std::cell::Cell;
use std::fs::File;
use std::io::Read;
use std::os::fd::{AsRawFd, FromRawFd};
use std::rc::Rc;
use std::time::Duration;

use nix::sys::signal::Signal;
use nix::unistd::Pid;
use perf_event_open_sys::{bindings, ioctls, perf_event_open};
use procfs::process::Process;
use tokio_util::task::AbortOnDropHandle;

use crate::agent::glimpse::Thread;
use crate::agent::processes::signal_bit;
use crate::agent::stack::Memory;
use crate::agent::valgrind;
use crate::system::{self, SignalTarget};

/// Counts the thread's arrival at its call's return address.
pub struct ReturnCounter(File);

impl ReturnCounter {
    /// `None` where the kernel forbids it, as Debian's does by default. With `stops`, the thread also gets a
    /// signal there, which stops it while it is traced and means nothing to it otherwise.
    pub fn start(pid: Pid, thread: &Thread, stops: bool) -> Option<Self> {
        Self::at(thread.id, thread.return_address().filter(|_| !valgrind::runs(pid))?, stops)
    }

    pub fn is_allowed() -> bool {
        Self::at(Pid::this(), libc::abort as *const () as u64, false).is_some()
    }

    fn at(thread: Pid, address: u64, stops: bool) -> Option<Self> {
        let mut attributes = bindings::perf_event_attr {
            type_: bindings::PERF_TYPE_BREAKPOINT,
            size: size_of::<bindings::perf_event_attr>() as u32,
            bp_type: bindings::HW_BREAKPOINT_X,
            ..Default::default()
        };
        attributes.sample_period = 1;
        attributes.bp_addr = address;
        attributes.bp_len = if cfg!(target_arch = "x86_64") { 8 } else { 4 };
        attributes.set_disabled(1);
        attributes.set_exclude_kernel(1);
        attributes.set_exclude_hv(1);
        let flags = bindings::PERF_FLAG_FD_CLOEXEC.into();
        // SAFETY: `attributes` outlives the call, and the new descriptor is nobody else's.
        let file = unsafe {
            let descriptor = perf_event_open(&mut attributes, thread.as_raw(), -1, -1, flags);
            (descriptor >= 0).then(|| File::from_raw_fd(descriptor))?
        };
        if stops {
            system::signal_when_ready(&file, SignalTarget::Thread(thread), ignored_signal(thread)?).ok()?;
        }
        // SAFETY: takes no pointer. It turns the counter on for one arrival, so a loop is not slowed.
        (unsafe { ioctls::REFRESH(file.as_raw_fd(), 1) } == 0).then_some(Self(file))
    }

    pub fn has_returned(&self) -> bool {
        let mut count = [0; 8];
        (&self.0).read_exact(&mut count).is_err() || count != [0; 8]
    }
}

fn ignored_signal(thread: Pid) -> Option<Signal> {
    let status = Process::new(thread.as_raw()).ok()?.status().ok()?;
    [Signal::SIGURG, Signal::SIGWINCH]
        .into_iter()
        .find(|&signal| (status.sigblk | status.sigcgt) & signal_bit(signal) == 0)
}

/// Where there is no counter: while a call lasts, its caller's registers and frames stay as they are. That
/// misses only a loop which changes none of them, and whose other calls fall between all the samples.
pub struct ReturnSampler {
    first: Option<CallerState>,
    has_left: Rc<Cell<bool>>,
    _sampling: AbortOnDropHandle<()>,
}

#[derive(PartialEq)]
struct CallerState {
    registers: [Option<u64>; 7],
    /// Where the call's return address lies, and the stack from there outwards.
    slot: u64,
    frames: Vec<u8>,
}

impl CallerState {
    fn of(pid: Pid, thread: &Thread) -> Option<Self> {
        const FRAME_BYTES: u64 = 256 << 10;
        let (registers, stack) = thread.unwound.outer_state(thread.return_address()?)?;
        let slot = stack.start.checked_sub(8)?;
        let length = stack.end.saturating_sub(stack.start).min(FRAME_BYTES) + 8;
        Some(Self { registers, slot, frames: Memory::of(pid).copy_up_to(slot, length as usize) })
    }
}

impl ReturnSampler {
    pub fn start(pid: Pid, thread: &Thread) -> Self {
        let (first, has_left) = (CallerState::of(pid, thread), Rc::new(Cell::new(false)));
        let watched = first.as_ref().map(|first| first.slot).zip(thread.return_address());
        let (memory, flag) = (Memory::of(pid), has_left.clone());
        let sampling = tokio::task::spawn_local(async move {
            let Some((slot, address)) = watched else { return };
            while memory.copy(slot, 8).is_some_and(|now| now == address.to_ne_bytes()) {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            flag.set(true);
        });
        Self { first, has_left, _sampling: AbortOnDropHandle::new(sampling) }
    }

    /// `thread` is as the second look found it.
    pub fn has_returned(&self, pid: Pid, thread: &Thread) -> bool {
        self.has_left.get() || self.first != CallerState::of(pid, thread)
    }
}
