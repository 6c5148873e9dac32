//! Values in Python's own spelling. No address is shown, so that equal values of different ranks merge.

use itertools::Itertools;

use super::arrays::Array;
use super::value::Value;
use crate::evaluate::number::Number;
use crate::evaluate::printing::ELEMENTS;
use crate::python::Object;
use crate::target::Memory;

const DEEPEST: usize = 8;
/// An array with more shows only its shape and type.
const SHOWN_ELEMENTS: u64 = 12;

impl Value<'_> {
    pub fn text(&self) -> String {
        Printer { left: ELEMENTS as usize, open: Vec::new() }.value(self)
    }
}

/// As the last line of a traceback has it.
pub fn exception_text(exception: Object<'_>) -> String {
    let arguments = exception.field(24).into_iter().flat_map(Object::items).take(8).collect_vec();
    let message = match arguments[..] {
        [] => return exception.class_name(),
        [only]
            if !exception.is_a("KeyError")
                && let Some(text) = only.text() =>
        {
            text
        }
        [number, text]
            if exception.is_a("OSError")
                && let Some((number, text)) = number.integer().zip(text.text()) =>
        {
            let file =
                exception.attribute("filename").and_then(Object::text).map(|file| format!(": {}", quoted(&file)));
            format!("[Errno {number}] {text}{}", file.unwrap_or_default())
        }
        [code] if exception.is_a("mpi4py.MPI.Exception") => format!("MPI error {}", Value::of(code).text()),
        [only] => Value::of(only).text(),
        _ => Value::Tuple(arguments.into_iter().map(Value::of).collect()).text(),
    };
    format!("{}: {message:.300}", exception.class_name())
}

/// `shortest` is Rust's shortest form of a number.
fn real(shortest: String) -> String {
    match shortest.split_once('e') {
        Some((digits, power)) => format!("{digits}e{:+03}", power.parse::<i32>().unwrap_or(0)),
        None => shortest.to_lowercase(),
    }
}

fn number(number: Number) -> String {
    let part = |value: f64, is_single: bool| {
        real(if is_single { format!("{:?}", value as f32) } else { format!("{value:?}") })
    };
    match number {
        Number::Logical(truth) => Value::Bool(truth).text(),
        Number::Integer { value, .. } => value.to_string(),
        Number::Real { value, is_single } => part(value, is_single),
        Number::Complex { real, imaginary, is_single } => {
            let [real, size] =
                [real, imaginary.abs()].map(|value| part(value, is_single).trim_end_matches(".0").to_owned());
            format!("({real}{}{size}j)", if imaginary < 0.0 { '-' } else { '+' })
        }
    }
}

/// `digits` have 30 bits each, the lowest first.
fn decimal(is_negative: bool, digits: &[u32]) -> String {
    const BASE: u64 = 1_000_000_000;
    let mut groups = vec![0];
    for &digit in digits.iter().rev() {
        let mut carry = u64::from(digit);
        for group in &mut groups {
            let whole = (*group << 30) + carry;
            (carry, *group) = (whole / BASE, whole % BASE);
        }
        groups.extend([carry % BASE, carry / BASE]);
    }
    let text = groups.iter().rev().map(|group| format!("{group:09}")).join("");
    format!("{}{:0>1}", if is_negative { "-" } else { "" }, text.trim_start_matches('0'))
}

fn quoted_with(text: &str, is_plain: fn(char) -> bool) -> String {
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    let spelled = |c: char| match c {
        '\n' | '\r' | '\t' | '\\' => c.escape_default().to_string(),
        _ if c == quote => format!("\\{c}"),
        _ if is_plain(c) => c.to_string(),
        _ => format!("\\x{:02x}", u32::from(c)),
    };
    format!("{quote}{}{quote}", text.chars().map(spelled).join(""))
}

fn quoted(text: &str) -> String {
    quoted_with(text, |c| !c.is_control())
}

fn elements(array: &Array, memory: &dyn Memory) -> Option<String> {
    let Some(count) = array.shape().next() else { return array.element_in(memory).map(number) };
    let rows: Vec<String> =
        (0..count).map(|position| elements(&array.clone().along(0, position), memory)).collect::<Option<_>>()?;
    Some(format!("[{}]", rows.join(", ")))
}

fn array(array: &Array, memory: &dyn Memory) -> String {
    let elements = (1..=SHOWN_ELEMENTS).contains(&array.count()).then(|| elements(array, memory)).flatten();
    if let Some(only) = elements.as_ref().filter(|_| array.axes.is_empty() && !array.is_tensor) {
        return only.clone();
    }
    let shape = format!("shape=({}{})", array.shape().join(", "), if array.axes.len() == 1 { "," } else { "" });
    let device = array.device.as_ref().map(|device| format!("device='{device}'"));
    let parts = [elements, Some(shape), Some(format!("dtype={}", array.element)), device];
    format!("{}({})", if array.is_tensor { "tensor" } else { "array" }, parts.into_iter().flatten().join(", "))
}

struct Printer {
    /// How many more items may be shown.
    left: usize,
    /// The objects that the one in hand lies in, each with whether it is an instance of a class.
    open: Vec<(u64, bool)>,
}

impl Printer {
    fn value(&mut self, value: &Value<'_>) -> String {
        match value {
            Value::Object(object) => self.object(*object).unwrap_or_else(|| "<unreadable>".to_owned()),
            Value::Array(own, memory) => array(own, *memory),
            Value::None => "None".to_owned(),
            Value::Bool(truth) => if *truth { "True" } else { "False" }.to_owned(),
            Value::Int(number) => number.to_string(),
            Value::Float(number) => real(format!("{number:?}")),
            Value::Text(text) => quoted(text),
            Value::Tuple(items) => {
                format!("({}{})", self.list(items.iter(), Self::value), if items.len() == 1 { "," } else { "" })
            }
            Value::List(items) => format!("[{}]", self.list(items.iter(), Self::value)),
            Value::Range(bounds) => bounds.iter().map(|bound| bound.iter().join("")).join(":"),
            Value::Name(name) => name.clone(),
        }
    }

