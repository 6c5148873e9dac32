//! The match bits of a receive that UCX holds for an MPI library.

use crate::target::Memory;

/// UCX's own part of a request lies before the address that it hands out. Its end has the bits, and then their mask.
const SEARCHED_BYTES: u64 = 160;

/// The only pair of words that `fits` takes for bits and a mask.
pub fn match_bits(memory: &dyn Memory, request: u64, fits: impl Fn(u64, u64) -> bool) -> Option<(u64, u64)> {
    let words = memory.words(request.checked_sub(SEARCHED_BYTES)?, SEARCHED_BYTES as usize / 8)?;
    let mut pairs = words.windows(2).filter(|pair| fits(pair[0], pair[1]));
    pairs.next().filter(|_| pairs.next().is_none()).map(|pair| (pair[0], pair[1]))
}
