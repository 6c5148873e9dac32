//! A small core file of a held process: its threads' registers and stacks. With it gdb can unwind what the
//! agent cannot, while the process runs on untouched.

use nix::unistd::Pid;

use crate::agent::registers;
use crate::target::{CoreThread, Target, write_core};

const STACK_BYTES: usize = 8 << 20;

pub struct CoreFile {
    pub bytes: Vec<u8>,
    /// The words on the stacks and in the registers, some of which are addresses of code.
    pub words: Vec<u64>,
}

impl CoreFile {
    /// gdb numbers the threads in the order of the target's.
    pub fn of(target: &dyn Target) -> Option<Self> {
        let (mut threads, mut parts, mut words) = (Vec::new(), Vec::new(), Vec::new());
        for thread in target.threads() {
            let registers = registers::general(Pid::from_raw(thread.id))?;
            // With what a leaf function may keep below it.
            let start = thread.registers?.get(target.arch().stack_pointer)?.saturating_sub(512) & !7;
            let stack = target.copy_up_to(start, STACK_BYTES);
            words.extend(
                stack.chunks_exact(8).map(bytemuck::pod_read_unaligned::<u64>).chain(registers.iter().copied()),
            );
            threads.push(CoreThread { id: thread.id, registers });
            parts.push((start, stack));
        }
        words.retain(|&word| target.mappings().module_at(word).is_some());
        Some(Self { bytes: write_core(&threads, &[], &parts), words })
    }
}
