//! Values across ranks as text: side by side, as a sparkline, as statistics, as a table.

use itertools::Itertools;

use super::{Line, Role};
use crate::model::{ByRank, Grid, Holders, Index, Number, RankSet, Statistics, Value};

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const SPARKS: usize = 12;
const RANKS_WIDTH: usize = 24;
/// Up to this many different values are written out.
const FEW: usize = 4;
/// The width of a table's column of subscripts.
const LABEL: usize = 8;

fn value(value: &Value) -> Line {
    match value {
        Ok(text) => Line::of(role(text), text.chars().take(400).collect::<String>().replace('\n', " ")),
        Err(why) => Line::of(Role::Error, why),
    }
}

/// `<not set yet>` and `<optimized out>` are no values.
pub fn role(text: &str) -> Role {
    if text.starts_with('<') && text.ends_with('>') { Role::Faint } else { Role::Plain }
}

pub fn side_by_side(values: &[(Value, RankSet)]) -> Line {
    let each = values
        .iter()
        .map(|(text, ranks)| Line::of(Role::Ranks, format!("[{}] ", ranks.abridged(RANKS_WIDTH))).join(value(text)));
    each.reduce(|line, next| line.with(Role::Plain, "  ").join(next)).unwrap_or_default()
}

/// gdb prints only the start of a long value, so the ranks that share it may differ in the rest.
pub fn only_start_alike(values: &[(Value, RankSet)]) -> bool {
    values.iter().any(|(value, ranks)| ranks.len() > 1 && value.as_ref().is_ok_and(|text| text.contains("...")))
}

/// Each process has its own addresses, so they alone make no difference. A null pointer does.
pub fn without_addresses(values: &[(Value, RankSet)]) -> Vec<(Value, RankSet)> {
    const SHORTEST: usize = 6;
    let mask = |text: &String| {
        let mut pieces = text.split("0x");
        let start = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(start, |text, piece| match piece.trim_start_matches(|c: char| c.is_ascii_hexdigit()) {
            rest if piece.len() - rest.len() >= SHORTEST && !text.ends_with("nan(") => format!("{text}0x…{rest}"),
            _ => format!("{text}0x{piece}"),
        })
    };
    let masked = values.iter().map(|(value, ranks)| (value.as_ref().map(mask).map_err(Clone::clone), ranks.clone()));
    if values.len() > 1 { masked.collect::<ByRank<_>>().by_lowest_rank() } else { values.to_vec() }
}

/// One line for a variable, however many values it has.
pub fn summary(values: &[(Value, RankSet)]) -> Line {
    /// A list of numbers that is longer than this would push the odd one out of a narrow pane.
    const LIST_WIDTH: usize = 30;
    let mut briefs: Vec<_> = values
        .iter()
        .take(8 * FEW)
        .map(|(text, ranks)| (text.as_deref().map(brief).map_err(Clone::clone), ranks.clone()))
        .collect();
    if !briefs.iter().map(|(text, _)| text).all_unique() {
        briefs = values[..briefs.len()].to_vec();
    }
    match (&briefs[..], spread(values)) {
        ([(only, _)], _) => value(only),
        (_, Some(spread)) if values.len() > FEW || side_by_side(&briefs).to_string().len() > LIST_WIDTH => spread,
        (_, Some(spread)) => side_by_side(&briefs).with(Role::Plain, "  ").join(spread),
        (_, None) => {
            briefs.sort_by_key(|(_, ranks)| ranks.len());
            side_by_side(&briefs)
        }
    }
}

/// A value without the digits and the words that fill a row and say little.
fn brief(text: &str) -> String {
    let text = text
        .split_once(" = {")
        .filter(|(head, _)| head.starts_with("std::"))
        .map_or(text, |(head, _)| &text[head.len() + 3..]);
    let word = |word: &str| {
        let digits = word.trim_matches(|c| "{}(), ".contains(c));
        match Number::parse(digits).filter(|_| digits.len() > 12 && digits.contains(['.', 'n'])) {
            Some(number) if number.0.is_nan() => word.replace(&format!("{digits})"), "NaN"),
            Some(Number(number)) if (number as f32).is_normal() => {
                word.replace(digits, &format!("{:?}", number as f32))
            }
            _ => word.to_owned(),
        }
    };
    text.split_inclusive(' ').take(100).map(word).collect()
}

