//! The contents of lists, tuples, deques, sets and dictionaries.

use std::iter::successors;

use super::object::Object;

const IS_LIST: u32 = 25;
const IS_TUPLE: u32 = 26;
const IS_DICT: u32 = 29;
/// A table with more slots is searched only this far.
const MOST_SLOTS: u64 = 1 << 22;

impl<'a> Object<'a> {
    pub fn is_sequence(self) -> bool {
        self.has_class_flag(IS_LIST) || self.has_class_flag(IS_TUPLE) || self.is_a("collections.deque")
    }

    pub fn is_dict(self) -> bool {
        self.has_class_flag(IS_DICT)
    }

    pub fn is_set(self) -> bool {
        self.base_names().any(|name| name == "set" || name == "frozenset")
    }

    /// Of a sequence.
    pub fn item(self, index: u64) -> Option<Self> {
        const BLOCK: u64 = 64;
        self.length().filter(|&length| index < length && length < 1 << 48)?;
        if self.has_class_flag(IS_TUPLE) {
            return self.field(if self.layout.minor < 14 { 24 } else { 32 } + 8 * index);
        }
        if self.has_class_flag(IS_LIST) {
            return self.field(24)?.field(8 * index);
        }
        let position = index.checked_add(self.word(40)?).filter(|&position| position < BLOCK * MOST_SLOTS)?;
        let mut blocks = successors(self.field(24), |block| block.field(8 + 8 * BLOCK));
        blocks.nth((position / BLOCK) as usize)?.field(8 + 8 * (position % BLOCK))
    }

    /// Of a sequence.
    pub fn items(self) -> impl Iterator<Item = Self> + use<'a> {
        (0..).map_while(move |index| self.item(index))
    }

    /// Of a set.
    pub fn members(self) -> impl Iterator<Item = Self> + use<'a> {
        const REMOVED: u64 = u64::MAX;
        let (table, last) = (self.field(40), self.word(32).unwrap_or(0).min(MOST_SLOTS));
        let slots = (0..=last).map_while(move |slot| table?.word(16 * slot).zip(table?.word(16 * slot + 8)));
        slots.filter(|&(_, hash)| hash != REMOVED).filter_map(move |(member, _)| self.at(member))
    }

    /// The keys and values of a dictionary. None of anything else.
    pub fn entries(self) -> impl Iterator<Item = (Self, Self)> + use<'a> {
        let keys = self.field(32).filter(|_| self.is_dict());
        keys.into_iter().flat_map(move |keys| keys.entries_of_keys(self.field(40)))
    }

    /// Of a dictionary's table. The instances of a class share one, and have their `values` apart.
    pub(super) fn entries_of_keys(self, values: Option<Self>) -> impl Iterator<Item = (Self, Self)> + use<'a> {
        let (start, size, count) = self.shape_of_keys().unwrap_or_default();
        let (first_value, count) = match values {
            Some(values) if self.layout.minor >= 13 => (8, count.min(values.byte(0).unwrap_or(0).into())),
            _ => (0, count.min(MOST_SLOTS)),
        };
        // Damaged memory must not cost a read for each of millions of entries.
        (0..count).take_while(move |index| self.word(start + size * index).is_some()).filter_map(move |index| {
            let key = start + size * (index + 1) - 16;
            let value = values.map_or_else(|| self.field(key + 8), |values| values.field(first_value + 8 * index));
            Some((self.field(key)?, value?))
        })
    }

    /// Where the entries start, the size of one, and their number. Each ends with its key and its value.
    fn shape_of_keys(self) -> Option<(u64, u64, u64)> {
        if self.layout.minor >= 11 {
            let (index_bytes, has_any_keys) = (1 << self.byte(9)?.min(40), self.byte(10)? == 0);
            return Some((32 + index_bytes, if has_any_keys { 24 } else { 16 }, self.word(24)?));
        }
        let slots = self.word(8).filter(|&slots| slots < 1 << 32)?;
        let width = match slots {
            ..=0xff => 1,
            0x100..=0xffff => 2,
            _ => 4,
        };
        Some((40 + slots * width, 24, self.word(32)?))
    }

    /// The value of a dictionary under a string.
    pub fn get(self, key: &str) -> Option<Self> {
        self.entries().find(|(own, _)| own.is_text(key)).map(|(_, value)| value)
    }
}
