//! Whether a loop around `MPI_Test` or `MPI_Iprobe` is a wait: only the call's flag ends it, and
//! nothing else in it can reach MPI or change what the call asks.

use itertools::Itertools;

use super::tokens::{Language, Token};

/// With `@` for the flag.
const UNSET: &[&str] = &["! @", ".not. @", "@ == 0", "0 == @", "@ != 1"];
const LEAVES: &[&str] = &["break", "{ break", "exit", "then exit", "return", "{ return"];
#[rustfmt::skip]
const JUMPS: &[&str] = &[
    "@", "#", "while", "for", "do", "break", "return", "goto", "go", "exit", "stop", "throw", "cycle", "err",
];
#[rustfmt::skip]
const HARMLESS_CALLS: &[&str] = &[
    "if", "usleep", "sleep", "nanosleep", "sched_yield", "yield", "sleep_for", "milliseconds", "microseconds",
    "printf", "fprintf", "puts", "fflush", "flush", "write", "mpi_wtime", "sqrt", "sin", "cos", "mod",
];

/// `rest` is the loop from its keyword on, without `call`.
pub fn is_wait(rest: &[&Token], call: &[Token], flag: &Token, language: Language) -> bool {
    let is_fortran = language != Language::C;
    let counts = matches!(rest, [head, next, ..] if is_fortran && head.is("do") && head.line == next.line);
    let text = rest.iter().map(|token| if token.text == flag.text { "@" } else { &token.text }).join(" ");
    let Some(body) = body(&format!("{text} ")).filter(|_| !counts) else { return false };
    let body = LEAVES.iter().fold(body, |body, leave| body.replace(&format!("if ( @ ) {leave} "), "; "));
    let is_harmless = |(before, word, after): (&str, &str, &str)| {
        let is_name = word.starts_with(|c: char| c.is_alphabetic() || c == '_');
        let is_called = is_name && (after == "(" || before == "call");
        // It may stand for a macro that depends on an `#if`.
        let stands_alone = is_name && ["{", "}", ";", ")"].contains(&before) && after == ";";
        let is_argument = is_name && call.iter().any(|token| token.is(word));
        let may_reach_mpi = (is_called || stands_alone) && !HARMLESS_CALLS.contains(&word.to_lowercase().as_str());
        !(JUMPS.contains(&word) || is_argument || may_reach_mpi)
    };
    text.contains('@') && format!("; {body} .").split_whitespace().tuple_windows().all(is_harmless)
}

/// The loop without its condition, if that is the flag or none.
fn body(text: &str) -> Option<String> {
    let conditions = || UNSET.iter().chain(&["1", "true"]);
    if let Some(head) = text.strip_prefix("for ( ") {
        let (_, condition, rest) = head.splitn(3, ';').collect_tuple()?;
        return conditions().chain([&""]).contains(&condition.trim()).then(|| rest.to_owned());
    }
    let text = text.strip_prefix("do ").unwrap_or(text);
    Some(conditions().fold(text.to_owned(), |text, condition| text.replace(&format!("while ( {condition} ) "), "; ")))
}