    fn item(&mut self, object: Object<'_>) -> String {
        self.value(&Value::of(object))
    }

    fn list<T>(&mut self, items: impl Iterator<Item = T>, show: impl Fn(&mut Self, T) -> String) -> String {
        let mut texts = Vec::new();
        for item in items {
            let Some(left) = self.left.checked_sub(1) else {
                texts.push("...".to_owned());
                break;
            };
            self.left = left;
            texts.push(show(self, item));
        }
        texts.join(", ")
    }

    fn inside(&mut self, object: Object<'_>, is_instance: bool, show: impl FnOnce(&mut Self) -> String) -> String {
        // One instance may lead to all of a program's data.
        let is_in_instance = is_instance && self.open.iter().any(|&(_, is_instance)| is_instance);
        if is_in_instance
            || self.open.len() == DEEPEST
            || self.open.iter().any(|&(address, _)| address == object.address)
        {
            return "...".to_owned();
        }
        self.open.push((object.address, is_instance));
        let text = show(self);
        self.open.pop();
        text
    }

    fn object(&mut self, object: Object<'_>) -> Option<String> {
        let class = object.class()?.own_name()?;
        let name = class.rsplit('.').next()?;
        let cut = if object.length() > Some(Object::LONGEST as u64) { "... (cut)" } else { "" };
        if let Some(text) = object.text() {
            return Some(quoted(&text) + cut);
        }
        if let Some(bytes) = object.bytes(Object::LONGEST) {
            let text =
                quoted_with(&bytes.into_iter().map(char::from).collect::<String>(), |c| (' '..='~').contains(&c));
            return Some(if name == "bytes" { format!("b{text}{cut}") } else { format!("{name}(b{text}{cut})") });
        }
        let bound = |offset: u64| object.field(offset)?.integer();
        Some(match Value::Object(object).plain() {
            plain @ (Value::None | Value::Bool(_) | Value::Float(_)) => self.value(&plain),
            _ if let Some((is_negative, digits)) = object.digits() => decimal(is_negative, &digits),
            _ if object.is_class() => format!("<class '{}'>", object.own_name()?),
            _ if name == "module" => format!("<module {}>", self.item(object.attribute("__name__")?)),
            _ if name == "function" => {
                format!("<function {}>", object.field(if object.layout.minor == 9 { 104 } else { 40 })?.text()?)
            }
            _ if name == "complex" => number(Number::Complex {
                real: f64::from_bits(object.word(16)?),
                imaginary: f64::from_bits(object.word(24)?),
                is_single: false,
            }),
            _ if name == "range" => match (bound(16)?, bound(24)?, bound(32)?) {
                (start, end, 1) => format!("range({start}, {end})"),
                (start, end, step) => format!("range({start}, {end}, {step})"),
            },
            _ if object.is_a("BaseException") => {
                let arguments = object.field(24)?;
                format!("{name}({})", self.inside(object, false, |printer| printer.list(arguments.items(), Self::item)))
            }
            _ if let Some(path) = Value::Object(object).path() => format!("{name}({})", quoted(&path)),
            _ => self.container(object, name).unwrap_or_else(|| self.instance(object, &class)),
        })
    }

    fn container(&mut self, object: Object<'_>, name: &str) -> Option<String> {
        let entry = |printer: &mut Self, (key, value): (Object<'_>, Object<'_>)| {
            format!("{}: {}", printer.item(key), printer.item(value))
        };
        let mut inside = |show: &dyn Fn(&mut Self) -> String| self.inside(object, false, show);
        let text = match () {
            () if object.is_dict() => format!("{{{}}}", inside(&|printer| printer.list(object.entries(), entry))),
            // The order of a set differs from process to process.
            () if object.is_set() => match inside(&|printer| printer.list(sorted(object).into_iter(), Self::item)) {
                members if members.is_empty() => return Some(format!("{name}()")),
                members => format!("{{{members}}}"),
            },
            () if !object.is_sequence() || (name != "tuple" && object.attribute("_fields").is_some()) => return None,
            () => match inside(&|printer| printer.list(object.items(), Self::item)) {
                only if name == "tuple" && object.length() == Some(1) => format!("({only},)"),
                items if name == "tuple" => format!("({items})"),
                items => format!("[{items}]"),
            },
        };
        Some(if ["dict", "set", "list", "tuple"].contains(&name) { text } else { format!("{name}({text})") })
    }

    fn instance(&mut self, object: Object<'_>, class: &str) -> String {
        if let Some(member) = object.attribute("_name_").and_then(Object::text) {
            return format!("{class}.{member}");
        }
        let mut public = object.attributes().filter(|(name, _)| !name.starts_with('_')).peekable();
        if public.peek().is_none() {
            return format!("<{class} object>");
        }
        let attribute =
            |printer: &mut Self, (name, value): (String, Object<'_>)| format!("{name}={}", printer.item(value));
        format!("{class}({})", self.inside(object, !object.is_sequence(), |printer| printer.list(public, attribute)))
    }
}

fn sorted(set: Object<'_>) -> Vec<Object<'_>> {
    set.members().take(1 << 16).sorted_by_cached_key(|member| (member.integer(), member.text())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whole_number_has_any_length() {
        assert_eq!(decimal(false, &[]), "0");
        assert_eq!(decimal(true, &[0, 0, 0, 1024]), "-1267650600228229401496703205376");
    }
}