/// For numbers: a sparkline in the order of the ranks, the extremes, and who has them.
pub fn spread(values: &[(Value, RankSet)]) -> Option<Line> {
    let numbers: Vec<(f64, &RankSet)> = values
        .iter()
        .map(|(value, ranks)| Some((Number::parse(value.as_ref().ok()?)?.0, ranks)))
        .collect::<Option<_>>()?;
    let finite = || numbers.iter().filter(|(number, _)| number.is_finite());
    let (low, high) = finite().map(|(number, _)| *number).minmax().into_option()?;
    let mean = finite().map(|(number, ranks)| number * ranks.len() as f64).sum::<f64>()
        / finite().map(|(_, ranks)| ranks.len() as f64).sum::<f64>();
    let all: RankSet = numbers.iter().map(|(_, ranks)| *ranks).sum();
    let (first, span) = (u64::from(all.first()?), u64::from(all.last()? - all.first()?) + 1);
    let count = span.min(SPARKS as u64);
    // Where a bar stands for several ranks, it shows the one that is farthest from the mean.
    let mut bars: Vec<Option<f64>> = vec![None; count as usize];
    let oddness = |number: f64| if number.is_finite() { (number - mean).abs() } else { f64::INFINITY };
    for (number, (low_rank, high_rank)) in
        numbers.iter().flat_map(|(number, ranks)| ranks.ranges().map(move |range| (*number, range)))
    {
        let place = |rank: u32| ((u64::from(rank) - first) * count / span) as usize;
        for bar in &mut bars[place(low_rank)..=place(high_rank)] {
            *bar = bar.filter(|&shown| oddness(shown) >= oddness(number)).or(Some(number));
        }
    }
    let bar = |number: f64| {
        if number.is_finite() { BARS[((number - low) / (high - low) * 7.0).round() as usize] } else { '!' }
    };
    let holders = |wanted: &dyn Fn(f64) -> bool| {
        numbers.iter().filter(|(number, _)| wanted(*number)).map(|(_, ranks)| *ranks).sum::<RankSet>()
    };
    let mut named = [("highest", high), ("lowest", low)]
        .map(|(word, extreme)| (word, extreme, holders(&|number| number == extreme)));
    // The rarer and the more distant extreme is the one to look at, so it must not be the one that is cut off.
    if (named[1].2.len(), -oddness(low)) < (named[0].2.len(), -oddness(high)) {
        named.reverse();
    }
    let mut line = Line::of(Role::Diverged, bars.into_iter().flatten().map(bar).collect::<String>());
    let odd = holders(&|number| !number.is_finite());
    if !odd.is_empty() {
        let word = if numbers.iter().any(|(number, _)| number.is_nan()) { "NaN" } else { "infinite" };
        line = line.with(Role::Error, format!(" {word} on {},", odd.abridged(RANKS_WIDTH)));
    }
    let [one, other] = named.map(|(word, extreme, ranks)| {
        Line::of(
            Role::Plain,
            format!(" {word} {} on ", Number(extreme).rounded(Number(low).digits_against(Number(high)))),
        )
        .with(Role::Ranks, ranks.abridged(RANKS_WIDTH))
    });
    Some(line.join(one).with(Role::Plain, ",").join(other))
}

fn subscripts(index: &Index) -> String {
    match index.is_fortran {
        _ if index.subscripts.is_empty() => String::new(),
        true => format!(" at ({})", index.subscripts.iter().join(",")),
        false => format!(" at [{}]", index.subscripts.iter().join("][")),
    }
}

