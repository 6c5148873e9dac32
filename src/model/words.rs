//! Counting and splitting words.

/// `1 rank`, `2 ranks`.
pub fn count(number: u64, noun: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    format!("{number} {noun}{plural}")
}

/// The parts of an expression or a printed value between those `separator`s that no bracket or quote holds.
pub fn split_outside_brackets(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let (mut depth, mut angles, mut quote, mut is_escaped, mut at_start) = (0, 0, None, false, true);
    text.split(move |c: char| {
        match (quote, c) {
            (Some(_), _) if is_escaped || c == '\\' => is_escaped = !is_escaped,
            (Some(open), _) => quote = Some(open).filter(|&open| open != c),
            (None, '"' | '\'') => quote = Some(c),
            (None, '(' | '[' | '{') => depth += 1,
            (None, ')' | ']' | '}') => depth -= 1,
            // Only where a part starts is `<` sure to be a bracket: gdb's name for a base class.
            (None, '<') if at_start || angles > 0 => angles += 1,
            (None, '>') if angles > 0 => angles -= 1,
            _ => {}
        }
        let splits = c == separator && quote.is_none() && depth == 0 && angles == 0;
        at_start = splits || (at_start && c == ' ');
        splits
    })
}

/// `58 s`, `12 min`, `3 h 5 min`
pub fn duration(seconds: u32) -> String {
    match seconds {
        ..120 => format!("{seconds} s"),
        120..7200 => format!("{} min", seconds / 60),
        _ => format!("{} h {} min", seconds / 3600, seconds % 3600 / 60),
    }
}
