//! Numbers, with the arithmetic of C and Fortran.

use std::cmp::Ordering;

use super::problem::{Outcome, Problem, refuse};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Logical(bool),
    Integer { value: i128, bytes: u8, is_signed: bool },
    Real { value: f64, is_single: bool },
    Complex { real: f64, imaginary: f64, is_single: bool },
}

impl Number {
    /// Wrapped into its type.
    pub fn integer(value: i128, bytes: u8, is_signed: bool) -> Self {
        let spare = 128 - 8 * u32::from(bytes.clamp(1, 16));
        let value =
            if is_signed { value << spare >> spare } else { (value.cast_unsigned() << spare >> spare).cast_signed() };
        Self::Integer { value, bytes, is_signed }
    }

    /// An `int` if it fits.
    pub fn whole(value: i64) -> Self {
        Self::integer(value.into(), if i32::try_from(value).is_ok() { 4 } else { 8 }, true)
    }

    pub fn size(value: u64) -> Self {
        Self::integer(value.into(), 8, false)
    }

    /// Rounded into its type.
    pub fn real(value: f64, is_single: bool) -> Self {
        Self::Real { value: if is_single { f64::from(value as f32) } else { value }, is_single }
    }

    pub fn literal(text: &str, is_fortran: bool) -> Option<Self> {
        let text = text.to_ascii_lowercase();
        let (text, kind) = text.split_once('_').map_or((&*text, None), |(digits, kind)| (digits, Some(kind)));
        let digits = text.trim_end_matches(['u', 'l']);
        let (digits, radix) = match (digits.strip_prefix("0x"), digits.strip_prefix("0b")) {
            (Some(hex), _) => (hex, 16),
            (_, Some(binary)) => (binary, 2),
            _ => (digits, if digits.starts_with('0') && !is_fortran { 8 } else { 10 }),
        };
        if let Ok(value) = u64::from_str_radix(digits, radix) {
            let is_signed = !text.contains('u') && i64::try_from(value).is_ok();
            let is_long = text.contains('l') || kind == Some("8") || value >> (32 - u8::from(is_signed)) != 0;
            return Some(Self::integer(value.into(), if is_long { 8 } else { 4 }, is_signed));
        }
        // Fortran's 0.1 is single. But who types `x == 0.1` means the 0.1 that pdbg has shown for x.
        let value = digits.trim_end_matches('f').replace('d', "e").parse().ok().filter(|_| radix != 16)?;
        Some(Self::real(value, text.ends_with('f') || kind == Some("4")))
    }

    pub fn as_integer(self) -> Option<i128> {
        match self {
            Self::Logical(value) => Some(value.into()),
            Self::Integer { value, .. } => Some(value),
            _ => None,
        }
    }

    pub fn parts(self) -> (f64, f64) {
        match self {
            Self::Logical(value) => (value.into(), 0.0),
            Self::Integer { value, .. } => (value as f64, 0.0),
            Self::Real { value, .. } => (value, 0.0),
            Self::Complex { real, imaginary, .. } => (real, imaginary),
        }
    }

    pub fn is_true(self) -> bool {
        self.parts() != (0.0, 0.0)
    }

    pub fn is_double(self) -> bool {
        matches!(self, Self::Real { is_single: false, .. } | Self::Complex { is_single: false, .. })
    }

    /// In the type of `model`.
    pub fn converted(self, model: Self) -> Self {
        let (real, imaginary) = self.parts();
        match model {
            Self::Logical(_) => Self::Logical(self.is_true()),
            Self::Integer { bytes, is_signed, .. } => {
                Self::integer(self.as_integer().unwrap_or(real as i128), bytes, is_signed)
            }
            Self::Real { is_single, .. } => Self::real(real, is_single),
            Self::Complex { is_single, .. } => Self::Complex { real, imaginary, is_single },
        }
    }

