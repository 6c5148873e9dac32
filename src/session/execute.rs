//! Carries out each command, for every front end alike.

use std::path::PathBuf;

use indexmap::IndexMap;

use super::core::Session;
use super::handle::Question;
use super::motion::{self, Wait};
use super::{listing, replay, saving, snapshot, startup, why};
use crate::model::{
    Body, ByRank, Cause, Command, Motion, RankSet, Reason, Reply, Selector, Situation, Standing, State, Term, Value,
    Variable, groups,
};
use crate::transport::Contact;
use crate::wire::{Answer, Leaving, Operation, Outcome, Query, Response};

pub async fn execute(session: &mut Session, text: String, command: Command) -> Reply {
    let focus = session.focus.clone();
    let mut execution = Execution { session, focus, skipped: ByRank::default() };
    let (body, error) = match execution.run(command).await {
        Ok(body) => {
            let error = failure_of_all(&body);
            (body, error)
        }
        Err(error) => (Body::Done, Some(error)),
    };
    let skipped = if error.is_some() { Vec::new() } else { execution.skipped.by_lowest_rank() };
    Reply { command: text, error, body, skipped }
}

fn failure_of_all(body: &Body) -> Option<String> {
    let (Body::Values(values) | Body::GdbOutput(values)) = body else { return None };
    values.first().filter(|_| values.iter().all(|(value, _)| value.is_err()))?.0.clone().err()
}

pub fn variables(answers: impl IntoIterator<Item = (Answer, RankSet)>) -> Vec<Variable> {
    let mut variables: IndexMap<String, Vec<(Value, RankSet)>> = IndexMap::new();
    for (answer, ranks) in answers {
        if let Answer::Variable { name, value } = answer {
            variables.entry(name).or_default().push((value, ranks));
        }
    }
    variables.into_iter().map(|(name, values)| Variable { name, values }).collect()
}

/// One command on its way.
struct Execution<'a> {
    session: &'a mut Session,
    focus: RankSet,
    skipped: ByRank<String>,
}

