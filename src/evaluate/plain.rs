//! Values of C and C++ in gdb's very words, for the types of which those are certain: numbers, pointers, short strings, and
//! arrays and plain structures of those. A rank with a gdb and one without must merge.

use itertools::Itertools;

use super::encoding::{Encoding, Float, NumberForm};
use super::frame::StackFrame;
use super::interpreter::Interpreter;
use super::printing::{ELEMENTS, FEWEST_REPEATS, Printer};
use super::problem::{Outcome, Problem, Supported};
use super::syntax::Form;
use super::types::{fields, is_pointer, owner_names, size_of};
use super::value::{Object, Value};
use crate::model::limits;
use crate::symbols::Entry;
use crate::target::Memory;

const DEEPEST: usize = 8;

impl Interpreter<'_> {
    pub fn printed_as_by_gdb(&self, text: &str) -> Outcome<String> {
        let node = super::questions::parse(text, false)?;
        let is_beyond = |form: &Form| matches!(form, Form::Call(..) | Form::Binary("@", ..));
        match self.value(&node).ok().filter(|_| !node.has(&is_beyond)) {
            Some(Value::Object(object)) => self.frame.plain(&object, 0),
            _ => Err(Problem::Unsupported),
        }
    }
}

fn is_character(kind: &Entry) -> bool {
    kind.tag() == gimli::DW_TAG_base_type
        && (size_of(kind) == Some(1) && kind.name() != Some("_Bool") && kind.name() != Some("bool")
            || kind.name().is_some_and(|name| name.contains("char")))
}

impl StackFrame<'_> {
    fn plain(&self, object: &Object, depth: usize) -> Outcome<String> {
        let kind = &object.kind;
        match kind.tag() {
            _ if depth > DEEPEST || is_character(kind) || !object.across.is_empty() => Err(Problem::Unsupported),
            _ if object.is_array() => self.plain_array(object, depth),
            _ if is_pointer(kind) => self.plain_pointer(self.word(&object.home)?, kind.kind()),
            gimli::DW_TAG_base_type => match Encoding::of(kind).supported()?.form {
                NumberForm::Logical if self.bytes(&object.home, 1)?[0] > 1 => Err(Problem::Unsupported),
                NumberForm::Real(Float::Extended | Float::Quadruple) | NumberForm::Complex(_) => {
                    Err(Problem::Unsupported)
                }
                _ => Printer::new(self, None).print(Ok(Value::Object(object.clone()))),
            },
            // Libraries have printers of their own.
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type
                if owner_names(kind).first().is_none_or(|name| !matches!(name, Some("std" | "__gnu_cxx"))) =>
            {
                let is_unusual = |part: &Entry| {
                    [gimli::DW_TAG_inheritance, gimli::DW_TAG_variable].contains(&part.tag())
                        || (part.tag() == gimli::DW_TAG_member
                            && (part.has(gimli::DW_AT_declaration) || part.has(gimli::DW_AT_artificial)))
                };
                let member = |field: Entry| {
                    let is_reference = field.kind().is_none_or(|kind| {
                        [gimli::DW_TAG_reference_type, gimli::DW_TAG_rvalue_reference_type].contains(&kind.tag())
                    });
                    let name = field.name().filter(|_| !is_reference).supported()?;
                    Ok(format!("{name} = {}", self.plain(&self.member(object, name).supported()??, depth + 1)?))
                };
                let members: Vec<String> = fields(kind).map(member).collect::<Outcome<_>>()?;
                (!members.is_empty() && !kind.children().iter().any(is_unusual))
                    .then(|| format!("{{{}}}", members.join(", ")))
                    .supported()
            }
            _ => Err(Problem::Unsupported),
        }
    }

    fn plain_pointer(&self, address: u64, pointee: Option<Entry>) -> Outcome<String> {
        let symbol =
            self.symbols.variable_name_at(address).supported()?.map(|name| format!(" <{name}>")).unwrap_or_default();
        match pointee {
            _ if address == 0 => Ok("0x0".to_owned()),
            Some(kind) if kind.name() == Some("char") => {
                let bytes = self.symbols.memory.copy_up_to(address, ELEMENTS as usize);
                let text = &bytes[..bytes.iter().position(|&byte| byte == 0).supported()?];
                let is_plain = text.iter().all(|byte| (b' '..=b'~').contains(byte) && !b"\\\"".contains(byte))
                    && text.iter().dedup_with_count().all(|(count, _)| count < FEWEST_REPEATS);
                is_plain.then(|| format!("{address:#x}{symbol} \"{}\"", String::from_utf8_lossy(text))).supported()
            }
            Some(kind) if is_character(&kind) || kind.tag() == gimli::DW_TAG_subroutine_type => {
                Err(Problem::Unsupported)
            }
            _ => Ok(format!("{address:#x}{symbol}")),
        }
    }

    /// gdbs differ in how much they print of a large array of arrays.
    fn plain_array(&self, array: &Object, depth: usize) -> Outcome<String> {
        let (count, size) = (array.count().supported()?, size_of(&array.kind).supported()?.cast_unsigned());
        let is_flat = array.axes.len() == 1 && Encoding::of(&array.kind).is_some() && depth == 0;
        if count == 0
            || count.saturating_mul(size) > limits::VALUE_BYTES as u64
            || (!is_flat && count * size > ELEMENTS)
        {
            return Err(Problem::Unsupported);
        }
        let (axis, elements) = Printer::new(self, None).along_slowest(array, u64::MAX);
        let with_bytes = |element: Outcome<Object>| {
            let element = element?;
            Ok((self.bytes(&element.home, axis.stride as usize)?, element))
        };
        let elements: Vec<(Vec<u8>, Object)> = elements.map(with_bytes).collect::<Outcome<_>>()?;
        let (mut texts, mut printed, mut rest) = (Vec::new(), 0, &elements[..]);
        while let Some((bytes, element)) = rest.first().filter(|_| printed < ELEMENTS as usize) {
            let (text, repeats) =
                (self.plain(element, depth + 1)?, rest.iter().take_while(|(other, _)| other == bytes).count());
            let is_folded = repeats > FEWEST_REPEATS;
            texts.push(if is_folded { format!("{text} <repeats {repeats} times>") } else { text });
            (printed, rest) =
                if is_folded { (printed + FEWEST_REPEATS, &rest[repeats..]) } else { (printed + 1, &rest[1..]) };
        }
        Ok(format!("{{{}{}}}", texts.join(", "), if rest.is_empty() { "" } else { "..." }))
    }
}
