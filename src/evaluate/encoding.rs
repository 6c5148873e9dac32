//! How a number lies in memory.

use super::number::Number;
use crate::symbols::Entry;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Encoding {
    pub size: usize,
    pub form: NumberForm,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NumberForm {
    Signed,
    Unsigned,
    Logical,
    Real(Float),
    Complex(Float),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Float {
    Half,
    /// The upper half of a `Single`.
    Brain,
    Single,
    Double,
    /// The 80 bits of x86's `long double`.
    Extended,
    Quadruple,
}

impl Float {
    /// Only the name of its type tells the two kinds of 16 bytes apart.
    pub fn of(size: usize, name: &str) -> Option<Self> {
        let is_extended = ["long double", "10", "64x"].iter().any(|word| name.contains(word));
        match size {
            4 => Some(Self::Single),
            8 => Some(Self::Double),
            10 | 16 if is_extended && cfg!(target_arch = "x86_64") => Some(Self::Extended),
            16 => Some(Self::Quadruple),
            _ => None,
        }
    }

    fn decode(self, bytes: &[u8]) -> f64 {
        let bits = unsigned(bytes);
        let (top, fraction) = match self {
            Self::Half => {
                let (power, fraction) = ((bits >> 10 & 31) as i32, (bits & 1023) as f64);
                let size = match power {
                    0 => fraction * 2_f64.powi(-24),
                    31 => {
                        if fraction == 0.0 {
                            f64::INFINITY
                        } else {
                            f64::NAN
                        }
                    }
                    _ => (1024.0 + fraction) * 2_f64.powi(power - 25),
                };
                return if bits >> 15 == 1 { -size } else { size };
            }
            Self::Brain => return f32::from_bits((bits as u32) << 16).into(),
            Self::Single => return f32::from_bits(bits as u32).into(),
            Self::Double => return f64::from_bits(bits as u64),
            Self::Extended => ((bits >> 64) as u16, (bits as u64) << 1),
            Self::Quadruple => ((bits >> 112) as u16, (bits >> 48) as u64),
        };
        let size = match i32::from(top & 0x7fff) {
            0 => 0.0,
            0x7fff if fraction == 0 => f64::INFINITY,
            0x7fff => f64::NAN,
            power => (1.0 + fraction as f64 / 2_f64.powi(64)) * 2_f64.powi(power - 0x3fff),
        };
        if top >> 15 == 1 { -size } else { size }
    }
}

fn unsigned(bytes: &[u8]) -> u128 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u128::from(byte))
}

impl Encoding {
    /// `None` if the type is no number. A pointer is one.
    pub fn of(kind: &Entry) -> Option<Self> {
        let (size, name) = (kind.number(gimli::DW_AT_byte_size).unwrap_or(8) as usize, kind.name().unwrap_or_default());
        let form = match (kind.tag(), kind.own(gimli::DW_AT_encoding)) {
            (gimli::DW_TAG_base_type, Some(gimli::AttributeValue::Encoding(encoding))) => match encoding {
                gimli::DW_ATE_signed | gimli::DW_ATE_signed_char => NumberForm::Signed,
                gimli::DW_ATE_unsigned | gimli::DW_ATE_unsigned_char | gimli::DW_ATE_UTF => NumberForm::Unsigned,
                gimli::DW_ATE_boolean => NumberForm::Logical,
                gimli::DW_ATE_float => NumberForm::Real(Float::of(size, name)?),
                gimli::DW_ATE_complex_float => NumberForm::Complex(Float::of(size / 2, name)?),
                _ => return None,
            },
            (gimli::DW_TAG_enumeration_type, _) => NumberForm::Signed,
            (gimli::DW_TAG_pointer_type, _) => NumberForm::Unsigned,
            _ => {
                let part = name.strip_prefix("complex<")?;
                let size = [("float", 4), ("double", 8), ("long double", 16)]
                    .iter()
                    .find(|known| part.starts_with(known.0))?
                    .1;
                return Some(Self { size: 2 * size, form: NumberForm::Complex(Float::of(size, part)?) });
            }
        };
        (size > 0 && size <= if matches!(form, NumberForm::Complex(_)) { 32 } else { 16 })
            .then_some(Self { size, form })
    }

