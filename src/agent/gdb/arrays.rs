//! Finds the numbers that an expression stands for in one of gdb's frames.

use super::failure::Failure;
use super::inferior::Inferior;
use super::scope::Scope;
use super::{evaluation, layout, reading};
use crate::agent::arrays;
use crate::evaluate::Slice;
use crate::model::{Grid, Number, Rank, Summary};

pub async fn summarise(inferior: &mut Inferior, scope: Scope, expression: &str) -> Result<Summary, Failure> {
    if let Some(layout) = layout::of(inferior, scope, expression).await? {
        return arrays::summarise(inferior.target(), &layout).await.map_err(Failure::Refused);
    }
    let number = Number::parse(&evaluation::evaluate(inferior, scope, expression, None).await?);
    let number =
        number.ok_or_else(|| Failure::Refused(format!("{expression} is no number and no array of numbers")))?;
    Ok(arrays::summary_of_one(number.0))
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
