//! One Python object: its class, and its value if it is a number or a string.

use std::iter::successors;

use super::layout::Layout;
use crate::target::Memory;

/// Nothing is known of it but its address, so every read may fail.
#[derive(Clone, Copy)]
pub struct Object<'a> {
    pub address: u64,
    pub memory: &'a dyn Memory,
    pub layout: &'a Layout,
}

impl<'a> Object<'a> {
    /// The most characters or bytes that are read of one string.
    pub const LONGEST: usize = 4096;
    const DEEPEST_CLASS: usize = 64;

    /// `None` for a null pointer. From 3.14 on, a frame's pointers have marks in their low bits.
    pub fn at(self, pointer: u64) -> Option<Self> {
        Some(Self { address: pointer & !3, ..self }).filter(|object| object.address != 0)
    }

    pub fn word(self, offset: u64) -> Option<u64> {
        self.memory.word(self.address.wrapping_add(offset))
    }

    pub fn half_word(self, offset: u64) -> Option<u32> {
        self.memory.half_word(self.address.wrapping_add(offset))
    }

    pub fn byte(self, offset: u64) -> Option<u8> {
        Some(self.memory.copy(self.address.wrapping_add(offset), 1)?[0])
    }

    /// What the pointer at `offset` leads to.
    pub fn field(self, offset: u64) -> Option<Self> {
        self.at(self.word(offset)?)
    }

    /// Of a string, a list, a tuple or a dictionary.
    pub fn length(self) -> Option<u64> {
        self.word(16)
    }

    pub fn class(self) -> Option<Self> {
        self.field(8)
    }

    /// Of a class. One that is written in C has its module before it.
    pub fn own_name(self) -> Option<String> {
        let bytes = self.memory.copy_up_to(self.word(24)?, 96);
        Some(std::ffi::CStr::from_bytes_until_nul(&bytes).ok()?.to_str().ok()?.to_owned())
    }

    pub fn class_name(self) -> String {
        self.class().and_then(Self::own_name).unwrap_or_default()
    }

    /// The names of its class and of the classes whose memory layout that extends.
    pub fn base_names(self) -> impl Iterator<Item = String> + use<'a> {
        successors(self.class(), |class| class.field(256)).take(Self::DEEPEST_CLASS).filter_map(Self::own_name)
    }

    pub fn is_a(self, class: &str) -> bool {
        self.base_names().any(|name| name == class)
    }

    pub fn is_none(self) -> bool {
        self.class_name() == "NoneType"
    }

    pub(super) fn has_class_flag(self, bit: u32) -> bool {
        self.class().and_then(|class| class.word(168)).is_some_and(|flags| flags >> bit & 1 == 1)
    }

    /// Of a `str`.
    pub fn text(self) -> Option<String> {
        const IS_STR: u32 = 28;
        let state = self.half_word(32).filter(|_| self.has_class_flag(IS_STR))?;
        let (width, is_compact, is_ascii) = ((state >> 2 & 7) as usize, state & 32 != 0, state & 64 != 0);
        let (short_header, long_header) = if self.layout.minor < 12 { (48, 72) } else { (40, 56) };
        let start = match is_compact {
            true => self.address.wrapping_add(if is_ascii { short_header } else { long_header }),
            false => self.word(long_header)?,
        };
        let length = (self.length()? as usize).min(Self::LONGEST);
        let bytes = self.memory.copy(start, length * width).filter(|_| matches!(width, 1 | 2 | 4))?;
        let code = |unit: &[u8]| unit.iter().rev().fold(0, |code, &byte| code << 8 | u32::from(byte));
        Some(
            bytes.chunks(width).map(|unit| char::from_u32(code(unit)).unwrap_or(char::REPLACEMENT_CHARACTER)).collect(),
        )
    }

    /// Quicker than reading its text.
    pub fn is_text(self, text: &str) -> bool {
        self.length() == Some(text.chars().count() as u64) && self.text().is_some_and(|own| own == text)
    }

    /// Of `bytes` or a `bytearray`.
    pub fn bytes(self, most: usize) -> Option<Vec<u8>> {
        const IS_BYTES: u32 = 27;
        let start = match self.has_class_flag(IS_BYTES) {
            true => self.address.wrapping_add(32),
            false => self.word(40).filter(|_| self.is_a("bytearray"))?,
        };
        self.memory.copy(start, (self.length()? as usize).min(most))
    }

    /// Of an `int`: whether it is negative, and its digits of 30 bits from the lowest on.
    pub fn digits(self) -> Option<(bool, Vec<u32>)> {
        const IS_INT: u32 = 24;
        const MOST: u64 = 512;
        let size = self.word(16).filter(|_| self.has_class_flag(IS_INT))?;
        let (is_negative, count) = match self.layout.minor {
            ..12 => (size.cast_signed() < 0, size.cast_signed().unsigned_abs()),
            _ => (size & 3 == 2, size >> 3),
        };
        let digits = (count <= MOST).then(|| (0..count).map(|index| self.half_word(24 + 4 * index)))?;
        Some((is_negative, digits.collect::<Option<_>>()?))
    }

    pub fn integer(self) -> Option<i64> {
        let (is_negative, digits) = self.digits()?;
        let shifted = |size: i64, &digit: &u32| size.checked_mul(1 << 30)?.checked_add(digit.into());
        Some(digits.iter().rev().try_fold(0, shifted)? * if is_negative { -1 } else { 1 })
    }

    pub fn float(self) -> Option<f64> {
        self.word(16).filter(|_| self.is_a("float")).map(f64::from_bits)
    }
}
