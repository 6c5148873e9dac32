//! A breakpoint's condition as integer operations on registers and memory, for a rank to test by itself.
//!
//! Floating-point numbers are compared by their bits, so that the test can raise no exception.

use gimli::Operation;

use super::encoding::{Encoding, Float, NumberForm};
use super::frame::StackFrame;
use super::interpreter::Interpreter;
use super::number::{Number, comparison_holds};
use super::syntax::{Form, Node};
use super::types::{fields, is_pointer, offset_of, size_of, standard_template};
use crate::symbols::{Entry, Expression, constant, frame_address};
use crate::target::Registers;

/// A signed number of 64 bits.
#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    Constant(i64),
    /// By DWARF's number.
    Register(u16),
    /// With its sign. An address that comes from the program's data may be bad.
    Load {
        address: Box<Term>,
        size: u8,
        may_be_bad: bool,
    },
    /// One of C's, or `unsigned /` or `unsigned %`. A divisor is a positive constant.
    Binary(&'static str, Box<Term>, Box<Term>),
    /// The second term, in which `Held` stands for the first.
    Holding(Box<Term>, Box<Term>),
    /// The term that is held so many `Holding` further out.
    Held(usize),
}

impl Term {
    fn with(self, operator: &'static str, other: Self) -> Self {
        match (operator, self, other) {
            ("+", Self::Constant(a), Self::Constant(b)) => Self::Constant(a.wrapping_add(b)),
            ("*", Self::Constant(a), Self::Constant(b)) => Self::Constant(a.wrapping_mul(b)),
            ("+", only, Self::Constant(0)) => only,
            (_, left, right) => Self::Binary(operator, left.into(), right.into()),
        }
    }

    fn and(self, operator: &'static str, number: i64) -> Self {
        self.with(operator, Self::Constant(number))
    }

    /// As an integer of this type has it.
    fn wrapped(self, bytes: u8, is_signed: bool) -> Self {
        let spare = 64 - 8 * i64::from(bytes);
        match (spare, is_signed) {
            (0, _) => self,
            (_, true) => self.and("<<", spare).and(">>", spare),
            (_, false) => self.and("&", (1 << (64 - spare)) - 1),
        }
    }
}

/// Something that has a type.
#[derive(Clone)]
struct Place {
    /// Its address, or its value if it lies in no memory.
    term: Term,
    is_address: bool,
    /// Whether an address that is made from registers alone is sure to be good.
    is_in_frame: bool,
    kind: Entry,
    /// Of a C array.
    indexed: usize,
}

/// A term, and a number of its type. The term of a real holds its bits.
type Typed = (Term, Number);

