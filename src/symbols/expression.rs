//! Evaluates the harmless forms of an argument: names, literals, members, indexing and arithmetic.
//!
//! pdbg does this itself, by reading memory, so nothing in a rank is ever called or changed.

use super::tokens::Token;

/// What names and memory mean in some frame.
pub trait Scope {
    type Object;

    fn name(&self, name: &str) -> Option<Value<Self::Object>>;
    fn member(&self, object: Self::Object, name: &str) -> Option<Self::Object>;
    fn element(&self, object: Self::Object, indices: &[i64]) -> Option<Self::Object>;
    /// Its value, and whether its type is unsigned.
    fn load(&self, object: Self::Object) -> Option<(i64, bool)>;
}

pub enum Value<O> {
    Number(i64),
    Object(O),
    /// No failure yet: it may lie in a branch that is not taken.
    Unknown,
}

#[rustfmt::skip]
const LEVELS: &[&[&str]] = &[
    &["||"], &["&&"], &["|"], &["^"], &["&"], &["==", "!="], &["<", "<=", ">", ">="], &["<<", ">>"], &["+", "-"],
    &["*", "/", "%"],
];
const LONGEST: usize = 200;

pub fn evaluate<S: Scope>(tokens: &[Token], is_fortran: bool, scope: &S) -> Option<i64> {
    let mut reader = Reader {
        tokens: Some(tokens).filter(|tokens| tokens.len() <= LONGEST)?,
        scope,
        is_fortran,
        met_unsigned: false,
    };
    let value = reader.conditional()?;
    reader.number(value).filter(|_| reader.tokens.is_empty())
}

/// Its methods give `None` for a form that is not harmless.
struct Reader<'a, S> {
    tokens: &'a [Token],
    scope: &'a S,
    is_fortran: bool,
    met_unsigned: bool,
}

fn known<O>(number: Option<i64>) -> Value<O> {
    number.map_or(Value::Unknown, Value::Number)
}

impl<'a, S: Scope> Reader<'a, S> {
    fn take(&mut self, texts: &[&str]) -> bool {
        let fits =
            texts.len() <= self.tokens.len() && self.tokens.iter().zip(texts).all(|(token, text)| token.is(text));
        self.tokens = &self.tokens[if fits { texts.len() } else { 0 }..];
        fits
    }

    fn next(&mut self) -> Option<&'a Token> {
        self.tokens.split_off_first()
    }

    fn number(&mut self, value: Value<S::Object>) -> Option<i64> {
        match value {
            Value::Number(number) => Some(number),
            Value::Object(object) => self.scope.load(object).map(|(number, is_unsigned)| {
                self.met_unsigned |= is_unsigned;
                number
            }),
            Value::Unknown => None,
        }
    }

    fn conditional(&mut self) -> Option<Value<S::Object>> {
        let condition = self.binary(0)?;
        if !self.take(&["?"]) {
            return Some(condition);
        }
        let (yes, _, no) = (self.conditional()?, self.take(&[":"]).then_some(())?, self.conditional()?);
        Some(self.number(condition).map_or(Value::Unknown, |condition| if condition != 0 { yes } else { no }))
    }

    fn binary(&mut self, level: usize) -> Option<Value<S::Object>> {
        let Some(operators) = LEVELS.get(level) else { return self.unary() };
        if operators.contains(&"==") && self.take(&[".not."]) {
            return self.binary(level).map(|value| known(self.number(value).map(|number| (number == 0).into())));
        }
        let mut left = self.binary(level + 1)?;
        while let Some(operator) = operators.iter().find(|operator| self.take(&[operator])) {
            let right = self.binary(level + 1)?;
            let operands = self.number(left).zip(self.number(right));
            // Only sums wrap the same with and without a sign.
            let operands = operands.filter(|&(a, b)| !self.met_unsigned || a.min(b) >= 0 || "+-*".contains(operator));
            left = known(operands.and_then(|(a, b)| apply(operator, a, b)));
        }
        Some(left)
    }

    fn unary(&mut self) -> Option<Value<S::Object>> {
        if self.take(&["(", "int", ")"]) || self.take(&["static_cast", "<", "int", ">"]) || self.take(&["+"]) {
            return self.unary();
        }
        let Some(operator) = ["-", "!", "~", "*"].into_iter().find(|operator| self.take(&[operator])) else {
            return self.postfix();
        };
        let value = self.unary()?;
        Some(match operator {
            "*" => self.within(value, |scope, object| scope.element(object, &[0])),
            "-" => known(self.number(value).and_then(i64::checked_neg)),
            "!" => known(self.number(value).map(|number| (number == 0).into())),
            _ => known(self.number(value).map(|number| !number)),
        })
    }

    fn within(
        &self,
        value: Value<S::Object>,
        part: impl FnOnce(&S, S::Object) -> Option<S::Object>,
    ) -> Value<S::Object> {
        let Value::Object(object) = value else { return Value::Unknown };
        part(self.scope, object).map_or(Value::Unknown, Value::Object)
    }

    /// The numbers up to `close`, if all are known.
    fn list(&mut self, close: &str) -> Option<Option<Vec<i64>>> {
        let mut numbers = Vec::new();
        loop {
            let value = self.conditional()?;
            numbers.push(self.number(value));
            if !self.take(&[","]) {
                return self.take(&[close]).then(|| numbers.into_iter().collect());
            }
        }
    }

    fn postfix(&mut self) -> Option<Value<S::Object>> {
        let mut value = self.primary()?;
        let (open, close) = if self.is_fortran { ("(", ")") } else { ("[", "]") };
        loop {
            if self.take(&["->"]) {
                let name = &self.next()?.text;
                value = self.within(value, |scope, object| scope.member(scope.element(object, &[0])?, name));
            } else if self.take(&["."]) {
                let name = &self.next().filter(|token| token.is_name())?.text;
                value = self.within(value, |scope, object| scope.member(object, name));
            } else if self.take(&[open]) {
                let indices = self.list(close)?;
                value = self.within(value, |scope, object| scope.element(object, &indices?));
            } else {
                return Some(value);
            }
        }
    }

    fn primary(&mut self) -> Option<Value<S::Object>> {
        if self.take(&["("]) {
            return self.conditional().filter(|_| self.take(&[")"]));
        }
        let token = self.next()?;
        if !token.is_name() {
            self.met_unsigned |= token.text.contains(['u', 'U']);
            return literal(&token.text, self.is_fortran).map(Value::Number);
        }
        let mut name = token.text.to_string();
        while self.take(&["::"]) {
            name = format!("{name}::{}", self.next()?.text);
        }
        match self.scope.name(&name) {
            None if self.is_fortran && self.take(&["("]) => {
                Some(known(self.list(")")?.and_then(|list| intrinsic(&name, &list))))
            }
            value => Some(value.unwrap_or(Value::Unknown)),
        }
    }
}

