//! The MPI calls in a source file, as their author wrote them.

use std::ops::{Range, RangeInclusive};
use std::path::Path;

use itertools::Itertools;

use super::macros::Macros;
use super::polling;
use super::tokens::{Language, Token, bracketed, tokens};
use crate::agent::stack::mpi_call;

pub struct SourceFile {
    code: Vec<Token>,
    language: Language,
    calls: Vec<WrittenCall>,
}

pub struct WrittenCall {
    name: String,
    /// For a call over several lines, C's debug information gives the first and Fortran's the last.
    pub lines: RangeInclusive<u32>,
    tokens: Range<usize>,
}

impl SourceFile {
    pub fn parse(text: &str, path: &Path) -> Self {
        let language = Language::of(&path.to_string_lossy());
        let (tokens, mut macros) = (tokens(text, language), Macros::default());
        macros.learn(&tokens.directives, path, language, false);
        let code = macros.expand(&tokens.code);
        let call_at = |start: usize| {
            let name = mpi_call(&code[start].text).filter(|_| code.get(start + 1).is_some_and(|next| next.is("(")))?;
            let tokens = start..start + 1 + bracketed(&code[start + 1..])?.1;
            let (first, last) = code[tokens.clone()].iter().map(|token| token.line).minmax().into_option()?;
            Some(WrittenCall { name, lines: first..=last, tokens })
        };
        Self { calls: (0..code.len()).filter_map(call_at).collect(), code, language }
    }

    pub fn calls(&self, name: &str) -> impl Iterator<Item = &WrittenCall> {
        self.calls.iter().filter(move |call| call.name == name)
    }

    /// The argument at `position`, or that which Fortran's `keyword =` gives.
    pub fn argument(&self, call: &WrittenCall, position: usize, keyword: &str) -> Option<&[Token]> {
        let written = &self.code[call.tokens.clone()];
        // With a directive among them, it is not known which arguments were compiled.
        let (arguments, _) = bracketed(&written[1..]).filter(|_| !written.iter().any(|token| token.is("#")))?;
        let has_keyword =
            |argument: &[Token]| self.language != Language::C && argument.get(1).is_some_and(|token| token.is("="));
        let by_keyword = arguments.iter().find(|argument| has_keyword(argument) && argument[0].is(keyword));
        by_keyword
            .map(|argument| &argument[2..])
            .or(arguments.get(position).copied().filter(|argument| !has_keyword(argument)))
    }

    /// Whether the loop around a polling call is as good as a wait.
    pub fn only_polls(&self, call: &WrittenCall, flag_position: usize) -> bool {
        let flag = self.argument(call, flag_position, "flag").unwrap_or_default();
        let ([flag] | [_, flag], Some(whole)) = (flag, self.loop_around(call)) else { return false };
        let start = call.tokens.start - usize::from(self.code[call.tokens.start - 1].is("call"));
        let rest: Vec<&Token> =
            self.code[whole.start..start].iter().chain(&self.code[call.tokens.end..whole.end]).collect();
        polling::is_wait(&rest, &self.code[call.tokens.clone()], flag, self.language)
    }

    fn loop_around(&self, call: &WrittenCall) -> Option<Range<usize>> {
        let code = &self.code;
        let next =
            |from: usize, wanted: &[&str]| (from..code.len()).find(|&index| wanted.contains(&&*code[index].text));
        let start =
            code[..call.tokens.start].iter().rposition(|token| ["while", "for", "do"].contains(&&*token.text))?;
        let end = if self.language == Language::C {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::arguments::tokens::spelled;

    fn source_of_receive(text: &str, name: &str) -> Option<(String, RangeInclusive<u32>)> {
        let file = SourceFile::parse(text, Path::new(name));
        let call = file.calls("MPI_Recv").next()?;
        Some((spelled(file.argument(call, 3, "source")?), call.lines.clone()))
    }

    #[test]
    fn arguments_are_found_through_comments_macros_and_continuations() {
        for (name, text, source, lines) in [
            ("a.c", "/* MPI_Recv(a,b,c,d)\n*/ MPI_Recv(f(1,2), \",\", // x,\n t, g->n[1], 0);", "g->n[1]", 2..=3),
            ("a.c", "#define L(r) \\\r\n (r-1)\r\n#define R MPI_Recv(a,b,c,L(me),0)\r\nR;\r\n", "(me-1)", 4..=4),
            ("a.c", "#ifndef P\n#define P 1\n#endif\nMPI_Recv(a,b,c,P,0);", "P", 4..=4),
            ("a.c", "#define A B\n#define B A\nMPI_Recv(a,b,c,A,0);", "A", 3..=3),
            ("a.f90", "CALL MPI_RECV(a, b, c, & ! x,\n & tag=1, SOURCE=G%N(2))", "g.n(2)", 1..=2),
            ("a.f", "c     call mpi_recv(1,2,3,4)\n      call mpi_recv(a, b, c,\n     1 left, 0)", "left", 2..=3),
        ] {
            assert_eq!(source_of_receive(text, name), Some((source.to_owned(), lines)), "{text}");
        }
        assert_eq!(source_of_receive("MPI_Recv(a,b,c,\n#if X\n1,\n#else\n2,\n#endif\n0);", "a.c"), None);
    }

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
            assert_eq!(file.only_polls(file.calls("MPI_Test").next().unwrap(), 1), waits, "{text}");
        }
    }
}
