//! Reads another process's memory, a block at a time.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;

use nix::unistd::Pid;

const BLOCK: usize = 4096;

/// Good only while the process stays stopped, or for its code.
pub struct Memory {
    file: Option<File>,
    blocks: HashMap<u64, Option<Box<[u8; BLOCK]>>>,
}

impl Memory {
    pub fn of(pid: Pid) -> Self {
        Self { file: File::open(format!("/proc/{pid}/mem")).ok(), blocks: HashMap::new() }
    }

    pub fn for_writing(pid: Pid) -> Self {
        let file = File::options().read(true).write(true).open(format!("/proc/{pid}/mem")).ok();
        Self { file, blocks: HashMap::new() }
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), String> {
        self.blocks.clear();
        let written = self.file.as_ref().and_then(|file| file.write_all_at(bytes, address).ok());
        written.ok_or_else(|| "its memory cannot be written".to_owned())
    }

    /// As much of the `length` bytes at `address` as there is before a gap.
    pub fn copy_up_to(&self, address: u64, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        let read = self.file.as_ref().and_then(|file| file.read_at(&mut bytes, address).ok());
        bytes.truncate(read.unwrap_or(0));
        bytes
    }

    /// Not cached.
    pub fn copy(&self, address: u64, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.file.as_ref()?.read_exact_at(&mut bytes, address).ok()?;
        Some(bytes)
    }

    pub fn bytes<const N: usize>(&mut self, address: u64) -> Option<[u8; N]> {
        let offset = address as usize % BLOCK;
        if offset + N > BLOCK {
            return self.copy(address, N)?.try_into().ok();
        }
        let start = address - offset as u64;
        if !self.blocks.contains_key(&start) {
            self.blocks.insert(start, self.copy(start, BLOCK).and_then(|bytes| bytes.try_into().ok()));
        }
        self.blocks[&start].as_ref()?[offset..offset + N].try_into().ok()
    }

    pub fn word(&mut self, address: u64) -> Option<u64> {
        self.bytes(address).map(u64::from_ne_bytes)
    }

    /// The function that the x86-64 instruction before `return_address` calls, through the linkage
    /// table if need be. `None` for a call through a register.
    pub fn call_target(&mut self, return_address: u64) -> Option<u64> {
        let relative = |next: u64, offset: [u8; 4]| next.wrapping_add_signed(i32::from_le_bytes(offset).into());
        let target = match self.bytes::<6>(return_address.checked_sub(6)?).filter(|_| cfg!(target_arch = "x86_64"))? {
            [_, 0xe8, offset @ ..] => relative(return_address, offset),
            [0xff, 0x15, offset @ ..] => return self.word(relative(return_address, offset)),
            _ => return None,
        };
        // An entry of the table is `jmp *slot(%rip)`, perhaps behind `endbr64` and `bnd`.
        let entry: [u8; 11] = self.bytes(target)?;
        let jump = entry.strip_prefix(&[0xf3, 0x0f, 0x1e, 0xfa]).unwrap_or(&entry);
        match *jump.strip_prefix(&[0xf2]).unwrap_or(jump) {
            [0xff, 0x25, a, b, c, d, ref rest @ ..] => {
                self.word(relative(target + (entry.len() - rest.len()) as u64, [a, b, c, d]))
            }
            _ => Some(target),
        }
    }
}
