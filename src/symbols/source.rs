//! A source file as tokens, and the MPI calls in it as their author wrote them.

use std::ops::{Range, RangeInclusive};
use std::path::Path;

use itertools::Itertools;

use super::macros::Macros;
use super::names::mpi_call;
use super::program_units::{self, ProgramUnit};
use super::tokens::{Language, Token, bracketed, tokens};

pub struct SourceFile {
    pub code: Vec<Token>,
    pub language: Language,
    /// Empty unless it is Fortran.
    pub units: Vec<ProgramUnit>,
    calls: Vec<WrittenCall>,
}

pub struct WrittenCall {
    name: String,
    /// For a call over several lines, C's debug information gives the first and Fortran's the last.
    pub lines: RangeInclusive<u32>,
    pub tokens: Range<usize>,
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
        let units = if language == Language::C { Vec::new() } else { program_units::parse(&code) };
        Self { calls: (0..code.len()).filter_map(call_at).collect(), code, language, units }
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
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::symbols::tokens::spelled;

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
}
