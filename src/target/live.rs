//! A process of this node, through /proc. Whoever has stopped it, ptrace or gdb, supplies the registers.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::Arc;

use nix::unistd::Pid;
use procfs::process::Process;

use super::arch::Arch;
use super::interface::{Target, Thread, ThreadId, Usage};
use super::kernel_view::KernelView;
use super::libraries::recorder_path;
use super::mappings::{Mappings, Module};
use super::memory::Memory;
use super::native::NATIVE;
use super::root::Root;
use crate::system;

pub struct ProcessMemory(Option<File>);

impl ProcessMemory {
    pub fn of(pid: Pid) -> Self {
        Self(File::open(format!("/proc/{pid}/mem")).ok())
    }

    pub fn for_writing(pid: Pid) -> Self {
        Self(File::options().read(true).write(true).open(format!("/proc/{pid}/mem")).ok())
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<(), String> {
        let written = self.0.as_ref().and_then(|file| file.write_all_at(bytes, address).ok());
        written.ok_or_else(|| "its memory cannot be written".to_owned())
    }
}

impl Memory for ProcessMemory {
    fn read(&self, address: u64, buffer: &mut [u8]) -> usize {
        self.0.as_ref().and_then(|file| file.read_at(buffer, address).ok()).unwrap_or(0)
    }
}

/// Cheap to copy.
#[derive(Clone)]
pub struct LiveTarget {
    pub process: Pid,
    /// Of a thread that is alive: /proc shows nothing under a main thread that has called `pthread_exit`.
    pub pid: Pid,
    memory: Arc<ProcessMemory>,
    mappings: Arc<Mappings>,
    threads: Arc<[Thread]>,
    /// A part of its memory as that was, with its address.
    copied: Option<(u64, Arc<[u8]>)>,
}

impl LiveTarget {
    /// Has no mappings if the process is gone.
    pub fn of(process: Pid) -> Self {
        let (pid, executable) = system::live_program(process);
        Self::of_program(process, pid, &executable.unwrap_or_default())
    }

    /// `pid` and `executable` are as `system::live_program` gives them.
    pub fn of_program(process: Pid, pid: Pid, executable: &Path) -> Self {
        let mappings = Mappings::parse(&system::proc_text(pid, "maps"), executable).into();
        Self { process, pid, memory: ProcessMemory::of(pid).into(), mappings, threads: Arc::default(), copied: None }
    }

    pub fn with_threads(&self, threads: impl Into<Arc<[Thread]>>) -> Self {
        Self { threads: threads.into(), ..self.clone() }
    }

    /// It may have loaded a library since, or become another program.
    pub fn with_current_mappings(self) -> Self {
        Self { threads: self.threads, copied: self.copied, ..Self::of(self.process) }
    }

    /// The pages of `range` stay as they are now.
    pub fn with_copy_of(self, range: Range<u64>) -> Self {
        const PAGE: u64 = 4096;
        let (start, end) = (range.start - range.start % PAGE, range.end.next_multiple_of(PAGE));
        Self { copied: Some((start, self.memory.copy_up_to(start, (end - start) as usize).into())), ..self }
    }
}

impl Memory for LiveTarget {
    fn read(&self, address: u64, buffer: &mut [u8]) -> usize {
        let copied = self.copied.as_ref().and_then(|(start, bytes)| bytes.get(address.checked_sub(*start)? as usize..));
        match copied.filter(|bytes| !bytes.is_empty()) {
            Some(mut bytes) => bytes.read(buffer).unwrap_or(0),
            None => self.memory.read(address, buffer),
        }
    }
}

impl Target for LiveTarget {
    fn arch(&self) -> &'static Arch {
        NATIVE
    }

    fn threads(&self) -> &[Thread] {
        &self.threads
    }

    fn mappings(&self) -> &Mappings {
        &self.mappings
    }

    fn open(&self, module: &Module) -> Option<File> {
        if module.is_executable && !self.mappings.is_under_valgrind {
            return File::open(format!("/proc/{}/exe", self.pid)).ok();
        }
        // /proc gives a path without links.
        let path = match () {
            () if module.is_recorder() => recorder_path(self.pid),
            () if self.root().is_container => format!("/proc/{}/root{}", self.pid, module.path),
            () => module.path.clone(),
        };
        // An overlay may put the number of its layer into the high bits.
        let is_mapped = |file: &File| file.metadata().is_ok_and(|meta| meta.ino() as u32 == module.file_id.2 as u32);
        File::open(path).ok().filter(is_mapped)
    }

    fn root(&self) -> Root {
        Root::of(self.pid)
    }

    fn own_id(&self, thread: ThreadId) -> ThreadId {
        let numbers = Process::new(thread).and_then(|task| task.status()).ok().and_then(|status| status.nspid);
        numbers.and_then(|numbers| numbers.last().copied()).unwrap_or(thread)
    }

    fn system_call(&self, thread: ThreadId) -> Vec<libc::c_long> {
        let registers = self.threads.iter().find(|one| one.id == thread).and_then(|one| one.registers);
        match registers.and_then(|registers| (NATIVE.system_call)(self, &registers)) {
            Some(words) => words.into_iter().map(u64::cast_signed).collect(),
            None => system::system_call(self.pid, Pid::from_raw(thread)),
        }
    }

    fn kernel(&self) -> Option<KernelView> {
        Some(KernelView(self.pid))
    }

    fn clock(&self) -> Option<i64> {
        let time = nix::time::ClockId::CLOCK_MONOTONIC_COARSE.now().ok()?;
        Some(std::time::Duration::from(time).as_nanos() as i64)
    }

    fn share(&self) -> Arc<dyn Target> {
        Arc::new(self.clone())
    }

    fn usage(&self) -> Usage {
        let Ok(process) = Process::new(self.pid.as_raw()) else { return Usage::default() };
        Usage {
            page_faults: process.stat().map_or(0, |stat| stat.minflt + stat.majflt),
            bytes: process.io().map_or(0, |io| io.rchar + io.wchar),
        }
    }
}
