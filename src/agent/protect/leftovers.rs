//! Takes out of a held process what a killed gdb has left in it. For x86-64.

use std::cell::LazyCell;
use std::fs::File;
use std::os::unix::fs::FileExt;

use nix::sys::ptrace;
use nix::unistd::Pid;
use procfs::process::MMPermissions;

use crate::agent::processes;
use crate::target::{LiveTarget, Memory, ProcessMemory, Target};

const PAGE: u64 = 4096;
const INT3: u8 = 0xcc;

/// A gdb that finds an earlier watchpoint's hit in the status register takes each stop for that, and runs on.
pub fn clear_debug_registers(thread: Pid) {
    const STATUS: usize = 6;
    const CONTROL: usize = 7;
    for register in [CONTROL, STATUS] {
        let offset = std::mem::offset_of!(libc::user, u_debugreg) + register * size_of::<u64>();
        let _ = ptrace::write_user(thread, offset as ptrace::AddressType, 0);
    }
}

/// Sets these masks of MXCSR.
pub fn mask_float_traps(thread: Pid, masks: u32) {
    if let Some(mut state) =
        ptrace::getregset::<ptrace::regset::NT_PRFPREG>(thread).ok().filter(|state| !state.mxcsr & masks != 0)
    {
        state.mxcsr |= masks;
        let _ = ptrace::setregset::<ptrace::regset::NT_PRFPREG>(thread, state);
    }
}

/// Whether the thread's stack may hold a copy of MXCSR without these masks, as `fegetenv` and signals make one.
pub fn may_unmask_again(thread: Pid, masks: u32) -> bool {
    const FLAGS: u32 = 0x3f;
    let (Ok(state), Ok(registers)) = (ptrace::getregset::<ptrace::regset::NT_PRFPREG>(thread), ptrace::getregs(thread))
    else {
        return false;
    };
    let stack = ProcessMemory::of(thread).copy_up_to(registers.rsp & !3, 1 << 16);
    stack.as_chunks().0.iter().any(|&word| u32::from_ne_bytes(word) & !FLAGS == state.mxcsr & !masks & !FLAGS)
}

pub struct LoggedBreakpoint {
    address: u64,
    original: u8,
    /// Then it may as well be a variable that the user has set to that byte.
    is_writable: bool,
}

/// Those of the log at this address that are still in the process's code.
pub fn logged_breakpoints(pid: Pid, log: u64) -> impl Iterator<Item = LoggedBreakpoint> {
    const LOGGED: usize = 1024;
    let memory = ProcessMemory::of(pid);
    let entries = memory.copy(log + 8, LOGGED * 16).unwrap_or_default();
    let maps = LazyCell::new(move || processes::memory_maps(pid, "maps"));
    let entries: Vec<[u64; 2]> = entries.chunks_exact(16).map(bytemuck::pod_read_unaligned).collect();
    entries.into_iter().take_while(|&[address, _]| address != 0).filter_map(move |[address, word]| {
        let (now, before, at) = (memory.word(address & !7)?.to_ne_bytes(), word.to_ne_bytes(), address as usize % 8);
        let is_same = now.iter().zip(before).all(|(&now, before)| now == before || now == INT3 || before == INT3);
        let maps = (is_same && now[at] == INT3).then(|| maps.as_ref())??;
        let access = maps.iter().find(|map| (map.address.0..map.address.1).contains(&address))?.perms;
        let is_writable = access.contains(MMPermissions::WRITE);
        access.contains(MMPermissions::EXECUTE).then_some(LoggedBreakpoint {
            address,
            original: before[at],
            is_writable,
        })
    })
}

/// Leaves those in code that can be written.
pub fn remove_breakpoints(pid: Pid, log: u64) {
    let memory = ProcessMemory::for_writing(pid);
    for breakpoint in logged_breakpoints(pid, log).filter(|breakpoint| !breakpoint.is_writable) {
        let _ = memory.write(breakpoint.address, &[breakpoint.original]);
    }
    restore_from_files(pid);
}

/// For what the log lacks. Compares each page of code that the process has a copy of with its file.
fn restore_from_files(pid: Pid) {
    let Ok(page_table) = File::open(format!("/proc/{pid}/pagemap")) else { return };
    let (memory, target) = (ProcessMemory::for_writing(pid), LiveTarget::of(pid));
    for module in target.mappings().modules() {
        let mut file = None;
        for (range, offset) in &module.code {
            for page in private_pages(&page_table, range.start / PAGE..range.end / PAGE) {
                // A file is opened only for a page that may hold a breakpoint.
                let Some(now) = memory.copy(page, PAGE as usize).filter(|now| now.contains(&INT3)) else { continue };
                let Some(file) = file.get_or_insert_with(|| target.open(module)) else { continue };
                let mut original = vec![0; PAGE as usize];
                let length = file.read_at(&mut original, offset + page - range.start).unwrap_or(0);
                for at in breakpoints(&now[..length], &original[..length]) {
                    let _ = memory.write(page + at as u64, &original[at..=at]);
                }
            }
        }
    }
}

/// The addresses of those pages that are no longer their file's.
fn private_pages(page_table: &File, numbers: std::ops::Range<u64>) -> Vec<u64> {
    const PRESENT_OR_SWAPPED: u64 = 3 << 62;
    const OF_FILE: u64 = 1 << 61;
    let mut entries = vec![0_u64; (numbers.end - numbers.start) as usize];
    let _ = page_table.read_exact_at(bytemuck::cast_slice_mut(&mut entries), numbers.start * 8);
    let private = numbers.zip(entries).filter(|(_, entry)| entry & PRESENT_OR_SWAPPED != 0 && entry & OF_FILE == 0);
    private.map(|(number, _)| number * PAGE).collect()
}

/// Libraries such as UCX patch code too, with jumps whose addresses may hold the same byte.
fn breakpoints(now: &[u8], original: &[u8]) -> Vec<usize> {
    const JUMP: usize = 8;
    let is_patched = |at: usize| now[at] != original[at] && now[at] != INT3;
    let stands_alone = |at: usize| !(at.saturating_sub(JUMP)..now.len().min(at + JUMP)).any(is_patched);
    (0..now.len()).filter(|&at| now[at] == INT3 && original[at] != INT3 && stands_alone(at)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_breakpoint_is_told_from_a_patch_and_from_the_programs_own_bytes() {
        let mut original = [0x90; 64];
        original[60] = INT3;
        let mut now = original;
        now[2..4].fill(INT3);
        now[30..35].copy_from_slice(&[0xe9, 0x10, INT3, 0x20, 0x00]);
        assert_eq!(breakpoints(&now, &original), [2, 3]);
    }
}
