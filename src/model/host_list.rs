//! Slurm's host lists: `stek[034-086,088-201]`, `rack[1-2]n[1-4]`.

use std::ops::RangeInclusive;

use indexmap::{IndexMap, IndexSet};

use super::{limits, split_outside_brackets};

/// The numbers in one pair of brackets: each range with its zero-padded width.
type Numbers = Vec<(RangeInclusive<u64>, usize)>;

/// Every host of `list` once, in order. The size is checked before any name is made.
pub fn expand(list: &str) -> Result<Vec<String>, String> {
    let bad = |why: String| format!("'{list:.80}' is not a host list: {why}");
    let patterns: Vec<_> = split_outside_brackets(list, ',')
        .map(str::trim)
        .filter(|pattern| !pattern.is_empty())
        .map(parse)
        .collect::<Result<_, _>>()
        .map_err(bad)?;
    let total = patterns.iter().map(|parts| size(parts)).fold(0, u64::saturating_add);
    if total == 0 {
        return Err(bad("it names no host; write it like node[1-4,7]".into()));
    }
    if total > limits::HOSTS as u64 {
        return Err(format!("'{list:.80}' names more hosts than pdbg's limit of {}", limits::HOSTS));
    }
    let hosts: IndexSet<String> = patterns.iter().flat_map(|parts| names(parts)).collect();
    Ok(hosts.into_iter().collect())
}

fn parse(pattern: &str) -> Result<Vec<(&str, Numbers)>, String> {
    let mut parts = Vec::new();
    let mut rest = pattern;
    while let Some((text, after)) = rest.split_once('[') {
        let (inside, after) = after.split_once(']').ok_or("a '[' has no ']'")?;
        parts.push((text, inside.split(',').map(parse_range).collect::<Result<Numbers, _>>()?));
        rest = after;
    }
    parts.push((rest, Vec::new()));
    // A name is an argument of ssh and srun, so it must not pass for an option or a second word.
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-._:".contains(c);
    if let Some(c) = parts.iter().flat_map(|(text, _)| text.chars()).find(|&c| !allowed(c)) {
        return Err(format!("a host name cannot hold {c:?}; separate hosts with commas"));
    }
    if pattern.starts_with('-') {
        return Err("a host name cannot start with '-'".into());
    }
    let digits =
        |numbers: &Numbers| numbers.iter().map(|(range, width)| range.end().to_string().len().max(*width)).max();
    let longest: usize = parts.iter().map(|(text, n)| text.len() + digits(n).unwrap_or(0)).sum();
    if longest > limits::HOST_NAME_BYTES {
        return Err(format!("a host name is past the limit of {} bytes", limits::HOST_NAME_BYTES));
    }
    Ok(parts)
}

fn parse_range(text: &str) -> Result<(RangeInclusive<u64>, usize), String> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (first.trim().parse::<u64>(), last.trim().parse::<u64>()) {
        (Ok(low), Ok(high)) if low <= high => Ok((low..=high, first.trim().len())),
        _ => Err(format!("'{text:.40}' is neither a number nor a rising range such as 1-4")),
    }
}

fn size(parts: &[(&str, Numbers)]) -> u64 {
    let count = |numbers: &Numbers| {
        let each = numbers.iter().map(|(range, _)| (range.end() - range.start()).saturating_add(1));
        each.fold(0, u64::saturating_add).max(1)
    };
    parts.iter().map(|(_, numbers)| count(numbers)).fold(1, u64::saturating_mul)
}

fn names(parts: &[(&str, Numbers)]) -> Vec<String> {
    parts.iter().fold(vec![String::new()], |prefixes, (text, numbers)| {
        let mut endings: Vec<String> = numbers
            .iter()
            .flat_map(|(range, width)| range.clone().map(move |n| format!("{text}{n:0width$}")))
            .collect();
        if endings.is_empty() {
            endings.push((*text).to_owned());
        }
        let join = |prefix: &String| endings.iter().map(|end| format!("{prefix}{end}")).collect::<Vec<_>>();
        prefixes.iter().flat_map(join).collect()
    })
}

/// The hosts as a list that [`expand`] and Slurm read, folded on each name's last number.
pub fn fold<'a>(hosts: impl IntoIterator<Item = &'a str>) -> String {
    let mut families: IndexMap<(&str, Option<&str>), Vec<&str>> = IndexMap::new();
    for host in hosts {
        let head = host.trim_end_matches(|c: char| !c.is_ascii_digit());
        let prefix = head.trim_end_matches(|c: char| c.is_ascii_digit());
        let digits = &head[prefix.len()..];
        if digits.parse::<u32>().is_ok() {
            families.entry((prefix, Some(&host[head.len()..]))).or_default().push(digits);
        } else {
            families.entry((host, None)).or_default();
        }
    }
    let folded = families.into_iter().map(|((prefix, suffix), mut numbers)| {
        numbers.sort_by_key(|digits| (digits.len(), *digits));
        numbers.dedup();
        let suffix = suffix.unwrap_or("");
        match numbers[..] {
            [] => prefix.to_owned(),
            [only] => format!("{prefix}{only}{suffix}"),
            _ => format!("{prefix}[{}]{suffix}", fold_numbers(&numbers)),
        }
    });
    folded.collect::<Vec<_>>().join(",")
}

fn fold_numbers(numbers: &[&str]) -> String {
    let mut ranges: Vec<(&str, &str)> = Vec::new();
    for &digits in numbers {
        let follows = |first: &str, last: &str| {
            let width = first.len();
            last.parse::<u64>().is_ok_and(|last| format!("{:0width$}", last + 1) == digits)
        };
        match ranges.last_mut() {
            Some((first, last)) if follows(first, last) => *last = digits,
            _ => ranges.push((digits, digits)),
        }
    }
    let text = |(first, last): (&str, &str)| {
        if first == last { first.to_owned() } else { format!("{first}-{last}") }
    };
    ranges.into_iter().map(text).collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expands_and_folds() {
        assert_eq!(expand("r[1-2]n[08-09], login").unwrap(), ["r1n08", "r1n09", "r2n08", "r2n09", "login"]);
        for list in ["stek[034-086,088-201]", "node[8-11],login", "n[1-2].ib", "node7"] {
            assert_eq!(fold(expand(list).unwrap().iter().map(String::as_str)), list);
        }
    }

    #[test]
    fn refuses_what_is_no_host_list() {
        for (list, words) in [
            ("n[1-99999][1-99999]", "limit"),
            ("n[0-18446744073709551615]", "limit"),
            ("n[4-1]", "rising"),
            ("n[1-4", "no ']'"),
            ("-oProxyCommand", "start with"),
            ("a;b", "';'"),
            (" , ", "no host"),
        ] {
            let error = expand(list).unwrap_err();
            assert!(error.contains(words), "{list}: {error}");
        }
    }
}
