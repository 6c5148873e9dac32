//! The processor that this build runs on.

use super::aarch64::AARCH64;
use super::arch::Arch;
use super::x86_64::X86_64;

pub static NATIVE: &Arch = match () {
    () if cfg!(target_arch = "x86_64") => &X86_64,
    () if cfg!(target_arch = "aarch64") => &AARCH64,
    () => &POWER,
};

/// ppc64le, of which the agent knows just enough to hand its stacks to gdb.
static POWER: Arch = Arch {
    machine: object::elf::EM_PPC64.0,
    interrupted_call: |_, _, _| None,
    unwinds: false,
    stack_pointer: 1,
    link_register: None,
    preserved: &[],
    arguments: &[(3, "$r3"), (4, "$r4"), (5, "$r5")],
    kernel_positions: &[0, 1, 32],
    gdb_numbers: &[0, 1, 64],
    address_mask: u64::MAX,
    breakpoint_bytes: 4,
    trap_instruction: &[0x08, 0x00, 0xe0, 0x7f],
    trap_advance: 0,
    call_bytes: |_, _| 0,
    call_target: |_, _| None,
    interrupted: |_, _| None,
    signal_frame: [0, 0],
    caller_without_table: |_, _, _| None,
    system_call: |_, _| None,
};
