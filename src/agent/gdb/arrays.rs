//! Reads arrays of numbers in bulk. gdb says only where they lie; the agent reads and sums them.

use super::evaluation;
use super::failure::Failure;
use super::inferior::Inferior;
use super::layout::{Axis, Layout};
use super::scope::Scope;
use crate::model::{Grid, Index, Number, Rank, Summary};
use crate::target::Memory;

const CHUNK_BYTES: u64 = 1 << 20;

/// Gives `visit` each run of `layout`'s fastest axis, in pieces, with the position of its first element.
async fn scan(memory: &dyn Memory, layout: &Layout, mut visit: impl FnMut(u64, &[f64])) -> Result<(), Failure> {
    let (mut position, mut numbers) = (0, Vec::new());
    let fastest = layout.fastest();
    let per_chunk = (CHUNK_BYTES / fastest.stride.unsigned_abs().max(1)).max(1);
    let mut unyielded = 0;
    while position < layout.count() {
        let length = per_chunk.min(fastest.count - position % fastest.count);
        let (first, last) = (layout.address_of(position), layout.address_of(position + length - 1));
        let bytes = memory.copy(first.min(last), first.abs_diff(last) as usize + layout.element.size);
        let bytes = bytes.ok_or_else(|| {
            Failure::Refused(format!("the memory at {first:#x} cannot be read; is the length right?"))
        })?;
        numbers.clear();
        layout.element.decode(&bytes, fastest.stride, &mut numbers);
        visit(position, &numbers);
        position += length;
        // The agent has one thread, which the other ranks need too.
        unyielded += length + 100;
        if unyielded > CHUNK_BYTES {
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
    let (layout, mut tally) = (Layout::of(inferior, scope, expression).await?, Tally::default());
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
) -> Result<Grid, Failure> {
    let layout =
        Layout::of(inferior, scope, expression).await?.filter(|layout| layout.axes.len() <= 2 && layout.count() > 0);
    let layout = layout.ok_or_else(|| {
        Failure::Refused(format!("{expression} is no array of one or two dimensions with elements; give a slice"))
    })?;
    let (rows, columns) = (layout.axes[0].count, layout.axes.get(1).map_or(1, |axis| axis.count));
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
    let axes = layout.axes.iter().map(|&Axis { first, step, count, .. }| (first, step, count)).collect();
    Ok(Grid { rank, axes, origin, table, overview, oddities })
}
