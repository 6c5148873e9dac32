//! The agent's own breakpoints, in a launched rank that has no gdb.

use std::collections::HashMap;

use nix::unistd::Pid;

use crate::agent::gdb::Trap;
use crate::target::{Memory, NATIVE, ProcessMemory};

struct Site {
    trap: Trap,
    original: Vec<u8>,
    is_set: bool,
}

/// A site is never forgotten: a thread may have met it, or a child have copied it, just before it was cleared.
#[derive(Default)]
pub struct TrapInstructions(HashMap<u64, Site>);

impl TrapInstructions {
    /// False if it cannot be set.
    pub fn set(&mut self, pid: Pid, trap: Trap, address: u64) -> bool {
        let (memory, instruction) = (ProcessMemory::for_writing(pid), NATIVE.trap_instruction);
        let Some(original) = memory.copy(address, instruction.len()).filter(|bytes| bytes != instruction) else {
            return false;
        };
        self.0.insert(address, Site { trap, original, is_set: true });
        memory.write(address, instruction).is_ok()
    }

    pub fn has_had(&self, trap: Trap) -> bool {
        self.0.values().any(|site| site.trap == trap)
    }

    pub fn at(&self, address: u64) -> Option<Trap> {
        self.0.get(&address).filter(|site| site.is_set).map(|site| site.trap)
    }

    /// The site that has left a trapped thread with this program counter.
    pub fn site_before(&self, program_counter: u64) -> Option<u64> {
        Some(program_counter.wrapping_sub(NATIVE.trap_advance)).filter(|address| self.0.contains_key(address))
    }

    pub fn clear(&mut self, pid: Pid, is_chosen: impl Fn(Trap) -> bool) {
        for (&address, site) in self.0.iter_mut().filter(|(_, site)| site.is_set && is_chosen(site.trap)) {
            site.is_set = false;
            restore(pid, address, site);
        }
    }

    pub fn remove_from_child(&self, child: Pid) {
        self.0.iter().for_each(|(&address, site)| restore(child, address, site));
    }
}

/// After `exec` or `dlclose`, other code may lie there.
fn restore(pid: Pid, address: u64, site: &Site) {
    let memory = ProcessMemory::for_writing(pid);
    if memory.copy(address, site.original.len()).is_some_and(|bytes| bytes == NATIVE.trap_instruction) {
        let _ = memory.write(address, &site.original);
    }
}
