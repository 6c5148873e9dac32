//! Reads an expression and works it out in one pass.

use super::value::Value;
use crate::python::source::is_name_part;
use crate::python::{Object, PythonFrame};

const DEEPEST: usize = 32;
/// From the loosest on. Of two that start alike, the longer comes first.
const OPERATORS: &[&[&str]] = &[
    &["or"],
    &["and"],
    &["==", "!=", "<=", ">=", "<", ">", "is not", "is"],
    &["|"],
    &["^"],
    &["&"],
    &["+", "-"],
    &["*", "//", "/", "%"],
];
const COMPARISONS: usize = 2;

/// The value of an attribute or a method without arguments that pdbg knows without running it.
pub type Known<'a> = &'a dyn Fn(Object<'_>, &str) -> Option<i64>;
type Outcome<'a> = Result<Value<'a>, String>;

#[derive(Clone, Copy)]
pub struct Evaluator<'a> {
    /// `None` before the script has started.
    pub frame: Option<PythonFrame<'a>>,
    pub known: Known<'a>,
}

impl<'a> Evaluator<'a> {
    pub fn new(frame: Option<PythonFrame<'a>>) -> Self {
        Self { frame, known: &|_, _| None }
    }

    pub fn evaluate(self, text: &str) -> Outcome<'a> {
        let mut reader = Reader { evaluator: self, rest: text, depth: 0 };
        let value = reader.several("")?;
        if reader.rest.trim().is_empty() { Ok(value) } else { Err(reader.puzzled()) }
    }
}

struct Reader<'a, 't> {
    evaluator: Evaluator<'a>,
    rest: &'t str,
    depth: usize,
}

impl<'a, 't> Reader<'a, 't> {
    fn puzzled(&self) -> String {
        match self.rest.trim() {
            "" => "the expression ends too early".to_owned(),
            rest if rest.starts_with('=') => "pdbg assigns nothing in a Python frame".to_owned(),
            rest => format!("pdbg cannot read the Python expression from `{rest:.40}` on"),
        }
    }

    fn is_at(&self, token: &str) -> bool {
        let is_word = token.ends_with(is_name_part);
        self.rest.trim_start().strip_prefix(token).is_some_and(|rest| !(is_word && rest.starts_with(is_name_part)))
    }

    fn takes(&mut self, token: &str) -> bool {
        let is_there = self.is_at(token);
        if is_there {
            self.rest = &self.rest.trim_start()[token.len()..];
        }
        is_there
    }

    fn closed(&mut self, value: Value<'a>, closer: &str) -> Outcome<'a> {
        if self.takes(closer) { Ok(value) } else { Err(self.puzzled()) }
    }

    fn take_while(&mut self, mut fits: impl FnMut(char) -> bool) -> &'t str {
        let rest = self.rest.trim_start();
        let taken;
        (taken, self.rest) = rest.split_at(rest.find(|c| !fits(c)).unwrap_or(rest.len()));
        taken
    }

