//! AArch64.

use super::arch::{Arch, Registers};
use super::memory::Memory;

/// x0 to x30, sp and pc: DWARF, the kernel and gdb have one order.
const COUNT: usize = 33;

macro_rules! in_order {
    () => {
        &[
            0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28,
            29, 30, 31, 32,
        ]
    };
}

pub static AARCH64: Arch = Arch {
    machine: object::elf::EM_AARCH64.0,
    interrupted_call: |memory, registers, _| system_call(memory, registers),
    unwinds: true,
    stack_pointer: 31,
    link_register: Some(30),
    preserved: &[19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 31],
    arguments: &[(0, "$x0"), (1, "$x1"), (2, "$x2"), (3, "$x3"), (4, "$x4"), (5, "$x5"), (6, "$x6"), (7, "$x7")],
    kernel_positions: in_order!(),
    gdb_numbers: in_order!(),
    address_mask: (1 << 48) - 1,
    breakpoint_bytes: 4,
    trap_instruction: &[0x00, 0x00, 0x20, 0xd4],
    trap_advance: 0,
    call_target,
    call_bytes: |_, _| 4,
    interrupted,
    signal_frame: [168, 0],
    caller_without_table,
    system_call,
};

/// The low `bits` of `field`, with their sign.
fn signed(field: u32, bits: u32) -> i64 {
    i64::from(field) << (64 - bits) >> (64 - bits)
}

fn call_target(memory: &dyn Memory, return_address: u64) -> Option<u64> {
    const BTI_C: u32 = 0xd503_245f;
    let call = return_address.checked_sub(4)?;
    let branch_with_link = memory.half_word(call).filter(|instruction| instruction >> 26 == 0b10_0101)?;
    let target = call.wrapping_add_signed(4 * signed(branch_with_link, 26));
    // An entry of the table starts with `adrp x16, PAGE` and `ldr x17, [x16, OFFSET]`.
    let entry = if memory.half_word(target)? == BTI_C { target + 4 } else { target };
    let (page, load) = (memory.half_word(entry)?, memory.half_word(entry + 4)?);
    if page & 0x9f00_001f != 0x9000_0010 || load & 0xffc0_03ff != 0xf940_0211 {
        return Some(target);
    }
    let pages = signed(page >> 5 << 2 | page >> 29 & 3, 21);
    memory.word((entry & !0xfff).wrapping_add_signed(pages << 12).wrapping_add(8 * u64::from(load >> 10 & 0xfff)))
}

fn interrupted(memory: &dyn Memory, registers: &Registers) -> Option<Registers> {
    /// `mov x8, #SYS_rt_sigreturn` and `svc #0`.
    const RETURN_FROM_SIGNAL: u64 = 0xd400_0001_d280_1168;
    /// Behind the kernel's siginfo, the start of its ucontext, and the address of the fault.
    const SAVED_AT: u64 = 128 + 176 + 8;
    memory.word(registers.program_counter).filter(|&code| code == RETURN_FROM_SIGNAL)?;
    let saved = registers.get(AARCH64.stack_pointer)?.checked_add(SAVED_AT)?;
    Registers::of((0..COUNT as u64).map(|index| memory.word(saved.wrapping_add(8 * index))))
}

fn caller_without_table(memory: &dyn Memory, registers: &Registers, is_vdso: bool) -> Option<Registers> {
    const BRANCH_TO_X17: u32 = 0xd61f_0220;
    const LONGEST_ENTRY: u64 = 6;
    let (mut caller, here, link) = (*registers, registers.program_counter, registers.get(30)?);
    let instruction = |distance: i64| memory.half_word(here.wrapping_add_signed(4 * distance));
    if !is_vdso && !(0..LONGEST_ENTRY).any(|ahead| instruction(ahead.cast_signed()) == Some(BRANCH_TO_X17)) {
        return None;
    }
    // The vDSO's functions call none. One that has a frame has begun it with `stp x29, x30, [sp, #-SIZE]!`.
    let top = registers.get(AARCH64.stack_pointer)?;
    if is_vdso && memory.word(top.wrapping_add(8)) == Some(link) {
        let push = (1..512).filter_map(|back| instruction(-back)).find(|push| push & 0xffc0_7fff == 0xa980_7bfd)?;
        caller = Registers::default();
        caller.set(29, memory.word(top));
        caller.set(AARCH64.stack_pointer, Some(top.wrapping_add_signed(-8 * signed(push >> 15, 7))));
    }
    caller.program_counter = link & AARCH64.address_mask;
    Some(caller)
}

