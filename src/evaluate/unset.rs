//! Which local variables can have no value yet, to judge by the source. In doubt, one has a value.

use std::ops::Range;

use super::encoding::Encoding;
use super::frame::StackFrame;
use super::types::is_record;
use crate::symbols::tokens::{Token, bracketed, statements};
use crate::symbols::{Entry, SourceFile, UnitKind};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    NotDeclared,
    NotSet,
    Set,
}

#[rustfmt::skip]
const FORTRAN_DECLARATIONS: &[&str] = &[
    "integer", "real", "double", "complex", "logical", "character", "dimension", "type", "target", "volatile", "function",
];

impl StackFrame<'_> {
    /// `is_before_line`: the frame has run nothing of its current statement.
    pub fn progress_of(&self, name: &str, is_before_line: bool) -> Progress {
        let Some(variable) = self.local(name).map(|local| local.entry) else {
            let mut all = self.own_scopes().iter().flat_map(Entry::variables);
            return if all.any(|variable| variable.name() == Some(name)) {
                Progress::NotDeclared
            } else {
                Progress::Set
            };
        };
        // mpif.h declares a dozen in every procedure.
        if self.is_fortran
            && name.starts_with("mpi_")
            && variable.owners().first().is_some_and(|owner| owner.tag() == gimli::DW_TAG_common_block)
        {
            return Progress::NotDeclared;
        }
        if self.is_fortran
            && self.source().is_some_and(|source| is_associated_elsewhere(&source, name, self.line(), &variable))
        {
            return Progress::NotDeclared;
        }
        if self.is_about_to_associate(name) {
            return Progress::NotSet;
        }
        let location = variable.attribute(gimli::DW_AT_location);
        let first_operation = location.as_ref().and_then(|location| location.exprloc_value()?.0.first().copied());
        let is_static =
            first_operation.is_some_and(|first| [gimli::DW_OP_addr.0, gimli::DW_OP_addrx.0].contains(&first));
        let is_main = self.own_scopes().last().is_some_and(|function| function.has(gimli::DW_AT_main_subprogram));
        let is_own = variable.tag() == gimli::DW_TAG_variable
            && !variable.has(gimli::DW_AT_external)
            && location.is_some()
            && (!is_static || (is_main && self.is_fortran));
        // Optimised code runs its lines in any order, and its debug information says where a variable has no value.
        let is_unset = is_own
            && first_operation.is_some()
            && self.source().is_some_and(|source| match self.is_fortran {
                true => {
                    is_plain_data(&variable, false) && is_unset_in_fortran(&source, name, self.line(), is_before_line)
                }
                false => {
                    variable.source_path() == self.place.path
                        && self.is_unset_in_c(&source.code, &variable, is_before_line).unwrap_or(false)
                }
            });
        if is_unset { Progress::NotSet } else { Progress::Set }
    }

    /// gfortran gives the code of an `associate` to the statement after it. Whether the frame is before that code.
    pub fn is_about_to_associate(&self, name: &str) -> bool {
        let Some(source) = self.source().filter(|_| self.is_fortran) else { return false };
        let starts = self.symbols.line_starts(self.address);
        if starts.iter().find(|(_, line)| *line == self.line()).is_none_or(|(start, _)| *start != self.address) {
            return false;
        }
        let before = source.code.partition_point(|token| token.line < self.line());
        let earlier: Vec<&[Token]> = statements(&source.code[..before]).collect();
        let is_associate = |statement: &[Token]| statement.iter().take(3).any(|token| token.is("associate"));
        let has_code =
            |statement: &[Token]| starts.iter().any(|(_, line)| statement.iter().any(|token| token.line == *line));
        earlier
            .into_iter()
            .rev()
            .take_while(|statement| is_associate(statement) && !has_code(statement))
            .any(|statement| associates(statement, name))
    }

    fn is_unset_in_c(&self, code: &[Token], variable: &Entry, is_before_line: bool) -> Option<bool> {
        let (name, declared, line) = (variable.name()?, variable.number(gimli::DW_AT_decl_line)? as u32, self.line());
        let at = code.iter().position(|token| token.line == declared && token.is(name))?;
        let here = at
            + code[at..]
                .iter()
                .position(|token| token.line >= line + u32::from(!is_before_line))
                .unwrap_or(code.len() - at);
        if declared == line {
            let first_code = self.symbols.line_starts(self.address).into_iter().find(|&(_, own)| own == line)?.0;
            let is_one_statement = code.iter().filter(|token| token.line == line && token.is(";")).count() == 1;
            let mentions = code[at..here].iter().filter(|token| token.is(name)).count();
            let is_last = || bracket_free(&code[at..here]).all(|token| !token.is(","));
            return Some(self.address == first_code || (is_one_statement && mentions == 1 && is_last()));
        }
        let has_initialiser = !bracket_free(&code[at + 1..]).next().is_some_and(|next| next.is(",") || next.is(";"))
            || ["(", "{"].contains(&&*code.get(at + 1)?.text);
        // A later line of a loop may have set it in an earlier pass.
        let block_end = at + bracket_free_end(&code[at..]);

        let loop_end = |index: usize| Some(loop_in_c(code, index)?.end).filter(|&end| end > here);
        let end = if code[at..block_end].iter().any(|token| token.is("goto")) {
            block_end
        } else {
            (at..here).find_map(loop_end).unwrap_or(here)
        };
        Some(
            !has_initialiser
                && is_plain_data(variable, self.place.file.as_ref()?.ends_with(".c"))
                && !code.get(at + 1..end)?.iter().any(|token| token.is(name) || token.is("#")),
        )
    }
}