fn literal(text: &str, is_fortran: bool) -> Option<i64> {
    let digits = text.split('_').next()?.trim_end_matches(['u', 'U', 'l', 'L']);
    match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(hex) => i64::from_str_radix(hex, 16).ok(),
        None => i64::from_str_radix(digits, if digits.starts_with('0') && !is_fortran { 8 } else { 10 }).ok(),
    }
}

fn apply(operator: &str, a: i64, b: i64) -> Option<i64> {
    Some(match operator {
        "+" => a.checked_add(b)?,
        "-" => a.checked_sub(b)?,
        "*" => a.checked_mul(b)?,
        "/" => a.checked_div(b)?,
        "%" => a.checked_rem(b)?,
        "<<" => a.checked_shl(b.try_into().ok()?)?,
        ">>" => a.checked_shr(b.try_into().ok()?)?,
        "&" => a & b,
        "|" => a | b,
        "^" => a ^ b,
        "&&" => (a != 0 && b != 0).into(),
        "||" => (a != 0 || b != 0).into(),
        "==" => (a == b).into(),
        "!=" => (a != b).into(),
        "<" => (a < b).into(),
        "<=" => (a <= b).into(),
        ">" => (a > b).into(),
        _ => (a >= b).into(),
    })
}

fn intrinsic(name: &str, arguments: &[i64]) -> Option<i64> {
    match (name, arguments) {
        ("mod", &[a, b]) => a.checked_rem(b),
        ("modulo", &[a, b]) if b > 0 => Some(a.rem_euclid(b)),
        ("ieor" | "xor", &[a, b]) => Some(a ^ b),
        ("iand", &[a, b]) => Some(a & b),
        ("merge", &[yes, no, condition]) => Some(if condition != 0 { yes } else { no }),
        ("min", _) => arguments.iter().copied().min(),
        ("max", _) => arguments.iter().copied().max(),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::symbols::tokens::{Language, tokens};

    /// `rank` is 3 and `size` an unsigned 4; a member adds 10, and an element 100 times its indices.
    struct Toy;

    impl Scope for Toy {
        type Object = (i64, bool);

        fn name(&self, name: &str) -> Option<Value<(i64, bool)>> {
            [("rank", (3, false)), ("size", (4, true))]
                .into_iter()
                .find(|entry| entry.0 == name)
                .map(|entry| Value::Object(entry.1))
        }

        fn member(&self, object: (i64, bool), _: &str) -> Option<(i64, bool)> {
            Some((object.0 + 10, false))
        }

        fn element(&self, object: (i64, bool), indices: &[i64]) -> Option<(i64, bool)> {
            Some((object.0 + 100 * indices.iter().sum::<i64>(), false))
        }

        fn load(&self, object: (i64, bool)) -> Option<(i64, bool)> {
            Some(object)
        }
    }

    #[test]
    fn harmless_forms_have_values_and_others_have_none() {
        let c = [
            ("(rank + 1) % size", Some(0)),
            ("1 << 2 + 1 ^ 010", Some(0)),
            ("rank == 3 ? -rank : unknown", Some(-3)),
            ("(int)rank->next[2].id", Some(223)),
            ("(rank - 4) % size", None),
            ("rank++", None),
            ("--rank", None),
            ("rank = 1", None),
            ("rank += 1", None),
            ("partner(rank)", None),
            ("rank / 0", None),
            ("rank * 0.5", None),
        ];
        let fortran = [
            ("MODULO(rank - 4, 5)", Some(4)),
            ("rank%next(1, 2_4)", Some(313)),
            ("merge(1, 010, .not. rank .eq. 3)", Some(10)),
            ("partner(rank)", None),
            ("2**rank", None),
        ];
        for (language, cases) in [(Language::C, &c[..]), (Language::Fortran, &fortran)] {
            for &(text, value) in cases {
                assert_eq!(evaluate(&tokens(text, language).code, language != Language::C, &Toy), value, "{text}");
            }
        }
    }
}
