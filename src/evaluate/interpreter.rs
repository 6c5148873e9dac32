//! Gives an expression its value in a frame, by reading memory alone.

use super::accessors::{Statement, parameter_types};
use super::encoding::Encoding;
use super::frame::{OUTSIDE, StackFrame};
use super::number::{Number, comparison_holds};
use super::problem::{NO_CALLS, Outcome, Problem, Supported, refuse};
use super::reductions::REDUCTIONS;
use super::syntax::{Form, Node};
use super::types::{is_pointer, is_record, owner_names, size_of, standard_template};
use super::value::{Axis, Object, Value};
use crate::symbols::{Entry, Home};

const DEEPEST_CALL: usize = 12;
/// An accessor that calls itself twice would otherwise take for ever.
const MOST_STEPS: u32 = 20_000;

#[derive(Clone)]
pub struct Interpreter<'a> {
    pub frame: &'a StackFrame<'a>,
    /// The values of names that debug information lacks: MPI's macros.
    constants: &'a dyn Fn(&str) -> Option<i64>,
    /// Whether a name may be looked for in every unit of the program.
    is_thorough: bool,
    call: Option<Call>,
    steps: std::rc::Rc<std::cell::Cell<u32>>,
}

/// An accessor that is being evaluated.
#[derive(Clone)]
struct Call {
    function: Entry,
    this: Object,
    locals: Vec<(String, Value)>,
    depth: usize,
}

impl<'a> Interpreter<'a> {
    pub fn new(frame: &'a StackFrame<'a>, constants: &'a dyn Fn(&str) -> Option<i64>, is_thorough: bool) -> Self {
        Self { frame, constants, is_thorough, call: None, steps: Default::default() }
    }

    pub fn number(&self, node: &Node) -> Outcome<Number> {
        self.frame.number(&self.value(node)?)
    }

    fn integer(&self, node: &Node) -> Outcome<i64> {
        self.frame.integer(&self.value(node)?)
    }

    pub fn value(&self, node: &Node) -> Outcome<Value> {
        self.steps.set(Some(self.steps.get() + 1).filter(|&steps| steps < MOST_STEPS).supported()?);
        let logical = |holds: bool| Ok(Value::Number(Number::Logical(holds)));
        match &node.form {
            Form::Number(number) => Ok(Value::Number(*number)),
            Form::Text(bytes) => Ok(Value::Text(bytes.clone())),
            Form::Name(name) => self.name(name),
            Form::Member(owner, name) => self.member(self.value(owner)?, name),
            Form::Index(owner, subscript) => self.indexed(self.value(owner)?, self.value(subscript)?),
            Form::Call(callee, arguments) if self.frame.is_fortran => self.fortran_call(callee, arguments),
            Form::Call(callee, arguments) => self.call(callee, arguments),
            Form::Triplet(_) => Err(Problem::Unsupported),
            Form::Unary("*", operand) => match self.value(operand)? {
                Value::Object(object) if standard_template(&object.kind) == Some("optional") => {
                    self.method(&object, "value", &[])
                }
                pointer => self.pointed_at(&pointer, 0),
            },
            Form::Unary("&", operand) => match self.value(operand)? {
                Value::Object(object) if !object.is_array() => Ok(Value::Pointer(object.address()?, object.kind)),
                _ => Err(Problem::Unsupported),
            },
            Form::Unary(operator, operand) => self.number(operand)?.unary(operator).map(Value::Number),
            Form::Binary("&&", left, right) => logical(self.number(left)?.is_true() && self.number(right)?.is_true()),
            Form::Binary("||", left, right) => logical(self.number(left)?.is_true() || self.number(right)?.is_true()),
            Form::Binary("@", first, count) => self.repeated(&self.value(first)?, count),
            Form::Binary(operator, left, right) => self.binary(operator, &self.value(left)?, &self.value(right)?),
            Form::Conditional(parts) => self.value(&parts[if self.number(&parts[0])?.is_true() { 1 } else { 2 }]),
            Form::Cast(kind, operand) => {
                Ok(Value::Number(self.number(operand)?.converted(self.number_type(kind).supported()?)))
            }
        }
    }

