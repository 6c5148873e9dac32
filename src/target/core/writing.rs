//! Makes a small core file of some of a process's memory.

use object::elf;

use super::contents::{REGISTERS_AT, THREAD_ID_AT};
use crate::target::mappings::Module;
use crate::target::native::NATIVE;

const HEADER_BYTES: u64 = 64;
const SEGMENT_BYTES: u64 = 56;

pub struct CoreThread {
    pub id: i32,
    /// In the kernel's order.
    pub registers: Vec<u64>,
}

fn note(kind: elf::NoteType, contents: &[u8]) -> Vec<u8> {
    let mut note = [bytemuck::cast_slice(&[5, contents.len() as u32, kind.0]), &b"CORE\0\0\0\0"[..], contents].concat();
    note.resize(note.len().next_multiple_of(4), 0);
    note
}

/// The first thread is taken for the main one. `parts` are memory by its address, and at most 65,000.
pub fn write_core(threads: &[CoreThread], modules: &[&Module], parts: &[(u64, Vec<u8>)]) -> Vec<u8> {
    let mut process = [0; 136];
    process[24..28].copy_from_slice(&threads.first().map_or(0, |thread| thread.id).to_ne_bytes());
    let mut notes = note(elf::NT_PRPSINFO, &process);
    for CoreThread { id, registers } in threads {
        let mut status = [&[0; REGISTERS_AT][..], bytemuck::cast_slice(registers), &[0; 8]].concat();
        status[THREAD_ID_AT..THREAD_ID_AT + 4].copy_from_slice(&id.to_ne_bytes());
        notes.extend(note(elf::NT_PRSTATUS, &status));
    }
    if let Some(program) = modules.iter().find(|module| module.is_executable) {
        let vdso = modules.iter().find(|module| module.is_vdso()).map_or(0, |module| module.range.start);
        let vector = [libc::AT_ENTRY, program.range.start, libc::AT_SYSINFO_EHDR, vdso, libc::AT_NULL, 0];
        notes.extend(note(elf::NT_AUXV, bytemuck::cast_slice(&vector)));
        let files = modules.iter().filter(|module| !module.is_vdso());
        let ranges = files.clone().flat_map(|module| [module.range.start, module.range.end, 0]);
        let words: Vec<u64> = [files.clone().count() as u64, 1].into_iter().chain(ranges).collect();
        let names: Vec<u8> = files.flat_map(|module| module.path.bytes().chain([0])).collect();
        notes.extend(note(elf::NT_FILE, &[bytemuck::cast_slice(&words), &names[..]].concat()));
    }
    let count = parts.len() as u64 + 1;
    let mut header = [&elf::ELFMAG[..], &[2, 1, 1], &[0; 9]].concat();
    header.extend(bytemuck::cast_slice(&[elf::ET_CORE.0, NATIVE.machine, 1, 0]));
    header.extend(bytemuck::cast_slice(&[0, HEADER_BYTES, 0]));
    header.extend(bytemuck::cast_slice(&[0, 0, HEADER_BYTES as u16, SEGMENT_BYTES as u16, count as u16, 0, 0, 0]));
    let loads = parts.iter().map(|(address, bytes)| (elf::PT_LOAD, *address, &bytes[..]));
    let mut contents: Vec<u8> = Vec::new();
    for (kind, address, bytes) in std::iter::once((elf::PT_NOTE, 0, &notes[..])).chain(loads) {
        let offset = HEADER_BYTES + count * SEGMENT_BYTES + contents.len() as u64;
        header.extend(bytemuck::cast_slice(&[kind.0, (elf::PF_R | elf::PF_W).0]));
        header.extend(bytemuck::cast_slice(&[offset, address, 0, bytes.len() as u64, bytes.len() as u64, 4]));
        contents.extend(bytes);
    }
    [header, contents].concat()
}
