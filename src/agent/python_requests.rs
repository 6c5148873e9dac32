//! Answers the requests about a Python frame. They need no gdb.

use super::arrays;
use super::context::Context;
use crate::evaluate::python::{self, Evaluator, Part, Value};
use crate::model::{Rank, limits};
use crate::symbols::Symbols;
use crate::target::LiveTarget;
use crate::wire::{NamedValue, RankAnswer, RankQuery, answers};

/// For a query that `is_about_frame`. `frame` is the frame's address, and the rank must be stopped.
pub async fn perform(
    context: &Context,
    rank: Rank,
    (target, frame): (&LiveTarget, u64),
    query: &RankQuery,
) -> Result<Vec<RankAnswer>, String> {
    let reading = Reading { context, target, frame };
    match query {
        RankQuery::Summarise(request) => {
            let numbers = reading.of(&request.expression, |value, text| match value.real() {
                Some(number) => Ok(Err(number)),
                None => value.layout(text).map(Ok),
            });
            let summary = match numbers.await? {
                Ok(layout) => arrays::summarise(target, &layout).await?,
                Err(number) => arrays::summary_of_one(number),
            };
            Ok(answers(request, [summary.into()]))
        }
        RankQuery::Sample(request) => {
            let planes = request.planes.clone();
            let slice = reading.of(&request.expression, move |value, text| value.slice(text, &planes)).await?;
            Ok(answers(
                request,
                [arrays::sample(target, rank, &request.expression, Some(slice), request.origin).await?.into()],
            ))
        }
        _ => {
            let query = query.clone();
            context.symbols.read(target, move |symbols| in_words(evaluator(symbols, frame), &query)).await
        }
    }
}

fn evaluator<'a>(symbols: &'a Symbols<'a>, frame: u64) -> Evaluator<'a> {
    Evaluator::new(symbols.python().and_then(|python| python.frame_at(frame)))
}

struct Reading<'a> {
    context: &'a Context,
    target: &'a LiveTarget,
    frame: u64,
}

impl Reading<'_> {
    async fn of<T: Send + 'static>(
        &self,
        expression: &str,
        question: impl FnOnce(Value<'_>, &str) -> Result<T, String> + Send + 'static,
    ) -> Result<T, String> {
        let (frame, text) = (self.frame, expression.to_owned());
        self.context
            .symbols
            .read(self.target, move |symbols| question(evaluator(symbols, frame).evaluate(&text)?, &text))
            .await
    }
}

fn named(Part { name, expression, value }: Part<'_>) -> NamedValue {
    let has_parts = value.parts("").next().is_some();
    NamedValue { name, expression: has_parts.then_some(expression), value: Ok(limits::bounded(value.text())) }
}

fn in_words(evaluator: Evaluator<'_>, query: &RankQuery) -> Result<Vec<RankAnswer>, String> {
    Ok(match query {
        RankQuery::Print(request) => {
            let value = evaluator.evaluate(&request.expression)?;
            let in_base = |spell: fn(u64) -> String| {
                let number = value.integer()?;
                Some(format!("{}{}", if number < 0 { "-" } else { "" }, spell(number.unsigned_abs())))
            };
            let text = match request.format {
                None => Some(limits::bounded(value.text())),
                Some('d') => in_base(|size| size.to_string()),
                Some('x') => in_base(|size| format!("{size:#x}")),
                Some('o') => in_base(|size| format!("{size:#o}")),
                Some('t') => in_base(|size| format!("{size:#b}")),
                Some(_) => None,
            };
            answers(request, [text.ok_or("in a Python frame the formats are d, x, o and t, for whole numbers")?])
        }
        RankQuery::TypeOf(request) => answers(request, [evaluator.evaluate(&request.expression)?.type_name()]),
        RankQuery::Members(request) => answers(
            request,
            evaluator.evaluate(&request.expression).map(|value| value.member_names()).unwrap_or_default(),
        ),
        RankQuery::Locals(request) => {
            let variables =
                evaluator.frame.into_iter().flat_map(|frame| python::variables(frame, request.only_arguments));
            answers(request, variables.map(named))
        }
        RankQuery::Show(request) => answers(
            request,
            request.expressions.iter().map(|text| match evaluator.evaluate(text) {
                Ok(value) => named(Part { name: text.clone(), expression: text.clone(), value }),
                Err(why) => NamedValue { name: text.clone(), expression: None, value: Err(why) },
            }),
        ),
        RankQuery::Parts(request) => {
            answers(request, evaluator.evaluate(&request.expression)?.parts(&request.expression).map(named))
        }
        RankQuery::Move(_) => {
            return Err("pdbg does not step Python lines; use continue, or break in a compiled extension".to_owned());
        }
        RankQuery::Call(_) => return Err("pdbg runs no code in a Python frame; print reads its values".to_owned()),
        _ => return Err("a Python frame has no addresses to examine; use print".to_owned()),
    })
}