    fn function(&self) -> Option<&Entry> {
        self.call.as_ref().map(|call| &call.function).or(self.frame.own_scopes().last())
    }

    fn this(&self) -> Option<Object> {
        self.call.as_ref().map_or_else(|| self.frame.this(), |call| Some(call.this.clone()))
    }

    fn name(&self, name: &str) -> Outcome<Value> {
        if let Some(number) = (self.constants)(name) {
            return Ok(Value::Number(Number::whole(number)));
        }
        let frame = self.frame;
        let local = match &self.call {
            _ if name.starts_with('$') => return Err(Problem::Unsupported),
            _ if frame.is_fortran => return frame.fortran_variable(name)?.value(),
            Some(call) if name == "this" => {
                Some(call.this.address().map(|address| Value::Pointer(address, call.this.kind.clone())))
            }
            Some(call) => call.locals.iter().rfind(|(own, _)| own == name).map(|(_, value)| Ok(value.clone())),
            None => frame.local(name).map(|local| local.value()),
        };
        let member = || Some(frame.member(&self.this()?, name)?.map(Value::Object));
        let global = || Some(frame.global(name, self.function()?, self.is_thorough)?.value());
        local.or_else(member).or_else(global).unwrap_or_else(|| Err(Problem::Undeclared(name.to_owned())))
    }

    /// A number of the type of this name.
    pub fn number_type(&self, name: &str) -> Option<Number> {
        let words: Vec<&str> =
            name.split([' ', '&']).filter(|word| !["", "const", "constexpr"].contains(word)).collect();
        let has = |word: &str| words.iter().any(|own| own.trim_start_matches("std::") == word);
        let integer = |bytes: u8| Some(Number::integer(0, bytes, !has("unsigned")));
        match () {
            () if name.contains('*') => None,
            () if has("double") || has("float") => Some(Number::real(0.0, has("float"))),
            () if has("bool") => Some(Number::Logical(false)),
            () if has("size_t") => Some(Number::size(0)),
            () if has("long") || has("ptrdiff_t") => integer(8),
            () if has("short") => integer(2),
            () if has("char") => integer(1),
            () if has("int") || has("unsigned") => integer(4),
            () => Some(Encoding::of(&self.frame.type_named(words.last()?, self.function()?)?)?.decode(&[0; 32])),
        }
    }

    fn member(&self, owner: Value, name: &str) -> Outcome<Value> {
        let Value::Object(mut owner) = owner else { return Err(Problem::Unsupported) };
        // As in gdb, a point will do for an arrow.
        if let Some(Ok(Value::Pointer(address, kind))) = self.frame.pointer(&owner) {
            owner = self.frame.object(Home::Memory(address), kind)?;
        }
        let of_elements = || self.frame.member(&self.frame.elements(&owner)?.ok()?, name);
        match self.frame.member(&owner, name).or_else(of_elements) {
            Some(member) => member.map(Value::Object),
            None if self.frame.is_fortran && ["re", "im"].contains(&name) => {
                self.frame.intrinsic(if name == "re" { "real" } else { "aimag" }, vec![Ok(Value::Object(owner))])
            }
            None if self.frame.is_fortran && is_record(&owner.kind) => {
                refuse(format!("There is no member named {name}"))
            }
            None => Err(Problem::Unsupported),
        }
    }

    fn as_pointer(&self, value: &Value) -> Option<Outcome<Value>> {
        match value {
            Value::Pointer(..) => Some(Ok(value.clone())),
            Value::Object(array) if array.axes.len() == 1 && array.across.is_empty() && !self.frame.is_fortran => {
                Some(array.address().map(|address| Value::Pointer(address, array.kind.clone())))
            }
            Value::Object(object) => self.frame.pointer(object),
            _ => None,
        }
    }

