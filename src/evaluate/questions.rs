//! What the user may ask of an expression's text.

use itertools::Itertools;

use super::containers::LONGEST_TEXT;
use super::fortran_parts::Part;
use super::frame::StackFrame;
use super::interpreter::Interpreter;
use super::layout::Layout;
use super::printing::{Printer, components};
use super::problem::{Outcome, Problem, Supported, refuse};
use super::syntax::{self, Form, Node};
use super::types::{fields, is_record, standard_template};
use super::value::{Axis, Object, Value};
use crate::model::Plane;
use crate::symbols::tokens::{Language, Token, tokens};
use crate::symbols::{Entry, FortranModules, UnitKind};

pub fn parse(text: &str, is_fortran: bool) -> Outcome<Node> {
    syntax::parse(&tokens(text, if is_fortran { Language::Fortran } else { Language::C }).code, is_fortran).supported()
}

/// Two dimensions of an array.
pub struct Slice {
    pub layout: Layout,
    /// One or two.
    pub axes: Vec<Axis>,
    /// For each further dimension.
    pub planes: Vec<Plane>,
}

impl Interpreter<'_> {
    pub fn of_text(&self, text: &str) -> Outcome<Value> {
        self.value(&parse(text, self.frame.is_fortran)?)
    }

    fn object(&self, text: &str) -> Outcome<Object> {
        if let Value::Object(object) = self.of_text(text)? { Ok(object) } else { Err(Problem::Unsupported) }
    }

    /// The elements of `p[5]@3` keep the subscripts 5 to 7.
    fn numbers(&self, text: &str) -> Outcome<Object> {
        let (node, mut object) =
            (parse(text, self.frame.is_fortran)?, self.object(text)?.flattened(self.frame.is_fortran));
        let repeats = std::iter::successors(Some(&node), |node| {
            if let Form::Binary("@", first, _) = &node.form { Some(first) } else { None }
        });
        if let Some((count @ 1.., Node { form: Form::Index(_, subscript), .. })) = repeats.enumerate().last() {
            object.axes[count - 1].first = self.frame.integer(&self.value(subscript)?)?;
        }
        Ok(object)
    }

    /// The value of a call's argument. A handle of `mpi_f08` counts as its number.
    pub fn argument(&self, tokens: &[Token]) -> Option<i64> {
        let (frame, value) = (self.frame, self.value(&syntax::parse(tokens, self.frame.is_fortran)?).ok()?);
        let Value::Object(object) = &value else { return frame.integer(&value).ok() };
        frame.integer(&frame.member(object, "mpi_val").map_or(Ok(value), |handle| handle.map(Value::Object)).ok()?).ok()
    }

    pub fn printed(&self, text: &str, format: Option<char>) -> Outcome<String> {
        Printer::new(self.frame, format).print(self.of_text(text))
    }

    /// Whether the C++ expression calls an operator or a function. libstdc++'s own helpers for gdb get `deque` wrong.
    pub fn has_calls(&self, text: &str) -> bool {
        let is_class = |node: &Node| matches!(self.value(node), Ok(Value::Object(object)) if is_record(&object.kind) && !object.is_array());
        let is_call =
            |form: &Form| matches!(form, Form::Call(..)) || matches!(form, Form::Index(owner, _) if is_class(owner));
        let code = tokens(text, Language::C).code;
        code.split(|token| token.is("="))
            .filter_map(|side| syntax::parse(side, false).or_else(|| syntax::parse(side.split_last()?.1, false)))
            .any(|node| node.has(&is_call))
    }

    /// For an assignment to a Fortran string: that string, its address, and its new bytes.
    pub fn string_assignment(&self, text: &str) -> Outcome<(String, u64, Vec<u8>)> {
        let (left, right) = text.split_once('=').filter(|(_, right)| !right.starts_with('=')).supported()?;
        let object = self.object(left).map_err(|_| Problem::Unsupported)?;
        if object.is_array() {
            return refuse(format!("{} is an array; set one element", left.trim()));
        }
        let (length, mut bytes) = (
            object.length.filter(|&length| length <= LONGEST_TEXT).supported()?,
            self.frame.text(&self.of_text(right)?).supported()??,
        );
        bytes.resize(length as usize, b' ');
        Ok((left.to_owned(), object.address()?, bytes))
    }

    pub fn holds(&self, condition: &str) -> Outcome<bool> {
        Ok(self.frame.number(&self.of_text(condition)?)?.is_true())
    }

    pub fn fortran_parts(&self, text: &str) -> Outcome<Vec<Part>> {
        self.frame.fortran_parts(&self.object(text)?, text)
    }

    pub fn fortran_type(&self, text: &str, is_opened: bool) -> Outcome<String> {
        self.frame.fortran_type(&self.object(text)?, is_opened)
    }

    /// What may follow the expression and a `.`, `->` or `%`.
    pub fn member_names(&self, text: &str) -> Outcome<Vec<String>> {
        let frame = self.frame;
        let kind = match self.of_text(text)? {
            Value::Object(object) => match frame.pointer(&object) {
                Some(Ok(Value::Pointer(_, kind))) => kind,
                _ => object.kind,
            },
            Value::Pointer(_, kind) => kind,
            _ => return Ok(Vec::new()),
        };
        let in_class = |(class, _): (Entry, i64)| {
            let is_readable =
                |function: &Entry| function.tag() == gimli::DW_TAG_subprogram && function.kind().is_some();
            let functions = class.children().into_iter().filter(is_readable).filter_map(|function| function.name());
            let functions =
                functions.filter(|name| !name.starts_with("operator") && !name.starts_with('_') && !name.contains('<'));
            let is_own = standard_template(&class).is_none() && !frame.is_fortran;
            let data = if is_own {
                fields(&class).filter_map(|field| field.name()).collect_vec()
            } else {
                components(&class).map(|(name, _)| name).collect()
            };
            data.into_iter()
                .filter(|name| !name.starts_with("_vptr"))
                .map(str::to_owned)
                .chain(functions.map(|name| format!("{name}(")))
                .collect_vec()
        };
        Ok(frame.classes_of(&frame.complete(kind)).into_iter().flat_map(in_class).unique().collect())
    }

    /// `Unsupported` for a single number.
    pub fn layout(&self, text: &str) -> Outcome<Layout> {
        self.frame.layout(self.numbers(text)?, text)
    }

    /// `positions` count from 0 along each dimension beyond two: the last ones in Fortran, the first in C.
    pub fn slice(&self, text: &str, positions: &[u64]) -> Outcome<Slice> {
        let (frame, mut planes) = (self.frame, Vec::new());
        let mut array = frame.as_array(self.numbers(text)?)?;
        let mut axes = frame.shape(&array);
        while axes.len() > 2 {
            let at = if frame.is_fortran { 2 } else { 0 };
            let Some(count) = axes[at].count.filter(|&count| count > 0) else {
                return refuse(format!("the length of {text} is 0 or unknown; give a slice"));
            };
            let position = positions.get(planes.len()).map_or(0, |&position| position.min(count - 1));
            planes.push(Plane { subscript: axes[at].subscript(position), position, count });
            let stride = array.axes.remove(at).stride;
            array = frame.as_array(array.shifted(stride.wrapping_mul(position.cast_signed()))?)?;
            axes = frame.shape(&array);
        }
        let layout = frame.layout(array, text)?;
        if layout.blocks.len() > 1 && !layout.blocks.iter().map(|block| block.count()).all_equal() {
            return refuse(format!("the rows of {text} differ in length; view one: {text}[0]"));
        }
        Ok(Slice { layout, axes, planes })
    }

    /// The first name in a condition that means nothing in this frame, as a problem.
    pub fn check_fortran_names(&self, node: &Node) -> Outcome<()> {
        match &node.form {
            Form::Name(name) if !name.starts_with('$') => self
                .frame
                .fortran_variable(name)
                .map(drop)
                .or_else(|problem| if problem == Problem::Unsupported { Ok(()) } else { Err(problem) }),
            // The callee may be an intrinsic.
            Form::Call(callee, arguments) if matches!(callee.form, Form::Name(_)) => {
                arguments.iter().try_for_each(|argument| self.check_fortran_names(argument))
            }
            _ => node.operands().into_iter().try_for_each(|operand| self.check_fortran_names(operand)),
        }
    }
}

