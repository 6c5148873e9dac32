//! Finds the user's blocks that nothing points to when the program ends.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use indexmap::IndexMap;
use itertools::Itertools;
use nix::unistd::Pid;
use procfs::process::{MMPermissions, MMapPath};

use super::question::{Question, ReturnAddresses};
use crate::agent::processes;
use crate::model::{Fault, Frame, count};
use crate::observe::ThreadStack;
use crate::symbols::Symbols;
use crate::target::{Memory, is_mpi_support};

/// `struct block` of `recorder/checks/heap_blocks.h`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Block {
    start: u64,
    bytes: u64,
    family: u64,
    is_freed: u64,
    allocated: ReturnAddresses,
    freed: ReturnAddresses,
}

/// One for each line that has allocated them, the last line first.
pub fn find(
    symbols: &Symbols<'_>,
    pid: Pid,
    stack: Option<ThreadStack>,
    question: &Question,
    place_of: &dyn Fn(&ReturnAddresses) -> Option<Frame>,
) -> Vec<Fault> {
    let [table, length, heap_start, heap_end] = question.numbers;
    let table = table..table + length.min(1 << 20) * size_of::<Block>() as u64;
    let bytes = symbols.target.copy_up_to(table.start, (table.end - table.start) as usize);
    let mut blocks: Vec<Block> = bytes.chunks_exact(size_of::<Block>()).map(bytemuck::pod_read_unaligned).collect();
    blocks.retain(|block| block.is_freed == 0);
    // After `main` has returned, the stack holds only what is left of its variables.
    let may_forget = stack.as_ref().is_some_and(|stack| may_have_dropped_variables(symbols, stack));
    let live_stack = stack.and_then(|stack| stack.caller_at(*stack.stack.user_levels.first()?)?.registers);
    let heap = heap_start..heap_end;
    let Some(mut roots) = roots(symbols, pid, &heap, &table, live_stack.map(|registers| registers.outer_stack.start))
    else {
        return Vec::new();
    };
    if may_forget {
        // Only what one call has lost again and again is sure to be no variable of the main program.
        let times = blocks.iter().map(|block| block.allocated).counts();
        blocks.retain(|block| {
            roots.extend((times[&block.allocated] == 1).then(|| block.start..block.start + block.bytes));
            times[&block.allocated] > 1
        });
    }
    let mut lines: IndexMap<Frame, (u64, u64)> = IndexMap::new();
    for block in unreached(symbols.target, &blocks, &heap, roots) {
        let Some(place) = place_of(&block.allocated) else { continue };
        let (number, bytes) = lines.entry(place).or_default();
        (*number, *bytes) = (*number + 1, *bytes + block.bytes);
    }
    let fault = |(place, (number, bytes)): (Frame, (u64, u64))| Fault {
        kind: "leak".to_owned(),
        place: Some(place),
        text: format!(
            "leaks {} in {}, to which nothing points any more.",
            count(bytes, "byte"),
            count(number, "block")
        ),
    };
    lines.into_iter().rev().map(fault).collect()
}

/// Fortran's leaks are looked for in `MPI_Finalize`. An optimised main program keeps no pointer that it is done with.
fn may_have_dropped_variables(symbols: &Symbols<'_>, ThreadStack { stack, .. }: &ThreadStack) -> bool {
    let is_unoptimised = |&level: &usize| {
        let (binary, offset) = symbols.locate(stack.frames[level].address - 1)?;
        let producer = binary.scopes_at(offset).last()?.text(gimli::DW_AT_producer)?;
        Some(
            producer.starts_with("GNU")
                && producer.split(' ').rfind(|flag| flag.starts_with("-O")).is_none_or(|flag| flag == "-O0"),
        )
    };
    stack.mpi_call() == Some("MPI_Finalize")
        && !stack.user_levels.iter().all(|level| is_unoptimised(level) == Some(true))
}

/// The memory that may hold the program's pointers, the largest first.
fn roots(
    symbols: &Symbols<'_>,
    pid: Pid,
    heap: &Range<u64>,
    table: &Range<u64>,
    stack_start: Option<u64>,
) -> Option<Vec<Range<u64>>> {
    let mut roots = Vec::new();
    for map in processes::memory_maps(pid, "smaps")? {
        let (mut start, end) = map.address;
        let is_used = ["Rss", "Swap"].iter().any(|name| map.extension.map.get(*name) != Some(&0));
        // MPI keeps the addresses of buffers that it is done with.
        let is_mpis = symbols
            .mappings()
            .module_at(start)
            .is_some_and(|module| module.is_recorder() || is_mpi_support(&module.path));
        if !map.perms.contains(MMPermissions::WRITE | MMPermissions::PRIVATE)
            || !is_used
            || is_mpis
            || heap.contains(&start)
        {
            continue;
        }
        if map.pathname == MMapPath::Stack {
            start = stack_start.unwrap_or(end).max(start);
        }
        roots.extend([start..end.min(table.start), start.max(table.end)..end]);
    }
    Some(
        roots
            .into_iter()
            .filter(|root| !root.is_empty())
            .sorted_by_key(|root| root.start.wrapping_sub(root.end))
            .collect(),
    )
}

/// `blocks` are in the order of their addresses. A pointer into a block keeps it; so does one just past it, or a little
/// before it, as for subscripts that start at 1.
fn unreached<'a>(
    memory: &dyn Memory,
    blocks: &'a [Block],
    heap: &Range<u64>,
    mut waiting: Vec<Range<u64>>,
) -> Vec<&'a Block> {
    const PIECE: u64 = 1 << 20;
    const BEFORE: u64 = 256;
    let (mut is_reached, mut left) = (vec![false; blocks.len()], blocks.len());
    while let Some(range) = waiting.pop().filter(|_| left > 0) {
        for start in range.clone().step_by(PIECE as usize) {
            let bytes = memory.copy_up_to(start, PIECE.min(range.end - start) as usize);
            for word in bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).filter(|word| heap.contains(word)) {
                let index = blocks.partition_point(|block| block.start <= word + BEFORE).checked_sub(1);
                if let Some(index) =
                    index.filter(|&index| !is_reached[index] && word <= blocks[index].start + blocks[index].bytes)
                {
                    (is_reached[index], left) = (true, left - 1);
                    waiting.push(blocks[index].start..blocks[index].start + blocks[index].bytes);
                }
            }
        }
    }
    blocks.iter().zip(is_reached).filter(|(_, is_reached)| !is_reached).map(|(block, _)| block).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::{FixtureTarget, NATIVE};

    #[test]
    fn blocks_are_reached_through_each_other_but_a_lost_circle_is_not() {
        let mut memory = FixtureTarget::new(NATIVE);
        for (at, word) in [(0x100, 0x1008), (0x1000, 0x2000), (0x2000, 0x5000), (0x3000, 0x4000), (0x4000, 0x3000_u64)]
        {
            memory.put(at, bytemuck::cast_slice(&[word, 0]));
        }
        let blocks = [0x1000, 0x2000, 0x3000, 0x4000].map(|start| Block { start, bytes: 16, ..Block::zeroed() });
        let lost = unreached(&memory, &blocks, &(0x1000..0x9000), std::iter::once(0x100..0x110).collect());
        assert_eq!(lost.iter().map(|block| block.start).collect_vec(), [0x3000, 0x4000]);
    }
}