impl Interpreter<'_> {
    /// Not 0 where `node` holds at this frame's instruction. `None` if it is more than a term can say.
    pub fn condition_term(&self, node: &Node) -> Option<Term> {
        let (term, model) = self.typed(node)?;
        model.as_integer().map(|_| term.and("!=", 0))
    }

    fn typed(&self, node: &Node) -> Option<Typed> {
        let logical = |term: Term| Some((term, Number::Logical(false)));
        if let Some(number) = self.constant(node) {
            let bits = number.as_integer().map_or(number.parts().0.to_bits().cast_signed(), |whole| whole as i64);
            return Some((Term::Constant(bits), number)).filter(|_| !matches!(number, Number::Complex { .. }));
        }
        match &node.form {
            Form::Unary("!", operand) => logical(self.condition_term(operand)?.and("==", 0)),
            Form::Binary(operator @ ("&&" | "||"), left, right) => {
                logical(self.condition_term(left)?.with(operator, self.condition_term(right)?))
            }
            Form::Binary(operator, left, right) if comparison_holds(operator, None).is_some() => {
                logical(compared(operator, self.typed(left)?, self.typed(right)?)?)
            }
            Form::Binary(operator, left, right) => combined(operator, self.typed(left)?, self.typed(right)?),
            Form::Call(callee, arguments) if let (Form::Name(name), None) = (&callee.form, self.place(callee)) => {
                match (name.trim_start_matches("std::"), &arguments[..]) {
                    ("mod", [left, right]) if self.frame.is_fortran => {
                        combined("%", self.typed(left)?, self.typed(right)?)
                    }
                    ("isnan" | "ieee_is_nan", [only]) => logical(is_number(&self.typed(only)?)?.and("==", 0)),
                    ("abs" | "fabs", [only]) => self.typed(only).and_then(|real| Some((magnitude(&real)?, real.1))),
                    _ => None,
                }
            }
            _ => {
                let place = self.place(node)?;
                let encoding = Encoding::of(&place.kind).filter(|encoding| [1, 2, 4, 8].contains(&encoding.size))?;
                let (term, size) = (value_of(place, encoding.size), encoding.size as u8);
                let term = match encoding.form {
                    NumberForm::Signed | NumberForm::Real(Float::Single | Float::Double) => term,
                    NumberForm::Unsigned => term.wrapped(size, false),
                    NumberForm::Logical => term.and("&", 0xff).and("!=", 0),
                    _ => return None,
                };
                Some((term, encoding.decode(&[0; 8])))
            }
        }
    }

    /// The value of literals, enumerators and parameters.
    fn constant(&self, node: &Node) -> Option<Number> {
        fn is_constant(interpreter: &Interpreter<'_>, node: &Node) -> bool {
            match &node.form {
                Form::Name(name) => interpreter
                    .declaration(name)
                    .is_some_and(|(_, entry)| entry.attribute(gimli::DW_AT_const_value).is_some()),
                _ => node.operands().into_iter().all(|operand| is_constant(interpreter, operand)),
            }
        }
        is_constant(self, node).then(|| self.number(node).ok())?
    }

    /// `None` for a member of `this` too.
    fn declaration(&self, name: &str) -> Option<(StackFrame<'_>, Entry)> {
        let frame = self.frame;
        let global =
            || frame.global(name, frame.own_scopes().last()?, true).filter(|_| self.member_of_this(name).is_none());
        let found =
            if frame.is_fortran { frame.fortran_variable(name).ok() } else { frame.local(name).or_else(global) }?;
        Some((found.frame, found.entry))
    }

    fn member_of_this(&self, name: &str) -> Option<Place> {
        let this = self.frame.local("this")?;
        self.member_of(self.pointed_at_by(self.place_of(&this.frame, &this.entry)?, Term::Constant(0))?, name)
    }

    fn place(&self, node: &Node) -> Option<Place> {
        let integer =
            |node: &Node| self.typed(node).filter(|(_, model)| model.as_integer().is_some()).map(|(term, _)| term);
        match &node.form {
            Form::Name(name) => self
                .declaration(name)
                .map_or_else(|| self.member_of_this(name), |(frame, entry)| self.place_of(&frame, &entry)),
            Form::Member(owner, name) => self.member_of(self.place(owner)?, name),
            Form::Unary("*", pointer) => self.pointed_at_by(self.place(pointer)?, Term::Constant(0)),
            Form::Index(array, subscript) => self.pointed_at_by(self.place(array)?, integer(subscript)?),
            Form::Call(array, subscripts) if self.frame.is_fortran => {
                self.fortran_element(self.place(array)?, subscripts.iter().map(integer).collect::<Option<_>>()?)
            }
            _ => None,
        }
    }

    fn place_of(&self, frame: &StackFrame<'_>, variable: &Entry) -> Option<Place> {
        let (term, is_address) = match frame.variable_address(variable) {
            Some(address) => (Term::Constant(address.cast_signed()), true),
            // The variables of a host procedure lie in another frame.
            None if frame.scopes.first() != self.frame.scopes.first() => return None,
            None => self.located(
                variable,
                frame.locator().expression_here(variable, variable.attribute(gimli::DW_AT_location)?)?,
                None,
            )?,
        };
        let is_in_frame = is_in_frame(&term, self.frame.symbols.target.arch().stack_pointer, self.frame_base());
        self.followed(Place { term, is_address, is_in_frame, kind: variable.kind()?, indexed: 0 })
    }

    fn followed(&self, mut place: Place) -> Option<Place> {
        for _ in 0..4 {
            place.kind = self.frame.complete(place.kind);
            let kind = place.kind.clone();
            if kind.name().is_some_and(|name| name.starts_with("__class_")) {
                place.kind = fields(&kind).next()?.kind()?;
            } else if kind.tag() == gimli::DW_TAG_reference_type || (self.frame.is_fortran && is_pointer(&kind)) {
                place = Place {
                    term: value_of(place, 8),
                    is_address: true,
                    is_in_frame: false,
                    kind: kind.kind()?,
                    indexed: 0,
                };
            }
        }
        Some(place)
    }

    fn member_of(&self, owner: Place, name: &str) -> Option<Place> {
        let in_class = |(class, start): (Entry, i64)| Some((class.named(name).into_iter().next()?, start));
        let (field, start) = self.frame.classes_of(&owner.kind).into_iter().find_map(in_class)?;
        let is_plain = field.tag() == gimli::DW_TAG_member
            && !field.has(gimli::DW_AT_bit_size)
            && !field.has(gimli::DW_AT_declaration);
        let term = owner.term.clone().and("+", start + offset_of(&field).filter(|_| is_plain && owner.is_address)?);
        self.followed(Place { term, kind: field.kind()?, ..owner })
    }

    fn pointed_at_by(&self, place: Place, subscript: Term) -> Option<Place> {
        let at = |start: Term, kind: Entry, size: i64, indexed: usize| {
            self.followed(Place {
                term: start.with("+", subscript.clone().and("*", size)),
                is_address: true,
                is_in_frame: false,
                kind,
                indexed,
            })
        };
        let inner = |path: &[&str]| path.iter().try_fold(place.clone(), |place, name| self.member_of(place, name));
        match (place.kind.tag(), standard_template(&place.kind)) {
            (_, Some("vector")) => self.pointed_at_by(inner(&["_M_impl", "_M_start"])?, subscript),
            (_, Some("array")) => self.pointed_at_by(inner(&["_M_elems"])?, subscript),
            (gimli::DW_TAG_pointer_type, _) => {
                let kind = self.frame.complete(place.kind.kind()?);
                at(value_of(place, 8), kind.clone(), size_of(&kind)?, 0)
            }
            (gimli::DW_TAG_array_type, _) if place.is_address && !self.frame.is_fortran => {
                let (axes, element, indexed) = (place.kind.children(), place.kind.kind()?, place.indexed + 1);
                let extent = |axis: &Entry| {
                    axis.number(gimli::DW_AT_count).or_else(|| Some(axis.number(gimli::DW_AT_upper_bound)? + 1))
                };
                let size = axes
                    .get(indexed..)?
                    .iter()
                    .try_fold(size_of(&element)?, |size, axis| size.checked_mul(extent(axis)? as i64))?;
                if indexed < axes.len() {
                    at(place.term, place.kind, size, indexed)
                } else {
                    at(place.term, element, size, 0)
                }
            }
            _ => None,
        }
    }

    fn fortran_element(&self, array: Place, subscripts: Vec<Term>) -> Option<Place> {
        let (axes, element) = (array.kind.children(), array.kind.kind()?);
        let measure =
            |entry: &Entry, name: gimli::DwAt, default: Option<Term>| match (entry.own(name), entry.target(name)) {
                (None, _) => default,
                (_, Some(variable)) => {
                    Some(value_of(self.place_of(self.frame, &variable)?, size_of(&variable.kind()?)? as usize))
                }
                (Some(given), _) => match given.exprloc_value() {
                    Some(expression) => Some(self.located(entry, expression, Some(&array.term))?.0),
                    None => constant(&given).map(Term::Constant),
                },
            };
        let is_array =
            array.kind.tag() == gimli::DW_TAG_array_type && array.is_address && axes.len() == subscripts.len();
        let mut term =
            measure(&array.kind, gimli::DW_AT_data_location, Some(array.term.clone())).filter(|_| is_array)?;
        let mut dense = size_of(&element).map(Term::Constant);
        for (axis, subscript) in axes.iter().zip(subscripts) {
            let (first, stride) = (
                measure(axis, gimli::DW_AT_lower_bound, Some(Term::Constant(1)))?,
                measure(axis, gimli::DW_AT_byte_stride, dense)?,
            );
            term = term.with("+", subscript.with("-", first.clone()).with("*", stride.clone()));
            let up_to = measure(axis, gimli::DW_AT_upper_bound, None).map(|last| last.with("-", first).and("+", 1));
            dense = measure(axis, gimli::DW_AT_count, up_to).map(|count| count.with("*", stride));
        }
        self.followed(Place { term, is_address: true, is_in_frame: false, kind: element, indexed: 0 })
    }

    /// What a location expression gives, and whether that is an address.
    fn located(&self, owner: &Entry, expression: Expression, object: Option<&Term>) -> Option<(Term, bool)> {
        let (mut operations, mut stack, bias) =
            (expression.operations(owner.unit().encoding()), Vec::<Term>::new(), self.frame.locator().bias);
        let register = |register: gimli::Register| Some(Term::Register(register.0)).filter(|_| register.0 < 16);
        let mut is_address = true;
        while let Some(operation) = operations.next().ok()? {
            let mut binary =
                |operator: &'static str| stack.pop().zip(stack.pop()).map(|(right, left)| left.with(operator, right));
            let term = match operation {
                Operation::Plus => binary("+")?,
                Operation::Minus => binary("-")?,
                Operation::Mul => binary("*")?,
                Operation::Address { address } => Term::Constant(address.wrapping_add(bias).cast_signed()),
                Operation::UnsignedConstant { value } => Term::Constant(value.cast_signed()),
                Operation::SignedConstant { value } => Term::Constant(value),
                Operation::PlusConstant { value } => stack.pop()?.and("+", value.cast_signed()),
                Operation::Deref { size: 8, space: false, .. } => checked(stack.pop()?, self),
                Operation::RegisterOffset { register: number, offset, .. } => register(number)?.and("+", offset),
                Operation::FrameOffset { offset } => self.frame_base()?.and("+", offset),
                Operation::PushObjectAddress => object?.clone(),
                Operation::Register { register: number } => {
                    is_address = false;
                    register(number)?
                }
                Operation::StackValue => {
                    is_address = false;
                    continue;
                }
                _ => return None,
            };
            stack.push(term);
        }
        Some((stack.pop()?, is_address))
    }

    fn frame_base(&self) -> Option<Term> {
        let function = self.frame.scopes.iter().find(|scope| scope.tag() == gimli::DW_TAG_subprogram)?;
        match *function.own(gimli::DW_AT_frame_base)?.exprloc_value()?.0.slice() {
            [only] if only == gimli::DW_OP_call_frame_cfa.0 => {
                // Each register holds its own number, far up, so the result tells which one it came from.
                let mut marked = Registers::default();
                (0..16).for_each(|number| marked.set(number, Some(u64::from(number + 1) << 56)));
                let address = frame_address(self.frame.symbols, self.frame.address, &marked)?;
                Some(
                    Term::Register(((address >> 56) as u16).checked_sub(1)?)
                        .and("+", (address << 8 >> 8).cast_signed()),
                )
            }
            [only] => Some(Term::Register(only.checked_sub(gimli::DW_OP_reg0.0).filter(|&number| number < 16)?.into())),
            _ => None,
        }
    }
}

