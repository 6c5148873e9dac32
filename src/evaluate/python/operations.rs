//! Attributes, subscripts and operators.

use std::cmp::Ordering;

use super::arrays::Array;
use super::value::Value;
use crate::evaluate::value::Axis;
use crate::python::Object;

const LONGEST_SLICE: u64 = 100_000;

type Outcome<'a> = Result<Value<'a>, String>;

/// The first position, the step and the count that a slice picks of `length` items.
fn picked([start, end, step]: [Option<i64>; 3], length: u64) -> Result<(i64, i64, u64), String> {
    let (length, step) = (length.min(1 << 62).cast_signed(), step.unwrap_or(1).clamp(-1 << 62, 1 << 62));
    let (low, high) = if step < 0 { (-1, length - 1) } else { (0, length) };
    let inside = |index: i64| if index < 0 { index + length } else { index }.clamp(low, high);
    let (start, end) = match step {
        0 => return Err("a slice's step cannot be 0".to_owned()),
        ..0 => (start.map_or(high, inside), end.map_or(low, inside)),
        _ => (start.map_or(low, inside), end.map_or(high, inside)),
    };
    Ok((start, step, ((end - start) * step.signum()).max(0).cast_unsigned().div_ceil(step.unsigned_abs())))
}

fn position(index: &Value<'_>, length: u64) -> Result<u64, String> {
    let index =
        index.integer().ok_or_else(|| format!("an index must be a whole number, not of type {}", index.type_name()))?;
    let position = if index < 0 { length.checked_add_signed(index) } else { Some(index.cast_unsigned()) };
    position
        .filter(|&position| position < length)
        .ok_or_else(|| format!("index {index} is out of range: the length is {length}"))
}