pub fn statistics(statistics: &Statistics) -> Vec<Line> {
    let row = |name: &str, role: Role, value: String| {
        Line::of(Role::Faint, format!("{name:<6}")).with(role, format!("{value:<11}"))
    };
    fn held<T>(line: Line, holders: &Holders<T>) -> Line {
        let line = line.with(Role::Ranks, format!(" [{}]", holders.ranks.abridged(RANKS_WIDTH)));
        match (subscripts(&holders.index), holders.ranks.first()) {
            (at, Some(rank)) if !at.is_empty() => line.with(Role::Plain, format!(" first in rank {rank}{at}")),
            _ => line,
        }
    }
    let Statistics { count, min, max, mean, sum, nan, inf } = statistics;
    let [low, high] = [min, max].map(|extreme| extreme.as_ref().map(|holders| holders.value).unwrap_or_default());
    let digits = low.digits_against(high);
    let extreme = |name: &str, holders: &Option<Holders<Number>>| {
        holders.as_ref().map(|holders| held(row(name, Role::Plain, holders.value.rounded(digits)), holders))
    };
    let oddity = |name: &str, holders: &Option<Holders<u64>>| {
        holders.as_ref().map(|holders| held(row(name, Role::Error, holders.value.to_string()), holders))
    };
    let head = row("count", Role::Plain, count.to_string())
        .with(Role::Faint, if nan.is_none() && inf.is_none() { " all finite" } else { "" });
    let sum = mean.map(|_| row("sum", Role::Plain, sum.rounded(digits)));
    let mean = mean.map(|mean| row("mean", Role::Plain, mean.rounded(digits)));
    [Some(head), extreme("min", min), extreme("max", max), mean, sum, oddity("NaN", nan), oddity("inf", inf)]
        .into_iter()
        .flatten()
        .collect()
}

/// The width of a cell, and how many of them fit in `width`.
pub fn columns_within(grid: &Grid, width: usize) -> (usize, usize) {
    let cell = grid.table.iter().flatten().map(|number| number.to_string().len()).max().unwrap_or(0).max(4) + 2;
    (cell, (width.saturating_sub(LABEL) / cell).max(1))
}

/// As many columns as fit in `width`, under and beside their subscripts.
pub fn table(grid: &Grid, width: usize) -> Vec<Line> {
    let (cell, columns) = columns_within(grid, width);
    let heads = (grid.origin.1..)
        .take(grid.table.first().map_or(0, Vec::len).min(columns))
        .filter_map(|column| grid.subscript(1, column));
    let heading =
        Line::of(Role::Faint, format!("{:LABEL$}{}", "", heads.map(|head| format!("{head:>cell$}")).join("")));
    let row = |(row, numbers): (u64, &Vec<Number>)| {
        let start = Line::of(Role::Faint, format!("{:>LABEL$}", grid.subscript(0, row).unwrap_or(0)));
        numbers.iter().take(columns).fold(start, |line, number| {
            line.with(if number.0.is_finite() { Role::Plain } else { Role::Error }, format!("{number:>cell$}"))
        })
    };
    (grid.axes.len() > 1).then_some(heading).into_iter().chain((grid.origin.0..).zip(&grid.table).map(row)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sparkline_never_hides_the_one_odd_rank() {
        let all = RankSet::below(1200);
        let values =
            |odd: &str| [(Ok("0.01".to_owned()), &all - &RankSet::one(250)), (Ok(odd.to_owned()), RankSet::one(250))];
        assert_eq!(
            spread(&values("93000")).unwrap().to_string(),
            "▁▁█▁▁▁▁▁▁▁▁▁ highest 93000 on 250, lowest 0.01 on 0-249,251-1199"
        );
        assert!(spread(&values("-5")).unwrap().to_string().starts_with("██▁█████████ lowest -5 on 250"));
        assert!(spread(&values("-nan(0x8)")).unwrap().to_string().starts_with("▁▁!▁▁▁▁▁▁▁▁▁ NaN on 250"));
    }
}
