//! The lines of the calls that gfortran has given none.
//!
//! A `call` whose arguments are all plain variables gets no row in the line table. Its instructions count as the
//! line before, or as the `subroutine` line. So the source's calls are matched with the code's, by name and order.

use std::ops::{Range, RangeInclusive};

use itertools::Itertools;

use super::names::{demangle, mpi_call};
use super::program_units::UnitKind;
use super::source::SourceFile;
use super::tokens::{Token, statements};

#[derive(Clone, Debug, PartialEq)]
pub struct CallLine {
    pub code: Range<u64>,
    pub line: u32,
}

pub struct CallInstruction {
    pub code: Range<u64>,
    pub callee: &'static str,
}

struct Statement {
    name: String,
    lines: RangeInclusive<u32>,
}

fn plain_name(name: &str) -> String {
    let name = mpi_call(name).unwrap_or_else(|| demangle(name)).to_ascii_lowercase();
    name.rsplit("::").next().unwrap_or_default().trim_end_matches('_').to_owned()
}

fn call_statement(tokens: &[Token]) -> Option<Statement> {
    let [_, name] = tokens.array_windows().find(|[word, name]| word.is("call") && name.is_name())?;
    Some(Statement { name: plain_name(&name.text), lines: tokens[0].line..=tokens.last()?.line })
}

/// `rows` are one function's, by address. `calls` lists its call instructions.
pub fn find(
    source: &SourceFile,
    rows: &[(Range<u64>, u32)],
    calls: impl FnOnce() -> Vec<CallInstruction>,
) -> Option<Vec<CallLine>> {
    let heading = rows.first()?.1;
    let unit = source.units.iter().find(|unit| unit.kind == UnitKind::Procedure && unit.lines.contains(&heading))?;
    let body = heading..unit.contains.unwrap_or(*unit.lines.end());
    let written: Vec<Statement> =
        statements(&source.code).filter(|tokens| body.contains(&tokens[0].line)).filter_map(call_statement).collect();
    let has_row = |statement: &Statement| rows.iter().any(|(_, line)| statement.lines.contains(line));
    written.iter().find(|statement| !has_row(statement))?;

    let (calls, mut found, mut unmatched) = (calls(), Vec::new(), Vec::new());
    let row_of = |call: &CallInstruction| rows.iter().position(|(code, _)| code.contains(&call.code.start));
    let made_by_name = calls.iter().into_group_map_by(|call| plain_name(call.callee));
    for (name, statements) in written.iter().into_group_map_by(|statement| &statement.name) {
        let is_on = |statement: &Statement, call: &CallInstruction| {
            row_of(call).is_some_and(|row| statement.lines.contains(&rows[row].1))
        };
        // The first call on a statement's line is its own.
        let mut strays = made_by_name.get(name).cloned().unwrap_or_default();
        for statement in &statements {
            strays.iter().position(|call| is_on(statement, call)).map(|own| strays.remove(own));
        }
        let lineless: Vec<&Statement> = statements.into_iter().filter(|statement| !has_row(statement)).collect();
        match lineless[..] {
            [only] if !strays.is_empty() => found.extend(strays.into_iter().map(|call| (call, *only.lines.start()))),
            _ if lineless.len() == strays.len() => {
                found.extend(strays.into_iter().zip(lineless.iter().map(|statement| *statement.lines.start())));
            }
            _ => unmatched.extend(lineless.iter().map(|statement| *statement.lines.start())),
        }
    }

    // A later row of the heading's line is all the calls' own, with the code that passes their arguments.
    let is_late_heading = |row: usize| row > 0 && rows[row].1 == heading;
    let with_code = |(call, line): (&CallInstruction, u32)| {
        let earlier = calls.iter().map(|other| other.code.end).filter(|&end| end <= call.code.start).max();
        let start =
            row_of(call).filter(|&row| is_late_heading(row)).map(|row| rows[row].0.start.max(earlier.unwrap_or(0)));
        CallLine { code: start.unwrap_or(call.code.start)..call.code.end, line }
    };
    let mut lines: Vec<CallLine> = found.into_iter().map(with_code).collect();
    // A generic or a type-bound procedure has another name in the code.
    for row in (1..rows.len().saturating_sub(1)).filter(|&row| is_late_heading(row)) {
        let between = unmatched.iter().filter(|line| (rows[row - 1].1..rows[row + 1].1).contains(line));
        let is_free = !lines.iter().any(|known| rows[row].0.contains(&known.code.start));
        lines.extend(
            between.exactly_one().ok().filter(|_| is_free).map(|&line| CallLine { code: rows[row].0.clone(), line }),
        );
    }
    lines.sort_by_key(|call| call.code.start);
    Some(lines)
}