fn part_of_array(mut array: Array, indices: &[Value<'_>]) -> Result<Array, String> {
    if indices.len() > array.axes.len() {
        return Err(format!("too many indices: it has {} dimensions", array.axes.len()));
    }
    for (axis, index) in indices.iter().enumerate().rev() {
        let Axis { count, stride, .. } = array.axes[axis];
        array = match index {
            Value::Range(range) => {
                let (start, step, count) = picked(*range, count.unwrap_or(0))?;
                array.address = array.address.wrapping_add_signed(stride.wrapping_mul(start));
                array.axes[axis] = Axis::from_zero(count, stride.wrapping_mul(step));
                array
            }
            _ => array.along(axis, position(index, count.unwrap_or(0))?),
        };
    }
    Ok(array)
}

impl<'a> Value<'a> {
    pub(super) fn attribute(&self, name: &str) -> Outcome<'a> {
        let found = match (self, name) {
            (Self::Array(array, _), "shape") => {
                Some(Self::Tuple(array.shape().map(|count| Self::Int(count.cast_signed())).collect()))
            }
            (Self::Array(array, _), "ndim") => Some(Self::Int(array.axes.len() as i64)),
            (Self::Array(array, _), "dtype") => Some(Self::Name(array.element.clone())),
            (Self::Array(array, _), "size") if !array.is_tensor => Some(Self::Int(array.count().cast_signed())),
            (Self::Array(array, _), "data") if array.is_tensor => Some(self.clone()),
            (Self::Array(array, _), "device") => Some(Self::Name(array.device.clone().unwrap_or("cpu".to_owned()))),
            (Self::Array(array, memory), "T") => {
                Some(Self::Array(Array { axes: array.axes.iter().rev().copied().collect(), ..array.clone() }, *memory))
            }
            (Self::Array(..), _) => {
                return Err(format!("of an array, pdbg reads shape, ndim, dtype, device and T, and not {name}"));
            }
            (Self::Object(object), _) => {
                // A PyTorch module keeps these apart, and finds them by code.
                let registered = || {
                    ["_parameters", "_buffers", "_modules"].iter().find_map(|table| object.attribute(table)?.get(name))
                };
                let found = object.attribute(name).or_else(registered);
                if found.is_some_and(|found| {
                    !object.is_class() && (found.is_a("property") || found.is_a("getset_descriptor"))
                }) {
                    return Err(format!("{name} is a property, and pdbg runs no code in a rank"));
                }
                found.map(Self::of)
            }
            _ => None,
        };
        found.ok_or_else(|| format!("'{}' object has no attribute '{name}'", self.type_name()))
    }

    pub(super) fn subscript(&self, index: &Self) -> Outcome<'a> {
        match (self, index) {
            (Self::Array(array, memory), _) => {
                let indices = if let Self::Tuple(indices) = index.plain() { indices } else { vec![index.clone()] };
                return Ok(Self::Array(part_of_array(array.clone(), &indices)?, *memory));
            }
            (Self::Object(dict), _) if dict.is_dict() => {
                let found = dict.entries().find(|&(key, _)| Self::of(key).equals(index, 0));
                return found
                    .map(|(_, value)| Self::of(value))
                    .ok_or_else(|| format!("there is no key {}", index.text()));
            }
            _ => {}
        }
        let is_indexed = self.object().is_none_or(|object| !object.is_set());
        let length = self
            .length()
            .filter(|_| is_indexed)
            .ok_or_else(|| format!("pdbg cannot subscript an object of type {}", self.type_name()))?;
        let item = |position: u64| self.item(position).ok_or_else(|| format!("item {position} cannot be read"));
        let Self::Range(range) = index else { return item(position(index, length)?) };
        let (start, step, count) = picked(*range, length)?;
        if count > LONGEST_SLICE {
            return Err(format!("a slice is limited to {LONGEST_SLICE} items"));
        }
        let items = (0..count.cast_signed()).map(|index| item((start + index * step).cast_unsigned()));
        let items: Vec<Self> = items.collect::<Result<_, _>>()?;
        Ok(match self.plain() {
            Self::Text(_) => Self::Text(items.iter().filter_map(Self::path).collect()),
            Self::Tuple(_) => Self::Tuple(items),
            _ => Self::List(items),
        })
    }

    fn item(&self, position: u64) -> Option<Self> {
        match self {
            Self::Object(object) if object.is_sequence() => object.item(position).map(Self::of),
            Self::Tuple(items) | Self::List(items) => items.get(position as usize).cloned(),
            _ => match self.plain() {
                Self::Text(text) => Some(Self::Text(text.chars().nth(position as usize)?.into())),
                _ => Some(Self::Int((*self.object()?.bytes(Object::LONGEST)?.get(position as usize)?).into())),
            },
        }
    }

    fn order(&self, other: &Self) -> Option<Ordering> {
        match (self.plain(), other.plain()) {
            (Self::Int(ours), Self::Int(theirs)) => Some(ours.cmp(&theirs)),
            (Self::Text(ours), Self::Text(theirs)) => Some(ours.cmp(&theirs)),
            (ours, theirs) => ours.real()?.partial_cmp(&theirs.real()?),
        }
    }

    fn equals(&self, other: &Self, depth: usize) -> bool {
        match (self.plain(), other.plain()) {
            (Self::None, Self::None) => true,
            (Self::Object(ours), Self::Object(theirs)) => ours.address == theirs.address,
            (Self::Tuple(ours), Self::Tuple(theirs)) => {
                depth < 4
                    && ours.len() == theirs.len()
                    && ours.iter().zip(&theirs).all(|(one, other)| one.equals(other, depth + 1))
            }
            (ours, theirs) => ours.order(&theirs) == Some(Ordering::Equal),
        }
    }

    pub(super) fn truth(&self) -> bool {
        let is_filled = || self.length().map_or(!matches!(self.plain(), Self::None), |length| length > 0);
        self.real().map_or_else(is_filled, |number| number != 0.0)
    }

    pub(super) fn combine(&self, operator: &str, other: &Self) -> Outcome<'a> {
        let refusal = || format!("pdbg does not apply {operator} to {} and {}", self.type_name(), other.type_name());
        let is_plain = |value: &Self| !matches!(value.plain(), Self::Object(_) | Self::Array(..) | Self::List(_));
        let has_none = [self, other].iter().any(|value| matches!(value.plain(), Self::None));
        let is_ordered = || self.real().is_some() && other.real().is_some() || self.order(other).is_some();
        Ok(match operator {
            "and" => if self.truth() { other } else { self }.clone(),
            "or" => if self.truth() { self } else { other }.clone(),
            "==" | "!=" if has_none || (is_plain(self) && is_plain(other)) => {
                Self::Bool(self.equals(other, 0) == (operator == "=="))
            }
            "is" | "is not" => Self::Bool(self.equals(other, 0) == (operator == "is")),
            "<" | "<=" | ">" | ">=" if is_ordered() => Self::Bool(self.order(other).is_some_and(|order| match order {
                Ordering::Less => operator.starts_with('<'),
                Ordering::Equal => operator.ends_with('='),
                Ordering::Greater => operator.starts_with('>'),
            })),
            "/" | "//" | "%" if other.real() == Some(0.0) => return Err("division by zero".to_owned()),
            _ => match (self.integer().zip(other.integer()).filter(|_| operator != "/"), self.real().zip(other.real()))
            {
                (Some((ours, theirs)), _) => {
                    Self::Int(whole(ours, operator, theirs).ok_or("the result is past 64 bits")?)
                }
                (_, Some((ours, theirs))) => Self::Float(real(ours, operator, theirs).ok_or_else(refusal)?),
                _ => return Err(refusal()),
            },
        })
    }
}

fn whole(left: i64, operator: &str, right: i64) -> Option<i64> {
    // Python rounds a quotient down, and gives a remainder the divisor's sign.
    let quotient = || Some(left.checked_div(right)? - i64::from(left % right != 0 && (left < 0) != (right < 0)));
    match operator {
        "+" => left.checked_add(right),
        "-" => left.checked_sub(right),
        "*" => left.checked_mul(right),
        "//" => quotient(),
        "%" => left.checked_sub(quotient()?.checked_mul(right)?),
        "&" => Some(left & right),
        "|" => Some(left | right),
        "^" => Some(left ^ right),
        _ => None,
    }
}

fn real(left: f64, operator: &str, right: f64) -> Option<f64> {
    Some(match operator {
        "+" => left + right,
        "-" => left - right,
        "*" => left * right,
        "/" => left / right,
        "//" => (left / right).floor(),
        "%" => left - right * (left / right).floor(),
        _ => return None,
    })
}
