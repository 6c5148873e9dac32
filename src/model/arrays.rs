//! Numbers in bulk: their statistics, and a window on an array.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Rank, RankSet};

/// Equal when its bits are, so that ranks with the same NaN are merged too.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Number(pub f64);

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.0.to_bits() == other.0.to_bits()
    }
}

impl Eq for Number {}

impl std::hash::Hash for Number {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.0.to_bits().hash(state);
    }
}

impl Number {
    const DIGITS: usize = 5;

    /// To so many significant digits, and a whole number in full.
    pub fn rounded(self, digits: usize) -> String {
        let (value, size) = (self.0, self.0.abs());
        let trimmed = |text: &str| text.trim_end_matches('0').trim_end_matches('.').to_owned();
        match format!("{value:.*e}", digits - 1).split_once('e') {
            _ if !value.is_finite() || (value.fract() == 0.0 && size < 1e10) => value.to_string(),
            _ if (1e-3..1e4).contains(&size) => {
                trimmed(&format!("{value:.*}", ((digits - 1) as f64 - size.log10().floor()) as usize))
            }
            Some((digits, power)) => format!("{}e{power}", trimmed(digits)),
            None => value.to_string(),
        }
    }

    /// With as few digits as give the same number back.
    pub fn exact(self) -> String {
        if self.0 == 0.0 || (1e-5..1e16).contains(&self.0.abs()) { self.0.to_string() } else { format!("{:e}", self.0) }
    }

    /// How many digits tell the two apart; the usual few if they are equal.
    pub fn digits_against(self, other: Self) -> usize {
        (Self::DIGITS..=17).find(|&digits| self.rounded(digits) != other.rounded(digits)).unwrap_or(Self::DIGITS)
    }

    /// As gdb prints one: `7`, `1e+30`, `-nan(0x8000000000000)`, `65 'A'`.
    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.split_once(" '").map_or(text, |(digits, _)| digits);
        let is_nan = digits.trim_start_matches('-').starts_with("nan(");
        if is_nan { Some(Self(f64::NAN)) } else { digits.parse().ok().map(Self) }
    }
}

/// Whether a value that gdb has printed counts as true, if it is one that can.
pub fn truth(text: &str) -> Option<bool> {
    match text.trim_matches('.').to_lowercase().as_str() {
        "false" | "0x0" => Some(false),
        other if other == "true" || other.starts_with("0x") => Some(true),
        _ => Some(Number::parse(text)?.0 != 0.0),
    }
}

impl std::fmt::Display for Number {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&self.rounded(Self::DIGITS))
    }
}

/// An element's subscripts, as its language counts them. None for a scalar.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Index {
    pub subscripts: Vec<i64>,
    pub is_fortran: bool,
}

/// One rank's numbers. The extremes and the sum are those of the finite ones.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Summary {
    pub count: u64,
    pub min: Option<(Number, Index)>,
    pub max: Option<(Number, Index)>,
    pub mean: Number,
    pub sum: Number,
    /// How many, and the first.
    pub nan: Option<(u64, Index)>,
    pub inf: Option<(u64, Index)>,
}

/// Something that some ranks have, and where the lowest of them has it first.
#[derive(Clone, Debug)]
pub struct Holders<T> {
    pub value: T,
    pub ranks: RankSet,
    pub index: Index,
}

#[derive(Clone, Debug, Default)]
pub struct Statistics {
    pub count: u64,
    pub min: Option<Holders<Number>>,
    pub max: Option<Holders<Number>>,
    pub mean: Option<Number>,
    pub sum: Number,
    pub nan: Option<Holders<u64>>,
    pub inf: Option<Holders<u64>>,
}

