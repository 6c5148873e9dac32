//! Fortran's intrinsic functions and C's mathematical ones, as far as they only read.

use super::frame::StackFrame;
use super::number::Number;
use super::problem::{Outcome, Problem, Supported, refuse};
use super::value::{Axis, Object, Value};

impl StackFrame<'_> {
    /// An argument without data is an error only for a function that needs the data.
    pub fn intrinsic(&self, name: &str, arguments: Vec<Outcome<Value>>) -> Outcome<Value> {
        if let ("allocated" | "associated" | "present", [only]) = (name, &arguments[..]) {
            return match only {
                Ok(_) | Err(Problem::Absent(_)) => Ok(Value::Number(Number::Logical(only.is_ok()))),
                Err(problem) => Err(problem.clone()),
            };
        }
        let arguments = arguments.into_iter().collect::<Outcome<Vec<Value>>>()?;
        let text = |position: usize| self.text(arguments.get(position).supported()?).supported()?;
        let whole = |number: usize| Ok(Value::Number(Number::whole(number as i64)));
        match (name, &arguments[..]) {
            ("len" | "strlen", [_]) => whole(text(0)?.len()),
            ("len_trim", [_]) => whole(text(0)?.trim_ascii_end().len()),
            ("trim", [_]) => Ok(Value::Text(text(0)?.trim_ascii_end().to_vec())),
            ("associated", [Value::Object(pointer), Value::Object(target)]) => {
                let extents = |object: &Object| {
                    object.clone().flattened(true).axes.iter().map(|axis| (axis.count, axis.stride)).collect::<Vec<_>>()
                };
                Ok(Value::Number(Number::Logical(
                    pointer.address()? == target.address()? && extents(pointer) == extents(target),
                )))
            }
            ("strcmp", [_, _]) => Ok(Value::Number(Number::whole(text(0)?.cmp(&text(1)?) as i64))),
            (_, [Value::Object(array), rest @ ..]) if array.is_array() && self.is_fortran => {
                let dimension = rest.first().map(|dimension| self.integer(dimension)).transpose()?;
                self.of_array(name, array.clone().flattened(true), dimension)
            }
            _ => {
                let numbers =
                    arguments.iter().map(|argument| self.number(argument)).collect::<Outcome<Vec<Number>>>()?;
                of_numbers(name.trim_start_matches("std::"), &numbers).map(Value::Number)
            }
        }
    }

    fn of_array(&self, name: &str, array: Object, dimension: Option<i64>) -> Outcome<Value> {
        let unknown = || Problem::Refused("the last extent of an assumed-size array is unknown".to_owned());
        let per_axis = |measure: fn(&Axis) -> Option<i64>| {
            let of = |axis: &Axis| measure(axis).map(Number::whole).ok_or_else(unknown);
            match dimension.map(|dimension| array.axes.get(dimension.wrapping_sub(1) as usize)) {
                Some(Some(axis)) => of(axis).map(Value::Number),
                Some(None) => refuse(format!("the array has dimensions 1 to {}", array.axes.len())),
                None => array.axes.iter().map(of).collect::<Outcome<_>>().map(Value::Numbers),
            }
        };
        match (name, dimension) {
            ("size", None) => Ok(Value::Number(Number::whole(array.count().ok_or_else(unknown)?.cast_signed()))),
            ("size" | "shape", _) => per_axis(|axis| axis.count.map(u64::cast_signed)),
            ("lbound", _) => per_axis(|axis| Some(axis.first)),
            ("ubound", _) => per_axis(Axis::last),
            _ => Err(Problem::Unsupported),
        }
    }
}

pub fn of_numbers(name: &str, arguments: &[Number]) -> Outcome<Number> {
    let first = *arguments.first().supported()?;
    let (real, imaginary) = first.parts();
    let like_first = |value: f64| Number::real(value, first.as_integer().is_none() && !first.is_double());
    Ok(match (name, arguments) {
        ("abs" | "fabs" | "labs", &[_]) => match first.as_integer() {
            Some(value) => Number::integer(value.wrapping_abs(), 16, true).converted(first),
            None => like_first(real.hypot(imaginary)),
        },
        ("aimag", &[_]) => like_first(imaginary),
        ("real", &[_]) => like_first(real),
        ("real", &[_, kind]) => Number::real(real, kind.as_integer() == Some(4)),
        ("dble", &[_]) => Number::real(real, false),
        ("int", &[_] | &[_, _]) => Number::whole(first.as_integer().map_or(real as i64, |value| value as i64)),
        ("nint", &[_] | &[_, _]) => Number::whole(real.round() as i64),
        ("isnan" | "ieee_is_nan", &[_]) => Number::Logical(real.is_nan() || imaginary.is_nan()),
        ("isinf", &[_]) => Number::Logical(real.is_infinite()),
        ("isfinite" | "ieee_is_finite", &[_]) => Number::Logical(real.is_finite()),
        (_, [Number::Complex { .. }, ..]) => return Err(Problem::Unsupported),
        ("sqrt", &[_]) => like_first(real.sqrt()),
        ("exp", &[_]) => like_first(real.exp()),
        ("log", &[_]) => like_first(real.ln()),
        ("sin", &[_]) => like_first(real.sin()),
        ("cos", &[_]) => like_first(real.cos()),
        ("pow", &[_, power]) => like_first(real).binary("**", power)?,
        ("mod", &[a, b]) => a.binary("%", b)?,
        ("modulo", &[a, b]) => a.binary("%", b)?.binary("+", b)?.binary("%", b)?,
        ("ieor" | "xor", &[a, b]) => a.binary("^", b)?,
        ("iand", &[a, b]) => a.binary("&", b)?,
        ("ior", &[a, b]) => a.binary("|", b)?,
        ("merge", &[yes, no, condition]) => {
            if condition.is_true() {
                yes
            } else {
                no
            }
        }
        ("min" | "max" | "fmin" | "fmax", [_, rest @ ..]) => {
            let better = |a: Number, &b: &Number| {
                if a.compare(b).is_some_and(|order| order.is_gt() == name.ends_with("min")) { b } else { a }
            };
            rest.iter().fold(first, better)
        }
        _ => return Err(Problem::Unsupported),
    })
}
