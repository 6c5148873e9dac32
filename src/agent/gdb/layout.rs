//! Where the numbers of an array lie. gdb is asked only about what pdbg's own evaluator cannot read, such as a cast.

use super::failure::Failure;
use super::inferior::Inferior;
use super::scope::Scope;
use super::{evaluation, inspect, reading};
use crate::evaluate::{Axis, Block, Encoding, Float, Layout, NumberForm};
use crate::model::limits;

/// `None` for what is no array in memory.
pub async fn of(inferior: &mut Inferior, scope: Scope, expression: &str) -> Result<Option<Layout>, Failure> {
    match reading::answer(inferior, scope, expression, |frame, text| frame.layout(text)).await? {
        Some(layout) => Ok(Some(layout)),
        None => by_gdb(inferior, scope, expression).await,
    }
}

pub async fn by_gdb(inferior: &mut Inferior, scope: Scope, expression: &str) -> Result<Option<Layout>, Failure> {
    // gdb reads all of `first@count` even for its type, and refuses a large one.
    let mut parts = crate::model::split_outside_brackets(expression, '@');
    let (first, mut counts) = (parts.next().unwrap_or_default(), Vec::new());
    for count in parts {
        let text = evaluation::evaluate(inferior, scope, count, None).await?;
        counts.insert(0, text.parse::<u64>().map_err(|_| Failure::Refused(format!("{count} is no length")))?);
    }
    let kind = inspect::type_of(inferior, scope, first, true).await?;
    let mut pieces = kind.split('[');
    let name = pieces.next().unwrap_or_default();
    counts.extend(pieces.map_while(|extent| extent.trim_end_matches(']').parse::<u64>().ok()));
    if counts.is_empty() || scope.is_fortran {
        return Ok(None);
    }
    let size = inferior.number(scope.thread, scope.level, &format!("sizeof({name})")).await?;
    let encoding = size.and_then(|size| encoding(name, size));
    let encoding = encoding.ok_or_else(|| Failure::Refused(format!("{expression} is no array of numbers")))?;
    if counts.iter().try_fold(1_u64, |all, &count| all.checked_mul(count)).is_none_or(|all| all > limits::ELEMENTS) {
        return Err(Failure::Refused(format!("{expression} is past the limit of {} elements", limits::ELEMENTS)));
    }
    let address = evaluation::evaluate(inferior, scope, &format!("(unsigned long) &({first})"), None).await?;
    let address = address.parse().map_err(|_| Failure::Refused(format!("{expression} does not lie in memory")))?;
    let stride = |axis: usize| {
        counts[axis + 1..].iter().fold(encoding.size as i64, |stride, &count| stride.wrapping_mul(count as i64))
    };
    let axes = counts.iter().enumerate().map(|(axis, &count)| Axis::from_zero(count, stride(axis))).collect();
    Ok(Some(Layout { encoding, blocks: vec![Block { outer: Vec::new(), address, axes }], is_fortran: false }))
}

fn encoding(name: &str, size: usize) -> Option<Encoding> {
    let has = |words: &[&str]| name.split(' ').any(|word| words.contains(&word));
    let form = match () {
        () if name.contains(['*', '{']) || !(1..=32).contains(&size) => return None,
        () if has(&["complex", "_Complex"]) => NumberForm::Complex(Float::of(size / 2, name)?),
        () if has(&["float", "double"]) => NumberForm::Real(Float::of(size, name)?),
        () if has(&["unsigned", "bool", "_Bool"]) => NumberForm::Unsigned,
        () if has(&["int", "long", "short", "char"]) => NumberForm::Signed,
        () => return None,
    };
    Some(Encoding { size, form })
}
