//! Finds the line of a student's source that a lesson means.

/// The number of the first line of `source` that has `text`.
pub fn line_of(source: &str, text: &str) -> Option<u32> {
    source.lines().position(|line| line.contains(text)).map(|index| index as u32 + 1)
}
