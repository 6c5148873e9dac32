//! One bit a rank: the form of large rank sets.

#[derive(Clone, Default)]
pub struct Bitmap {
    words: Vec<u64>,
    len: u64,
}

impl Bitmap {
    /// Every `stride`th bit from `first` to `last`.
    pub fn strided(first: u32, last: u32, stride: u32) -> Self {
        let mut words = vec![0; last as usize / 64 + 1];
        let mut bit = u64::from(first);
        while bit <= last.into() {
            let fills_word = stride == 1 && bit % 64 == 0 && bit + 63 <= last.into();
            words[bit as usize / 64] |= if fills_word { u64::MAX } else { 1 << (bit % 64) };
            bit += if fills_word { 64 } else { stride.into() };
        }
        Self { words, len: u64::from((last - first) / stride) + 1 }
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn contains(&self, bit: u32) -> bool {
        self.words.get(bit as usize / 64).is_some_and(|word| word >> (bit % 64) & 1 == 1)
    }

    #[inline]
    pub fn set(&mut self, bit: u32, value: bool) {
        if self.contains(bit) != value {
            let index = bit as usize / 64;
            if index >= self.words.len() {
                self.words.resize(index + 1, 0);
            }
            self.words[index] ^= 1 << (bit % 64);
            self.len = if value { self.len + 1 } else { self.len - 1 };
        }
    }

    /// The first bit from `from` on that has `value`.
    pub fn find(&self, from: u32, value: bool) -> Option<u32> {
        let start = from as usize / 64;
        let flip = if value { 0 } else { u64::MAX };
        let found = self.words.iter().enumerate().skip(start).find_map(|(index, word)| {
            let word = (word ^ flip) & if index == start { u64::MAX << (from % 64) } else { u64::MAX };
            (word != 0).then(|| index as u32 * 64 + word.trailing_zeros())
        });
        found.or((!value).then_some(from.max(self.words.len() as u32 * 64)))
    }

    pub fn last(&self) -> Option<u32> {
        let index = self.words.iter().rposition(|&word| word != 0)?;
        Some(index as u32 * 64 + self.words[index].ilog2())
    }

    pub fn combine(&self, other: &Self, operation: impl Fn(u64, u64) -> u64) -> Self {
        let word = |bitmap: &Self, index: usize| bitmap.words.get(index).copied().unwrap_or(0);
        let length = self.words.len().max(other.words.len());
        let words: Vec<u64> = (0..length).map(|index| operation(word(self, index), word(other, index))).collect();
        Self { len: words.iter().map(|word| u64::from(word.count_ones())).sum(), words }
    }
}
