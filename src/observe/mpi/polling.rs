//! Whether a loop around `MPI_Test` or `MPI_Iprobe` is a wait: only the call's flag ends it, and
//! nothing else in it can reach MPI or change what the call asks.

use std::ops::Range;

use itertools::Itertools;

use crate::symbols::tokens::{Language, Token, bracketed};
use crate::symbols::{SourceFile, WrittenCall};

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

/// A source file, asked about its polling loops.
pub struct PollingLoops<'a>(pub &'a SourceFile);

impl PollingLoops<'_> {
    /// Whether the loop around a polling call is as good as a wait.
    pub fn only_polls(&self, call: &WrittenCall, flag_position: usize) -> bool {
        let flag = self.0.argument(call, flag_position, "flag").unwrap_or_default();
        let ([flag] | [_, flag], Some(whole)) = (flag, self.loop_around(call)) else { return false };
        let start = call.tokens.start - usize::from(self.0.code[call.tokens.start - 1].is("call"));
        let mut left_out: Vec<Range<usize>> = whole.clone().filter_map(|at| self.error_check(at)).collect();
        left_out.push(start..call.tokens.end);
        for wrapper in whole.clone().filter_map(|at| self.statement_wrapper(at)) {
            left_out.extend([wrapper.start..wrapper.start + 1, wrapper.end - 4..wrapper.end]);
        }
        let kept = whole.filter(|at| !left_out.iter().any(|range| range.contains(at)));
        let rest: Vec<&Token> = kept.map(|at| &self.0.code[at]).collect();
        is_wait(&rest, &self.0.code[call.tokens.clone()], flag, self.0.language)
    }

    /// Whether debug information may give `line` for a polling call. gfortran can give that of its loop.
    pub fn may_stand_at(&self, call: &WrittenCall, line: u32) -> bool {
        let is_head = |whole: Range<usize>| self.0.language != Language::C && self.0.code[whole.start].line == line;
        call.lines.contains(&line) || self.loop_around(call).is_some_and(is_head)
    }

    /// The `do { ... } while (0)` of a macro, if one starts at `at`.
    fn statement_wrapper(&self, at: usize) -> Option<Range<usize>> {
        let body =
            self.0.code[at..].split_first().filter(|(first, _)| first.is("do") && self.0.language == Language::C)?.1;
        let end = at + 1 + bracketed(body).filter(|_| body[0].is("{"))?.1 + 4;
        let tail = self.0.code.get(end - 4..end)?;
        (tail[0].is("while") && (tail[2].is("0") || tail[2].is("false"))).then_some(at..end)
    }

    /// An `if (code != MPI_SUCCESS)` with what it does, if one starts at `at`.
    fn error_check(&self, at: usize) -> Option<Range<usize>> {
        let code = &self.0.code;
        let body = at + 1 + bracketed(code.get(at + 1..).filter(|_| code[at].is("if"))?)?.1;
        let has = |word: &str| code[at..body].iter().any(|token| token.text.eq_ignore_ascii_case(word));
        if !has("MPI_SUCCESS") || !has("!=") || has("||") {
            return None;
        }
        let past = |wanted: &dyn Fn(usize) -> bool| Some((body..code.len()).find(|&index| wanted(index))? + 1);
        let end = match code.get(body)? {
            first if first.is("{") => body + bracketed(&code[body..])?.1,
            _ if self.0.language == Language::C => past(&|index| code[index].is(";"))?,
            first if first.is("then") => past(&|index| code[index].is("endif") || code[index - 1].is("end"))?,
            first => past(&|index| code[index].line != first.line)? - 1,
        };
        Some(at..end).filter(|check| !code[check.clone()].iter().any(|token| token.is("else")))
    }

    fn loop_around(&self, call: &WrittenCall) -> Option<Range<usize>> {
        let code = &self.0.code;
        let next =
            |from: usize, wanted: &[&str]| (from..code.len()).find(|&index| wanted.contains(&&*code[index].text));
        let is_head = |&at: &usize| {
            let ends_wrapper = code[at].is("while") && code.get(at + 2).is_some_and(|condition| condition.is("0"));
            ["while", "for", "do"].contains(&&*code[at].text) && !ends_wrapper && self.statement_wrapper(at).is_none()
        };
        let start = (0..call.tokens.start).rfind(is_head)?;
        let end = if self.0.language == Language::C {
            let body = start + 1 + if code[start].is("do") { 0 } else { bracketed(&code[start + 1..])?.1 };
            let end = if code[body].is("{") { body + bracketed(&code[body..])?.1 } else { next(body, &[";"])? + 1 };
            if code[start].is("do") { next(end, &[";"])? } else { end }
        } else {
            let ends =
                |&at: &usize| code[at].is("enddo") || (code[at].is("do") && code[at.saturating_sub(1)].is("end"));
            (start..code.len()).find(ends)?
        };
        (end >= call.tokens.end).then_some(start..end)
    }
}