/// The word at `address`.
fn checked(address: Term, interpreter: &Interpreter<'_>) -> Term {
    let is_good =
        is_in_frame(&address, interpreter.frame.symbols.target.arch().stack_pointer, interpreter.frame_base());
    Term::Load { address: address.into(), size: 8, may_be_bad: !is_good }
}

/// A static address, or one at a fixed distance from the stack pointer or the frame's base.
fn is_in_frame(address: &Term, stack_pointer: u16, base: Option<Term>) -> bool {
    match address {
        _ if Some(address) == base.as_ref() => true,
        Term::Constant(_) => true,
        Term::Register(number) => *number == stack_pointer,
        Term::Binary("+", start, offset) => {
            matches!(**offset, Term::Constant(_)) && is_in_frame(start, stack_pointer, base)
        }
        _ => false,
    }
}

fn value_of(place: Place, size: usize) -> Term {
    match place.is_address {
        true => Term::Load { address: place.term.into(), size: size as u8, may_be_bad: !place.is_in_frame },
        false => place.term.wrapped(size as u8, true),
    }
}

fn combined(operator: &'static str, (left, a): Typed, (right, b): Typed) -> Option<Typed> {
    let common @ Number::Integer { bytes, is_signed, .. } = a.common_type(b) else { return None };
    let is_safe_division = matches!(right, Term::Constant(1..));
    let is_known =
        ["+", "-", "*", "&", "|", "^"].contains(&operator) || (["/", "%"].contains(&operator) && is_safe_division);
    let operator = if operator == "/" && !is_signed {
        "unsigned /"
    } else if operator == "%" && !is_signed {
        "unsigned %"
    } else {
        operator
    };
    is_known.then(|| (left.wrapped(bytes, is_signed).with(operator, right).wrapped(bytes, is_signed), common))
}