impl Execution<'_> {
    async fn run(&mut self, mut command: Command) -> Result<Body, String> {
        while let Command::On(selector, inner) = command {
            self.focus = self.evaluate(&selector)?;
            command = *inner;
        }
        let focus = self.focus.clone();
        if let Some(answer) = replay::answer(self.session, &command, &focus) {
            return answer;
        }
        match command {
            Command::On(..) | Command::Status => {
                motion::look(self.session, &focus).await;
                Ok(self.groups(None))
            }
            Command::Focus(selector) => {
                if let Some(selector) = selector {
                    self.session.focus = self.evaluate(&selector)?;
                    self.session.sources.forget_position();
                }
                Ok(Body::Focus(self.session.focus.clone()))
            }
            Command::Break { location, condition, temporary } => {
                self.set_breakpoint(location, condition, temporary).await
            }
            Command::Breakpoints => Ok(Body::Breakpoints(self.session.breakpoints.all())),
            Command::Delete(numbers) => {
                let (numbers, ranks) = self.session.breakpoints.select(numbers)?;
                self.ask_quietly(&ranks, Operation::Delete(numbers.clone())).await;
                numbers.into_iter().for_each(|number| self.session.breakpoints.remove(number));
                Ok(Body::Done)
            }
            Command::Enable { numbers, enabled } => {
                let (numbers, ranks) = self.session.breakpoints.select(numbers)?;
                self.ask_quietly(&ranks, Operation::Enable { numbers: numbers.clone(), enabled }).await;
                for number in numbers {
                    self.session
                        .breakpoints
                        .get_mut(number)
                        .into_iter()
                        .for_each(|breakpoint| breakpoint.enabled = enabled);
                }
                Ok(Body::Done)
            }
            Command::Move { motion, times, background } => self.move_ranks(motion, times, background).await,
            Command::Interrupt => {
                motion::stop(self.session, &focus).await;
                Ok(self.groups(Some(Reason::Interrupted)))
            }
            Command::Wait => Ok(Wait::new(self.session, &focus).finish(self.session, &focus).await),
            Command::Where { all } => self.stacks(all).await,
            Command::Select(choice) => {
                self.session.sources.forget_position();
                let frames =
                    self.ask(Operation::Select(choice)).await?.into_iter().filter_map(|(answer, ranks)| match answer {
                        Answer::Frame(number, frame) => Some(((number, frame), ranks)),
                        _ => None,
                    });
                Ok(Body::Frames(frames.collect()))
            }
            Command::List(location) => listing::list(self.session, &focus, location).await.map(Body::Listing),
            Command::Print { expression, format } => {
                self.session.invalidate_values();
                self.values(Operation::Print { expression, format }).await.map(Body::Values)
            }
            Command::Locals => Ok(Body::Variables(variables(self.ask(Operation::Locals).await?))),
            Command::Ps => Ok(self.processes().await),
            Command::Why => why::why(self.session).await.map(|diagnosis| Body::Diagnosis(Box::new(diagnosis))),
            Command::Queues => {
                let (operations, unknown) = why::queues(self.session, &focus).await?;
                self.skipped.extend(unknown);
                Ok(Body::Queues(operations))
            }
            Command::Save(path) => self.save(path).await,
            Command::Gdb(line) => self.gdb(line).await,
            Command::Detach => Ok(self.detach().await),
            Command::Kill { confirmed } => self.kill(confirmed).await,
            Command::Quit => {
                self.session.quitting = true;
                Ok(Body::Done)
            }
            Command::Help(text) => Ok(Body::Text(text)),
        }
    }

    fn evaluate(&self, selector: &Selector) -> Result<RankSet, String> {
        let session = &*self.session;
        let ranks = selector.evaluate(&session.fleet.all, |term| match term {
            Term::State(state) => Ok(session.fleet.in_state(*state)),
            Term::Diverged => {
                let groups = groups(&session.fleet.standings, &self.focus);
                Ok(groups.iter().filter(|group| group.diverged).map(|group| &group.ranks).sum())
            }
            Term::Host(hosts) => startup::ranks_on(session, hosts),
            Term::Name(name) => {
                Err(format!("there is no rank set named '{name}'; try all, diverged, or a state such as stopped"))
            }
            Term::All | Term::Range { .. } => Ok(session.fleet.all.clone()),
        })?;
        if ranks.is_empty() {
            Err("that set holds no rank just now; `status` shows the groups".to_owned())
        } else {
            Ok(ranks)
        }
    }

    fn groups(&self, reason: Option<Reason>) -> Body {
        Body::Groups { reason, groups: groups(&self.session.fleet.standings, &self.focus), diagnosis: None }
    }

    /// `ranks` without those that have exited or are lost, which are noted as skipped.
    fn reachable(&mut self, ranks: &RankSet) -> RankSet {
        let mut reachable = ranks.clone();
        for (standing, gone) in self.session.fleet.standings.iter() {
            let why = match (standing.state(), &standing.situation.cause) {
                (State::Exited, _) => "exited".to_owned(),
                (State::Lost, Some(Cause::Other(why))) => format!("lost: {why}"),
                _ => continue,
            };
            self.skipped.add(why, &(gone & ranks));
            reachable -= gone;
        }
        reachable
    }

    /// The outcomes of the ranks that are there before and after.
    async fn outcomes(&mut self, ranks: &RankSet, operation: Operation) -> Vec<(Outcome, RankSet)> {
        let ranks = self.reachable(ranks);
        let outcomes = self.session.ask_ranks(&ranks, operation).await;
        let failed = outcomes.ranks_where(Result::is_err);
        let gone = &failed - &self.reachable(&failed);
        outcomes.into_iter().map(|(outcome, ranks)| (outcome, &ranks - &gone)).collect::<ByRank<_>>().by_lowest_rank()
    }

    /// The answers of `ranks`. Those that fail are noted as skipped.
    async fn ask_quietly(&mut self, ranks: &RankSet, operation: Operation) -> Vec<(Answer, RankSet)> {
        let outcomes = self.outcomes(ranks, operation).await;
        self.successes(outcomes)
    }

    fn successes(&mut self, outcomes: Vec<(Outcome, RankSet)>) -> Vec<(Answer, RankSet)> {
        let mut answers = Vec::new();
        for (outcome, ranks) in outcomes {
            match outcome {
                Ok(answer) => answers.push((answer, ranks)),
                Err(why) => self.skipped.add(why, &ranks),
            }
        }
        answers
    }

    /// The answers of the focus, or an error if there are none.
    async fn ask(&mut self, operation: Operation) -> Result<Vec<(Answer, RankSet)>, String> {
        let answers = self.ask_quietly(&self.focus.clone(), operation).await;
        if answers.is_empty() { Err(self.why_nobody()) } else { Ok(answers) }
    }

    fn why_nobody(&self) -> String {
        let reasons = self.skipped.clone().by_lowest_rank();
        reasons.iter().take(4).map(|(why, ranks)| format!("{}: {why}", ranks.named())).collect::<Vec<_>>().join("; ")
    }

    async fn values(&mut self, operation: Operation) -> Result<Vec<(Value, RankSet)>, String> {
        let text = |answer: Answer| if let Answer::Text(text) = answer { text } else { String::new() };
        let outcomes = self.outcomes(&self.focus.clone(), operation).await;
        if outcomes.is_empty() {
            return Err(self.why_nobody());
        }
        Ok(outcomes.into_iter().map(|(outcome, ranks)| (outcome.map(text), ranks)).collect())
    }

    async fn save(&mut self, path: PathBuf) -> Result<Body, String> {
        if let Some(snapshot) = self.session.saved.clone() {
            return saving::write(&snapshot, path).await.map(Body::Note);
        }
        self.focus = self.session.fleet.all.clone();
        let threads = match self.stacks(true).await {
            Ok(Body::Stacks { stacks, .. }) => stacks,
            _ => Vec::new(),
        };
        self.skipped = ByRank::default();
        saving::write(&saving::take(self.session, threads).await?, path).await.map(Body::Note)
    }

    async fn stacks(&mut self, all: bool) -> Result<Body, String> {
        let mut stacks = ByRank::default();
        let mut known = self.focus.clone();
        let mut pause = None;
        let answers = if self.session.observes && self.session.diagnosis.is_none() {
            let (outcomes, longest) = snapshot::take(self.session, all).await;
            pause = Some(longest);
            self.successes(outcomes.by_lowest_rank())
        } else if all {
            self.ask_quietly(&self.focus.clone(), Operation::AllStacks).await
        } else {
            motion::look(self.session, &self.focus).await;
            Vec::new()
        };
        for (answer, ranks) in answers {
            match answer {
                Answer::Stack(stack) => stacks.add(stack, &ranks),
                Answer::Situation(situation) => {
                    stacks.add(situation.stack_with_call(), &ranks);
                    self.session
                        .observed
                        .push((Situation { state: State::Running, ..Situation::clone(&situation) }, ranks.clone()));
                }
                _ => continue,
            }
            known -= &ranks;
        }
        // A lost rank still has its last known stack.
        for group in groups(&self.session.fleet.standings, &known) {
            let stack = group.situation.stack_with_call();
            match group.situation.state {
                State::Exited | State::Lost if stack.frames.is_empty() => drop(self.reachable(&group.ranks)),
                _ => stacks.add(stack, &group.ranks),
            }
        }
        if stacks.is_empty() {
            Err(self.why_nobody())
        } else {
            Ok(Body::Stacks { stacks: stacks.by_lowest_rank(), pause })
        }
    }

    async fn set_breakpoint(
        &mut self,
        location: String,
        condition: Option<String>,
        temporary: bool,
    ) -> Result<Body, String> {
        let mut breakpoint =
            self.session.breakpoints.add(location.clone(), condition.clone(), temporary, self.focus.clone());
        let (number, location) = (breakpoint.number, listing::qualified(self.session, &self.focus, location));
        let answers = self.ask(Operation::Break { number, location, condition, temporary }).await;
        let answers = answers.inspect_err(|_| self.session.breakpoints.withdraw(number))?;
        breakpoint.ranks = answers.iter().map(|(_, ranks)| ranks).sum();
        breakpoint.resolved = answers.into_iter().find_map(|(answer, _)| match answer {
            Answer::Location(place) => place,
            _ => None,
        });
        if let Some(entry) = self.session.breakpoints.get_mut(number) {
            entry.ranks = &entry.ranks & &breakpoint.ranks;
            entry.resolved = breakpoint.resolved.clone().or(entry.resolved.take());
        }
        Ok(Body::Breakpoint(breakpoint))
    }

    async fn move_ranks(&mut self, mut motion: Motion, times: u32, background: bool) -> Result<Body, String> {
        if let Motion::Advance(location) = motion {
            motion = Motion::Advance(listing::qualified(self.session, &self.focus, location));
        }
        self.session.sources.forget_position();
        self.session.untold_crash = false;
        let hits = |session: &Session| {
            session.breakpoints.all().iter().map(|breakpoint| (breakpoint.number, breakpoint.hits)).collect::<Vec<_>>()
        };
        let hits_before = hits(self.session);
        let mut body = Body::Done;
        for _ in 0..times {
            let wait = Wait::new(self.session, &self.focus);
            let under_way = self.focus.overlaps(&self.session.fleet.ranks_where(Standing::is_stalled));
            let answers = self.ask_quietly(&self.focus.clone(), Operation::Move(motion.clone())).await;
            if answers.is_empty() && !under_way && !self.session.is_cancelled() {
                return if let Body::Done = body { Err(self.why_nobody()) } else { Ok(body) };
            }
            if background {
                return Ok(self.groups(None));
            }
            body = wait.finish(self.session, &answers.iter().map(|(_, ranks)| ranks).sum()).await;
            if !matches!(body, Body::Groups { reason: Some(Reason::Stopped), .. }) || hits(self.session) != hits_before
            {
                break;
            }
        }
        Ok(body)
    }

    /// A gdb command that resumes ranks is waited for like any other move.
    async fn gdb(&mut self, line: String) -> Result<Body, String> {
        let moving = self.session.fleet.moving();
        let wait = Wait::new(self.session, &self.focus);
        let output = self.values(Operation::Gdb(line)).await?;
        self.session.invalidate_values();
        let resumed = &(&self.focus & &self.session.fleet.moving()) - &moving;
        Ok(if resumed.is_empty() { Body::GdbOutput(output) } else { wait.finish(self.session, &resumed).await })
    }

    async fn processes(&mut self) -> Body {
        let (key, focus) = (self.session.key.clone(), &self.focus);
        let id = self
            .session
            .fleet
            .send(|_, node| node.ranks.overlaps(focus).then(|| Query::Processes { key: key.clone() }));
        let mut rows = Vec::new();
        for (node, response) in self.session.gather(id).await.responses {
            if let Response::Processes(found) = response {
                let node = &self.session.fleet.nodes[node];
                let wanted = found.into_iter().filter(|row| focus.contains(row.rank) && node.ranks.contains(row.rank));
                rows.extend(wanted.map(|row| crate::model::ProcessRow { host: node.host.name.clone(), ..row }));
            }
        }
        rows.sort_by_key(|row| row.rank);
        let absent = self.reachable(&(&self.focus - &rows.iter().map(|row| row.rank).collect()));
        self.skipped.add("exited".to_owned(), &absent);
        Body::Processes(rows)
    }

    async fn detach(&mut self) -> Body {
        let session = &mut *self.session;
        session.leave(Leaving::Release).await;
        while session.launcher_runs() && !session.is_cancelled() {
            session.notices.progress("detached; waiting for the job to end (Ctrl-C ends it)".to_owned());
            session.pump(None).await;
        }
        session.quitting = true;
        Body::Done
    }

    async fn kill(&mut self, confirmed: bool) -> Result<Body, String> {
        if !confirmed {
            let answer = self.session.notices.ask(Question::Confirm("Kill every rank of the job?".to_owned()));
            match self.session.pump_during(answer).await.ok().flatten().as_deref() {
                Some("y") => {}
                Some(_) => return Err("nothing was killed".to_owned()),
                None => return Err("kill ends every rank of the job; say `kill --yes` to confirm".to_owned()),
            }
        }
        self.session.leave(Leaving::Kill).await;
        self.focus = self.session.fleet.all.clone();
        Ok(self.groups(None))
    }
}
