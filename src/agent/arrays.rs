//! Reads arrays of numbers in bulk, and sums them up.

use super::array_files;
use crate::evaluate::{Layout, Slice};
use crate::model::{Grid, Index, Number, Rank, Summary};
use crate::target::Memory;
use crate::wire::rank_requests::{Export, FilePart};

/// Gives `visit` each run of numbers, with the position of its first.
async fn scan(memory: &dyn Memory, layout: &Layout, mut visit: impl FnMut(u64, &[f64])) -> Result<(), String> {
    const BETWEEN_YIELDS: u64 = 1 << 20;
    let (mut reader, mut position, mut unyielded) = (layout.reader(memory), 0, 0);

    while let Some(numbers) = reader.next_run()? {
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

    fn summary(self, count: u64, scale: f64, index: impl Fn(u64) -> Index) -> Summary {
        Summary {
            count,
            min: self.min.map(|(number, position)| (Number(number), index(position))),
            max: self.max.map(|(number, position)| (Number(number), index(position))),
            mean: Number(self.sum / (self.finite.max(1) as f64 * scale)),
            sum: Number(self.sum / scale),
            nan: self.nan.map(|(count, position)| (count, index(position))),
            inf: self.inf.map(|(count, position)| (count, index(position))),
        }
    }
}

/// What `stats` takes.
pub enum Numbers {
    One(f64),
    Many(Layout),
}

impl Numbers {
    pub async fn summary(&self, memory: &dyn Memory) -> Result<Summary, String> {
        let mut tally = Tally::default();
        match self {
            Self::One(number) => {
                tally.add(0, &[*number], 1.0);
                Ok(tally.summary(1, 1.0, |_| Index::default()))
            }
            Self::Many(layout) => {
                // A power of two scales without rounding.
                let scale = 1.0 / layout.count().next_power_of_two() as f64;
                scan(memory, layout, |first, numbers| tally.add(first, numbers, scale)).await?;
                Ok(tally.summary(layout.count(), scale, |position| layout.index_of(position)))
            }
        }
    }

    pub fn file_part(self, memory: &dyn Memory, request: &Export) -> Result<FilePart, String> {
        let Self::Many(layout) = self else { return Err(format!("{} is no array", request.expression)) };
        array_files::part(memory, layout, request.format, request.first)
    }
}

pub async fn sample(
    memory: &dyn Memory,
    rank: Rank,
    expression: &str,
    slice: Option<Slice>,
    origin: (u64, u64),
) -> Result<Grid, String> {
    let Some(Slice { layout, axes, planes }) =
        slice.filter(|slice| (1..=2).contains(&slice.axes.len()) && slice.layout.count() > 0)
    else {
        return Err(format!("{expression} is no array with elements"));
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
    scan(memory, &layout, visit).await?;
    overview.iter_mut().flatten().zip(counts.iter().flatten()).for_each(|(sum, count)| sum.0 /= count.0);
    Ok(Grid { rank, axes, planes, is_fortran: layout.is_fortran, origin, table, overview, oddities })
}
