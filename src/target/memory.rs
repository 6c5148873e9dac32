//! Reading a target's memory.

use std::cell::RefCell;

use foldhash::HashMap;

pub trait Memory {
    /// Fills `buffer` as far as there is memory before a gap, and gives that length.
    fn read(&self, address: u64, buffer: &mut [u8]) -> usize;

    fn copy_up_to(&self, address: u64, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        let read = self.read(address, &mut bytes);
        bytes.truncate(read);
        bytes
    }

    fn copy(&self, address: u64, length: usize) -> Option<Vec<u8>> {
        Some(self.copy_up_to(address, length)).filter(|bytes| bytes.len() == length)
    }

    fn word(&self, address: u64) -> Option<u64> {
        let mut bytes = [0; 8];
        (self.read(address, &mut bytes) == bytes.len()).then(|| u64::from_ne_bytes(bytes))
    }

    fn words(&self, address: u64, count: usize) -> Option<Vec<u64>> {
        Some(self.copy(address, 8 * count)?.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect())
    }

    /// Up to its zero, or 512 bytes.
    fn c_string(&self, address: u64) -> String {
        let bytes = self.copy_up_to(address, 512);
        String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
    }

    fn half_word(&self, address: u64) -> Option<u32> {
        let mut bytes = [0; 4];
        (self.read(address, &mut bytes) == bytes.len()).then(|| u32::from_ne_bytes(bytes))
    }
}

const BLOCK: usize = 4096;

/// Reads a block at a time. Good only while the process stays stopped, or for its code.
pub struct CachedMemory<'a> {
    memory: &'a dyn Memory,
    blocks: RefCell<HashMap<u64, Vec<u8>>>,
}

impl<'a> CachedMemory<'a> {
    pub fn new(memory: &'a dyn Memory) -> Self {
        Self { memory, blocks: RefCell::default() }
    }

    /// As `copy_up_to`, in one read, and keeps what it has read.
    pub fn read_ahead(&self, address: u64, length: usize) -> Vec<u8> {
        let offset = address as usize % BLOCK;
        let start = address - offset as u64;
        let mut bytes = self.memory.copy_up_to(start, (offset + length).next_multiple_of(BLOCK));
        self.blocks.borrow_mut().extend((start..).step_by(BLOCK).zip(bytes.chunks(BLOCK).map(<[u8]>::to_vec)));
        bytes.drain(..offset.min(bytes.len()));
        bytes.truncate(length);
        bytes
    }
}

impl Memory for CachedMemory<'_> {
    fn read(&self, address: u64, buffer: &mut [u8]) -> usize {
        let offset = address as usize % BLOCK;
        if offset + buffer.len() <= BLOCK {
            let (start, mut blocks) = (address - offset as u64, self.blocks.borrow_mut());
            let block = blocks.entry(start).or_insert_with(|| self.memory.copy_up_to(start, BLOCK));
            if let Some(bytes) = block.get(offset..offset + buffer.len()) {
                buffer.copy_from_slice(bytes);
                return buffer.len();
            }
        }
        self.memory.read(address, buffer)
    }
}
