//! Values as text, in the forms that gdb gives them.

use itertools::Itertools;

use super::encoding::Encoding;
use super::frame::StackFrame;
use super::number::Number;
use super::problem::{Outcome, Problem, Supported};
use super::types::{fields, is_pointer, is_record};
use super::value::{Axis, Object, Value};
use crate::model::limits;
use crate::symbols::Entry;

/// As many as gdb prints. A repeated value counts once.
pub const ELEMENTS: u64 = 200;
/// A larger array is not searched for repeats beyond its first `ELEMENTS`.
const WHOLE_ARRAY: u64 = 8192;
pub const FEWEST_REPEATS: usize = 10;
const DEEPEST: usize = 12;

pub struct Printer<'a> {
    frame: &'a StackFrame<'a>,
    /// gdb's letter.
    format: Option<char>,
    /// How much more may be printed.
    room: usize,
}

/// What is left to read and to print of one array.
struct Allowance {
    reads: u64,
    prints: u64,
}

/// The components that the program's author wrote.
pub fn components(kind: &Entry) -> impl Iterator<Item = (&'static str, Entry)> + use<> {
    fields(kind).filter_map(|field| Some((field.name().filter(|name| !name.starts_with('_'))?, field)))
}

impl<'a> Printer<'a> {
    pub fn new(frame: &'a StackFrame<'a>, format: Option<char>) -> Self {
        Self { frame, format, room: limits::VALUE_BYTES }
    }

    pub fn print(&mut self, value: Outcome<Value>) -> Outcome<String> {
        match value {
            Ok(Value::Number(number)) => self.number(number),
            Ok(Value::Numbers(numbers)) => Ok(format!(
                "({})",
                numbers.into_iter().map(|number| self.number(number)).collect::<Outcome<Vec<_>>>()?.join(", ")
            )),
            Ok(Value::Text(bytes)) => Ok(self.quoted(&bytes)),
            Ok(Value::Pointer(address, _)) => Ok(format!("{address:#x}")),
            Ok(Value::Object(object)) => {
                let count = object.count();
                let text = self.object(object, 0)?;
                Ok(match count {
                    None if text.contains("...") => format!("{text} (its length is unknown; give a slice)"),
                    Some(count) if count > WHOLE_ARRAY && text.contains("...") => {
                        format!("{text}... (cut: the first {ELEMENTS} elements)")
                    }
                    _ => text,
                })
            }
            Err(Problem::Absent(lack)) if self.frame.is_fortran => Ok(format!("<{lack}>")),
            Err(problem) => Err(problem),
        }
    }

    /// The slowest axis, and the first elements or rows along it.
    pub fn along_slowest(&self, array: &Object, most: u64) -> (Axis, impl Iterator<Item = Outcome<Object>> + use<>) {
        let mut rest = array.clone().flattened(self.frame.is_fortran);
        let axis = rest.axes.remove(if self.frame.is_fortran { rest.axes.len() - 1 } else { 0 });
        let positions = 0..axis.count.unwrap_or(1).min(most);
        (axis, positions.map(move |position| rest.clone().shifted(axis.stride.wrapping_mul(position.cast_signed()))))
    }

    fn object(&mut self, object: Object, depth: usize) -> Outcome<String> {
        if self.room == 0 || depth > DEEPEST {
            return Ok("...".to_owned());
        }
        let text = if object.is_array() {
            let reads = object.count().filter(|&count| count <= WHOLE_ARRAY).map_or(ELEMENTS, |_| 2 * WHOLE_ARRAY);
            return self.array(&object, depth, &mut Allowance { reads, prints: ELEMENTS });
        } else if let Some(text) = self.frame.text(&Value::Object(object.clone())) {
            self.quoted(&text?)
        } else if is_pointer(&object.kind) {
            format!("{:#x}", self.frame.word(&object.home)?)
        } else if Encoding::of(&object.kind).is_some() {
            self.number(self.frame.load(&object)?)?
        } else if is_record(&object.kind) {
            let component = |(name, field): (&str, Entry)| {
                Ok(format!("{name} = {}", self.component(&object, name, &field, depth + 1)?))
            };
            let all = components(&object.kind).map(component).collect::<Outcome<Vec<String>>>()?.join(", ");
            return Ok(if self.frame.is_fortran { format!("( {all} )") } else { format!("{{{all}}}") });
        } else {
            return Err(Problem::Unsupported);
        };
        self.room = self.room.saturating_sub(if depth > 1 { text.len() + 4 } else { 0 });
        Ok(text)
    }

    /// A pointer is not followed, since it may lead in a circle.
    pub fn component(&mut self, owner: &Object, name: &str, field: &Entry, depth: usize) -> Outcome<String> {
        let is_link = field.kind().is_some_and(|kind| {
            is_pointer(&kind) || kind.name().is_some_and(|name| name.starts_with("__class_") && name.ends_with('p'))
        });
        let text = self.frame.member(owner, name).supported()?.and_then(|member| {
            match is_link && is_record(&member.kind) && self.frame.is_fortran {
                true => Ok(format!("{:#x}", member.address()?)),
                false => self.object(member, depth),
            }
        });
        match text {
            Err(Problem::Absent(lack)) => Ok(format!("<{lack}>")),
            Err(Problem::Refused(why)) => Ok(format!("<error: {why}>")),
            Err(_) if self.frame.is_fortran => Ok("<unreadable>".to_owned()),
            text => text,
        }
    }

