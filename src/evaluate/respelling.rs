//! An expression rewritten for gdb: what gdb would refuse or mistake is replaced by its place or its value.

use super::encoding::{Encoding, Float, NumberForm};
use super::interpreter::Interpreter;
use super::number::Number;
use super::problem::{Outcome, Problem};
use super::syntax::{self, Form, Node};
use super::types::{is_pointer, is_record, qualified_name};
use super::value::{Object, Value};
use crate::symbols::Entry;
use crate::symbols::tokens::{Language, tokens};

/// gdb 12 to 14 take a variable of such a name for their intrinsic, and fail.
pub const GDB_KEYWORDS: &[&str] =
    &["rank", "size", "shape", "loc", "kind", "mod", "abs", "floor", "ceiling", "allocated", "single"];

#[derive(Default)]
pub struct Respelled {
    pub text: String,
    /// Assignments in C, to the variables of gdb's that `text` names.
    pub bindings: Vec<String>,
}

impl Interpreter<'_> {
    /// Each side of an assignment is rewritten by itself.
    pub fn respelled(&self, text: &str) -> Outcome<Respelled> {
        let code = tokens(text, if self.frame.is_fortran { Language::Fortran } else { Language::C }).code;
        let (mut result, mut changes) = (Respelled::default(), Vec::new());
        for side in code.split(|token| token.is("=")) {
            // The `+` of `+=`.
            let parsed = syntax::parse(side, self.frame.is_fortran)
                .or_else(|| syntax::parse(side.split_last()?.1, self.frame.is_fortran));
            if let Some(node) = parsed {
                self.collect_changes(&node, &mut changes, &mut result.bindings)?;
            }
        }
        result.text = text.to_owned();
        changes.into_iter().rev().for_each(|(span, new)| result.text.replace_range(span, &new));
        Ok(result)
    }

    fn collect_changes(
        &self,
        node: &Node,
        changes: &mut Vec<(std::ops::Range<usize>, String)>,
        bindings: &mut Vec<String>,
    ) -> Outcome<()> {
        let new = match (&node.form, self.frame.is_fortran) {
            (Form::Name(name), true) if !GDB_KEYWORDS.contains(&&**name) && !name.starts_with('$') => {
                match self.frame.fortran_variable(name) {
                    Ok(found) => found
                        .qualified
                        .filter(|qualified| !qualified.split("::").any(|part| GDB_KEYWORDS.contains(&part))),
                    Err(Problem::Unsupported) => None,
                    Err(problem) => return Err(problem),
                }
            }
            (Form::Name(_) | Form::Member(..) | Form::Call(..), true) => {
                self.value(node).ok().and_then(|value| self.for_fortran(value, bindings))
            }
            // The left side of an arrow.
            (Form::Unary("*", pointer), false) if pointer.span == node.span => match self.value(node) {
                Ok(Value::Object(object)) => {
                    object.address().ok().and_then(|address| for_c(&Value::Pointer(address, object.kind)))
                }
                _ => None,
            },
            (Form::Call(..) | Form::Index(..) | Form::Unary("*", _) | Form::Binary("==" | "!=", ..), false) => {
                self.value(node).ok().and_then(|value| for_c(&value))
            }
            _ => None,
        };
        if let Some(new) = new {
            changes.push((node.span.clone(), new));
            return Ok(());
        }
        // A callee that is no variable is a function.
        let is_function = |callee: &Node| matches!(&callee.form, Form::Name(name) if !self.frame.is_fortran || self.frame.fortran_variable(name).is_err());
        let skipped = usize::from(matches!(&node.form, Form::Call(callee, _) if is_function(callee)));
        node.operands()
            .into_iter()
            .skip(skipped)
            .try_for_each(|operand| self.collect_changes(operand, changes, bindings))
    }

    fn for_fortran(&self, value: Value, bindings: &mut Vec<String>) -> Option<String> {
        let Value::Object(object) = value else {
            return Some(format!("({})", literal(self.frame.number(&value).ok()?)?));
        };
        let kind = c_number_type(Encoding::of(&object.kind).filter(|_| !object.is_array())?)?;
        bindings.push(format!("$pdbg_place{} = ({kind} *) {:#x}", bindings.len(), object.address().ok()?));
        Some(format!("(*$pdbg_place{})", bindings.len() - 1))
    }
}

fn literal(number: Number) -> Option<String> {
    match number.as_integer() {
        Some(whole) => Some(whole.to_string()),
        None => Some(format!("{:e}", number.parts().0))
            .filter(|_| matches!(number, Number::Real { value, .. } if value.is_finite())),
    }
}

fn c_number_type(encoding: Encoding) -> Option<String> {
    let whole = ["char", "short", "int", "long"].get(encoding.size.ilog2() as usize);
    Some(match encoding.form {
        NumberForm::Signed => format!("signed {}", whole?),
        NumberForm::Unsigned | NumberForm::Logical => format!("unsigned {}", whole?),
        NumberForm::Real(Float::Single) => "float".to_owned(),
        NumberForm::Real(Float::Double) => "double".to_owned(),
        _ => return None,
    })
}

fn c_type(kind: &Entry) -> Option<String> {
    let mut pointers =
        std::iter::successors(Some(kind.clone()), |kind| kind.kind().filter(|_| is_pointer(kind))).take(8).enumerate();
    let (depth, kind) = pointers.find(|(_, kind)| !is_pointer(kind))?;
    let name = if kind.tag() == gimli::DW_TAG_base_type { kind.name()?.to_owned() } else { qualified_name(&kind)? };
    let name = if is_record(&kind) && name.contains(['<', '(']) { format!("'{name}'") } else { name };
    Some(format!("{name} {}", "*".repeat(depth)))
}

pub fn for_c(value: &Value) -> Option<String> {
    match value {
        Value::Number(Number::Logical(holds)) => Some(holds.to_string()),
        Value::Number(number) => Some(format!("({})", literal(*number)?)),
        Value::Pointer(address, kind) => Some(format!("(({}*) {address:#x})", c_type(kind)?)),
        Value::Object(object @ Object { kind, axes, across, .. }) if across.is_empty() => {
            let counts: Option<String> = axes.iter().rev().map(|axis| Some(format!("@{}", axis.count?))).collect();
            Some(format!("(*({}*) {:#x}{})", c_type(kind)?, object.address().ok()?, counts?))
        }
        _ => None,
    }
}
