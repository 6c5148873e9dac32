//! The general registers of a thread that the agent has stopped.

use nix::unistd::Pid;

use crate::target::NATIVE;

/// In the kernel's order.
pub fn general(thread: Pid) -> Option<Vec<u64>> {
    let mut registers = vec![0_u64; 64];
    let mut buffer = libc::iovec { iov_base: registers.as_mut_ptr().cast(), iov_len: size_of_val(&registers[..]) };
    // SAFETY: the kernel writes at most `iov_len` bytes. nix wraps this only for some processors.
    let result = unsafe { libc::ptrace(libc::PTRACE_GETREGSET, thread.as_raw(), libc::NT_PRSTATUS, &raw mut buffer) };
    registers.truncate(buffer.iov_len / 8);
    (result == 0).then_some(registers)
}

pub fn program_counter(thread: Pid) -> Option<u64> {
    general(thread)?.get(*NATIVE.kernel_positions.last()?).copied()
}

pub fn set_program_counter(thread: Pid, address: u64) {
    let Some((mut registers, &position)) = general(thread).zip(NATIVE.kernel_positions.last()) else { return };
    registers[position] = address;
    let mut buffer = libc::iovec { iov_base: registers.as_mut_ptr().cast(), iov_len: size_of_val(&registers[..]) };
    // SAFETY: the kernel reads `iov_len` bytes.
    unsafe { libc::ptrace(libc::PTRACE_SETREGSET, thread.as_raw(), libc::NT_PRSTATUS, &raw mut buffer) };
}
