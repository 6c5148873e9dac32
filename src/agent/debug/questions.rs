//! The operations that only read a stopped rank, and leave its goal and its place alone.

use super::inferior::{Failure, Inferior};
use super::inspect::{self, Scope};
use super::{arrays, breakpoints, parts, threads};
use crate::agent::stack::LOOK_DEPTH;
use crate::model::Rank;
use crate::wire::{Answer, Operation, Outcome};

pub async fn answer(
    inferior: &mut Inferior,
    rank: Rank,
    scope: Scope,
    question: Operation,
) -> Result<Vec<Outcome>, Failure> {
    let mut answers = Vec::new();
    match question {
        Operation::Threads => return threads::list(inferior, scope.thread).await,
        Operation::Print { expression, format } => {
            return Ok(vec![inspect::print(inferior, scope, &expression, format).await?.map(Answer::Text)]);
        }
        Operation::AllStacks => {
            for thread in inferior.threads() {
                answers.push(Answer::Stack(inferior.backtrace(thread, LOOK_DEPTH).await?.whole()));
            }
        }
        Operation::Resolve(location) => {
            let inserted = breakpoints::insert(inferior, &location).await?;
            breakpoints::remove(inferior, inserted.gdb_number).await?;
            answers.push(Answer::Location(inserted.place));
        }
        Operation::Show(expressions) => {
            for expression in expressions {
                let value = Failure::tolerate(inspect::print(inferior, scope, &expression, None).await)?.flatten();
                answers.push(parts::variable(expression.clone(), Some(expression), value, scope.is_fortran));
            }
        }
        Operation::Locals => answers = inspect::locals(inferior, scope).await?,
        Operation::Parts(expression) => answers = parts::of(inferior, scope, &expression).await?,
        Operation::Summarise(expression) => {
            answers.push(Answer::Summary(arrays::summarise(inferior, scope, &expression).await?.into()))
        }
        Operation::Sample { expression, origin } => {
            answers.push(Answer::Grid(arrays::sample(inferior, scope, rank, &expression, origin).await?.into()))
        }
        _ => {}
    }
    // A rank that has nothing to list has still answered.
    answers.extend(answers.is_empty().then_some(Answer::Done));
    Ok(answers.into_iter().map(Ok).collect())
}