/// The bits of a real without its sign.
fn magnitude((bits, model): &Typed) -> Option<Term> {
    let Number::Real { is_single, .. } = *model else { return None };
    Some(bits.clone().and("&", if is_single { i32::MAX.into() } else { i64::MAX }))
}

fn is_number(real: &Typed) -> Option<Term> {
    Some(magnitude(real)?.and(
        "<=",
        if real.1.is_double() { f64::INFINITY.to_bits().cast_signed() } else { f32::INFINITY.to_bits().into() },
    ))
}

fn compared(operator: &'static str, left: Typed, right: Typed) -> Option<Term> {
    if let Number::Integer { bytes, is_signed, .. } = left.1.common_type(right.1) {
        let key = |term: Term| if is_signed { term } else { term.wrapped(bytes, false).and("^", i64::MIN) };
        return Some(key(left.0).with(operator, key(right.0)));
    }
    let held = |side: &Typed, level: usize| {
        if let Term::Constant(_) = side.0 { side.clone() } else { (Term::Held(level), side.1) }
    };
    let holds = reals_compared(operator, held(&left, 1), held(&right, 0))?;
    Some(Term::Holding(left.0.into(), Term::Holding(right.0.into(), holds.into()).into()))
}

fn reals_compared(operator: &'static str, left: Typed, right: Typed) -> Option<Term> {
    let is_constant = |(term, _): &&Typed| matches!(term, Term::Constant(_));
    let variables: Vec<&Typed> = [&left, &right].into_iter().filter(|side| !is_constant(side)).collect();
    let is_double = variables.first()?.1.is_double();
    // Reals in the order of their keys. A single's is doubled, to leave room for the doubles between it and the next.
    let key = |side: &Typed| match side.1.parts().0 {
        value if is_constant(&side) && value.is_nan() => None,
        value if is_constant(&side) && is_double => {
            Some(Term::Constant(value.abs().to_bits().cast_signed() * value.signum() as i64))
        }
        value if is_constant(&side) => {
            let near = value as f32;
            Some(Term::Constant(
                2 * i64::from(near.abs().to_bits()) * value.signum() as i64 + value.partial_cmp(&near.into())? as i64,
            ))
        }
        _ => {
            let sign = side.0.clone().and(">>", 63).and("|", 1);
            Some(
                magnitude(side)
                    .filter(|_| side.1.is_double() == is_double)?
                    .with("*", sign)
                    .and("*", if is_double { 1 } else { 2 }),
            )
        }
    };
    let opposite = if operator == "!=" { "==" } else { operator };
    let holds = variables
        .iter()
        .try_fold(key(&left)?.with(opposite, key(&right)?), |holds, side| Some(holds.with("&&", is_number(side)?)))?;
    Some(if operator == "!=" { holds.and("==", 0) } else { holds })
}
