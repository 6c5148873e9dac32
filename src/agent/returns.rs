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

use super::processes::signal_bit;
use crate::system::{self, SignalTarget};
use crate::target::{NATIVE, Target};

/// Counts the thread's arrival at its call's return address.
pub struct ReturnCounter(File);

impl ReturnCounter {
    /// `None` where the kernel forbids it, as Debian's does by default. With `stops`, the thread also gets a
    /// signal there, which stops it while it is traced and means nothing to it otherwise.
    pub fn start(thread: Pid, address: u64, stops: bool) -> Option<Self> {
        let mut attributes = bindings::perf_event_attr {
            type_: bindings::PERF_TYPE_BREAKPOINT,
            size: size_of::<bindings::perf_event_attr>() as u32,
            bp_type: bindings::HW_BREAKPOINT_X,
            ..Default::default()
        };
        attributes.sample_period = 1;
        attributes.bp_addr = address;
        attributes.bp_len = NATIVE.breakpoint_bytes;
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

    pub fn is_allowed() -> bool {
        Self::start(Pid::this(), libc::abort as *const () as u64, false).is_some()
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

/// Where there is no counter: reads the call's return address on the stack, every millisecond.
pub struct ReturnSampler {
    has_changed: Rc<Cell<bool>>,
    _sampling: AbortOnDropHandle<()>,
}

impl ReturnSampler {
    pub fn start(target: &dyn Target, slot: Option<u64>) -> Self {
        let (has_changed, target) = (Rc::new(Cell::new(false)), target.share());
        let (first, flag) = (slot.and_then(|slot| Some((slot, target.word(slot)?))), has_changed.clone());
        let sampling = tokio::task::spawn_local(async move {
            let Some((slot, first)) = first else { return };
            while target.word(slot) == Some(first) {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            flag.set(true);
        });
        Self { has_changed, _sampling: AbortOnDropHandle::new(sampling) }
    }

    pub fn has_returned(&self) -> bool {
        self.has_changed.get()
    }
}
