//! The containers, strings and smart pointers of libstdc++, read from their members.

use std::cmp::Ordering;

use super::encoding::Encoding;
use super::frame::StackFrame;
use super::number::Number;
use super::problem::{Outcome, Problem, Supported, refuse};
use super::types::{is_pointer, size_of, standard_template, template_argument};
use super::value::{Axis, Object, Value};
use crate::symbols::{Entry, Home};
use crate::target::Memory;

pub const LONGEST_TEXT: u64 = 1 << 16;
const MOST_NODES: u64 = 2_000_000;
/// More than any machine has, so the container is not constructed yet.
const ABSURD_BYTES: i64 = 1 << 44;
const NOT_SET_UP: Problem = Problem::Absent("not set up yet");

impl StackFrame<'_> {
    fn word_at(&self, address: u64) -> Outcome<u64> {
        self.word(&Home::Memory(address))
    }

    fn word_of(&self, owner: &Object, path: &str) -> Outcome<u64> {
        self.word(&self.inner(owner, path)?.home)
    }

    /// `None` unless it keeps its elements in one piece.
    pub fn elements(&self, container: &Object) -> Option<Outcome<Object>> {
        let between = |first: &str, end: &str| {
            let start = self.inner(container, first)?;
            let (kind, address) = (self.complete(start.kind.kind().supported()?), self.word(&start.home)?);
            let (bytes, size) =
                (self.word_of(container, end)?.wrapping_sub(address).cast_signed(), size_of(&kind).supported()?.max(1));
            let count = Some(bytes / size).filter(|_| (0..ABSURD_BYTES).contains(&bytes) && bytes % size == 0);
            self.array(address, kind, count.ok_or(NOT_SET_UP)?.cast_unsigned())
        };
        let counted = |first: &str, count: Outcome<u64>| {
            let (start, count) =
                (self.inner(container, first)?, Some(count?).filter(|&count| count < ABSURD_BYTES as u64));
            self.array(self.word(&start.home)?, start.kind.kind().supported()?, count.ok_or(NOT_SET_UP)?)
        };
        let fixed_extent =
            || container.kind.named("_Extent").first().and_then(|extent| extent.number(gimli::DW_AT_const_value));
        Some(match standard_template(&container.kind)? {
            "array" => self.inner(container, "_M_elems").map(|array| array.flattened(false)),
            _ if container.is_array() => return None,
            "vector" if is_bit_vector(&container.kind) => return None,
            "vector" => between("_M_impl._M_start", "_M_impl._M_finish"),
            "valarray" => counted("_M_data", self.word_of(container, "_M_size")),
            "initializer_list" => counted("_M_array", self.word_of(container, "_M_len")),
            "span" => counted(
                "_M_ptr",
                self.word_of(container, "_M_extent._M_extent_value").or_else(|_| fixed_extent().supported()),
            ),
            _ => return None,
        })
    }

    /// `None` unless it is a string of some kind.
    pub fn text(&self, value: &Value) -> Option<Outcome<Vec<u8>>> {
        let is_character = |kind: &Entry| kind.name() == Some("char");
        let terminated = |address: u64, most: u64| {
            let bytes = self.symbols.memory.copy_up_to(address, most.min(4096) as usize);
            Ok(bytes.into_iter().take_while(|&byte| byte != 0).collect())
        };
        let counted = |address: u64, length: u64| match length {
            ..=LONGEST_TEXT => self.bytes(&Home::Memory(address), length as usize),
            _ => refuse("the string is too long to read, or not set up yet"),
        };
        let object = match value {
            Value::Text(bytes) => return Some(Ok(bytes.clone())),
            Value::Pointer(address, kind) if is_character(kind) => return Some(terminated(*address, LONGEST_TEXT)),
            Value::Object(object) => object,
            _ => return None,
        };
        Some(match (&object.axes[..], standard_template(&object.kind)) {
            ([only], _) if is_character(&object.kind) => {
                terminated(object.address().ok()?, only.count.unwrap_or(LONGEST_TEXT))
            }
            _ if object.is_array() => return None,
            _ if object.kind.tag() == gimli::DW_TAG_string_type => {
                object.length.supported().and_then(|length| self.bytes(&object.home, length.min(LONGEST_TEXT) as usize))
            }
            // clang leaves out the members of std::string.
            (_, Some("basic_string")) if object.kind.name()?.starts_with("basic_string<char,") => {
                self.word(&object.home).and_then(|start| counted(start, self.word_at(object.address()? + 8)?))
            }
            (_, Some("basic_string_view")) => {
                self.word_of(object, "_M_str").and_then(|start| counted(start, self.word_of(object, "_M_len")?))
            }
            _ if is_pointer(&object.kind) && is_character(&object.kind.kind()?) => {
                self.word(&object.home).and_then(|start| terminated(start, LONGEST_TEXT))
            }
            _ => return None,
        })
    }

    /// What a pointer, a smart pointer or a vector's iterator points to.
    pub fn pointer(&self, object: &Object) -> Option<Outcome<Value>> {
        let name = object.kind.name().unwrap_or_default();
        let kind = match standard_template(&object.kind) {
            _ if object.is_array() => return None,
            _ if is_pointer(&object.kind) => object.kind.kind()?,
            _ if name.starts_with("__normal_iterator<") => template_argument(&object.kind, 0)?.kind()?,
            // A deleter with state comes before the pointer.
            Some("unique_ptr") if size_of(&object.kind) != Some(8) => return None,
            Some("unique_ptr" | "shared_ptr") => template_argument(&object.kind, 0)
                .and_then(|kind| if kind.tag() == gimli::DW_TAG_array_type { kind.kind() } else { Some(kind) })?,
            _ => return None,
        };
        Some(self.word(&object.home).map(|address| Value::Pointer(address, kind)))
    }

    pub fn element(&self, array: Object, subscript: i64) -> Outcome<Object> {
        let mut element = if array.axes.is_empty() { array.flattened(false) } else { array };
        let axis = *element.axes.first().supported()?;
        axis.check(subscript, false)?;
        element.axes.remove(0);
        element.shifted(axis.offset(subscript))
    }

    /// A member function of the standard library that only reads. `operator[]` goes by that name.
    pub fn standard_method(&self, object: &Object, name: &str, arguments: &[Value]) -> Outcome<Value> {
        if name == "empty" {
            let Value::Number(size) = self.standard_method(object, "size", arguments)? else {
                return Err(Problem::Unsupported);
            };
            return Ok(Value::Number(Number::Logical(!size.is_true())));
        }
        let (whole, size) = (Value::Object(object.clone()), |count: u64| Ok(Value::Number(Number::size(count))));
        let position = |count: u64| {
            let position = match (name, arguments) {
                ("front", []) => 0,
                ("back", []) => count.cast_signed() - 1,
                ("at" | "operator[]", [position]) => self.integer(position)?,
                _ => return Err(Problem::Unsupported),
            };
            Axis::from_zero(count, 0).check(position, false).map(|()| position.cast_unsigned())
        };
        if let Some(array) = self.elements(object).transpose()? {
            let count = array.axes[0].count.supported()?;
            return match name {
                "size" => size(count),
                "data" | "begin" if array.axes.len() == 1 => Ok(Value::Pointer(array.address()?, array.kind)),
                "capacity" => size(
                    self.word_of(object, "_M_impl._M_end_of_storage")?.wrapping_sub(array.address()?)
                        / array.axes[0].stride.max(1).cast_unsigned(),
                ),
                _ => self.element(array, position(count)?.cast_signed()).map(Value::Object),
            };
        }
        if let Some(text) = self.text(&whole).transpose()? {
            return match name {
                "size" | "length" => size(text.len() as u64),
                "c_str" | "data" => Ok(Value::Text(text)),
                _ => Ok(Value::Number(Number::integer(text[position(text.len() as u64)? as usize].into(), 1, true))),
            };
        }
        let held = || template_argument(&object.kind, 0).map(|kind| self.complete(kind)).supported();
        let at = |address: u64| self.object(Home::Memory(address), held()?).map(Value::Object);
        match (standard_template(&object.kind).supported()?, name) {
            ("unique_ptr" | "shared_ptr", "get") => self.pointer(object).supported()?,
            ("optional", "has_value") => Ok(Value::Number(self.load(&self.inner(object, "_M_payload._M_engaged")?)?)),
            ("optional", "value") => match self.load(&self.inner(object, "_M_payload._M_engaged")?)?.is_true() {
                true => at(object.address()?),
                false => refuse("the optional holds no value"),
            },
            ("atomic", "load") => at(object.address()?),
            ("complex", "real" | "imag") => {
                let number = self.load(object)?;
                Ok(Value::Number(Number::real(
                    if name == "real" { number.parts().0 } else { number.parts().1 },
                    !number.is_double(),
                )))
            }
            ("vector", _) => {
                let end = |which: &str| self.inner(object, &format!("_M_impl._M_{which}"));
                let (start, last) = (self.word_of(&end("start")?, "_M_p")?, self.word_of(&end("finish")?, "_M_p")?);
                let count = last
                    .wrapping_sub(start)
                    .wrapping_mul(8)
                    .wrapping_add(self.word_of(&end("finish")?, "_M_offset")? & 63);
                let bit = |position: u64| {
                    Ok(Value::Number(Number::Logical(
                        self.word_at(start.wrapping_add(position / 64 * 8))? >> (position % 64) & 1 == 1,
                    )))
                };
                if name == "size" { size(count) } else { bit(position(count)?) }
            }
            ("deque", _) => {
                let element_size = size_of(&held()?).supported()?.max(1).cast_unsigned();
                let per_block = (512 / element_size).max(1);
                let end = |which: &str| {
                    let word = |name: &str| self.word_of(object, &format!("_M_impl._M_{which}._M_{name}"));
                    Ok((word("node")? / 8)
                        .wrapping_mul(per_block)
                        .wrapping_add(word("cur")?.wrapping_sub(word("first")?) / element_size))
                };
                let (start, finish): (u64, u64) = (end("start")?, end("finish")?);
                let slot = |slot: u64| {
                    at(self.word_at((slot / per_block).wrapping_mul(8))?.wrapping_add(slot % per_block * element_size))
                };
                if name == "size" {
                    size(finish.wrapping_sub(start))
                } else {
                    slot(start.wrapping_add(position(finish.wrapping_sub(start))?))
                }
            }
            ("list", "size") => size(self.word_of(object, "_M_impl._M_node._M_size")?),
            ("list", "front" | "back") => {
                position(self.word_of(object, "_M_impl._M_node._M_size")?)?;
                at(self.word_at(object.address()? + if name == "front" { 0 } else { 8 })?.wrapping_add(16))
            }
            ("queue" | "stack", _) => {
                self.standard_method(&self.inner(object, "c")?, if name == "top" { "back" } else { name }, arguments)
            }
            ("map" | "set" | "multimap" | "multiset", "size") => {
                size(self.word_of(object, "_M_t._M_impl._M_node_count")?)
            }
            ("unordered_map" | "unordered_set", "size") => size(self.word_of(object, "_M_h._M_element_count")?),
            (
                kind @ ("map" | "set" | "unordered_map" | "unordered_set"),
                "count" | "contains" | "at" | "operator[]",
            ) => {
                let [key] = arguments else { return Err(Problem::Unsupported) };
                match (name, self.entry_with(object, kind, key)?) {
                    ("count", entry) => size(entry.is_some().into()),
                    ("contains", entry) => Ok(Value::Number(Number::Logical(entry.is_some()))),
                    (_, entry) => {
                        self.inner(&entry.ok_or(Problem::Absent("no such key"))?, "second").map(Value::Object)
                    }
                }
            }
            _ => Err(Problem::Unsupported),
        }
    }

    fn entry_with(&self, container: &Object, template: &str, key: &Value) -> Outcome<Option<Object>> {
        let is_tree = !template.starts_with("unordered");
        let table = self.inner(container, if is_tree { "_M_t" } else { "_M_h" })?;
        let entry_kind = self.complete(template_argument(&table.kind, 1).supported()?);
        let first = self.object(Home::Memory(0), entry_kind)?;
        let first_key = if template.ends_with("map") { self.inner(&first, "first")? } else { first.clone() };
        let is_ascending =
            template_argument(&table.kind, 3).is_some_and(|order| standard_template(&order) == Some("less"));
        // A tree's node begins with its colour, its parent and its two children; a hash table's with the next node.
        let (start, links, header): (&str, &[u64], i64) =
            if is_tree { ("_M_impl._M_header._M_parent", &[16, 24], 32) } else { ("_M_before_begin._M_nxt", &[0], 8) };
        let mut waiting = vec![self.word_of(&table, start)?];
        for _ in 0..MOST_NODES {
            let Some(node) = waiting.pop() else { return Ok(None) };
            if node != 0 {
                let offset = node.cast_signed().wrapping_add(header);
                let links = match self.order(key, &Value::Object(first_key.clone().shifted(offset)?))? {
                    Some(Ordering::Equal) => return first.shifted(offset).map(Some),
                    Some(order) if is_tree && is_ascending => &links[usize::from(order.is_gt())..][..1],
                    _ => links,
                };
                waiting.extend(
                    links.iter().map(|link| self.word_at(node.wrapping_add(*link))).collect::<Outcome<Vec<u64>>>()?,
                );
            }
        }
        refuse("the container is too large to search, or not set up yet")
    }

    pub fn number(&self, value: &Value) -> Outcome<Number> {
        match value {
            Value::Number(number) => Ok(*number),
            Value::Pointer(address, _) => Ok(Number::size(*address)),
            Value::Object(object) if Encoding::of(&object.kind).is_some() => self.load(object),
            Value::Object(object) => match standard_template(&object.kind).supported()? {
                "atomic" => self.number(&self.standard_method(object, "load", &[])?),
                "optional" => self.number(&self.standard_method(object, "has_value", &[])?),
                _ => self.number(&self.pointer(object).supported()??),
            },
            _ => Err(Problem::Unsupported),
        }
    }

    pub fn integer(&self, value: &Value) -> Outcome<i64> {
        self.number(value)?.as_integer().map(|number| number as i64).supported()
    }

    /// Of two numbers or two strings.
    pub fn order(&self, left: &Value, right: &Value) -> Outcome<Option<Ordering>> {
        let is_address = |value: &Value| {
            matches!(value, Value::Pointer(..)) || matches!(value, Value::Object(object) if is_pointer(&object.kind))
        };
        match self.text(left).zip(self.text(right)).filter(|_| !is_address(left) || !is_address(right)) {
            Some((left, right)) if self.is_fortran => Ok(Some(left?.trim_ascii_end().cmp(right?.trim_ascii_end()))),
            Some((left, right)) => Ok(Some(left?.cmp(&right?))),
            None => Ok(self.number(left)?.compare(self.number(right)?)),
        }
    }
}

fn is_bit_vector(kind: &Entry) -> bool {
    kind.name().is_some_and(|name| name.starts_with("vector<bool,"))
}
