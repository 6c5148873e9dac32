//! x86-64.

use super::arch::{Arch, Registers};
use super::memory::Memory;

pub static X86_64: Arch = Arch {
    machine: object::elf::EM_X86_64.0,
    interrupted_call,
    unwinds: true,
    stack_pointer: 7,
    link_register: None,
    preserved: &[3, 6, 7, 12, 13, 14, 15],
    arguments: &[(5, "$rdi"), (4, "$rsi"), (1, "$rdx"), (2, "$rcx"), (8, "$r8"), (9, "$r9")],
    // rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15, rip
    kernel_positions: &[10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16],
    gdb_numbers: &[0, 3, 2, 1, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16],
    address_mask: u64::MAX,
    breakpoint_bytes: 8,
    trap_instruction: &[0xcc],
    trap_advance: 1,
    call_target,
    call_bytes: |memory, end| if memory.copy(end - 5, 1) == Some(vec![0xe8]) { 5 } else { 6 },
    interrupted: |_, _| None,
    signal_frame: [296, 304],
    caller_without_table: |memory, registers, _| caller_of_clone(memory, registers),
    system_call: |_, _| None,
};

fn call_target(memory: &dyn Memory, return_address: u64) -> Option<u64> {
    let relative = |next: u64, offset: [u8; 4]| next.wrapping_add_signed(i32::from_le_bytes(offset).into());
    let target = match memory.copy(return_address.checked_sub(6)?, 6)?[..] {
        [_, 0xe8, a, b, c, d] => relative(return_address, [a, b, c, d]),
        [0xff, 0x15, a, b, c, d] => return memory.word(relative(return_address, [a, b, c, d])),
        _ => return None,
    };
    // An entry of the table is `jmp *slot(%rip)`, perhaps behind `endbr64` and `bnd`.
    let entry = memory.copy(target, 11)?;
    let jump = entry.strip_prefix(&[0xf3, 0x0f, 0x1e, 0xfa]).unwrap_or(&entry);
    match *jump.strip_prefix(&[0xf2]).unwrap_or(jump) {
        [0xff, 0x25, a, b, c, d, ref rest @ ..] => {
            memory.word(relative(target + (entry.len() - rest.len()) as u64, [a, b, c, d]))
        }
        _ => Some(target),
    }
}

/// glibc's `clone` and `clone3` have no table from their system call to the `ret` of the parent, and no frame.
fn caller_of_clone(memory: &dyn Memory, registers: &Registers) -> Option<Registers> {
    let is_after_call = |distance: u64| {
        let code = memory.copy(registers.program_counter.wrapping_sub(distance), 10);
        matches!(code.as_deref(), Some([0x0f, 0x05, 0x48, 0x85, 0xc0, 0x7c, _, 0x74, 0x01, 0xc3]))
    };
    [2, 5, 7, 9].into_iter().find(|&distance| is_after_call(distance))?;
    let (mut caller, top) = (*registers, registers.get(X86_64.stack_pointer)?);
    let is_child = registers.get(0)? == 0;
    caller.program_counter = if is_child { 0 } else { memory.word(top)? };
    caller.set(X86_64.stack_pointer, Some(top.wrapping_add(8)));
    Some(caller)
}

fn interrupted_call(memory: &dyn Memory, registers: &Registers, general: &[u64]) -> Option<Vec<u64>> {
    const SYSCALL: [u8; 2] = [0x0f, 0x05];
    const ORIGINAL_RAX: usize = 15;
    /// For a call whose number is lost.
    const RESTART_SYSCALL: u64 = 219;
    let at = registers.program_counter;
    let is_innermost = X86_64.registers_from_kernel(general).is_some_and(|own| own == *registers);
    let number = match general.get(ORIGINAL_RAX) {
        Some(&number) if is_innermost && number.cast_signed() >= 0 => number,
        // The kernel has set it back, to make the call again after the handler.
        _ if memory.copy(at, 2)? == SYSCALL => registers.get(0)?,
        _ if memory.copy(at.checked_sub(2)?, 2)? == SYSCALL => RESTART_SYSCALL,
        _ => return None,
    };
    std::iter::once(Some(number)).chain([5, 4, 1, 10, 8, 9].map(|register| registers.get(register))).collect()
}
