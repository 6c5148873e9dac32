//! Puts `assets/protect/trap_handler.c` into a held rank, and takes it out again.

use std::sync::LazyLock;
use std::time::Duration;

use nix::sys::ptrace;
use nix::sys::signal::Signal;
use nix::unistd::Pid;
use object::{Object, ObjectSegment, ObjectSymbol};
use procfs::process::Process;

use super::patch_space::PatchSpace;
use super::{leftovers, system_call};
use crate::agent::processes::signal_bit;
use crate::agent::tracee::Tracee;
use crate::target::{Memory, ProcessMemory};

static LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/trap_handler.so"));
static IMAGE: LazyLock<Option<Image>> = LazyLock::new(Image::load);
const PAGE: u64 = 4096;
const SA_RESTORER: u64 = 0x0400_0000;

/// The library as it lies in memory, with the offsets of its symbols.
struct Image {
    /// Its code and constants. The variables behind them all start as zeros.
    code: Vec<u8>,
    size: u64,
    on_trap: u64,
    restorer: u64,
    reinstall: u64,
    own_action: u64,
    earlier_action: u64,
    queried_action: u64,
    patch_space: u64,
    breakpoint_log: u64,
    guard_floats: u64,
    on_float_trap: u64,
    float_masks: u64,
    earlier_float_action: u64,
}

impl Image {
    fn load() -> Option<Self> {
        let file = object::File::parse(LIBRARY).ok()?;
        let segments: Vec<_> = file.segments().collect();
        let (variables, fixed) = segments.split_last()?;
        let mut code = Vec::new();
        for segment in fixed {
            code.resize(segment.address() as usize, 0);
            code.extend(segment.data().ok()?);
        }
        let offset = |name: &str| Some(file.symbol_by_name(name)?.address());
        Some(Self {
            code,
            size: (variables.address() + variables.size()).next_multiple_of(PAGE),
            on_trap: offset("pdbg_on_trap")?,
            restorer: offset("pdbg_return")?,
            reinstall: offset("pdbg_reinstall")?,
            own_action: offset("pdbg_own_action")?,
            earlier_action: offset("pdbg_earlier_action")?,
            queried_action: offset("pdbg_queried_action")?,
            patch_space: offset("pdbg_patch_space")?,
            breakpoint_log: offset("pdbg_breakpoint_log")?,
            guard_floats: offset("pdbg_guard_floats")?,
            on_float_trap: offset("pdbg_on_float_trap")?,
            float_masks: offset("pdbg_float_masks")?,
            earlier_float_action: offset("pdbg_earlier_float_action")?,
        })
    }
}

#[derive(Clone, Copy)]
pub struct TrapHandler {
    pid: Pid,
    image: &'static Image,
    start: u64,
}

impl TrapHandler {
    /// Or why that cannot be done.
    pub async fn install(tracee: &mut Tracee) -> Result<Self, String> {
        let image = IMAGE.as_ref().ok_or("this build of pdbg lacks the handler")?;
        let (pid, memory) = (tracee.pid, ProcessMemory::for_writing(tracee.pid));
        let (writable, private) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        let mapping = [0, image.size, writable as u64, private as u64, u64::MAX, 0];
        let handler = Self { pid, image, start: system_call::make(tracee, libc::SYS_mmap, &mapping).await? };
        let start = handler.start;

        // A session that was killed has left its handler, and perhaps breakpoints that this gdb would take for code.
        let earlier =
            Self { start: handler.current(tracee, Signal::SIGTRAP).await?.wrapping_sub(image.on_trap), ..handler };
        if memory.copy(earlier.start, image.code.len()).as_ref() == Some(&image.code) {
            handler.unmap(tracee).await?;
            earlier.clear_leftovers(tracee).await?;
            return Ok(earlier);
        }

        // Any other debugger may have been killed too.
        tracee.threads().into_iter().for_each(leftovers::clear_debug_registers);
        let flags = (libc::SA_SIGINFO | libc::SA_RESTART) as u64 | SA_RESTORER;
        let action = [start + image.on_trap, flags, start + image.restorer, u64::MAX];
        memory.write(start, &image.code)?;
        memory.write(start + image.own_action, bytemuck::cast_slice(&action))?;
        memory.write(handler.breakpoint_log(), &handler.breakpoint_log().to_ne_bytes())?;
        let runnable = [start, image.code.len() as u64, (libc::PROT_READ | libc::PROT_EXEC) as u64];
        system_call::make(tracee, libc::SYS_mprotect, &runnable).await?;
        swap_action(tracee, Signal::SIGTRAP, start + image.own_action, start + image.earlier_action).await?;
        if let Ok(space) = PatchSpace::map(tracee).await {
            memory.write(start + image.patch_space, bytemuck::bytes_of(&space))?;
        }
        Ok(handler)
    }

    /// The address of the `breakpoint_log` of `assets/protect/breakpoint_log.h`.
    pub fn breakpoint_log(self) -> u64 {
        self.start + self.image.breakpoint_log
    }

    pub fn patch_space(self) -> Option<PatchSpace> {
        let bytes = ProcessMemory::of(self.pid).copy(self.start + self.image.patch_space, size_of::<PatchSpace>())?;
        Some(bytemuck::pod_read_unaligned::<PatchSpace>(&bytes)).filter(|space| space.data != 0)
    }

