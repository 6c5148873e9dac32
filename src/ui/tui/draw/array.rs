//! The array viewer: a table, and a heat map of the whole. Where there is room, both.

use itertools::Itertools;
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Wrap};

use crate::model::{Grid, Number};
use crate::report::{self, Role, values};
use crate::ui::tui::pane::ArrayView;
use crate::ui::tui::theme::{Part, Theme};

const SHADES: [&str; 5] = ["·", "░", "▒", "▓", "█"];
const BOTH: u16 = 120;

pub fn draw(frame: &mut Frame<'_>, area: Rect, view: &ArrayView, theme: &Theme) {
    let grid = &view.grid;
    let [title, body] = Layout::vertical([Length(1), Fill(1)]).areas(area);
    let shape = grid.shape();
    let heading = report::Line::of(Role::Function, &view.expression)
        .with(Role::Plain, format!("{}  {shape}  ", grid.plane().unwrap_or_default()))
        .with(Role::Ranks, format!("rank {}  ", grid.rank));
    if let Some(failure) = &view.failure {
        return frame.render_widget(
            Paragraph::new(theme.paint(&report::Line::of(Role::Error, failure))).wrap(Wrap { trim: true }),
            area,
        );
    }
    frame.render_widget(theme.paint(&heading), title);
    let heat_share = if area.width >= BOTH { 1 } else { 2 * u16::from(view.shows_heat) };
    let [table, heat] = Layout::horizontal([Length(body.width * (2 - heat_share) / 2), Fill(1)]).areas(body);
    let rows = values::table(grid, table.width.into());
    frame.render_widget(Paragraph::new(rows.iter().map(|row| theme.paint(row)).collect::<Vec<_>>()), table);
    frame.render_widget(
        Paragraph::new(heat_map(grid, heat.width.into(), heat.height.saturating_sub(1).into(), theme)),
        heat,
    );
}

fn heat_map(grid: &Grid, width: usize, height: usize, theme: &Theme) -> Vec<Line<'static>> {
    // One dimension lies along a row.
    let strip = [grid.overview.concat()];
    let blocks: &[Vec<Number>] = if grid.axes.len() == 1 { &strip } else { &grid.overview };
    let (rows, columns) = (blocks.len(), blocks.first().map_or(0, Vec::len));
    let (height, width) = (height.min(rows * 2), width.min(columns * 4));
    let share = |index: usize, of: usize, among: usize| {
        index * among / of..((index + 1) * among / of).max(index * among / of + 1)
    };
    let mean = |y: usize, x: usize| {
        let numbers = || blocks[share(y, height, rows)].iter().flat_map(|row| &row[share(x, width, columns)]);
        numbers().map(|number| number.0).sum::<f64>() / numbers().count() as f64
    };
    let cells: Vec<Vec<f64>> = (0..height).map(|y| (0..width).map(|x| mean(y, x)).collect()).collect();
    let (low, high) =
        cells.iter().flatten().copied().filter(|mean| mean.is_finite()).minmax().into_option().unwrap_or_default();
    let shade = |level: f64| {
        Span::styled(SHADES[((level * SHADES.len() as f64) as usize).min(SHADES.len() - 1)], theme.heat(level))
    };
    let cell = |mean: &f64| {
        if mean.is_finite() { shade((mean - low) / (high - low)) } else { Span::styled("!", theme.style(Part::Error)) }
    };
    let extent = |(axis, arrow): (usize, &str)| {
        Some(format!("{arrow} {}..{}", grid.subscript(axis, 0)?, grid.subscript(axis, grid.axes[axis].2 - 1)?))
    };
    let axes = if grid.axes.len() == 1 { &["across"][..] } else { &["down", "across"] }
        .iter()
        .copied()
        .enumerate()
        .filter_map(extent)
        .join(", ");
    let ramp = (0..=4).map(|step| shade(f64::from(step) / 4.0));
    let legend = [Span::raw(format!("{axes}  {} ", Number(low)))]
        .into_iter()
        .chain(ramp)
        .chain([Span::raw(format!(" {}  ! not finite", Number(high)))]);
    cells.iter().map(|row| row.iter().map(cell).collect()).chain([legend.collect()]).collect()
}