/// No constructor, default or descriptor gives it a value.
fn is_plain_data(variable: &Entry, is_c: bool) -> bool {
    let is_array = |kind: &Entry| kind.tag() == gimli::DW_TAG_array_type && !kind.has(gimli::DW_AT_data_location);
    std::iter::successors(variable.kind(), Entry::kind).take(8).find(|kind| !is_array(kind)).is_some_and(|kind| {
        match is_record(&kind) {
            true => is_c || kind.name().is_some_and(|name| name.starts_with("ompi_") || name.starts_with("MPI_")),
            false => Encoding::of(&kind).is_some() || kind.tag() == gimli::DW_TAG_string_type,
        }
    })
}

/// The tokens outside all brackets, up to the end of the enclosing one.
fn bracket_free(mut code: &[Token]) -> impl Iterator<Item = &Token> {
    std::iter::from_fn(move || {
        while let Some((_, length)) = bracketed(code) {
            code = &code[length..];
        }
        code.split_off_first().filter(|token| ![")", "]", "}"].contains(&&*token.text))
    })
}

/// How many tokens come before the end of the enclosing block.
fn bracket_free_end(code: &[Token]) -> usize {
    let mut depth = 0;
    let ends = |token: &Token| {
        depth += i32::from(token.is("{")) - i32::from(token.is("}"));
        depth < 0
    };
    code.iter().position(ends).unwrap_or(code.len())
}

/// The tokens of the loop that starts at `at`. Without braces, it is taken to reach to the end of its block.
fn loop_in_c(code: &[Token], at: usize) -> Option<Range<usize>> {
    let past = |start: usize| Some(start + bracketed(code.get(start..)?)?.1);
    let end = match &*code[at].text {
        "do" => past(at + 1).and_then(|body| past(body + 1)),
        "for" | "while" => past(at + 1).and_then(|head| match code.get(head)?.is("{") {
            true => past(head),
            false => Some(head + code[head..].iter().position(|token| token.is(";"))? + 1)
                .filter(|&end| !code[head..end].iter().any(|token| token.is("{") || token.is("if"))),
        }),
        _ => return None,
    };
    Some(at..end.unwrap_or(at + bracket_free_end(&code[at..])))
}

fn associates(statement: &[Token], name: &str) -> bool {
    statement.windows(2).any(|pair| pair[0].is(name) && pair[1].is("=>"))
}

