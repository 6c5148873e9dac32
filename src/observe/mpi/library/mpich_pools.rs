//! MPICH keeps each kind of object in a pool, and every object starts with its own handle and a count of references.

use crate::target::{Memory, Module};

/// Around the end of the library's file: its variables.
const BYTES_BEFORE: u64 = 96 << 10;
const BYTES_AFTER: usize = 768 << 10;
const LARGEST_OBJECT: u64 = 1 << 14;
const MOST_BLOCKS: u32 = 256;
const LARGEST_BLOCK: u64 = 4096;

pub struct Variables {
    start: u64,
    words: Vec<u64>,
}

pub struct Pool {
    pub object_bytes: u64,
    /// Where each run of objects starts: the static one, and then the blocks.
    runs: Vec<u64>,
    /// Of its own pointer to the static ones.
    first_at: u64,
}

impl Variables {
    pub fn of(memory: &dyn Memory, library: &Module) -> Self {
        let start = library.range.end.saturating_sub(BYTES_BEFORE).max(library.range.start);
        let bytes = memory.copy_up_to(start, BYTES_BEFORE as usize + BYTES_AFTER);
        Self { start, words: bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect() }
    }

    fn handle_at(&self, address: u64) -> Option<u32> {
        Some(*self.words.get(usize::try_from(address.checked_sub(self.start)? / 8).ok()?)? as u32)
    }

    /// Of objects whose handles count up from this one.
    fn starts_run(&self, address: u64, handle: u32, stride: u64) -> bool {
        self.handle_at(address) == Some(handle) && self.handle_at(address + stride) == Some(handle + 1)
    }

    pub fn run_of(&self, handle: u32, stride: u64) -> Option<u64> {
        (self.start..).step_by(8).take(self.words.len()).find(|&address| self.starts_run(address, handle, stride))
    }

    /// The pools whose static objects have handles of this kind. A pool has a pointer to its blocks and their
    /// number, other counts, the size of an object, and a pointer to the static ones.
    pub fn pools(&self, memory: &dyn Memory, kind: u32) -> Vec<Pool> {
        let pool = |(words, address): (&[u64], u64)| {
            let &[blocks, count, _, sizes, first] = words else { return None };
            let handle =
                self.handle_at(first).filter(|handle| handle >> 26 == kind >> 26 && handle.trailing_zeros() >= 20)?;
            let object_bytes = [sizes & 0xffff_ffff, sizes >> 32]
                .into_iter()
                .find(|&size| (64..LARGEST_OBJECT).contains(&size) && self.starts_run(first, handle, size))?;
            let blocks = if blocks == 0 {
                Vec::new()
            } else {
                memory.words(blocks, Some(count as u32).filter(|&count| count <= MOST_BLOCKS)? as usize)?
            };
            Some(Pool { object_bytes, first_at: address + 32, runs: [vec![first], blocks].concat() })
        };
        self.words.windows(5).zip((self.start..).step_by(8)).filter_map(pool).collect()
    }

    /// The values of those that start as 0, and are no part of these pools or of their static objects.
    pub fn outside(&self, pools: &[Pool]) -> impl Iterator<Item = u64> {
        let statics = |pool: &Pool| {
            let first = self.handle_at(pool.runs[0]).unwrap_or(0);
            let count = (0..)
                .take_while(|&index| {
                    self.handle_at(pool.runs[0] + u64::from(index) * pool.object_bytes) == Some(first + index)
                })
                .count();
            [pool.runs[0]..pool.runs[0] + count as u64 * pool.object_bytes, pool.first_at..pool.first_at + 8]
        };
        let inside: Vec<_> = pools.iter().flat_map(statics).collect();
        let set = self
            .words
            .iter()
            .copied()
            .zip((self.start..).step_by(8))
            .skip(BYTES_BEFORE as usize / 8)
            .filter(|&(word, _)| word != 0);
        set.filter(move |(_, address)| !inside.iter().any(|range| range.contains(address))).map(|(word, _)| word)
    }
}

impl Pool {
    /// The handle and the address of each object that is in use.
    pub fn in_use(&self, memory: &dyn Memory) -> Vec<(u32, u64)> {
        let mut all = Vec::new();
        for &run in &self.runs {
            let first = memory.half_word(run).unwrap_or(0);
            let heads = (0..LARGEST_BLOCK).map_while(|index| {
                let address = run.checked_add(index * self.object_bytes)?;
                Some((memory.word(address).filter(|&head| head as u32 == first.wrapping_add(index as u32))?, address))
            });
            all.extend(heads.filter(|(head, _)| head >> 32 != 0).map(|(head, address)| (head as u32, address)));
        }
        all
    }
}
