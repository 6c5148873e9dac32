//! Answers the requests about a Python frame. They need no gdb.

use super::arrays::{self, Numbers};
use super::context::Context;
use super::reductions::{self, Reduced};
use crate::evaluate::python::{self, Evaluator, Part, Value};
use crate::model::{Rank, Reduction, limits};
use crate::symbols::Symbols;
use crate::target::Target;
use crate::wire::{NamedValue, RankAnswer, RankQuery, answers};

/// For a query that `is_about_frame`. `frame` is the frame's address, and the rank must be stopped.
pub async fn perform(
    context: &Context,
    rank: Rank,
    (target, frame): (&dyn Target, u64),
    query: &RankQuery,
) -> Result<Vec<RankAnswer>, String> {
    let reading = Reading { context, target, frame };
    match query {
        RankQuery::Summarise(request) => {
            Ok(answers(request, [reading.numbers(&request.expression).await?.summary(target).await?.into()]))
        }
        RankQuery::Export(request) => {
            Ok(answers(request, [reading.numbers(&request.expression).await?.file_part(target, request)?]))
        }
        RankQuery::Print(request) if Reduction::find(&request.expression).is_some() => {
            Ok(answers(request, [reading.reduced(&request.expression).await?]))
        }
        RankQuery::Show(request) => {
            let mut values = Vec::new();
            for text in &request.expressions {
                let value = match Reduction::find(text) {
                    Some(_) => reading.reduced(text).await.map(|value| NamedValue {
                        name: text.clone(),
                        expression: None,
                        value: Ok(value),
                    }),
                    None => {
                        reading
                            .of(text, |value, text| {
                                Ok(named(Part { name: text.to_owned(), expression: text.to_owned(), value }))
                            })
                            .await
                    }
                };
                values.push(value.unwrap_or_else(|why| NamedValue {
                    name: text.clone(),
                    expression: None,
                    value: Err(why),
                }));
            }
            Ok(answers(request, values))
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

/// Reads all that `locals` would in this frame, and the start of its arrays.
pub fn read_variables(symbols: &Symbols<'_>, frame: u64) {
    for part in evaluator(symbols, frame).frame.into_iter().flat_map(|frame| python::variables(frame, false)) {
        let layout =
            part.value.layout("").ok().filter(|layout| layout.count() * layout.encoding.size as u64 <= 16 << 10);
        layout.iter().for_each(|layout| layout.exact_numbers(symbols.target).for_each(drop));
        named(part);
    }
}

struct Reading<'a> {
    context: &'a Context,
    target: &'a dyn Target,
    frame: u64,
}

impl Reading<'_> {
    async fn numbers(&self, expression: &str) -> Result<Numbers, String> {
        self.of(expression, |value, text| {
            value.real().map_or_else(|| value.layout(text).map(Numbers::Many), |number| Ok(Numbers::One(number)))
        })
        .await
    }

    async fn reduced(&self, expression: &str) -> Result<String, String> {
        let mut expression = expression.to_owned();
        while let Some(found) = Reduction::find(&expression) {
            match reductions::apply(self.target, &found, &self.numbers(found.array).await?, false).await? {
                Reduced::Expression(rest) => expression = rest,
                Reduced::Value(text) => return Ok(text),
            }
        }
        self.of(&expression, |value, _| Ok(limits::bounded(value.text()))).await
    }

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