/// gfortran makes the names of an `associate` or a `select type` variables of the whole procedure.
fn is_associated_elsewhere(source: &SourceFile, name: &str, line: u32, variable: &Entry) -> bool {
    let own = source.units.iter().find(|unit| unit.kind == UnitKind::Procedure && unit.lines.contains(&line));
    let (mut open, mut is_associated) = (Vec::new(), false);
    for statement in
        statements(&source.code).filter(|statement| own.is_some_and(|own| own.lines.contains(&statement[0].line)))
    {
        let names_it = || associates(statement, name);
        match statement.iter().map(|token| &*token.text).collect::<Vec<_>>()[..] {
            _ if statement[0].line >= line && open.contains(&true) => return false,
            [first, ..] | [_, ":", first, ..]
                if ["associate", "select", "selecttype", "selectcase"].contains(&first) =>
            {
                is_associated |= names_it()
                    && variable
                        .number(gimli::DW_AT_decl_line)
                        .is_none_or(|declared| declared >= statement[0].line.into());
                open.push(names_it() && statement[0].line < line);
            }
            ["end", "associate" | "select", ..] | ["endassociate" | "endselect", ..] => _ = open.pop(),
            _ => {}
        }
    }
    is_associated
}

fn is_unset_in_fortran(source: &SourceFile, name: &str, line: u32, is_before_line: bool) -> bool {
    let Some(unit) = source.units.iter().find(|unit| unit.kind == UnitKind::Procedure && unit.lines.contains(&line))
    else {
        return false;
    };
    let all: Vec<&[Token]> =
        statements(&source.code).filter(|statement| unit.lines.contains(&statement[0].line)).collect();
    let has_jumps = all.iter().copied().flatten().any(|token| token.is("goto") || token.is("go"));
    let (mut open_loops, mut may_have_run) = (0_u32, true);
    for statement in all {
        let words: Vec<&str> = statement.iter().map(|token| &*token.text).collect();
        let is_ahead = statement[statement.len() - 1].line >= line + u32::from(!is_before_line)
            && (is_before_line || statement[0].line > line);
        may_have_run = (may_have_run && (!is_ahead || open_loops > 0))
            || has_jumps
            || unit.contains.is_some_and(|contains| statement[0].line >= contains);
        match words[..] {
            // A loop that ends at a label is taken never to end.
            ["do", ..] | [_, ":", "do", ..] => open_loops += 1,
            ["enddo", ..] | ["end", "do", ..] => open_loops = open_loops.saturating_sub(1),
            _ => {}
        }
        let is_split =
            |pair: &[Token]| pair[0].line != pair[1].line && name.strip_prefix(&*pair[0].text) == Some(&pair[1].text);
        let is_included = words.contains(&"#") || (words[0] == "include" && !words.concat().contains("mpif.h"));
        if may_have_run && (is_included || statement.windows(2).any(is_split)) {
            return false;
        }
        let Some(at) = words.iter().position(|word| *word == name) else { continue };
        let is_declaration = FORTRAN_DECLARATIONS.contains(&words[0]) && words.get(1) != Some(&"=");
        let has_initialiser =
            bracket_free(&statement[at + 1..]).next().is_some_and(|next| ["=", "=>", "/"].contains(&&*next.text));
        let is_elsewhere = ["data", "common", "equivalence", "namelist"].contains(&words[0]);
        if is_elsewhere || if is_declaration { has_initialiser } else { may_have_run } {
            return false;
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn a_fortran_variable_is_unset_until_a_statement_that_may_have_run_names_it() {
        let text = "program p\ninteger :: a, b, c, d = 1, e, f\na = 1\ndo while (a < 3)\nprint *, a\nb = 2\nend do\nc = 3\n\
                    contains\nsubroutine s\ne = 1\nend subroutine\nend";
        let source = SourceFile::parse(text, Path::new("p.f90"));
        let unset = |line, is_before| -> String {
            ["a", "b", "c", "d", "e", "f"]
                .into_iter()
                .filter(|name| is_unset_in_fortran(&source, name, line, is_before))
                .collect()
        };
        assert_eq!([unset(3, true), unset(3, false), unset(5, true), unset(8, true)], ["abcf", "bcf", "cf", "cf"]);
    }
}
