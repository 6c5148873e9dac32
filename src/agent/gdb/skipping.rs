//! Which of the user's own functions a `step` passes over.

use globset::{Glob, GlobSet};

use crate::evaluate::StackFrame;
use crate::model::Frame;
use crate::symbols::{Symbols, without_template_arguments};

/// `patterns` name functions or files. `frame` has just been entered, and is at `address`.
pub fn is_skipped(symbols: &Symbols<'_>, patterns: &[String], frame: &Frame, address: u64) -> bool {
    let patterns = GlobSet::new(patterns.iter().flat_map(|pattern| Glob::new(pattern))).unwrap_or_default();
    let function = without_template_arguments(&frame.function);
    // Each end of `a::b::c` and of `a/b/c`.
    let ends = |text: &str, separator: &str| {
        patterns.is_match(text)
            || text.match_indices(separator).any(|(at, _)| patterns.is_match(&text[at + separator.len()..]))
    };
    let is_accessor = || {
        StackFrame::at(symbols, address, 0)
            .is_some_and(|own| own.place.function == frame.function && own.is_one_line_accessor())
    };
    ends(&function, "::") || frame.path.as_deref().is_some_and(|path| ends(path, "/")) || is_accessor()
}