    /// After gdb has ended, in whichever way. A handler that cannot be removed does nothing by itself.
    pub async fn remove(self) {
        let removal = async {
            let mut tracee = Tracee::hold(self.pid).await.map_err(|error| error.to_string())?;
            self.clear_leftovers(&mut tracee).await?;
            self.remove_float_guard(&mut tracee).await?;
            if leftovers::logged_breakpoints(self.pid, self.breakpoint_log()).next().is_some() {
                return Err("a breakpoint may be left in code that can be written".to_owned());
            }
            let current = self.current(&mut tracee, Signal::SIGTRAP).await?;
            // A handler that the program has set since may call this one.
            if current == self.start + self.image.on_trap || current == libc::SIG_DFL as u64 {
                swap_action(&mut tracee, Signal::SIGTRAP, self.start + self.image.earlier_action, 0).await?;
                let space = self.patch_space();
                self.unmap(&mut tracee).await?;
                if let Some(space) = space {
                    space.unmap_if_unused(&mut tracee).await?;
                }
            }
            Ok::<(), String>(())
        };
        let _ = removal.await;
    }

    /// The address of a function that takes masks of MXCSR, and sets a handler for SIGFPE that puts those back.
    pub fn float_guard(self) -> u64 {
        self.start + self.image.guard_floats
    }

    fn float_masks(self) -> u32 {
        ProcessMemory::of(self.pid).word(self.start + self.image.float_masks).unwrap_or(0) as u32
    }

    /// Fails if the rank may still need it.
    async fn remove_float_guard(self, tracee: &mut Tracee) -> Result<(), String> {
        if self.float_masks() == 0 {
            return Ok(());
        }
        let is_ours = self.current(tracee, Signal::SIGFPE).await? == self.start + self.image.on_float_trap;
        if !is_ours
            || tracee.threads().into_iter().any(|thread| leftovers::may_unmask_again(thread, self.float_masks()))
        {
            return Err("its handler for SIGFPE stays".to_owned());
        }
        swap_action(tracee, Signal::SIGFPE, self.start + self.image.earlier_float_action, 0).await
    }

    /// The address of a function that sets the handler again, if the kernel has dropped it. `thread` is to
    /// call it, and gdb's call ends in a SIGSEGV or a SIGTRAP, so that must block neither.
    pub fn reinstaller(self, thread: Pid) -> Option<u64> {
        let status = Process::new(self.pid.as_raw()).ok()?.task_from_tid(thread.as_raw()).ok()?.status().ok()?;
        let (trap, fault) = (signal_bit(Signal::SIGTRAP), signal_bit(Signal::SIGSEGV));
        (status.sigcgt & trap == 0 && status.sigblk & (trap | fault) == 0).then_some(self.start + self.image.reinstall)
    }

    /// The address of the rank's handler for `signal`.
    async fn current(self, tracee: &mut Tracee, signal: Signal) -> Result<u64, String> {
        let answer = self.start + self.image.queried_action;
        swap_action(tracee, signal, 0, answer).await?;
        ProcessMemory::of(self.pid).word(answer).ok_or_else(|| "its memory cannot be read".to_owned())
    }

    async fn unmap(self, tracee: &mut Tracee) -> Result<(), String> {
        system_call::make(tracee, libc::SYS_munmap, &[self.start, self.image.size]).await.map(drop)
    }

    /// A thread that has just met a trap needs both the handler and the breakpoint, so it goes first.
    async fn clear_leftovers(self, tracee: &mut Tracee) -> Result<(), String> {
        const TRIES: usize = 200;
        for _ in 0..TRIES {
            // Each time: a thread in the handler may write an earlier copy of a page back.
            self.patch_space().into_iter().for_each(|space| space.remove_jumps(self.pid));
            let threads = tracee.threads();
            threads.iter().copied().for_each(leftovers::clear_debug_registers);
            let is_owed =
                tracee.is_owed(Signal::SIGTRAP) || (self.float_masks() != 0 && tracee.is_owed(Signal::SIGFPE));
            if !is_owed && !threads.iter().any(|&thread| self.is_needed_by(thread)) {
                threads.iter().for_each(|&thread| leftovers::mask_float_traps(thread, self.float_masks()));
                let removal = move || leftovers::remove_breakpoints(self.pid, self.breakpoint_log());
                let _ = tokio::task::spawn_blocking(removal).await;
                return Ok(());
            }
            threads.into_iter().for_each(|thread| tracee.resume(thread));
            tokio::time::sleep(Duration::from_millis(1)).await;
            tracee.stop_every_thread().await.map_err(|error| error.to_string())?;
        }
        Err("it keeps meeting traps".to_owned())
    }

    fn is_needed_by(self, thread: Pid) -> bool {
        let status = Process::new(thread.as_raw()).and_then(|task| task.status());
        let is_inside = |address: u64| {
            (self.start..self.start + self.image.size).contains(&address)
                || self.patch_space().is_some_and(|space| space.holds(address))
        };
        status.is_ok_and(|status| status.sigpnd & (signal_bit(Signal::SIGTRAP) | signal_bit(Signal::SIGFPE)) != 0)
            || ptrace::getregs(thread).is_ok_and(|registers| is_inside(registers.rip))
    }
}

async fn swap_action(tracee: &mut Tracee, signal: Signal, new: u64, old: u64) -> Result<(), String> {
    system_call::make(tracee, libc::SYS_rt_sigaction, &[signal as u64, new, old, 8]).await.map(drop)
}