    fn advanced(&self, pointer: &Value, count: i64) -> Outcome<(u64, Entry)> {
        let Value::Pointer(address, kind) = self.as_pointer(pointer).supported()?? else {
            return Err(Problem::Unsupported);
        };
        let kind = self.frame.complete(kind);
        let size = if count == 0 { 0 } else { size_of(&kind).supported()? };
        Ok((address.wrapping_add_signed(count.wrapping_mul(size)), kind))
    }

    fn pointed_at(&self, pointer: &Value, subscript: i64) -> Outcome<Value> {
        let (address, kind) = self.advanced(pointer, subscript)?;
        self.frame.object(Home::Memory(address), kind).map(Value::Object)
    }

    fn indexed(&self, owner: Value, subscript: Value) -> Outcome<Value> {
        match &owner {
            Value::Object(array) if !array.axes.is_empty() => {
                self.frame.element(array.clone(), self.frame.integer(&subscript)?).map(Value::Object)
            }
            Value::Object(each) if each.is_array() && standard_template(&each.kind) == Some("array") => {
                self.indexed(Value::Object(self.frame.inner(each, "_M_elems")?), subscript)
            }
            Value::Object(each) if each.is_array() && (is_pointer(&each.kind) && !each.across.is_empty()) => {
                refuse(OUTSIDE)
            }
            Value::Object(each) if each.is_array() => {
                self.frame.element(each.clone(), self.frame.integer(&subscript)?).map(Value::Object)
            }
            Value::Object(object) if is_record(&object.kind) && self.as_pointer(&owner).is_none() => {
                self.method(object, "operator[]", &[subscript])
            }
            _ => self.pointed_at(&owner, self.frame.integer(&subscript)?),
        }
    }

    /// In `cells[0]@n.t`, the member may be that of the elements.
    fn repeated(&self, first: &Value, count: &Node) -> Outcome<Value> {
        match (self.integer(count), &count.form, first) {
            (Ok(count @ 1..), _, Value::Object(first)) => {
                let stride = first
                    .axes
                    .first()
                    .map_or(size_of(&first.kind), |axis| axis.stride.checked_mul(axis.count?.cast_signed()));
                let axes = [&[Axis::from_zero(count.cast_unsigned(), stride.supported()?)], &first.axes[..]].concat();
                Ok(Value::Object(Object { axes, ..first.clone() }))
            }
            (Ok(..=0), ..) => refuse("the length after @ must be at least 1"),
            (Err(_), Form::Member(count, name), _) => self.member(self.repeated(first, count)?, name),
            (Err(_), Form::Index(count, subscript), _) => {
                self.indexed(self.repeated(first, count)?, self.value(subscript)?)
            }
            (count, ..) => count.and(Err(Problem::Unsupported)),
        }
    }

    fn binary(&self, operator: &str, left: &Value, right: &Value) -> Outcome<Value> {
        if comparison_holds(operator, None).is_some() {
            return Ok(Value::Number(Number::Logical(
                comparison_holds(operator, self.frame.order(left, right)?).supported()?,
            )));
        }
        let sign = if operator == "-" { -1 } else { 1 };
        match (self.as_pointer(left).is_some(), self.as_pointer(right).is_some(), operator) {
            (false, false, _) => {
                self.frame.number(left)?.binary(operator, self.frame.number(right)?).map(Value::Number)
            }
            (true, false, "+" | "-") => self
                .advanced(left, self.frame.integer(right)?.wrapping_mul(sign))
                .map(|(address, kind)| Value::Pointer(address, kind)),
            (true, true, "-") => {
                let ((end, kind), (start, _)) = (self.advanced(left, 0)?, self.advanced(right, 0)?);
                Ok(Value::Number(Number::whole(
                    end.wrapping_sub(start).cast_signed() / size_of(&kind).supported()?.max(1),
                )))
            }
            _ => Err(Problem::Unsupported),
        }
    }