/// `rest` is the loop from its keyword on, without `call`.
fn is_wait(rest: &[&Token], call: &[Token], flag: &Token, language: Language) -> bool {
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
    let conditions = || UNSET.iter().chain(&["1", "true", ".true."]);
    if let Some(head) = text.strip_prefix("for ( ") {
        let (_, condition, rest) = head.splitn(3, ';').collect_tuple()?;
        return conditions().chain([&""]).contains(&condition.trim()).then(|| rest.to_owned());
    }
    let text = text.strip_prefix("do ").unwrap_or(text);
    Some(conditions().fold(text.to_owned(), |text, condition| text.replace(&format!("while ( {condition} ) "), "; ")))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn only_a_loop_that_nothing_else_ends_is_a_wait() {
        for (name, text, waits) in [
            ("a.c", "while (!done) TEST;", true),
            ("a.c", "do { TEST; usleep(100); } while (done == 0);", true),
            ("a.c", "for (;;) { TEST; if (done) break; }", true),
            ("a.f90", "do while (.not. done)\n call TEST\n end do", true),
            ("a.c", "for (done = 0; !done; polls++) TEST;", true),
            ("a.c", "while (1) { TEST; if (done) { break; } if (++n % 99 == 0) puts(\"still\"); }", true),
            ("a.cpp", "while (!done) { TEST; std::this_thread::sleep_for(std::chrono::milliseconds(1)); }", true),
            ("a.f90", "do\n call TEST\n if (done) then\n exit\n end if\n n = n + 1\n end do", true),
            ("a.c", "while (!done) do { int e = TEST; if (e != MPI_SUCCESS) { abort(); } } while (0);", true),
            ("a.c", "do { do { if (TEST != MPI_SUCCESS) return 1; } while (0); sleep(1); } while (!done);", true),
            ("a.f90", "do\n call TEST\n if (s /= MPI_SUCCESS) call die(s)\n if (done) exit\n end do", true),
            ("a.f90", "do\n call TEST\n if (s /= MPI_SUCCESS) then\n stop\n end if\n if (done) exit\n end do", true),
            ("a.c", "while (!done) { if (TEST != MPI_SUCCESS || ++n > 99) abort(); }", false),
            ("a.c", "while (!done) { if (TEST != MPI_SUCCESS) abort(); else work(); }", false),
            ("a.c", "while (!done) { do { TEST; work(); } while (0); }", false),
            ("a.f90", "do n = 1, 99\n call TEST\n if (done) exit\n end do", false),
            ("a.f90", "do n = 1, 99\n do\n end do\n call TEST\n if (done) exit\n end do", false),
            ("a.f90", "do while (.not. done)\n call TEST\n call work\n end do", false),
            ("a.f90", "do while (.not. done)\n call TEST\n if (a) then\n end if\n if (n > 9) exit\n enddo", false),
            ("a.c", "for (n = 0; n < 99; n++) { TEST; if (done) break; }", false),
            ("a.c", "while (!done) { TEST; if (++n > 99) break; }", false),
            ("a.c", "while (!done) { TEST; if (++n > 99) done = 1; }", false),
            ("a.c", "while (!done) { TEST; r = other; }", false),
            ("a.c", "while (!done) { TEST; GIVE_UP_IF_LATE; }", false),
            ("a.c", "while (!done && MPI_Wtime() < end) TEST;", false),
            ("a.c", "while (!done) { TEST; work(); }", false),
            ("a.c", "for (;;) { TEST; if (!done) break; }", false),
            ("a.c", "do { TEST; if (done) break; } while (0);", false),
            ("a.c", "while (!done) sleep(1); TEST;", false),
        ] {
            let file = SourceFile::parse(&text.replace("TEST", "MPI_Test(&r, &done, s)"), Path::new(name));
            assert_eq!(PollingLoops(&file).only_polls(file.calls("MPI_Test").next().unwrap(), 1), waits, "{text}");
        }
    }
}
