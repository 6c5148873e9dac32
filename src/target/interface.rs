//! All that a reader may ask of a rank.

use std::fs::File;
use std::sync::Arc;

use super::arch::{Arch, Registers};
use super::kernel_view::KernelView;
use super::mappings::{Mappings, Module};
use super::memory::Memory;
use super::root::Root;

/// As the node numbers it.
pub type ThreadId = i32;

#[derive(Clone, Debug)]
pub struct Thread {
    pub id: ThreadId,
    /// As `threads` shows it, from 1.
    pub number: u32,
    pub is_main: bool,
    pub registers: Option<Registers>,
}

/// Since the process began.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub page_faults: u64,
    /// Read and written.
    pub bytes: u64,
}

/// One rank at one moment. A reader does not know who has stopped it, or whether it is a process at all.
pub trait Target: Memory + Send + Sync {
    fn arch(&self) -> &'static Arch;

    /// The main thread first. Empty for a process that runs.
    fn threads(&self) -> &[Thread];

    fn mappings(&self) -> &Mappings;

    /// The very file that is mapped, not one that was built since under its name, nor the node's own of that name.
    fn open(&self, module: &Module) -> Option<File>;

    /// The way to its other files.
    fn root(&self) -> Root;

    /// The number that a thread has for itself, which in a container may not be the node's.
    fn own_id(&self, thread: ThreadId) -> ThreadId;

    /// The number and arguments of the system call that a thread is in. Empty if it is in none.
    fn system_call(&self, thread: ThreadId) -> Vec<libc::c_long>;

    fn usage(&self) -> Usage;

    /// `None` unless it is a live process.
    fn kernel(&self) -> Option<KernelView>;

    /// What the recorder's clock shows, in nanoseconds, if that is known.
    fn clock(&self) -> Option<i64>;

    /// A cheap copy, for another thread.
    fn share(&self) -> Arc<dyn Target>;
}