impl Statistics {
    /// `summaries` are ordered by lowest rank.
    pub fn of(summaries: &[(Summary, RankSet)]) -> Self {
        let extreme = |pick: fn(&Summary) -> &Option<(Number, Index)>, better: fn(f64, f64) -> f64| {
            let each = summaries.iter().filter_map(|(summary, ranks)| Some((pick(summary).as_ref()?, ranks)));
            let best = each.clone().map(|((value, _), _)| value.0).reduce(better)?;
            let holders = each.filter(|((value, _), _)| value.0 == best);
            let index = holders.clone().next()?.0.1.clone();
            Some(Holders { value: Number(best), ranks: holders.map(|(_, ranks)| ranks).sum(), index })
        };
        let oddity = |pick: fn(&Summary) -> &Option<(u64, Index)>| {
            let holders = summaries.iter().filter_map(|(summary, ranks)| Some((pick(summary).as_ref()?, ranks)));
            let (index, value) = (
                holders.clone().next()?.0.1.clone(),
                holders.clone().map(|((count, _), ranks)| count * ranks.len()).sum(),
            );
            Some(Holders { value, ranks: holders.map(|(_, ranks)| ranks).sum(), index })
        };
        let finite = |(summary, ranks): &(Summary, RankSet)| {
            let odd: u64 = summary.nan.iter().chain(&summary.inf).map(|(count, _)| count).sum();
            ((summary.count - odd) * ranks.len()) as f64
        };
        let all_finite: f64 = summaries.iter().map(finite).sum();
        Self {
            count: summaries.iter().map(|(summary, ranks)| summary.count * ranks.len()).sum(),
            min: extreme(|summary| &summary.min, f64::min),
            max: extreme(|summary| &summary.max, f64::max),
            mean: (all_finite > 0.0)
                .then(|| Number(summaries.iter().map(|entry| entry.0.mean.0 * (finite(entry) / all_finite)).sum())),
            sum: Number(summaries.iter().map(|(summary, ranks)| summary.sum.0 * ranks.len() as f64).sum()),
            nan: oddity(|summary| &summary.nan),
            inf: oddity(|summary| &summary.inf),
        }
    }
}

/// Where a grid lies along a dimension beyond its two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Plane {
    pub subscript: i64,
    /// From 0.
    pub position: u64,
    pub count: u64,
}

/// Part of one or two dimensions of an array. Rows go by the first subscript.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Grid {
    pub rank: Rank,
    /// For each dimension: its first subscript, the step to the next, and how many there are.
    pub axes: Vec<(i64, i64, u64)>,
    /// For the dimensions after these in Fortran, and before them in C.
    pub planes: Vec<Plane>,
    pub is_fortran: bool,
    /// How many rows and columns lie before `table`.
    pub origin: (u64, u64),
    pub table: Vec<Vec<Number>>,
    /// The whole array in blocks. Each has its mean, so one NaN makes it NaN.
    pub overview: Vec<Vec<Number>>,
    /// The rows and columns of the first elements that are not finite, up to `ODDITIES`.
    pub oddities: Vec<(u64, u64)>,
}

impl Grid {
    pub const TABLE: (u64, u64) = (64, 20);
    pub const OVERVIEW: (u64, u64) = (96, 192);
    pub const ODDITIES: usize = 1000;

    /// `64 x 20`
    pub fn shape(&self) -> String {
        self.axes.iter().map(|(.., count)| count).join(" x ")
    }

    /// `(:,:,5)` or `[5][:][:]`, if the array has more dimensions.
    pub fn plane(&self) -> Option<String> {
        let subscripts = self.planes.iter().map(|plane| plane.subscript);
        let text = if self.is_fortran {
            format!("(:,:,{})", subscripts.format(","))
        } else {
            format!("[{}][:][:]", subscripts.format("]["))
        };
        (!self.planes.is_empty()).then_some(text)
    }

    pub fn subscript(&self, axis: usize, position: u64) -> Option<i64> {
        self.axes.get(axis).map(|&(first, step, _)| first + step * position as i64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_from_gdb_and_shown_briefly() {
        for (text, shown) in [
            ("100", "100"),
            ("0.10000000000000001", "0.1"),
            ("93456.7", "9.3457e4"),
            ("-nan(0x8)", "NaN"),
            ("-inf", "-inf"),
            ("1e-300", "1e-300"),
            ("65 'A'", "65"),
        ] {
            assert_eq!(Number::parse(text).unwrap().to_string(), shown);
        }
        assert_eq!(Number::parse("{1, 2}"), None);
        let (low, high) = (Number(1.000001), Number(1.000002));
        assert_eq!(low.rounded(low.digits_against(high)), "1.000001");
    }
}