    /// One value, or a tuple of them, up to `closer`.
    fn several(&mut self, closer: &str) -> Outcome<'a> {
        let mut items = Vec::new();
        loop {
            let item = if closer == "]" { self.index()? } else { self.conditional()? };
            let goes_on = self.takes(",");
            if !goes_on && items.is_empty() {
                return self.closed(item, closer);
            }
            items.push(item);
            if !goes_on || (!closer.is_empty() && self.is_at(closer)) {
                return self.closed(Value::Tuple(items), closer);
            }
        }
    }

    /// Both branches must have a value.
    fn conditional(&mut self) -> Outcome<'a> {
        let value = self.binary(0)?;
        if !self.takes("if") {
            return Ok(value);
        }
        let condition = self.binary(0)?;
        let holds = self.closed(condition, "else")?.truth();
        let other = self.nested(Self::conditional)?;
        Ok(if holds { value } else { other })
    }

    fn index(&mut self) -> Outcome<'a> {
        let mut bounds = [None; 3];
        for (position, bound) in bounds.iter_mut().enumerate() {
            if !(self.is_at(":") || (position > 0 && (self.is_at(",") || self.is_at("]")))) {
                let value = self.binary(0)?;
                if position == 0 && !self.is_at(":") {
                    return Ok(value);
                }
                *bound = Some(value.integer().ok_or("the bounds of a slice must be whole numbers")?);
            }
            if !self.takes(":") {
                break;
            }
        }
        Ok(Value::Range(bounds))
    }

    fn binary(&mut self, level: usize) -> Outcome<'a> {
        let Some(operators) = OPERATORS.get(level) else { return self.nested(Self::signed) };
        if level == COMPARISONS && self.takes("not") {
            return Ok(Value::Bool(!self.nested(|reader| reader.binary(level))?.truth()));
        }
        let mut left = self.binary(level + 1)?;
        // `a < b < c` compares b twice.
        let mut holds = None;
        while let Some(operator) = operators.iter().find(|operator| self.takes(operator)) {
            let right = self.binary(level + 1)?;
            let result = left.combine(operator, &right)?;
            (holds, left) = if level == COMPARISONS {
                (Some(holds != Some(false) && result.truth()), right)
            } else {
                (None, result)
            };
        }
        Ok(holds.map_or(left, Value::Bool))
    }

    fn nested(&mut self, read: impl FnOnce(&mut Self) -> Outcome<'a>) -> Outcome<'a> {
        self.depth += 1;
        let value = if self.depth > DEEPEST {
            Err(format!("the expression is nested over {DEEPEST} deep"))
        } else {
            read(self)
        };
        self.depth -= 1;
        value
    }

    fn signed(&mut self) -> Outcome<'a> {
        if self.takes("-") {
            return Value::Int(-1).combine("*", &self.nested(Self::signed)?);
        }
        let mut value = self.atom()?;
        loop {
            if self.takes("[") {
                value = value.subscript(&self.several("]")?)?;
            } else if self.takes(".") {
                let name = self.take_while(is_name_part);
                value = match value.object().and_then(|object| (self.evaluator.known)(object, name)) {
                    Some(number) if self.takes("(") => self.closed(Value::Int(number), ")")?,
                    Some(number) => Value::Int(number),
                    None if self.is_at("(") => {
                        return Err(format!("{name}() would have to run, and pdbg runs no code in a rank"));
                    }
                    None => value.attribute(name)?,
                };
            } else if self.is_at("(") {
                return Err("pdbg calls no function in a Python frame, but for len".to_owned());
            } else {
                return Ok(value);
            }
        }
    }

    fn atom(&mut self) -> Outcome<'a> {
        if self.takes("(") {
            return self.several(")");
        }
        if let Some(quote) = ["'", "\""].into_iter().find(|quote| self.takes(quote)) {
            let text;
            (text, self.rest) = self.rest.split_once(quote).ok_or("a string has no end")?;
            return if text.contains('\\') {
                Err("pdbg reads no escapes in a string".to_owned())
            } else {
                Ok(Value::Text(text.to_owned()))
            };
        }
        if self.rest.trim_start().starts_with(|c: char| c.is_ascii_digit() || c == '.') {
            let mut last = ' ';
            let digits = self.take_while(|c| {
                (std::mem::replace(&mut last, c) == 'e' && "+-".contains(c)) || is_name_part(c) || c == '.'
            });
            let plain = digits.replace('_', "");
            let number = plain.parse().map(Value::Int).or_else(|_| plain.parse().map(Value::Float));
            return number.map_err(|_| format!("{digits} is no decimal number"));
        }
        match self.take_while(is_name_part) {
            "" => Err(self.puzzled()),
            "None" => Ok(Value::None),
            name @ ("True" | "False") => Ok(Value::Bool(name == "True")),
            "len" if self.takes("(") => {
                let value = self.several(")")?;
                let length = value
                    .length()
                    .ok_or_else(|| format!("pdbg knows no length of an object of type {}", value.type_name()))?;
                Ok(Value::Int(length.cast_signed()))
            }
            _ if self.is_at("(") => Ok(Value::None),
            name => {
                let frame = self.evaluator.frame.ok_or("the script has not started yet")?;
                frame.look_up(name).map(Value::of).ok_or_else(|| format!("name '{name}' is not defined"))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expressions_mean_what_they_do_in_python() {
        for (text, expected) in [
            ("(0 - 1) % 4, -7 // 2, 7 % -2, 1 / 4, 2 + 3 * 4, 5 ^ 1", "(3, -4, -1, 0.25, 14, 4)"),
            (
                "1 < 2 < 2, not 1 == 2, 0 or 'x', None is not None, (1, 'a') == (1.0, 'a')",
                "(False, True, 'x', False, True)",
            ),
            ("'abcdef'[::-2], 'abc'[-1], (1, 2, 3)[1:], len('é')", "('fdb', 'c', (2, 3), 1)"),
            ("1e-5, 1e16, 1_000, 100.0, (1,)", "(1e-05, 1e+16, 1000, 100.0, (1,))"),
            ("(1, 2)[2]", "index 2 is out of range: the length is 2"),
            ("1 if 0 else 2 if 3 else 4", "2"),
            ("1 // 0", "division by zero"),
            ("1 = 2", "pdbg assigns nothing in a Python frame"),
            ("exit(1)", "pdbg calls no function in a Python frame, but for len"),
            (&"(".repeat(9999), "the expression is nested over 32 deep"),
        ] {
            assert_eq!(Evaluator::new(None).evaluate(text).map_or_else(|why| why, |value| value.text()), expected);
        }
    }
}
