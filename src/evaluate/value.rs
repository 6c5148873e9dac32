//! What an expression stands for.

use super::number::Number;
use super::problem::{Outcome, Problem, Supported, refuse};
use crate::symbols::{Entry, Home};

#[derive(Clone)]
pub enum Value {
    Number(Number),
    /// The result of `shape` or `maxloc`.
    Numbers(Vec<Number>),
    Text(Vec<u8>),
    /// An address, and the type of what lies there.
    Pointer(u64, Entry),
    Object(Object),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Axis {
    /// The first subscript, and the step to the next.
    pub first: i64,
    pub step: i64,
    /// `None` for Fortran's `a(*)` and C's `a[]`.
    pub count: Option<u64>,
    /// In bytes.
    pub stride: i64,
}

impl Axis {
    pub fn from_zero(count: u64, stride: i64) -> Self {
        Self { first: 0, step: 1, count: Some(count), stride }
    }

    pub fn last(&self) -> Option<i64> {
        Some(self.subscript(self.count?.wrapping_sub(1)))
    }

    pub fn subscript(&self, position: u64) -> i64 {
        self.first.wrapping_add(self.step.wrapping_mul(position.cast_signed()))
    }

    /// In bytes from the first element.
    pub fn offset(&self, subscript: i64) -> i64 {
        subscript.wrapping_sub(self.first).wrapping_div(self.step).wrapping_mul(self.stride)
    }

    pub fn check(&self, subscript: i64, is_fortran: bool) -> Outcome<()> {
        match self.last() {
            _ if self.count == Some(0) => refuse(format!("{subscript} is outside the elements: there are none")),
            None if subscript >= self.first => Ok(()),
            Some(last) if (self.first.min(last)..=self.first.max(last)).contains(&subscript) => Ok(()),
            Some(last) if !is_fortran => refuse(format!("{subscript} is outside the elements, 0 to {last}")),
            last => {
                let last = last.map_or("*".to_owned(), |last| last.to_string());
                refuse(format!("{subscript} is outside the bounds {}:{last}", self.first))
            }
        }
    }
}

/// Something of the program's that has a type.
#[derive(Clone)]
pub struct Object {
    /// Of its first element.
    pub home: Home,
    /// Of one element, without typedefs and qualifiers.
    pub kind: Entry,
    /// In the order of its subscripts. Empty unless it is an array.
    pub axes: Vec<Axis>,
    /// Of the array of structures across which this is a member.
    pub across: Vec<Axis>,
    /// Of a Fortran string.
    pub length: Option<u64>,
}

impl Object {
    pub fn new(home: Home, kind: Entry) -> Self {
        Self { home, kind, axes: Vec::new(), across: Vec::new(), length: None }
    }

    pub fn is_array(&self) -> bool {
        !self.axes.is_empty() || !self.across.is_empty()
    }

    pub fn address(&self) -> Outcome<u64> {
        if let Home::Memory(address) = self.home { Ok(address) } else { Err(Problem::Unsupported) }
    }

    pub fn shifted(self, offset: i64) -> Outcome<Self> {
        Ok(Self { home: self.home.shifted(offset).supported()?, ..self })
    }

    /// As a plain array, once nothing more is selected from it.
    pub fn flattened(mut self, is_fortran: bool) -> Self {
        let at = if is_fortran { self.axes.len() } else { 0 };
        self.axes.splice(at..at, std::mem::take(&mut self.across));
        self
    }

    /// `None` for an unknown extent.
    pub fn count(&self) -> Option<u64> {
        self.axes.iter().chain(&self.across).try_fold(1_u64, |count, axis| count.checked_mul(axis.count?))
    }
}
