//! The parts and the type of a Fortran value.

use itertools::Itertools;

use super::frame::StackFrame;
use super::printing::{ELEMENTS, FEWEST_REPEATS, Printer, components};
use super::problem::{Outcome, Problem, Supported};
use super::types::is_record;
use super::value::{Axis, Object, Value};
use crate::symbols::Entry;

/// Of an array with several dimensions.
const COLUMNS: u64 = 32;

pub struct Part {
    pub name: String,
    pub expression: String,
    pub text: String,
}

impl StackFrame<'_> {
    /// `whole` is the object's expression.
    pub fn fortran_parts(&self, object: &Object, whole: &str) -> Outcome<Vec<Part>> {
        let printer = || Printer::new(self, None);
        if !object.is_array() {
            let part = |(name, field): (&str, Entry)| {
                Ok(Part {
                    name: name.to_owned(),
                    expression: format!("{whole}%{name}"),
                    text: printer().component(object, name, &field, 0)?,
                })
            };
            return components(&object.kind).map(part).collect();
        }
        let inner = ":,".repeat(object.axes.len() + object.across.len() - 1);
        let (axis, elements) = printer().along_slowest(object, if inner.is_empty() { ELEMENTS } else { COLUMNS });
        let texts =
            elements.map(|element| printer().print(element.map(Value::Object))).collect::<Outcome<Vec<String>>>()?;
        let (mut parts, mut position) = (Vec::new(), 0);
        for run in texts.chunk_by(|a, b| a == b && inner.is_empty()) {
            for alike in run.chunks(if run.len() < FEWEST_REPEATS { 1 } else { run.len() }) {
                let (first, last) = (axis.subscript(position), axis.subscript(position + alike.len() as u64 - 1));
                let name = if first == last { format!("({inner}{first})") } else { format!("({first}..{last})") };
                parts.push(Part { name, expression: format!("{whole}({inner}{first})"), text: alike[0].clone() });
                position += alike.len() as u64;
            }
        }
        Ok(parts)
    }

    /// `real(kind=8) (0:9,5)`. With `is_opened`, a derived type is given with its components.
    pub fn fortran_type(&self, object: &Object, is_opened: bool) -> Outcome<String> {
        let bounds = |axis: &Axis| match (axis.first, axis.step, axis.last()) {
            (first, _, None) => format!("{first}:*"),
            (2.. | ..=0, 1, Some(last)) => format!("{}:{last}", axis.first),
            _ => axis.count.unwrap_or(0).to_string(),
        };
        let axes = object.clone().flattened(true).axes;
        let shape = if axes.is_empty() { String::new() } else { format!(" ({})", axes.iter().map(bounds).join(",")) };
        let name = type_name(&object.kind, object.length).supported()?;
        if !is_opened || !is_record(&object.kind) {
            return Ok(name + &shape);
        }
        let first = Object::new(object.home.clone(), object.kind.clone());
        let line = |(name, field): (&str, Entry)| {
            let kind =
                self.member(&first, name).supported().flatten().and_then(|member| self.fortran_type(&member, false));
            let declared = || {
                std::iter::successors(field.kind(), Entry::kind)
                    .take(8)
                    .find_map(|kind| type_name(&kind, None))
                    .unwrap_or_default()
            };
            match kind {
                Ok(kind) => format!("    {kind} :: {name}\n"),
                Err(Problem::Absent(lack)) => format!("    {}, {lack} :: {name}\n", declared()),
                Err(_) => format!("    {} :: {name}\n", declared()),
            }
        };
        Ok(format!("{name}\n{}End {name}{shape}", components(&object.kind).map(line).join("")))
    }
}

fn type_name(kind: &Entry, length: Option<u64>) -> Option<String> {
    match kind.tag() {
        gimli::DW_TAG_string_type => {
            Some(length.map_or("character*(*)".to_owned(), |length| format!("character*{length}")))
        }
        gimli::DW_TAG_base_type if !kind.name()?.contains('(') => {
            Some(format!("{}*{}", kind.name()?, kind.number(gimli::DW_AT_byte_size)?))
        }
        _ if is_record(kind) => Some(format!("Type {}", kind.name()?)),
        _ => kind.name().map(str::to_owned),
    }
}
