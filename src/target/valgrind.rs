//! Ranks under valgrind, which runs a translation of the program. The processor's registers are
//! valgrind's own, so the program's are read from its tables.

use nix::unistd::Pid;

use super::arch::Registers;
use super::interface::{Target, ThreadId};
use super::libraries::is_valgrind;

/// The file that it shares with vgdb, and beside which it has two pipes.
pub const SHARED: &str = "-shared-mem-vgdb-";

pub fn runs(pid: Pid) -> bool {
    std::fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|path| is_valgrind(&path))
}

/// Those of the program's thread, by the description of the thread table that valgrind gives vgdb.
pub fn registers(target: &dyn Target, thread: ThreadId) -> Option<Registers> {
    /// Where a thread's entry has rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15 and rip.
    const OFFSETS: [u64; 17] = [32, 48, 40, 56, 80, 88, 72, 64, 96, 104, 112, 120, 128, 136, 144, 152, 200];
    let shared = target.mappings().modules().find(|module| module.name().contains(SHARED))?.range.start;
    let table = target.word(shared + 16).filter(|_| cfg!(target_arch = "x86_64"))?;
    let [count, size, status_at, id_at] = [24, 28, 32, 36].map(|at| target.half_word(shared + at).map(u64::from));
    let (size, status_at, id_at, id) = (size?, status_at?, id_at?, target.own_id(thread).cast_unsigned());
    let mut entries = (1..count?.min(1 << 16)).map(|index| table + index * size);
    let entry = entries
        .find(|entry| target.half_word(entry + id_at) == Some(id) && target.half_word(entry + status_at) != Some(0))?;
    let registers = Registers::of(OFFSETS.map(|offset| target.word(entry + offset)))?;
    // The layout is valgrind's private one, so it must at least lead into the program.
    target.mappings().module_at(registers.program_counter).map(|_| registers)
}
