//! Carries out each request for a rank that has a gdb.

use super::failure::Failure;
use super::rank::GdbRank;
use super::{arrays, inspect, locations, parts, reading, scope, threads, variable_lists};
use crate::agent::python_requests;
use crate::model::Position;
use crate::wire::{RankAnswer, RankQuery, answers, done};

pub async fn perform(rank: &mut GdbRank, position: Position, query: RankQuery) -> Result<Vec<RankAnswer>, Failure> {
    if let Some(answer) = rank.pause_for(&query).await? {
        return Ok(answer);
    }
    let scope = rank.scope(position).await?;
    let GdbRank { number, inferior, breakpoints, .. } = rank;
    if let Some(frame) = scope.python.filter(|_| query.is_about_frame()) {
        let context = inferior.context.clone();
        return python_requests::perform(&context, *number, (inferior.target(), frame), &query)
            .await
            .map_err(Failure::Refused);
    }
    Ok(match &query {
        RankQuery::StartGdb(request) => answers(request, None),
        RankQuery::Look(request) => done(request),
        RankQuery::RunUntraced(request) => done(request),
        RankQuery::Move(request) => {
            rank.set_out(&request.motion, &request.skipped, position.frame).await.map(|()| done(request))?
        }
        RankQuery::Stop(request) => rank.stay().await.map(|()| done(request))?,
        RankQuery::ChooseThread(request) => rank.choose_thread(request.number).await.map(|()| done(request))?,
        RankQuery::BeginObservation(request) => rank.look_first().await.map(|()| answers(request, None))?,
        RankQuery::EndObservation(request) => answers(request, [rank.look_again().await?.into()]),
        RankQuery::AllStacks(request) => answers(request, threads::stacks(inferior).await?),
        RankQuery::Threads(request) => answers(request, threads::list(inferior, scope.thread).await?),
        RankQuery::Break(request) => {
            answers(request, breakpoints.add(inferior, scope, request.number, request.request.clone()).await?)
        }
        RankQuery::Ignore(request) => {
            breakpoints.ignore(request.number, request.count);
            done(request)
        }
        RankQuery::Delete(request) => breakpoints.delete(inferior, &request.numbers).await.map(|()| done(request))?,
        RankQuery::Enable(request) => {
            breakpoints.enable(inferior, &request.numbers, request.enabled).await.map(|()| done(request))?
        }
        RankQuery::Resolve(request) => answers(request, locations::resolve(inferior, &request.location).await?),
        RankQuery::Print(request) => answers(
            request,
            [arrays::print(inferior, scope, &request.expression, request.format).await?.map_err(Failure::Refused)?],
        ),
        RankQuery::Locals(request) => {
            answers(request, variable_lists::locals(inferior, scope, request.only_arguments).await?)
        }
        RankQuery::TypeOf(request) => {
            answers(request, [inspect::type_of(inferior, scope, &request.expression, request.is_opened).await?])
        }
        RankQuery::Examine(request) => {
            answers(request, [inspect::examine(inferior, scope, &request.format, &request.expression).await?])
        }
        RankQuery::Members(request) => {
            let names = reading::ask(inferior, scope, &request.expression, |frame, text| frame.member_names(text));
            answers(request, names.await?.unwrap_or_default())
        }
        RankQuery::Show(request) => {
            answers(request, variable_lists::show(inferior, scope, &request.expressions).await?)
        }
        RankQuery::Parts(request) => answers(request, parts::of(inferior, scope, &request.expression).await?),
        RankQuery::Summarise(request) => {
            let numbers = arrays::numbers(inferior, scope, &request.expression).await?;
            answers(request, [numbers.summary(inferior.target()).await.map_err(Failure::Refused)?.into()])
        }
        RankQuery::Export(request) => {
            let numbers = arrays::numbers(inferior, scope, &request.expression).await?;
            answers(request, [numbers.file_part(inferior.target(), request).map_err(Failure::Refused)?])
        }
        RankQuery::Expect(request) => {
            breakpoints.expect(*number, request);
            done(request)
        }
        RankQuery::Sample(request) => answers(
            request,
            [arrays::sample(inferior, scope, *number, &request.expression, request.origin, request.planes.clone())
                .await?
                .into()],
        ),
        RankQuery::Call(request) => {
            breakpoints.suspend(inferior, true).await?;
            let value = Failure::tolerate(inspect::call(inferior, scope, &request.expression, request.patience).await)?;
            breakpoints.suspend(inferior, false).await?;
            answers(request, [value.flatten().map_err(Failure::Refused)?])
        }
        RankQuery::Gdb(request) => {
            inferior.read_libraries().await?;
            // It may resume the rank.
            inferior.prepare_to_run(*number).await?;
            let text = scope::console(inferior, scope, &request.line).await?;
            rank.note_foreign_command().await.map(|()| answers(request, [text]))?
        }
    })
}
