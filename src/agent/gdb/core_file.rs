//! A small core file of a held process: its threads' registers and stacks. With it gdb can unwind what the
//! agent cannot, while the process runs on untouched.

use nix::unistd::Pid;
use object::elf;

use crate::agent::tracee::general_registers;
use crate::target::Target;

const STACK_BYTES: usize = 8 << 20;
const HEADER_BYTES: u16 = 64;
const SEGMENT_BYTES: u16 = 56;

pub struct CoreFile {
    pub bytes: Vec<u8>,
    /// The words on the stacks and in the registers, some of which are addresses of code.
    pub words: Vec<u64>,
}

impl CoreFile {
    /// gdb numbers the threads in the order of the target's.
    pub fn of(target: &dyn Target) -> Option<Self> {
        let (mut notes, mut parts, mut words) = (Vec::new(), Vec::new(), Vec::new());
        for thread in target.threads() {
            let registers = general_registers(Pid::from_raw(thread.id))?;
            // The kernel's struct elf_prstatus, of which gdb needs the thread's number and the registers.
            let mut status = [&[0; 112][..], bytemuck::cast_slice(&registers), &[0; 8]].concat();
            status[32..36].copy_from_slice(&thread.id.to_ne_bytes());
            for number in [5, status.len() as u32, elf::NT_PRSTATUS.0] {
                notes.extend(number.to_ne_bytes());
            }
            notes.extend([&b"CORE\0\0\0\0"[..], &status].concat());

            // With what a leaf function may keep below it.
            let start = thread.registers?.get(target.arch().stack_pointer)?.saturating_sub(512) & !7;
            let stack = target.copy_up_to(start, STACK_BYTES);
            words.extend(stack.chunks_exact(8).map(bytemuck::pod_read_unaligned::<u64>).chain(registers));
            parts.push((start, stack));
        }
        words.retain(|&word| target.mappings().module_at(word).is_some());
        let identity = target.copy(target.mappings().executable()?.range.start, HEADER_BYTES.into())?;
        Some(Self { bytes: assemble(identity, &notes, &parts), words })
    }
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
