//! Finds the numbers that an expression stands for in one of gdb's frames.

use super::failure::Failure;
use super::inferior::Inferior;
use super::scope::Scope;
use super::{evaluation, inspect, layout, reading};
use crate::agent::arrays::{self, Numbers};
use crate::agent::reductions::{self, Reduced};
use crate::evaluate::Slice;
use crate::model::{Grid, Number, Rank, Reduction, Value};

pub async fn numbers(inferior: &mut Inferior, scope: Scope, expression: &str) -> Result<Numbers, Failure> {
    if let Some(layout) = layout::of(inferior, scope, expression).await? {
        return Ok(Numbers::Many(layout));
    }
    let number = Number::parse(&evaluation::evaluate(inferior, scope, expression, None).await?);
    let number =
        number.ok_or_else(|| Failure::Refused(format!("{expression} is no number and no array of numbers")))?;
    Ok(Numbers::One(number.0))
}

/// `inspect::print`, for an expression that may have reductions in it.
pub async fn print(
    inferior: &mut Inferior,
    scope: Scope,
    expression: &str,
    format: Option<char>,
) -> Result<Value, Failure> {
    let mut expression = expression.to_owned();
    while let Some(found) = Reduction::find(&expression) {
        let reduced = match Failure::tolerate(numbers(inferior, scope, found.array).await)? {
            Ok(numbers) => reductions::apply(inferior.target(), &found, &numbers, scope.is_fortran).await,
            Err(why) => Err(why),
        };
        match reduced {
            Ok(Reduced::Expression(rest)) => expression = rest,
            Ok(Reduced::Value(text)) => return Ok(Ok(text)),
            Err(why) => return Ok(Err(why)),
        }
    }
    inspect::print(inferior, scope, &expression, format).await
}

pub async fn sample(
    inferior: &mut Inferior,
    scope: Scope,
    rank: Rank,
    expression: &str,
    origin: (u64, u64),
    planes: Vec<u64>,
) -> Result<Grid, Failure> {
    let slice =
        match reading::answer(inferior, scope, expression, move |frame, text| frame.slice(text, &planes)).await? {
            Some(slice) => Some(slice),
            None => layout::by_gdb(inferior, scope, expression).await?.map(|layout| Slice {
                axes: layout.blocks[0].axes.clone(),
                layout,
                planes: Vec::new(),
            }),
        };
    arrays::sample(inferior.target(), rank, expression, slice, origin).await.map_err(Failure::Refused)
}
