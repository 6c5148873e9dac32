//! A target that a test or a fuzzer has made up.

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::Arc;

use nix::unistd::Pid;

use super::arch::Arch;
use super::interface::{Target, Thread, ThreadId, Usage};
use super::kernel_view::KernelView;
use super::mappings::{Mappings, Module};
use super::memory::Memory;
use super::root::Root;

#[derive(Clone)]
pub struct FixtureTarget {
    arch: &'static Arch,
    pub threads: Vec<Thread>,
    pub mappings: Mappings,
    pub system_calls: BTreeMap<ThreadId, Vec<libc::c_long>>,
    pieces: Vec<(u64, Vec<u8>)>,
}

impl FixtureTarget {
    pub fn new(arch: &'static Arch) -> Self {
        let (threads, mappings, system_calls, pieces) = Default::default();
        Self { arch, threads, mappings, system_calls, pieces }
    }

    pub fn put(&mut self, address: u64, bytes: &[u8]) {
        self.pieces.push((address, bytes.to_vec()));
    }
}

impl Memory for FixtureTarget {
    fn read(&self, address: u64, buffer: &mut [u8]) -> usize {
        let rests = self.pieces.iter().filter_map(|(start, bytes)| bytes.get(address.checked_sub(*start)? as usize..));
        let rest = rests.max_by_key(|rest| rest.len()).unwrap_or_default();
        let length = rest.len().min(buffer.len());
        buffer[..length].copy_from_slice(&rest[..length]);
        length
    }
}

impl Target for FixtureTarget {
    fn arch(&self) -> &'static Arch {
        self.arch
    }

    fn threads(&self) -> &[Thread] {
        &self.threads
    }

    fn mappings(&self) -> &Mappings {
        &self.mappings
    }

    /// Its modules lie whole in its memory.
    fn open(&self, _: &Module) -> Option<File> {
        None
    }

    fn root(&self) -> Root {
        Root::of(Pid::this())
    }

    fn own_id(&self, thread: ThreadId) -> ThreadId {
        thread
    }

    fn system_call(&self, thread: ThreadId) -> Vec<libc::c_long> {
        self.system_calls.get(&thread).cloned().unwrap_or_default()
    }

    fn kernel(&self) -> Option<KernelView> {
        None
    }

    fn clock(&self) -> Option<i64> {
        None
    }

    fn share(&self) -> Arc<dyn Target> {
        Arc::new(self.clone())
    }

    fn usage(&self) -> Usage {
        Usage::default()
    }
}
