//! Memory in a rank for the code that tests breakpoints' conditions, and the way to take its jumps out again.
//!
//! Each slot begins with the address of its jump, the bytes that this replaced and the place of its trap, so a later
//! agent can undo it too.
//! A slot is used once, and used memory is never unmapped: a signal handler could still return into it.

use nix::unistd::Pid;

#[cfg(target_arch = "x86_64")]
use super::system_call;
#[cfg(not(target_arch = "x86_64"))]
use super::unsupported::system_call;
use crate::agent::tracee::Tracee;
use crate::target::{LiveTarget, Memory, ProcessMemory, Target};

const SLOT_BYTES: u64 = 4096;
const SLOTS: u64 = 128;
const AREA_BYTES: u64 = SLOT_BYTES * SLOTS;
const HEADER_BYTES: u64 = 16;
const DATA_BYTES: u64 = 4096;
const NOP: u8 = 0x90;

#[derive(Clone, Copy, Default, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct PatchSpace {
    /// The byte that turns the tests on, and then a counter for each slot. A forked child finds zeros.
    pub data: u64,
    /// Within a jump's reach of the program, and of its libraries.
    areas: [u64; 2],
}

pub struct Slot {
    pub code: u64,
    pub counter: u64,
}

impl Slot {
    /// `trap` is the address of the instruction in `code` that stops the thread.
    pub fn fill(&self, pid: Pid, site: u64, original: &[u8; 5], code: &[u8], trap: u64) -> Option<()> {
        let header = [&site.to_ne_bytes()[..], original, &[0], &((trap - self.code) as u16).to_ne_bytes()].concat();
        let bytes = Some([&header, code].concat()).filter(|bytes| bytes.len() as u64 <= SLOT_BYTES)?;
        ProcessMemory::for_writing(pid).write(self.code - HEADER_BYTES, &bytes).ok()
    }
}

impl PatchSpace {
    pub async fn map(tracee: &mut Tracee) -> Result<Self, String> {
        let program = LiveTarget::of(tracee.pid).mappings().executable().map_or(0, |program| program.range.start);
        let mut map = async |hint: u64, size: u64, access: libc::c_int| {
            let private = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            system_call::make(
                tracee,
                libc::SYS_mmap,
                &[hint, size, (libc::PROT_READ | access) as u64, private as u64, u64::MAX, 0],
            )
            .await
        };
        let data = map(0, DATA_BYTES, libc::PROT_WRITE).await?;
        let areas = [
            map(program.saturating_sub(4 * AREA_BYTES), AREA_BYTES, libc::PROT_EXEC).await?,
            map(0, AREA_BYTES, libc::PROT_EXEC).await?,
        ];
        let space = Self { data, areas };
        // Linux has this from 4.14 on. Without it, a forked child would meet the traps.
        if let Err(why) =
            system_call::make(tracee, libc::SYS_madvise, &[data, DATA_BYTES, libc::MADV_WIPEONFORK as u64]).await
        {
            return space.unmap_if_unused(tracee).await.and(Err(why));
        }
        ProcessMemory::for_writing(tracee.pid)
            .write(space.signature_address(), bytemuck::bytes_of(&space))
            .map(|()| space)
    }

    /// A copy of `self` lies there, until the program calls `exec`.
    fn signature_address(self) -> u64 {
        self.data + DATA_BYTES - size_of::<Self>() as u64
    }

    fn is_mapped(self, memory: &ProcessMemory) -> bool {
        memory.copy(self.signature_address(), size_of::<Self>()).is_some_and(|bytes| bytes == bytemuck::bytes_of(&self))
    }

    pub async fn unmap_if_unused(self, tracee: &mut Tracee) -> Result<(), String> {
        let memory = ProcessMemory::of(tracee.pid);
        if self.areas.iter().all(|&area| memory.word(area) == Some(0)) {
            for (start, size) in [(self.areas[0], AREA_BYTES), (self.areas[1], AREA_BYTES), (self.data, DATA_BYTES)] {
                system_call::make(tracee, libc::SYS_munmap, &[start, size]).await?;
            }
        }
        Ok(())
    }

    pub fn holds(self, address: u64) -> bool {
        self.areas.iter().any(|&area| (area..area + AREA_BYTES).contains(&address))
    }

    pub fn free_slot(self, pid: Pid, site: u64) -> Option<Slot> {
        let (nearest, &area) = self.areas.iter().enumerate().min_by_key(|(_, area)| area.abs_diff(site))?;
        let memory = Some(ProcessMemory::of(pid)).filter(|memory| self.is_mapped(memory))?;
        let slot = (0..SLOTS).find(|slot| memory.word(area + slot * SLOT_BYTES) == Some(0))?;
        Some(Slot {
            code: area + slot * SLOT_BYTES + HEADER_BYTES,
            counter: self.data + 8 * (1 + nearest as u64 * SLOTS + slot),
        })
    }

    /// Of a held process.
    pub fn remove_jumps(self, pid: Pid) {
        let memory = ProcessMemory::for_writing(pid);
        if !self.is_mapped(&memory) {
            return;
        }
        for area in self.areas {
            let header = |slot: u64| {
                Some((area + slot * SLOT_BYTES, memory.word(area + slot * SLOT_BYTES).filter(|&site| site != 0)?))
            };
            for (slot, site) in (0..SLOTS).map_while(header) {
                let is_ours = memory.half_word(site + 1) == Some((slot + HEADER_BYTES).wrapping_sub(site + 5) as u32);
                memory
                    .copy(slot + 8, 5)
                    .filter(|_| is_ours)
                    .into_iter()
                    .for_each(|original| _ = memory.write(site, &original));
                // A thread that a signal took from the middle of a test comes back, perhaps when the handler is gone.
                if let Some(trap) = memory.copy(slot + 14, 2).map(|bytes| bytemuck::pod_read_unaligned::<u16>(&bytes)) {
                    let _ = memory.write(slot + HEADER_BYTES + u64::from(trap), &[NOP]);
                }
            }
        }
        let _ = memory.write(self.data, &[0]);
    }
}