    fn array(&mut self, array: &Object, depth: usize, allowance: &mut Allowance) -> Outcome<String> {
        let (axis, elements) = self.along_slowest(array, if array.count() == Some(0) { 0 } else { u64::MAX });
        let has_rows = array.axes.len() + array.across.len() > 1;
        let (mut runs, mut done): (Vec<(String, usize)>, u64) = (Vec::new(), 0);
        for element in elements {
            if allowance.reads == 0 || allowance.prints == 0 || self.room == 0 {
                break;
            }
            let prints = allowance.prints;
            let text =
                if has_rows { self.array(&element?, depth, allowance)? } else { self.object(element?, depth + 1)? };
            (allowance.reads, allowance.prints) = (
                allowance.reads.saturating_sub(u64::from(!has_rows || text.len() < 3)),
                allowance.prints.saturating_sub((!has_rows).into()),
            );
            match runs.last_mut().filter(|(last, _)| *last == text) {
                Some((_, count)) => {
                    *count += 1;
                    allowance.prints = if *count >= FEWEST_REPEATS { prints } else { allowance.prints };
                }
                None => runs.push((text, 1)),
            }
            done += 1;
        }
        let (separator, before_count) = match (self.frame.is_fortran, has_rows) {
            (true, true) => (" ", " "),
            (true, false) => (", ", ", "),
            (false, _) => (", ", " "),
        };
        let spelled = |(text, count): (String, usize)| match count {
            FEWEST_REPEATS.. => vec![format!("{text}{before_count}<repeats {count} times>")],
            _ => vec![text; count],
        };
        let inside = runs
            .into_iter()
            .flat_map(spelled)
            .chain((done > 0 && Some(done) != axis.count).then(|| "...".to_owned()))
            .join(separator);
        Ok(if self.frame.is_fortran { format!("({inside})") } else { format!("{{{inside}}}") })
    }

    fn number(&self, number: Number) -> Outcome<String> {
        let bits = match number {
            Number::Integer { value, bytes, .. } => Number::integer(value, bytes, false).as_integer(),
            _ => None,
        };
        Ok(match (self.format, bits, number) {
            (Some('x'), Some(bits), _) => format!("{bits:#x}"),
            (Some('o'), Some(bits), _) => format!("0{bits:o}"),
            (Some('t'), Some(bits), _) => format!("{bits:b}"),
            (Some('u'), Some(bits), _) => bits.to_string(),
            (None | Some('d'), _, Number::Integer { value, .. }) => value.to_string(),
            (Some(_), ..) => return Err(Problem::Unsupported),
            (None, _, Number::Logical(holds)) if self.frame.is_fortran => format!(".{holds}.").to_uppercase(),
            (None, _, Number::Logical(holds)) => holds.to_string(),
            (None, _, Number::Real { value, is_single }) => real(value, is_single),
            (None, _, Number::Complex { real: re, imaginary, is_single }) => {
                match (real(re, is_single), real(imaginary, is_single)) {
                    (re, im) if self.frame.is_fortran => format!("({re},{im})"),
                    (re, im) => format!("{re} + {im}i"),
                }
            }
        })
    }

    fn quoted(&self, bytes: &[u8]) -> String {
        let (shown, quote) =
            (&bytes[..bytes.len().min(ELEMENTS as usize)], if self.frame.is_fortran { '\'' } else { '"' });
        let kept = shown.trim_ascii_end().len();
        let kept = if shown.len() - kept > FEWEST_REPEATS && self.frame.is_fortran { kept } else { shown.len() };
        let escaped = |c: char| if c.is_control() { format!("\\{:03o}", c as u32) } else { c.to_string() };
        let text: String = String::from_utf8_lossy(&shown[..kept]).chars().map(escaped).collect();
        match &bytes[kept..] {
            [] => format!("{quote}{text}{quote}"),
            blanks if blanks.trim_ascii().is_empty() => {
                format!("{quote}{text}{quote}, ' ' <repeats {} times>", blanks.len())
            }
            _ => format!("{quote}{text}{quote}..."),
        }
    }
}

/// As C's `%.9g` or `%.17g`.
fn real(value: f64, is_single: bool) -> String {
    let (digits, sign) = (if is_single { 9 } else { 17 }, if value.is_sign_negative() { "-" } else { "" });
    let trimmed = |text: &str| {
        if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }.to_owned()
    };
    let scientific = format!("{value:.*e}", digits as usize - 1);
    match scientific.split_once('e').and_then(|(mantissa, power)| Some((mantissa, power.parse::<i32>().ok()?))) {
        None if value.is_nan() => {
            format!("{sign}nan({:#x})", (value.to_bits() << 12 >> 12) >> if is_single { 29 } else { 0 })
        }
        None => format!("{sign}inf"),
        Some((_, power)) if (-4..digits).contains(&power) => {
            trimmed(&format!("{value:.*}", (digits - 1 - power) as usize))
        }
        Some((mantissa, power)) => format!("{}e{power:+03}", trimmed(mantissa)),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn reals_look_as_in_gdb() {
        for (value, is_single, text) in [
            (0.1, false, "0.10000000000000001"),
            (f64::from(0.1_f32), true, "0.100000001"),
            (100.0, false, "100"),
            (-0.0, false, "-0"),
            (1e30, false, "1e+30"),
            (2.5e-5, false, "2.5000000000000001e-05"),
            (f64::NEG_INFINITY, false, "-inf"),
            (f64::NAN, true, "nan(0x400000)"),
        ] {
            assert_eq!(super::real(value, is_single), text);
        }
    }
}