    fn fortran_call(&self, callee: &Node, arguments: &[Node]) -> Outcome<Value> {
        let mut object = match (self.value(callee), &callee.form) {
            (Ok(Value::Object(object)), _) if !object.axes.is_empty() || object.length.is_some() => object,
            // A variable that is no array does not hide `size` from the user.
            (Ok(_) | Err(Problem::Undeclared(_)), Form::Name(name)) if REDUCTIONS.contains(&&**name) => {
                return self.frame.reduction(name, arguments, &|node| self.value(node));
            }
            (Ok(_) | Err(Problem::Undeclared(_)), Form::Name(name)) => {
                return self.frame.intrinsic(name, arguments.iter().map(|argument| self.value(argument)).collect());
            }
            (value, _) => return value.and(Err(Problem::Unsupported)),
        };
        let is_substring = object.axes.is_empty();
        let axes = if is_substring {
            vec![Axis { first: 1, step: 1, count: object.length, stride: 1 }]
        } else {
            std::mem::take(&mut object.axes)
        };
        if axes.len() != arguments.len() {
            return refuse(format!("the array needs {} subscripts, not {}", axes.len(), arguments.len()));
        }
        for (axis, argument) in axes.iter().zip(arguments) {
            let (first, kept) = self.selected(axis, argument)?;
            object = object.shifted(axis.offset(first))?;
            object.axes.extend(kept);
        }
        if is_substring {
            object.length = object.axes.pop().map_or(Some(1), |kept| kept.count);
        }
        Ok(Value::Object(object))
    }

    /// The first subscript that `argument` picks, and for a section all of them.
    fn selected(&self, axis: &Axis, argument: &Node) -> Outcome<(i64, Option<Axis>)> {
        let Form::Triplet(parts) = &argument.form else {
            let subscript = self.integer(argument)?;
            return axis.check(subscript, true).map(|()| (subscript, None));
        };
        let part = |position: usize| parts[position].as_deref().map(|part| self.integer(part)).transpose();
        let (first, step) = (part(0)?.unwrap_or(axis.first), part(2)?.unwrap_or(1));
        let Some(last) = part(1)?.or(axis.last()) else {
            return refuse("the array's last extent is unknown; give the section's end");
        };
        let Some(count) = last.saturating_sub(first).saturating_add(step).checked_div(step) else {
            return refuse("a section's stride cannot be 0");
        };
        let section =
            Axis { first, step, count: Some(count.max(0).cast_unsigned()), stride: axis.stride.wrapping_mul(step) };
        if count > 0 {
            axis.check(first, true).and(axis.check(section.last().supported()?, true))?;
        }
        Ok((first, Some(section)))
    }

    fn call(&self, callee: &Node, arguments: &[Node]) -> Outcome<Value> {
        let arguments = arguments.iter().map(|argument| self.value(argument)).collect::<Outcome<Vec<Value>>>()?;
        let on = |owner: Value, name: &str| match owner {
            Value::Object(object) if is_record(&object.kind) && !object.is_array() => {
                self.method(&object, name, &arguments)
            }
            _ => Err(Problem::Unsupported),
        };
        match (self.value(callee), &callee.form, &arguments[..]) {
            (Ok(object), ..) => on(object, "operator()"),
            (_, Form::Member(owner, name), _) => on(self.value(owner)?, name),
            (_, Form::Name(name), _)
                if let Some(this) = self.this().filter(|this| !self.overloads(this, name).is_empty()) =>
            {
                self.method(&this, name, &arguments)
            }
            (_, Form::Name(name), [only]) if let Some(model) = self.number_type(name) => {
                Ok(Value::Number(self.frame.number(only)?.converted(model)))
            }
            (_, Form::Name(name), _) => self.frame.intrinsic(name, arguments.into_iter().map(Ok).collect()),
            (Err(problem), ..) => Err(problem),
        }
    }

    /// The member functions of this name, each with its class and the offset of that in the object.
    fn overloads(&self, object: &Object, name: &str) -> Vec<(Entry, Entry, i64)> {
        let in_class = |(class, offset): (Entry, i64)| {
            let functions = class.named(name).into_iter().filter(|entry| entry.tag() == gimli::DW_TAG_subprogram);
            Some(functions.map(|function| (function, class.clone(), offset)).collect::<Vec<_>>())
                .filter(|all| !all.is_empty())
        };
        self.frame.classes_of(&object.kind).into_iter().find_map(in_class).unwrap_or_default()
    }

