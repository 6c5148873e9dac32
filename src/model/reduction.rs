//! `$nan(A)` and the other functions that make one number of an array.

use super::split_outside_brackets;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reduction {
    Nan,
    Sum,
    Min,
    Max,
    Checksum,
}

/// An expression, cut around one reduction.
#[derive(Debug, PartialEq)]
pub struct ReductionIn<'a> {
    pub before: &'a str,
    pub reduction: Reduction,
    pub array: &'a str,
    pub after: &'a str,
}

impl Reduction {
    const NAMES: [(&str, Self); 5] =
        [("nan", Self::Nan), ("sum", Self::Sum), ("min", Self::Min), ("max", Self::Max), ("checksum", Self::Checksum)];

    /// The last one in `expression`, which has no other inside it.
    pub fn find(expression: &str) -> Option<ReductionIn<'_>> {
        expression.rmatch_indices('$').find_map(|(at, _)| {
            let (name, rest) = expression[at + 1..].split_once('(')?;
            let &(_, reduction) = Self::NAMES.iter().find(|(own, _)| own.eq_ignore_ascii_case(name.trim_end()))?;
            let is_whole = |&end: &usize| rest[..end].matches('(').count() == rest[..end].matches(')').count();
            let end = rest.match_indices(')').map(|(end, _)| end).find(is_whole)?;
            let is_one = split_outside_brackets(&rest[..end], ',').count() == 1;
            let before = &expression[..at];
            (is_one && before.matches('"').count().is_multiple_of(2)).then(|| ReductionIn {
                before,
                reduction,
                array: rest[..end].trim(),
                after: &rest[end + 1..],
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reduction_is_found_with_its_whole_argument() {
        let found = Reduction::find("$min(a) < $MAX (u(1:n, f(2))) + 1").unwrap();
        let expected =
            ReductionIn { before: "$min(a) < ", reduction: Reduction::Max, array: "u(1:n, f(2))", after: " + 1" };
        assert_eq!(found, expected);
        for other in ["$sum = f(1)", "$summary(a)", "$nan(a", "s == \"$nan(a)\"", "$max(a, b)"] {
            assert_eq!(Reduction::find(other), None, "{other}");
        }
    }
}