    /// A number of the type in which the two are combined.
    pub fn common_type(self, other: Self) -> Self {
        let is_single = !self.is_double() && !other.is_double();
        let promoted = |number: Self| match number {
            Self::Integer { bytes: bytes @ 4.., is_signed, .. } => (bytes, !is_signed),
            _ => (4, false),
        };
        match (self, other) {
            (Self::Complex { .. }, _) | (_, Self::Complex { .. }) => {
                Self::Complex { real: 0.0, imaginary: 0.0, is_single }
            }
            (Self::Real { .. }, _) | (_, Self::Real { .. }) => Self::real(0.0, is_single),
            _ => {
                let (bytes, is_unsigned) = promoted(self).max(promoted(other));
                Self::integer(0, bytes, !is_unsigned)
            }
        }
    }

    pub fn compare(self, other: Self) -> Option<Ordering> {
        let common = self.common_type(other);
        let (left, right) = (self.converted(common), other.converted(common));
        left.as_integer()
            .zip(right.as_integer())
            .map_or_else(|| left.parts().partial_cmp(&right.parts()), |(a, b)| Some(a.cmp(&b)))
    }

    pub fn unary(self, operator: &str) -> Outcome<Self> {
        match (operator, self) {
            ("+", _) => Ok(self),
            ("!" | ".not.", _) => Ok(Self::Logical(!self.is_true())),
            ("-", _) => Self::whole(-1).binary("*", self),
            ("~", _) => Self::whole(-1).binary("^", self),
            _ => Err(Problem::Unsupported),
        }
    }

    pub fn binary(self, operator: &str, other: Self) -> Outcome<Self> {
        if let Some(holds) = comparison_holds(operator, self.compare(other)) {
            return Ok(Self::Logical(holds));
        }
        let common = self.common_type(if ["<<", ">>"].contains(&operator) { self } else { other });
        let (left, right) = (self.converted(common), other.converted(common));
        let ((a, b), (c, d)) = (left.parts(), right.parts());
        let complex = |real: f64, imaginary: f64| Self::Complex { real, imaginary, is_single: false };
        let result = match (operator, left.as_integer().zip(right.as_integer()), common) {
            (".eqv." | ".neqv.", ..) => {
                return Ok(Self::Logical((self.is_true() == other.is_true()) == (operator == ".eqv.")));
            }
            (_, Some((a, b)), _) => Self::integer(integer_operation(operator, a, b)?, 16, true),
            ("+", ..) => complex(a + c, b + d),
            ("-", ..) => complex(a - c, b - d),
            ("*", _, Self::Real { .. }) => complex(a * c, 0.0),
            ("/", _, Self::Real { .. }) => complex(a / c, 0.0),
            ("**", _, Self::Real { .. }) => complex(a.powf(c), 0.0),
            ("*", ..) => complex(a * c - b * d, a * d + b * c),
            ("/", ..) => complex((a * c + b * d) / (c * c + d * d), (b * c - a * d) / (c * c + d * d)),
            _ => return Err(Problem::Unsupported),
        };
        Ok(result.converted(common))
    }
}

/// `None` if the operator is no comparison.
pub fn comparison_holds(operator: &str, order: Option<Ordering>) -> Option<bool> {
    Some(match operator {
        "==" => order.is_some_and(Ordering::is_eq),
        "!=" => !order.is_some_and(Ordering::is_eq),
        "<" => order.is_some_and(Ordering::is_lt),
        "<=" => order.is_some_and(Ordering::is_le),
        ">" => order.is_some_and(Ordering::is_gt),
        ">=" => order.is_some_and(Ordering::is_ge),
        _ => return None,
    })
}

fn integer_operation(operator: &str, a: i128, b: i128) -> Outcome<i128> {
    Ok(match operator {
        "/" | "%" if b == 0 => return refuse("Division by zero"),
        "+" => a.wrapping_add(b),
        "-" => a.wrapping_sub(b),
        "*" => a.wrapping_mul(b),
        "/" => a.wrapping_div(b),
        "%" => a.wrapping_rem(b),
        "&" => a & b,
        "|" => a | b,
        "^" => a ^ b,
        "<<" if (0..64).contains(&b) => a << b,
        ">>" if (0..64).contains(&b) => a >> b,
        "**" if (0..1 << 32).contains(&b) => a.wrapping_pow(b as u32),
        _ => return Err(Problem::Unsupported),
    })
}