    pub fn decode(self, bytes: &[u8]) -> Number {
        let bytes = &bytes[..self.size];
        match self.form {
            NumberForm::Logical => Number::Logical(bytes[0] != 0),
            NumberForm::Real(float) => Number::Real { value: float.decode(bytes), is_single: self.size <= 4 },
            NumberForm::Complex(float) => {
                let (real, imaginary) = bytes.split_at(self.size / 2);
                Number::Complex {
                    real: float.decode(real),
                    imaginary: float.decode(imaginary),
                    is_single: float == Float::Single,
                }
            }
            form => Number::integer(unsigned(bytes).cast_signed(), self.size as u8, form == NumberForm::Signed),
        }
    }

    /// Two for a complex number.
    pub fn doubles(self, bytes: &[u8]) -> Vec<f64> {
        match self.decode(bytes) {
            Number::Complex { real, imaginary, .. } => vec![real, imaginary],
            number => vec![number.parts().0],
        }
    }

    /// With all its digits, as NumPy reads it.
    pub fn text(self, bytes: &[u8]) -> String {
        let real =
            |value: f64, is_single: bool| if is_single { format!("{:?}", value as f32) } else { format!("{value:?}") };
        match self.decode(bytes) {
            Number::Logical(holds) => u8::from(holds).to_string(),
            Number::Integer { value, .. } => value.to_string(),
            Number::Real { value, is_single } => real(value, is_single),
            Number::Complex { real: re, imaginary, is_single } => {
                format!("{}+{}j", real(re, is_single), real(imaginary, is_single)).replace("+-", "-")
            }
        }
    }

    /// `bytes` reach from the lowest element to the end of the highest. A complex number counts as its magnitude.
    pub fn decode_all(self, bytes: &[u8], stride: i64, numbers: &mut Vec<f64>) {
        fn each<const N: usize>(
            elements: std::slice::Chunks<'_, u8>,
            numbers: &mut Vec<f64>,
            number: impl Fn([u8; N]) -> f64,
        ) {
            numbers.extend(elements.filter_map(|element| element.first_chunk().copied()).map(number));
        }
        let elements = bytes.chunks((stride.unsigned_abs() as usize).max(self.size));
        match (self.form, self.size) {
            (NumberForm::Real(Float::Double), _) => each(elements, numbers, f64::from_ne_bytes),
            (NumberForm::Real(Float::Single), _) => each(elements, numbers, |bytes| f32::from_ne_bytes(bytes).into()),
            (NumberForm::Signed, 4) => each(elements, numbers, |bytes| i32::from_ne_bytes(bytes).into()),
            (NumberForm::Signed, 8) => each(elements, numbers, |bytes| i64::from_ne_bytes(bytes) as f64),
            _ => numbers.extend(elements.map(|element| match self.decode(element) {
                // `hypot` would let an infinity hide a NaN.
                Number::Complex { real, imaginary, .. } if real.is_nan() || imaginary.is_nan() => f64::NAN,
                Number::Complex { real, imaginary, .. } => real.hypot(imaginary),
                number => number.parts().0,
            })),
        }
        if stride < 0 {
            numbers.reverse();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_floats_are_read() {
        let extended = |top: u128, digits: u128| Float::Extended.decode(&(top << 64 | digits).to_le_bytes());
        assert_eq!(extended(0xc000, 0xa << 60), -2.5);
        assert_eq!(extended(0x7fff, 1 << 63), f64::INFINITY);
        assert!(extended(0x7fff, 3 << 62).is_nan());
        assert_eq!(Float::Quadruple.decode(&(0x3ffe_8000_u128 << 96).to_le_bytes()), 0.75);
    }
}
