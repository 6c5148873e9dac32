//! The loops around a line that count their passes in the same way in every rank.

use super::source::SourceFile;
use super::tokens::{Language, Token, bracketed};

pub struct Loop<'a> {
    /// Of its head.
    pub line: u32,
    /// `None` if no variable tells its pass.
    pub counter: Option<Counter<'a>>,
}

pub struct Counter<'a> {
    pub name: &'a Token,
    pub is_falling: bool,
    /// It has been raised in this pass already.
    pub is_ahead: bool,
}

impl SourceFile {
    /// Outermost first.
    pub fn loops_around(&self, line: u32) -> Vec<Loop<'_>> {
        let here = self.code.iter().position(|token| token.line == line).unwrap_or(0);
        match self.language {
            Language::C => loops_in_c(&self.code, here),
            _ => loops_in_fortran(&self.code, here),
        }
    }
}

fn is_number(token: &Token) -> bool {
    token.text.starts_with(|first: char| first.is_ascii_digit())
}

/// The first `n++`, `++n`, `n += 1` or `n = n + 1` of a loop's body, of which `done` tokens have run.
fn raised_in(body: &[Token], done: usize) -> Option<Counter<'_>> {
    (0..body.len()).find_map(|at| {
        let words: Vec<&str> = body[at..].iter().take(5).map(|token| &*token.text).collect();
        let name = match words[..] {
            [_, "++", ..] | [_, "+", "=", "1", ..] => &body[at],
            ["++", _, ..] => &body[at + 1],
            [name, "=", same, "+", "1"] if name == same => &body[at],
            _ => return None,
        };
        let is_member = at > 0 && [".", "->"].contains(&&*body[at - 1].text);
        (name.is_name() && !is_member).then_some(Counter { name, is_falling: false, is_ahead: at < done })
    })
}

/// Up to the first loop inside it, whose counters are not its own.
fn before_inner_loop(body: &[Token]) -> &[Token] {
    &body[..body.iter().position(|token| token.is("for") || token.is("do") || token.is("while")).unwrap_or(body.len())]
}

fn statement_length(code: &[Token]) -> Option<usize> {
    let mut at = 0;
    while ["for", "while", "if"].contains(&&*code.get(at)?.text) {
        at += 1 + bracketed(&code[at + 1..])?.1;
    }
    Some(
        at + if code[at].is("{") {
            bracketed(&code[at..])?.1
        } else {
            code[at..].iter().position(|token| token.is(";"))?
        },
    )
}

fn loops_in_c(code: &[Token], here: usize) -> Vec<Loop<'_>> {
    let around = |at: usize| {
        let head = &code[at + 1..at + 1 + if code[at].is("do") { 0 } else { bracketed(&code[at + 1..])?.1 }];
        let (start, rest) = (at + 1 + head.len(), &code[at + 1 + head.len()..]);
        let length = statement_length(rest)?;
        (start + length > here).then_some(())?;
        let counter = match head.split(|token| token.is(";")).collect::<Vec<_>>()[..] {
            [[.., name, equals, first], _, step]
                if equals.is("=") && is_number(first) && step.iter().any(|token| token.is(&name.text)) =>
            {
                Some(Counter {
                    name,
                    is_falling: step.iter().any(|token| token.is("--") || token.is("-")),
                    is_ahead: false,
                })
            }
            [[_], _, _] | [_] => raised_in(before_inner_loop(&rest[..length]), here.saturating_sub(start)),
            _ => None,
        };
        Some(Loop { line: code[at].line, counter })
    };
    // Every loop of an earlier function has ended, so this need not know where the function starts.
    const FURTHEST: usize = 20_000;
    let heads = (here.saturating_sub(FURTHEST)..here).filter(|&at| ["for", "while", "do"].contains(&&*code[at].text));
    heads.filter_map(around).collect()
}

fn loops_in_fortran(code: &[Token], here: usize) -> Vec<Loop<'_>> {
    // Each has where its head and its body start, and the label that ends it.
    let (mut open, mut end) = (Vec::<(usize, usize, Option<&str>)>::new(), 0);
    for statement in code[..here].chunk_by(|_, next| !next.is_first) {
        end += statement.len();
        let before = open.len();
        open.retain(|(.., label)| *label != Some(&statement[0].text));
        let unlabelled = &statement[usize::from(is_number(&statement[0]))..];
        match unlabelled.iter().map(|token| &*token.text).collect::<Vec<_>>()[..] {
            ["do", "=" | "(", ..] => {}
            ["do", ..] | [_, ":", "do", ..] => {
                let head = &unlabelled[unlabelled.iter().position(|token| token.is("do")).unwrap_or(0) + 1..];
                let label = head.first().filter(|first| is_number(first)).map(|first| &*first.text);
                open.push((end - head.len() + usize::from(label.is_some()), end, label));
            }
            ["enddo", ..] | ["end", "do", ..] if open.len() == before => drop(open.pop()),
            _ => {}
        }
    }
    let each = |(head, start, _): (usize, usize, _)| {
        let counter = match &code[head..start] {
            [name, equals, first, comma, rest @ ..] if equals.is("=") && is_number(first) && comma.is(",") => {
                Some(Counter {
                    name,
                    is_falling: rest.windows(2).any(|pair| pair[0].is(",") && pair[1].is("-")),
                    is_ahead: false,
                })
            }
            [_, equals, ..] if equals.is("=") => None,
            _ => raised_in(before_inner_loop(&code[start..]), here - start),
        };
        Loop { line: code[start - 1].line, counter }
    };
    open.into_iter().map(each).collect()
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn around(text: &str, name: &str, line: u32) -> String {
        let word = |Loop { line, counter }: Loop| match counter {
            Some(counter) => format!(
                "{line}:{}{}{}",
                counter.name.text,
                if counter.is_falling { "-" } else { "" },
                if counter.is_ahead { "+" } else { "" }
            ),
            None => format!("{line}:?"),
        };
        SourceFile::parse(text, Path::new(name)).loops_around(line).into_iter().map(word).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn counters_are_found_in_c() {
        let text = "void f() { for (int k = 0; k < 3; k++) g(); }\nvoid h() {\nwhile (t < end) {\nstep++;\nfor (int i = 9; i > 0; --i)\n\
                    for (j = rank; j < n; j += size) {\nwork();\n}\nlast();\n}\nafter();\n}";
        assert_eq!(around(text, "a.c", 7), "3:step+ 5:i- 6:?");
        assert_eq!(around(text, "a.c", 11), "");
    }

    #[test]
    fn counters_are_found_in_fortran() {
        let text = "program p\ndo 10 k = 1, 3\n10 continue\nmain: do while (t < 1)\ncall a\nn = n + 1\ndo i = 9, 1, -1\ncall b\nend do\nend do main\ncall c\nend";
        assert_eq!([5, 8, 11].map(|line| around(text, "a.f90", line)), ["4:n", "4:n+ 7:i-", ""]);
    }
}
