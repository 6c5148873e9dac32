//! Which variable an address lies in, and what kind of number is there.

use super::encoding::Encoding;
use super::frame::StackFrame;
use super::types::{fields, is_pointer, is_record, offset_of, size_of, standard_template};
use super::value::{Object, Value};
use crate::symbols::Entry;

pub struct Storage {
    pub name: &'static str,
    /// The bytes from the address to the variable's end.
    pub room: Option<u64>,
    /// The name of the type at the address, if that is a number.
    pub element: Option<(&'static str, Encoding)>,
}

impl StackFrame<'_> {
    /// Only variables that own their memory count. An argument may be declared shorter than it is, and the
    /// members of a common block may be sent as one.
    pub fn storage_at(&self, address: u64) -> Vec<Storage> {
        let scopes = self.scopes.iter().chain(if self.is_fortran { self.binary.fortran_modules() } else { &[] });
        let is_owner = |variable: &Entry| {
            let is_borrowed = |kind: Entry| {
                kind.has(gimli::DW_AT_associated)
                    || [gimli::DW_TAG_reference_type, gimli::DW_TAG_rvalue_reference_type].contains(&kind.tag())
                    || (self.is_fortran && is_pointer(&kind))
            };
            // The optimiser's list of places may name another variable that has the same value.
            let has_one_place =
                variable.own(gimli::DW_AT_location).is_some_and(|place| place.exprloc_value().is_some());
            variable.tag() == gimli::DW_TAG_variable && has_one_place && !variable.kind().is_none_or(is_borrowed)
        };
        let holding = |variable: Entry| {
            let Ok(Value::Object(object)) = self.variable(&variable) else { return None };
            let bytes = object.length.or(size_of(&object.kind).map(i64::cast_unsigned)).filter(|&bytes| bytes > 0)?;
            let offset = address.checked_sub(object.address().ok()?)?;
            let room = bytes.checked_mul(object.count()?)?.checked_sub(offset).filter(|&room| room > 0)?;
            let name = variable.name().filter(|name| !name.contains('.'))?;
            Some(Storage { name, room: Some(room), element: self.number_at(object.kind, offset % bytes) })
        };
        scopes.flat_map(Entry::children).filter(is_owner).filter_map(holding).collect()
    }

    /// The pointers and vectors that lead to `address`, and that the source gives to this frame's MPI call without a cast.
    pub fn arguments_pointing_at(&self, address: u64, call: &str) -> Vec<Storage> {
        let Some(source) = self.source().filter(|_| !self.is_fortran) else { return Vec::new() };
        let Some(written) = source.calls(call).find(|written| written.lines.contains(&self.line())) else {
            return Vec::new();
        };
        let is_given = |name: &str| {
            let mut arguments = (0..).map_while(|position| source.argument(written, position, ""));
            arguments.any(|tokens| {
                let words: Vec<&str> = tokens.iter().map(|token| &*token.text).collect();
                matches!(words[..], [own] | [own, ".", "data", "(", ")"] | ["&", own, "[", "0", "]"] if own == name)
            })
        };
        let pointing = |variable: Entry| {
            let name = variable.name().filter(|name| is_given(name))?;
            let Ok(Value::Object(object)) = self.variable(&variable) else { return None };
            let elements = match standard_template(&object.kind) {
                Some("vector") => self.as_array(object).ok()?,
                _ if is_pointer(&object.kind) && !object.is_array() => {
                    Object::new(crate::symbols::Home::Memory(self.word(&object.home).ok()?), object.kind.kind()?)
                }
                _ => return None,
            };
            let bytes = size_of(&elements.kind)?.cast_unsigned();
            let room = elements.count().filter(|_| elements.is_array()).and_then(|count| count.checked_mul(bytes));
            (elements.address().ok()? == address).then(|| Storage {
                name,
                room,
                element: self.number_at(elements.kind, 0),
            })
        };
        self.own_scopes().iter().flat_map(Entry::variables).filter_map(pointing).collect()
    }

    fn number_at(&self, mut kind: Entry, mut offset: u64) -> Option<(&'static str, Encoding)> {
        for _ in 0..16 {
            kind = self.complete(kind);
            if let Some(encoding) = Encoding::of(&kind) {
                return Some((kind.name()?, encoding)).filter(|_| !is_pointer(&kind));
            } else if kind.tag() == gimli::DW_TAG_array_type && !kind.has(gimli::DW_AT_data_location) {
                kind = kind.kind()?;
                offset = offset.checked_rem(size_of(&kind)?.cast_unsigned())?;
            } else if is_record(&kind) && kind.tag() != gimli::DW_TAG_union_type {
                let starts = fields(&kind)
                    .filter_map(|field| Some((offset.checked_sub(offset_of(&field)?.cast_unsigned())?, field)));
                let (rest, field) =
                    starts.min_by_key(|&(rest, _)| rest).filter(|(_, field)| !field.has(gimli::DW_AT_bit_size))?;
                (kind, offset) = (field.kind()?, rest);
            } else {
                break;
            }
        }
        None
    }
}
