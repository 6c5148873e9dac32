//! Answers the requests about a stopped rank that need no gdb.

use super::arrays::{self, Numbers};
use super::capture::Capture;
use super::context::Context;
use super::gdb::variable_lists;
use super::python_requests;
use super::reductions::{self, Reduced};
use crate::evaluate::{Interpreter, Outcome, Problem};
use crate::model::{Position, Rank, Reduction, limits};
use crate::symbols::Symbols;
use crate::wire::{RankAnswer, RankQuery, answers, done};

/// `None` leaves it to gdb, which also has the words for whatever is wrong.
pub async fn perform(
    context: &Context,
    rank: Rank,
    capture: &Capture,
    position: Position,
    query: &RankQuery,
) -> Option<Result<Vec<RankAnswer>, String>> {
    let (target, stacks) = (&*capture.target, &capture.stacks);
    let thread = position
        .thread
        .map_or(Some(stacks.chosen), |number| stacks.threads.iter().position(|thread| thread.number == number))?;
    if let Some(frame) = stacks.threads[thread].stack.python_frame(position.frame).filter(|_| query.is_about_frame()) {
        return Some(python_requests::perform(context, rank, (target, frame), query).await);
    }
    let reading = Reading { context, capture, thread, frame: position.frame };
    Some(Ok(match query {
        RankQuery::Stop(request) => done(request),
        RankQuery::Look(request) => done(request),
        RankQuery::Delete(request) => done(request),
        RankQuery::Enable(request) => done(request),
        RankQuery::AllStacks(request) => answers(request, stacks.threads.iter().map(|thread| thread.stack.whole())),
        RankQuery::Print(request) if request.format.is_none() => {
            answers(request, [reading.text(&request.expression).await?.0])
        }
        RankQuery::Show(request) => {
            let mut values = Vec::new();
            for expression in &request.expressions {
                let (text, is_fortran) = reading.text(expression).await?;
                values.push(variable_lists::named(expression.clone(), Ok(text), is_fortran));
            }
            answers(request, values)
        }
        RankQuery::Locals(request) => {
            let only_arguments = request.only_arguments;
            answers(
                request,
                reading
                    .ask("", move |frame, _, is_caller| variable_lists::without_gdb(frame, is_caller, only_arguments))
                    .await?,
            )
        }
        RankQuery::Summarise(request) => {
            return Some(
                reading
                    .numbers(&request.expression)
                    .await?
                    .summary(target)
                    .await
                    .map(|summary| answers(request, [summary.into()])),
            );
        }
        RankQuery::Export(request) => {
            return Some(
                reading
                    .numbers(&request.expression)
                    .await?
                    .file_part(target, request)
                    .map(|part| answers(request, [part])),
            );
        }
        RankQuery::Sample(request) => {
            let planes = request.planes.clone();
            let slice = reading.ask(&request.expression, move |frame, text, _| frame.slice(text, &planes)).await?;
            let grid = arrays::sample(target, rank, &request.expression, Some(slice), request.origin).await;
            return Some(grid.map(|grid| answers(request, [grid.into()])));
        }
        _ => return None,
    }))
}

struct Reading<'a> {
    context: &'a Context,
    capture: &'a Capture,
    thread: usize,
    frame: usize,
}

impl Reading<'_> {
    /// `question` gets the frame, `text`, and whether the frame is in a call.
    async fn ask<T: Send + 'static>(
        &self,
        text: &str,
        question: impl FnOnce(&Interpreter<'_>, &str, bool) -> Outcome<T> + Send + 'static,
    ) -> Option<T> {
        let (stacks, thread, number, text) = (self.capture.stacks.clone(), self.thread, self.frame, text.to_owned());
        let answer = move |symbols: &Symbols<'_>| {
            let (frame, is_caller) = stacks.threads[thread].user_stack_frame(symbols, number)?;
            question(&Interpreter::new(&frame, &|_| None, true), &text, is_caller).ok()
        };
        self.context.symbols.read(&*self.capture.target, answer).await
    }

    async fn numbers(&self, expression: &str) -> Option<Numbers> {
        self.ask(expression, |frame, text, _| frame.layout(text)).await.map(Numbers::Many)
    }

    /// With whether the frame is Fortran's.
    async fn text(&self, expression: &str) -> Option<(String, bool)> {
        if let Some(found) = Reduction::find(expression) {
            let numbers = self.numbers(found.array).await?;
            let Ok(Reduced::Value(text)) = reductions::apply(&*self.capture.target, &found, &numbers, false).await
            else {
                return None;
            };
            return Some((text, false));
        }
        let print = |frame: &Interpreter<'_>, text: &str, _| match frame.frame.is_fortran {
            _ if text.contains(['$', '=']) => Err(Problem::Unsupported),
            true => Ok((limits::bounded(frame.printed(text, None)?), true)),
            false => Ok((limits::bounded(frame.printed_as_by_gdb(text)?), false)),
        };
        self.ask(expression, print).await
    }
}