/// Before a thread stops, the kernel forgets its call, and puts it back to the instruction if it is to be made again.
fn system_call(memory: &dyn Memory, registers: &Registers) -> Option<Vec<u64>> {
    const SUPERVISOR_CALL: u32 = 0xd400_0001;
    let here = registers.program_counter;
    [here, here.wrapping_sub(4)].into_iter().find(|&address| memory.half_word(address) == Some(SUPERVISOR_CALL))?;
    [8, 0, 1, 2, 3, 4, 5].into_iter().map(|number| registers.get(number)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::FixtureTarget;

    #[test]
    fn the_linkage_table_and_the_vdso_are_left_without_a_table() {
        let mut target = FixtureTarget::new(&AARCH64);
        // adrp x16; ldr x17; add x16; br x17; stp x29, x30, [sp, #-48]!; nop
        let code = [0xf000_00f0_u32, 0xf940_0e11, 0x9100_6210, 0xd61f_0220, 0xa9bd_7bfd, 0xd503_201f];
        target.put(0x1000, bytemuck::cast_slice(&code));
        target.put(0x7000, bytemuck::cast_slice(&[0_u64, 0x2000]));
        let caller = |at: u64, stack: u64, is_vdso: bool| {
            let registers = Registers::of([0; 30].into_iter().chain([0x2000, stack, at]).map(Some)).unwrap();
            caller_without_table(&target, &registers, is_vdso).map(|caller| (caller.program_counter, caller.get(31)))
        };
        assert_eq!(caller(0x1004, 0x7000, false), Some((0x2000, Some(0x7000))));
        assert_eq!(caller(0x1014, 0x7000, false), None);
        assert_eq!(caller(0x1014, 0x7000, true), Some((0x2000, Some(0x7030))));
        assert_eq!(caller(0x1010, 0x7030, true), Some((0x2000, Some(0x7030))));
    }

    #[test]
    fn a_system_call_is_read_before_and_behind_its_instruction() {
        let mut target = FixtureTarget::new(&AARCH64);
        target.put(0x1000, bytemuck::cast_slice(&[0xd400_0001_u32, 0xd503_201f, 0xd503_201f]));
        let call = |at: u64| system_call(&target, &Registers::of((100..132).chain([at]).map(Some)).unwrap());
        let made = Some(vec![108, 100, 101, 102, 103, 104, 105]);
        assert_eq!([0x1000, 0x1004, 0x1008].map(call), [made.clone(), made, None]);
    }

    #[test]
    fn a_call_is_followed_backwards_and_through_the_linkage_table() {
        let mut target = FixtureTarget::new(&AARCH64);
        // bl 0x1000; bl 0x1100; blr x1
        target.put(0x2000, bytemuck::cast_slice(&[0x97ff_fc00_u32, 0x97ff_fc3f, 0xd63f_0020]));
        // adrp x16, 0x20000; ldr x17, [x16, #24]
        target.put(0x1000, bytemuck::cast_slice(&[0xf000_00f0_u32, 0xf940_0e11]));
        target.put(0x20018, &0x7777_u64.to_ne_bytes());
        target.put(0x1100, &[0; 8]);
        assert_eq!(
            [0x2004, 0x2008, 0x200c].map(|after| call_target(&target, after)),
            [Some(0x7777), Some(0x1100), None]
        );
    }
}
