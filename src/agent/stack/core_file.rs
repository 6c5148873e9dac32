//! A small core file of a held process: its threads' registers and stacks. With it gdb can unwind what the
//! agent cannot, while the process runs on untouched.

use nix::unistd::Pid;
use object::elf;

use super::address_space::AddressSpace;
use super::memory::Memory;

const STACK_BYTES: usize = 8 << 20;
const HEADER_BYTES: u16 = 64;
const SEGMENT_BYTES: u16 = 56;

pub struct CoreFile {
    pub bytes: Vec<u8>,
    /// The words on the stacks and in the registers, some of which are addresses of code.
    pub words: Vec<u64>,
}

impl CoreFile {
    /// gdb numbers the threads in the order of `threads`.
    pub fn of(pid: Pid, threads: &[Pid], space: &AddressSpace) -> Option<Self> {
        let memory = Memory::of(pid);
        let (mut notes, mut parts, mut words) = (Vec::new(), Vec::new(), Vec::new());
        for &thread in threads {
            let registers = general_registers(thread)?;
            // The kernel's struct elf_prstatus, of which gdb needs the thread's number and the registers.
            let mut status = [&[0; 112][..], bytemuck::cast_slice(&registers), &[0; 8]].concat();
            status[32..36].copy_from_slice(&thread.as_raw().to_ne_bytes());
            for number in [5, status.len() as u32, elf::NT_PRSTATUS.0] {
                notes.extend(number.to_ne_bytes());
            }
            notes.extend([&b"CORE\0\0\0\0"[..], &status].concat());

            // With what a leaf function may keep below it.
            let start = registers.get(STACK_POINTER)?.saturating_sub(512) & !7;
            let stack = memory.copy_up_to(start, STACK_BYTES);
            words.extend(stack.chunks_exact(8).map(bytemuck::pod_read_unaligned::<u64>).chain(registers));
            parts.push((start, stack));
        }
        words.retain(|&word| space.module_at(word).is_some());
        let identity = memory.copy(space.executable_module()?.range.start, HEADER_BYTES.into())?;
        Some(Self { bytes: assemble(identity, &notes, &parts), words })
    }
}

/// Its place among the general registers.
const STACK_POINTER: usize = match () {
    () if cfg!(target_arch = "x86_64") => 19,
    () if cfg!(target_arch = "aarch64") => 31,
    () => 1,
};

fn general_registers(thread: Pid) -> Option<Vec<u64>> {
    let mut registers = vec![0_u64; 64];
    let mut buffer = libc::iovec { iov_base: registers.as_mut_ptr().cast(), iov_len: size_of_val(&registers[..]) };
    // SAFETY: the kernel writes at most `iov_len` bytes. nix wraps this only for some processors.
    let result = unsafe { libc::ptrace(libc::PTRACE_GETREGSET, thread.as_raw(), libc::NT_PRSTATUS, &raw mut buffer) };
    registers.truncate(buffer.iov_len / 8);
    (result == 0).then_some(registers)
}

/// `header` is the executable's, which names the processor.
fn assemble(mut header: Vec<u8>, notes: &[u8], parts: &[(u64, Vec<u8>)]) -> Vec<u8> {
    let count = parts.len() as u16 + 1;
    header[16..18].copy_from_slice(&elf::ET_CORE.0.to_ne_bytes());
    header[24..48].copy_from_slice(bytemuck::cast_slice(&[0, u64::from(HEADER_BYTES), 0]));
    header[54..].copy_from_slice(bytemuck::cast_slice(&[SEGMENT_BYTES, count, 0, 0, 0]));
    let loads = parts.iter().map(|(address, bytes)| (elf::PT_LOAD, *address, &bytes[..]));
    let mut contents: Vec<u8> = Vec::new();
    for (kind, address, bytes) in std::iter::once((elf::PT_NOTE, 0, notes)).chain(loads) {
        let offset = u64::from(HEADER_BYTES) + u64::from(count) * u64::from(SEGMENT_BYTES) + contents.len() as u64;
        header.extend(bytemuck::cast_slice(&[kind.0, (elf::PF_R | elf::PF_W).0]));
        header.extend(bytemuck::cast_slice(&[offset, address, 0, bytes.len() as u64, bytes.len() as u64, 4]));
        contents.extend(bytes);
    }
    [header, contents].concat()
}
