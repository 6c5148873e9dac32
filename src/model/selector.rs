//! Rank sets as users write them: `0-15:2`, `all,!0`, `host:node2`, `diverged`.

use std::str::FromStr;

use super::{RankSet, State, limits};

const FORMS: &str = "write ranks like 3, 0-7, 0-15:2, all,!0, stopped, diverged or host:node2";

#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    Range {
        first: u32,
        last: u32,
        stride: u32,
    },
    All,
    None,
    State(State),
    Diverged,
    Host(String),
    Name(String),
    /// A set that the screen has chosen.
    Exactly(RankSet),
}

/// Terms in order, each with whether it takes ranks out.
#[derive(Clone, Debug, PartialEq)]
pub struct Selector(Vec<(bool, Term)>);

impl Selector {
    pub fn all() -> Self {
        Self(vec![(false, Term::All)])
    }

    pub fn exactly(ranks: RankSet) -> Self {
        Self(vec![(false, Term::Exactly(ranks))])
    }

    /// Whether `text` would be read as the name of a set.
    pub fn is_name(text: &str) -> bool {
        matches!(parse_term(text), Ok(Term::Name(_)))
    }

    /// The ranks among `all` that this names. `lookup` answers for terms that depend on the session.
    pub fn evaluate(
        &self,
        all: &RankSet,
        lookup: impl Fn(&Term) -> Result<RankSet, String>,
    ) -> Result<RankSet, String> {
        let only_removes = self.0.iter().all(|(removes, _)| *removes);
        let mut chosen = if only_removes { all.clone() } else { RankSet::default() };
        for (removes, term) in &self.0 {
            let ranks = match *term {
                Term::All => all.clone(),
                Term::Exactly(ref ranks) => ranks & all,
                Term::None => RankSet::default(),
                Term::Range { first, last, stride } => {
                    // Only the part within the job is built, however far the range goes.
                    let highest = all.last().unwrap_or(0);
                    let known = &RankSet::strided(first..=last.min(highest), stride) & all;
                    if !removes && (known.is_empty() || last - (last - first) % stride > highest) {
                        let unknown = &RankSet::strided(first..=last, stride) - all;
                        return Err(format!("no {} here: pdbg has {}", unknown.named(), all.named()));
                    }
                    known
                }
                _ => lookup(term)?,
            };
            if *removes {
                chosen -= &ranks;
            } else {
                chosen |= &ranks;
            }
        }
        Ok(chosen)
    }

    /// Splits `text` into the rank set at its start and the rest.
    pub fn split(text: &str) -> (&str, &str) {
        let mut depth = 0;
        let end = text.find(|c: char| {
            depth += i32::from(c == '[') - i32::from(c == ']');
            depth == 0 && c.is_whitespace()
        });
        let (set, rest) = text.split_at(end.unwrap_or(text.len()));
        (set, rest.trim_start())
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let inner = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
        let terms = super::split_outside_brackets(inner, ',').map(|term| {
            let term = term.trim();
            match term.strip_prefix('!') {
                Some(rest) => Ok((true, parse_term(rest.trim())?)),
                None => Ok((false, parse_term(term)?)),
            }
        });
        terms.collect::<Result<_, String>>().map(Self)
    }
}

fn parse_term(text: &str) -> Result<Term, String> {
    let lower = text.to_ascii_lowercase();
    if let Some(state) = State::ALL.into_iter().find(|state| state.name() == lower) {
        return Ok(Term::State(state));
    }
    let is_name = text.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_alphanumeric() || c == '_');
    match lower.as_str() {
        "" => Err(format!("a rank set is missing or has an empty part; {FORMS}")),
        "all" => Ok(Term::All),
        "none" => Ok(Term::None),
        "diverged" => Ok(Term::Diverged),
        _ if lower.starts_with("host:") => Ok(Term::Host(text["host:".len()..].trim().to_owned())),
        _ if is_name => Ok(Term::Name(text.to_owned())),
        _ => parse_range(text),
    }
}

fn parse_range(text: &str) -> Result<Term, String> {
    let number = |digits: &str| {
        let digits = digits.trim();
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(format!("'{text}' is not a rank set; {FORMS}"));
        }
        let within_limit = digits.parse().ok().filter(|&rank| rank < limits::RANKS);
        within_limit.ok_or_else(|| format!("{digits} is past pdbg's limit of {} ranks", limits::RANKS))
    };
    let (range, stride) = text.split_once(':').unwrap_or((text, "1"));
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    let (first, last, stride) = (number(first)?, number(last)?, number(stride)?);
    if first > last {
        return Err(format!("the range '{text}' runs backwards; write {last}-{first}"));
    }
    if stride == 0 {
        return Err(format!("the stride in '{text}' must be 1 or more"));
    }
    Ok(Term::Range { first, last, stride })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_sixteen(text: &str) -> Result<String, String> {
        let lookup = |_: &Term| Ok(RankSet::from_iter([2, 3]));
        Ok(text.parse::<Selector>()?.evaluate(&RankSet::below(16), lookup)?.to_string())
    }

    #[test]
    fn every_form_evaluates() {
        for (text, ranks) in [
            ("3", "3"),
            ("0-7,9", "0-7,9"),
            ("0-15:4", "0,4,8,12"),
            ("ALL,!0", "1-15"),
            ("!0,!15", "1-14"),
            ("all,!4-14115111", "0-3"),
            ("[0-3, 8]", "0-3,8"),
            ("0-3,!waiting", "0-1"),
            ("host:node[1,2],0", "0,2-3"),
        ] {
            assert_eq!(of_sixteen(text).as_deref(), Ok(ranks), "{text}");
        }
    }

    #[test]
    fn mistakes_are_named() {
        for (text, words) in [
            ("", "missing"),
            ("1,,2", "empty part"),
            ("7-3", "write 3-7"),
            ("0-4:0", "stride"),
            ("1.5", "not a rank set"),
            ("12-17", "no ranks 16-17"),
            ("0-14115111", "no ranks 16-14115111"),
            ("0-99999999999", "limit"),
        ] {
            let error = of_sixteen(text).unwrap_err();
            assert!(error.contains(words), "{text}: {error}");
        }
    }
}