    fn method(&self, object: &Object, name: &str, arguments: &[Value]) -> Outcome<Value> {
        let (frame, overloads) = (self.frame, self.overloads(object, name));
        let is_standard = |class: &Entry| owner_names(class).first() == Some(&Some("std"));
        if overloads.first().is_none_or(|(_, class, _)| is_standard(class)) {
            let (class, offset) =
                frame.classes_of(&object.kind).into_iter().find(|(class, _)| is_standard(class)).supported()?;
            return frame.standard_method(&Object { kind: class, ..object.clone().shifted(offset)? }, name, arguments);
        }
        let number_of = |kind: &Option<Entry>| {
            kind.as_ref()
                .filter(|kind| !is_pointer(kind))
                .and_then(Encoding::of)
                .map(|encoding| encoding.decode(&[0; 32]))
        };
        let misfits = |function: &Entry| {
            let is_whole = |number: Number| number.as_integer().is_some();
            let fits = |(kind, argument): &(Option<Entry>, &Value)| {
                number_of(kind).map(is_whole) == frame.number(argument).ok().map(is_whole)
            };
            parameter_types(function).into_iter().zip(arguments).filter(|pair| !fits(pair)).count()
        };
        let fitting = overloads.into_iter().filter(|(function, ..)| parameter_types(function).len() == arguments.len());
        let (function, class, offset) = fitting.min_by_key(|(function, ..)| misfits(function)).supported()?;
        let depth = self.call.as_ref().map_or(0, |call| call.depth + 1);
        let is_virtual = function.has(gimli::DW_AT_virtuality);
        let accessor = frame
            .accessor(&class, &function)
            .filter(|_| !is_virtual && depth < DEEPEST_CALL)
            .ok_or_else(|| Problem::Refused(NO_CALLS.to_owned()))?;
        let typed = |value: Value, model: Option<Number>| match model {
            Some(model) => Ok(Value::Number(frame.number(&value)?.converted(model))),
            _ => Ok(value),
        };
        let passed = parameter_types(&function)
            .into_iter()
            .zip(arguments)
            .map(|(kind, argument)| typed(argument.clone(), number_of(&kind)));
        let locals = accessor.parameters.into_iter().zip(passed.collect::<Outcome<Vec<Value>>>()?).collect();
        let (this, result_type) = (Object { kind: class, ..object.clone().shifted(offset)? }, function.kind());
        let mut inner = Self { call: Some(Call { function, this, locals, depth }), ..self.clone() };
        match inner.run(&accessor.body, name)?.supported()? {
            Value::Object(object) if Some(&object.kind) == result_type.as_ref() => Ok(Value::Object(object)),
            result => typed(result, number_of(&result_type)),
        }
    }

    /// What the statements of the accessor `name` return, if they do.
    fn run(&mut self, statements: &[Statement], name: &str) -> Outcome<Option<Value>> {
        for statement in statements {
            match statement {
                Statement::Return(result) => return self.value(result).map(Some),
                Statement::Assert(condition) if self.number(condition).is_ok_and(|holds| !holds.is_true()) => {
                    return refuse(format!("an assertion in {name} fails"));
                }
                Statement::Assert(_) => {}
                Statement::Throw => return refuse(format!("{name} would throw an exception")),
                Statement::Let(name, kind, value) => {
                    let value = match self.number_type(kind).filter(|_| !kind.contains('&')) {
                        Some(model) => Value::Number(self.number(value)?.converted(model)),
                        None => self.value(value)?,
                    };
                    self.call.as_mut().supported()?.locals.push((name.clone(), value));
                }
                Statement::If(condition, then, otherwise) => {
                    let branch = if self.number(condition)?.is_true() { then } else { otherwise };
                    if let Some(result) = self.clone().run(branch, name)? {
                        return Ok(Some(result));
                    }
                }
            }
        }
        Ok(None)
    }
}
