//! Reads arrays of numbers in bulk, without gdb, and sums them up.

use super::failure::Failure;
use super::inferior::Inferior;
use super::scope::Scope;
use super::{evaluation, layout, reading};
use crate::evaluate::{Layout, Slice};
use crate::model::{Grid, Index, Number, Rank, Summary};
use crate::target::Memory;

/// Gives `visit` each run of numbers, with the position of its first.
async fn scan(memory: &dyn Memory, layout: &Layout, mut visit: impl FnMut(u64, &[f64])) -> Result<(), Failure> {
    const BETWEEN_YIELDS: u64 = 1 << 20;
    let (mut reader, mut position, mut unyielded) = (layout.reader(memory), 0, 0);

    while let Some(numbers) = reader.next_run().map_err(Failure::Refused)? {
        visit(position, numbers);
        position += numbers.len() as u64;
        // The agent has one thread, which the other ranks need too.
        unyielded += numbers.len() as u64 + 100;
        if unyielded > BETWEEN_YIELDS {
            unyielded = 0;
            tokio::task::yield_now().await;
        }
    }
    Ok(())
}

/// A summary in the making, with positions for indices.
#[derive(Default)]
struct Tally {
    finite: u64,
    /// Of the numbers divided by their count, so that large ones do not overflow.
    sum: f64,
    min: Option<(f64, u64)>,
    max: Option<(f64, u64)>,
    nan: Option<(u64, u64)>,
    inf: Option<(u64, u64)>,
}

impl Tally {
    fn add(&mut self, first: u64, numbers: &[f64], scale: f64) {
        for (position, &number) in (first..).zip(numbers) {
            if !number.is_finite() {
                (if number.is_nan() { &mut self.nan } else { &mut self.inf }).get_or_insert((0, position)).0 += 1;
                continue;
            }
            (self.finite, self.sum) = (self.finite + 1, self.sum + number * scale);
            if self.min.is_none_or(|(min, _)| number < min) {
                self.min = Some((number, position));
            }
            if self.max.is_none_or(|(max, _)| number > max) {
                self.max = Some((number, position));
            }
        }
    }
}

pub async fn summarise(inferior: &mut Inferior, scope: Scope, expression: &str) -> Result<Summary, Failure> {
    let (layout, mut tally) = (layout::of(inferior, scope, expression).await?, Tally::default());
    let count = layout.as_ref().map_or(1, Layout::count);
    // A power of two scales without rounding.
    let scale = 1.0 / count.next_power_of_two() as f64;
    match &layout {
        Some(layout) => scan(inferior.target(), layout, |first, numbers| tally.add(first, numbers, scale)).await?,
        None => {
            let text = evaluation::evaluate(inferior, scope, expression, None).await?;
            let number = Number::parse(&text)
                .ok_or_else(|| Failure::Refused(format!("{expression} is no number and no array of numbers")))?;
            tally.add(0, &[number.0], scale);
        }
    }
    let index = |position: u64| layout.as_ref().map_or_else(Index::default, |layout| layout.index_of(position));
    Ok(Summary {
        count,
        min: tally.min.map(|(number, position)| (Number(number), index(position))),
        max: tally.max.map(|(number, position)| (Number(number), index(position))),
        mean: Number(tally.sum / (tally.finite.max(1) as f64 * scale)),
        nan: tally.nan.map(|(count, position)| (count, index(position))),
        inf: tally.inf.map(|(count, position)| (count, index(position))),
    })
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
    let Some(Slice { layout, axes, planes }) =
        slice.filter(|slice| (1..=2).contains(&slice.axes.len()) && slice.layout.count() > 0)
    else {
        return Err(Failure::Refused(format!("{expression} is no array with elements")));
    };
    let axes: Vec<(i64, i64, u64)> = axes.iter().map(|axis| (axis.first, axis.step, axis.count.unwrap_or(1))).collect();
    let (rows, columns) = (axes[0].2, axes.get(1).map_or(1, |axis| axis.2));
    let origin = (origin.0.min(rows - 1), origin.1.min(columns - 1));
    let blank = |rows: u64, columns: u64| vec![vec![Number(0.0); columns as usize]; rows as usize];
    let mut table = blank((rows - origin.0).min(Grid::TABLE.0), (columns - origin.1).min(Grid::TABLE.1));
    let (height, width) = (rows.min(Grid::OVERVIEW.0), columns.min(Grid::OVERVIEW.1));
    let (mut overview, mut counts) = (blank(height, width), blank(height, width));
    let mut oddities = Vec::new();
    let visit = |first: u64, numbers: &[f64]| {
        for (position, &number) in (first..).zip(numbers) {
            let (row, column) = if layout.is_fortran {
                (position % rows, position / rows)
            } else {
                (position / columns, position % columns)
            };
            let cell = table
                .get_mut(row.wrapping_sub(origin.0) as usize)
                .and_then(|cells| cells.get_mut(column.wrapping_sub(origin.1) as usize));
            cell.into_iter().for_each(|cell| cell.0 = number);
            oddities.extend((!number.is_finite() && oddities.len() < Grid::ODDITIES).then_some((row, column)));
            let (down, across) = ((row * height / rows) as usize, (column * width / columns) as usize);
            overview[down][across].0 += number;
            counts[down][across].0 += 1.0;
        }
    };
    scan(inferior.target(), &layout, visit).await?;
    overview.iter_mut().flatten().zip(counts.iter().flatten()).for_each(|(sum, count)| sum.0 /= count.0);
    Ok(Grid { rank, axes, planes, is_fortran: layout.is_fortran, origin, table, overview, oddities })
}
