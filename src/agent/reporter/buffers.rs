//! Compares the buffer of an MPI call with the variable that it lies in.

use super::question::Question;
use crate::evaluate::{Encoding, NumberForm, StackFrame, Storage};
use crate::model::Fault;
use crate::observe::ThreadStack;
use crate::symbols::Symbols;

/// `enum class` of `recorder/checks/datatypes.h`.
const SIGNED: u64 = 2;
const UNSIGNED: u64 = 3;
const REAL: u64 = 4;
const COMPLEX: u64 = 5;
const LOGICAL: u64 = 6;

pub fn check(symbols: &Symbols<'_>, stack: &ThreadStack, question: &Question) -> Option<Fault> {
    let [address, bytes, class, size] = question.numbers;
    let frames = stack.stack.user_levels.iter().filter_map(|&level| stack.caller_at(level)?.stack_frame(symbols));
    let frames: Vec<StackFrame<'_>> = frames.take(32).collect();
    // Fortran's `equivalence` puts several variables at one address.
    let mut variables: Vec<Storage> = frames.iter().flat_map(|frame| frame.storage_at(address)).collect();
    let is_called_by_user = stack.stack.library_call().is_none();
    if variables.is_empty() && is_called_by_user {
        variables = frames.first()?.arguments_pointing_at(address, stack.stack.mpi_call()?);
    }
    let Storage { name, room, element } = variables.iter().max_by_key(|variable| variable.room)?;
    let is_other_type = |variable: &Storage| variable.element.is_some_and(|(_, own)| !suits(own, class, size));
    let (kind, objection) = match (room, element) {
        (_, Some((element, _))) if is_called_by_user && variables.iter().all(is_other_type) => {
            ("type-mismatch", format!("but {name} holds {element}"))
        }
        (Some(room), _) if *room < bytes => {
            ("buffer-too-small", format!("which take {bytes} bytes, but {name} has room for {room}"))
        }
        _ => return None,
    };
    Some(Fault {
        kind: kind.to_owned(),
        place: stack.frame().cloned(),
        text: format!("{}, {objection}.", question.text()),
    })
}

/// Characters stand for any bytes, on either side. A complex number is two real ones, and a sign is not held against anyone.
fn suits(variable: Encoding, class: u64, size: u64) -> bool {
    let (is_real, own_size) = match variable.form {
        _ if variable.size == 1 && variable.form != NumberForm::Logical => return true,
        NumberForm::Real(_) => (true, variable.size as u64),
        NumberForm::Complex(_) => (true, variable.size as u64 / 2),
        _ => (false, variable.size as u64),
    };
    match class {
        SIGNED | UNSIGNED | LOGICAL => !is_real && size == own_size,
        REAL => is_real && size == own_size,
        COMPLEX => is_real && size == 2 * own_size,
        _ => true,
    }
}
