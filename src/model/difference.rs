//! Whether a traced value is that of an earlier run.

use itertools::{EitherOrBoth, Itertools};

use super::{RankSet, Reduction};

#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    pub ranks: RankSet,
    pub breakpoint: u32,
    pub expression: String,
    /// Of that trace in each of the ranks, from 1.
    pub hit: u64,
    /// In the lowest of the ranks. `None` for the run that has no such hit.
    pub expected: Option<String>,
    pub got: Option<String>,
}

/// The position of the first value that is not as expected. `tolerance` is relative.
pub fn first_unequal(
    expressions: &[String],
    expected: Option<&[String]>,
    got: &[String],
    tolerance: f64,
) -> Option<usize> {
    let Some(expected) = expected else { return Some(0) };
    expressions.iter().zip(expected.iter().zip(got)).position(|(expression, (expected, got))| {
        let is_exact = Reduction::find(expression).is_some_and(|found| found.reduction == Reduction::Checksum);
        expected != got && (is_exact || !are_alike(expected, got, tolerance))
    })
}

/// Word by word, so that arrays and structures are compared by their numbers.
fn are_alike(expected: &str, got: &str, tolerance: f64) -> bool {
    fn words(text: &str) -> impl Iterator<Item = &str> {
        text.split_inclusive(|c: char| !c.is_alphanumeric() && !"._+-".contains(c)).flat_map(|piece| {
            let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric() && !"._+-".contains(c));
            [word, &piece[word.len()..]]
        })
    }
    // Addresses change from run to run, and so does the payload of a NaN.
    let is_address = |word: &str| word.starts_with("0x") && word != "0x0";
    let number = |word: &str| word.trim_end_matches('i').parse::<f64>().ok();
    words(expected).zip_longest(words(got)).all(|pair| match pair {
        EitherOrBoth::Both(one, other) if one == other || (is_address(one) && is_address(other)) => true,
        EitherOrBoth::Both(one, other) => match number(one).zip(number(other)) {
            Some((one, other)) if !one.is_finite() || !other.is_finite() => one.is_nan() && other.is_nan(),
            // Whole numbers may differ beyond the digits of a double.
            Some((one, other)) if tolerance == 0.0 => one == other && one.abs() < 1e15,
            Some((one, other)) => (one - other).abs() <= tolerance * one.abs().max(other.abs()),
            None => false,
        },
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_compared_by_their_numbers() {
        for (expected, got, tolerance, is_equal) in [
            ("{1, 2.0000001}", "{1, 2}", 1e-6, true),
            ("{1, 2.0000001}", "{1, 2}", 0.0, false),
            ("{1, 2}", "{1, 2, 3}", 0.1, false),
            ("-0", "0", 0.0, true),
            ("nan(0x8)", "-nan(0x4)", 0.0, true),
            ("inf", "1e308", 0.5, false),
            ("9007199254740993", "9007199254740992", 0.0, false),
            ("0x5510 \"a\"", "0x7f20 \"a\"", 0.0, true),
            ("0x5510", "0x0", 0.0, false),
            ("{x = 1}", "{y = 1}", 0.5, false),
        ] {
            assert_eq!(are_alike(expected, got, tolerance), is_equal, "{expected} and {got}");
        }
        let texts = |texts: &[&str]| texts.iter().map(|&text| text.to_owned()).collect_vec();
        let expressions = texts(&["p", "$checksum(u)"]);
        assert_eq!(first_unequal(&expressions, Some(&texts(&["0x1", "0x1"])), &texts(&["0x2", "0x2"]), 0.9), Some(1));
    }
}
