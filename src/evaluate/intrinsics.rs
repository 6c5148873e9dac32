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
            ("sum" | "maxval" | "minval" | "maxloc" | "minloc" | "count" | "any" | "all", None) => {
                self.reduced(name, array)
            }
            _ => Err(Problem::Unsupported),
        }
    }

    fn reduced(&self, name: &str, array: Object) -> Outcome<Value> {
        let layout = self.layout(array.clone(), "the array")?;
        let model = Some(layout.encoding.decode(&[0; 32]))
            .filter(|model| !matches!(model, Number::Complex { .. }))
            .supported()?;
        let (mut reader, sign) = (layout.reader(self.symbols.target), if name.starts_with("min") { -1.0 } else { 1.0 });
        let (mut position, mut sum, mut true_ones, mut extreme) = (0, 0.0, 0, None);
        while let Some(numbers) = reader.next_run().map_err(Problem::Refused)? {
            for &number in numbers {
                if !number.is_nan() && extreme.is_none_or(|(extreme, _)| sign * number > sign * extreme) {
                    extreme = Some((number, position));
                }
                (position, sum, true_ones) = (position + 1, sum + number, true_ones + u64::from(number != 0.0));
            }
        }
        let extreme = extreme.ok_or_else(|| Problem::Refused("the array holds no number".to_owned()));
        Ok(Value::Number(match name {
            "sum" => Number::real(sum, false).converted(model),
            "count" => Number::whole(true_ones.cast_signed()),
            "any" | "all" => Number::Logical(if name == "any" { true_ones > 0 } else { true_ones == position }),
            "maxval" | "minval" => Number::real(extreme?.0, false).converted(model),
            _ => {
                let subscripts = layout.index_of(extreme?.1).subscripts.into_iter().zip(&array.axes);
                return Ok(Value::Numbers(
                    subscripts
                        .map(|(subscript, axis)| Number::whole((subscript - axis.first) / axis.step + 1))
                        .collect(),
                ));
            }
        }))
    }
}

fn of_numbers(name: &str, arguments: &[Number]) -> Outcome<Number> {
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
        ("dble", &[_]) => Number::real(real, false),
        ("int", &[_]) => Number::whole(first.as_integer().map_or(real as i64, |value| value as i64)),
        ("nint", &[_]) => Number::whole(real.round() as i64),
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