impl StackFrame<'_> {
    /// The axes of an array, and those of the vectors in it, by the first of them.
    fn shape(&self, array: &Object) -> Vec<Axis> {
        let inner = |array: &Object| {
            let first = Object::new(array.home.clone(), array.kind.clone());
            self.as_array(first).ok().filter(|inner| inner.is_array() && array.count() > Some(0))
        };
        std::iter::successors(Some(array.clone()), inner).take(8).flat_map(|array| array.axes).collect()
    }

    /// The module variables in scope. Those that the procedure names come first.
    pub fn module_variable_names(&self) -> Vec<String> {
        let units = self.fortran_units(&FortranModules::of(self.symbols));
        let is_variable = |entry: &Entry| entry.tag() == gimli::DW_TAG_variable && !entry.has(gimli::DW_AT_const_value);
        let all =
            units.iter().flat_map(|unit| unit.variables.iter()).filter(|(_, variable)| is_variable(&variable.entry));
        let source = self.source();
        let named: std::collections::HashSet<&str> = source
            .iter()
            .flat_map(|source| {
                let own = source
                    .units
                    .iter()
                    .find(|unit| unit.kind == UnitKind::Procedure && unit.lines.contains(&self.line()));
                source
                    .code
                    .iter()
                    .filter(move |token| own.is_some_and(|own| own.lines.contains(&token.line)))
                    .map(|token| &*token.text)
            })
            .collect();
        all.map(|(name, _)| name.clone()).unique().sorted_by_key(|name| !named.contains(&**name)).collect()
    }
}
