//! Fortran's `sum`, `maxval`, `any` and their like, over expressions of whole arrays such as `abs(u - v)`.

use super::frame::StackFrame;
use super::intrinsics::of_numbers;
use super::layout::Layout;
use super::number::Number;
use super::problem::{Outcome, Problem, Supported, refuse};
use super::syntax::{Form, Node};
use super::value::Value;

pub const REDUCTIONS: &[&str] = &["sum", "maxval", "minval", "maxloc", "minloc", "count", "any", "all"];

/// An expression that is evaluated for each element.
enum Elemental {
    /// By its place among the arrays.
    Array(usize),
    Scalar(Number),
    Operator(&'static str, Vec<Elemental>),
    Function(String, Vec<Elemental>),
}

impl Elemental {
    fn at(&self, elements: &[Number]) -> Outcome<Number> {
        match self {
            Self::Array(place) => Ok(elements[*place]),
            Self::Scalar(number) => Ok(*number),
            Self::Operator(operator, operands) => match (*operator, operands[0].at(elements)?, operands.get(1)) {
                (_, only, None) => only.unary(operator),
                ("&&" | "||", left, Some(right)) if left.is_true() == (*operator == "&&") => right.at(elements),
                ("&&" | "||", left, _) => Ok(left),
                (_, left, Some(right)) => left.binary(operator, right.at(elements)?),
            },
            Self::Function(name, arguments) => match &arguments[..] {
                [only] => of_numbers(name, &[only.at(elements)?]),
                several => of_numbers(
                    name,
                    &several.iter().map(|argument| argument.at(elements)).collect::<Outcome<Vec<_>>>()?,
                ),
            },
        }
    }
}

impl StackFrame<'_> {
    fn elemental(
        &self,
        node: &Node,
        value: &dyn Fn(&Node) -> Outcome<Value>,
        arrays: &mut Vec<Layout>,
    ) -> Outcome<Elemental> {
        let mut each = |nodes: Vec<&Node>| {
            nodes.into_iter().map(|node| self.elemental(node, value, arrays)).collect::<Outcome<Vec<_>>>()
        };
        match (&node.form, value(node)) {
            (Form::Unary(operator, _) | Form::Binary(operator, ..), _) => {
                Ok(Elemental::Operator(operator, each(node.operands())?))
            }
            (Form::Call(callee, arguments), Err(_))
                if let (Form::Name(name), Err(_)) = (&callee.form, value(callee)) =>
            {
                Ok(Elemental::Function(name.clone(), each(arguments.iter().collect())?))
            }
            (_, Ok(Value::Object(array))) if array.is_array() => {
                arrays.push(self.layout(array, "the array")?);
                Ok(Elemental::Array(arrays.len() - 1))
            }
            (_, scalar) => Ok(Elemental::Scalar(self.number(&scalar?)?)),
        }
    }

    /// `value` evaluates a part of the arguments.
    pub fn reduction(&self, name: &str, arguments: &[Node], value: &dyn Fn(&Node) -> Outcome<Value>) -> Outcome<Value> {
        let mut arrays = Vec::new();
        let arguments = arguments
            .iter()
            .map(|argument| self.elemental(argument, value, &mut arrays))
            .collect::<Outcome<Vec<_>>>()?;
        let (subject, mask) = match &arguments[..] {
            [_, Elemental::Scalar(_), ..] => {
                return refuse(format!("{name} along one dimension is not supported; give a section"));
            }
            [subject] | [subject, _] if !arrays.is_empty() => (subject, arguments.get(1)),
            _ => return refuse(format!("{name} takes an array, and perhaps a mask")),
        };
        let count = arrays[0].count();
        if arrays.iter().any(|array| array.count() != count) {
            return refuse("the arrays differ in size");
        }
        let mut readers: Vec<_> = arrays.iter().map(|array| array.exact_numbers(self.symbols.target)).collect();
        let (mut elements, mut total, mut extreme) = (Vec::new(), Number::whole(0), None::<(Number, u64)>);
        let wanted = if name.starts_with("min") { std::cmp::Ordering::Less } else { std::cmp::Ordering::Greater };
        for position in 0..count {
            elements.clear();
            for reader in &mut readers {
                elements.push(reader.next().supported()?.map_err(Problem::Refused)?);
            }
            if mask.map(|mask| mask.at(&elements)).transpose()?.is_some_and(|holds| !holds.is_true()) {
                continue;
            }
            match (name, subject.at(&elements)?) {
                ("sum", number) => total = total.binary("+", number)?,
                ("count", holds) => total = total.binary("+", Number::size(holds.is_true().into()))?,
                ("any" | "all", holds) if holds.is_true() == (name == "any") => {
                    return Ok(Value::Number(Number::Logical(name == "any")));
                }
                (_, number)
                    if !number.parts().0.is_nan()
                        && extreme.is_none_or(|(so_far, _)| number.compare(so_far) == Some(wanted)) =>
                {
                    extreme = Some((number, position));
                }
                _ => {}
            }
        }
        Ok(match (name, extreme) {
            ("sum" | "count", _) => Value::Number(total),
            ("any" | "all", _) => Value::Number(Number::Logical(name == "all")),
            (_, None) => return refuse("the array holds no such number"),
            ("maxval" | "minval", Some((number, _))) => Value::Number(number),
            (_, Some((_, position))) => {
                let subscripts = arrays[0].index_of(position).subscripts.into_iter().zip(&arrays[0].blocks[0].axes);
                Value::Numbers(
                    subscripts
                        .map(|(subscript, axis)| Number::whole((subscript - axis.first) / axis.step + 1))
                        .collect(),
                )
            }
        })
    }
}
