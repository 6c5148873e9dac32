//! Takes each request of the editor to the commands that carry it out.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::breakpoints::{self, Breakpoints};
use super::framing::{self, Request};
use super::job::{FrameOf, Job, Work, joined};
use super::starting::{Attach, Launch, Opener};
use super::threads::{self, OfThread, Threads};
use super::variables::Variables;
use crate::command;
use crate::model::{Command, Motion, RankSet, Reply};
use crate::report::text;
use crate::session::{self, Options};

/// The arguments of the requests that have no type of their own. Each has only some.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Given {
    frame_id: Option<usize>,
    variables_reference: Option<usize>,
    #[serde(default)]
    source_reference: usize,
    #[serde(default, alias = "expression", alias = "text")]
    name: String,
    #[serde(default)]
    value: String,
    #[serde(default)]
    context: String,
    #[serde(default)]
    column: usize,
    lines_start_at1: Option<bool>,
    terminate_debuggee: Option<bool>,
}

struct Adapter<'a> {
    job: Job,
    options: Options,
    open: Opener<'a>,
    threads: Threads,
    variables: Variables,
    breakpoints: Breakpoints,
    /// The `launch` or `attach`, and the `disconnect`, that are not answered yet.
    starting: Option<Request>,
    leaving: Option<Request>,
    stops_on_entry: bool,
}

/// What a request is answered with; `None` if that comes later.
type Outcome = Result<Option<Json>, String>;

pub async fn run(options: Options, open: Opener<'_>) -> std::io::Result<()> {
    const LOOK_FOR_HITS: Duration = Duration::from_secs(3);
    let mut adapter = Adapter {
        job: Job::new(framing::requests())?,
        options,
        open,
        threads: Threads::default(),
        variables: Variables::default(),
        breakpoints: Breakpoints::default(),
        starting: None,
        leaving: None,
        stops_on_entry: true,
    };
    adapter.threads.first_line = 1;
    loop {
        match tokio::time::timeout(LOOK_FOR_HITS, adapter.job.next_work()).await {
            Ok(Some(work)) => adapter.act_on(work).await,
            Ok(None) => return Ok(()),
            Err(_) => adapter.threads.tell_early_hit(&mut adapter.job),
        }
    }
}

fn capabilities() -> Json {
    let supported = [
        "ConfigurationDoneRequest",
        "FunctionBreakpoints",
        "ConditionalBreakpoints",
        "HitConditionalBreakpoints",
        "LogPoints",
        "DataBreakpoints",
        "EvaluateForHovers",
        "SetVariable",
        "SetExpression",
        "CompletionsRequest",
        "RestartRequest",
        "TerminateRequest",
        "ExceptionInfoRequest",
        "DelayedStackTraceLoading",
        "SingleThreadExecutionRequests",
    ];
    let mut all: Json = supported.into_iter().map(|name| (format!("supports{name}"), true)).collect();
    all["supportTerminateDebuggee"] = true.into();
    all["exceptionBreakpointFilters"] = breakpoints::filters();
    all
}

fn motion(motion: Motion) -> Command {
    Command::Move { motion, times: 1, background: false }
}

impl Adapter<'_> {
    async fn act_on(&mut self, work: Work) {
        let job = &mut self.job;
        match work {
            Work::Request(request) => self.answer(request).await,
            Work::Ready => {
                if let Some(request) = self.starting.take() {
                    job.editor.respond(&request, Ok(Json::Null));
                    job.editor.event("initialized", Json::Null);
                }
            }
            Work::Reply(ticket, reply)
                if self.threads.moving.as_ref().is_some_and(|(own, _)| *own == ticket) && self.leaving.is_none() =>
            {
                self.threads.on_moved(job, &reply).await;
            }
            Work::Reply(..) | Work::Source(_) => {}
            Work::Ended(ending) => {
                match self.starting.take() {
                    Some(request) => {
                        job.editor.respond(&request, Err(ending.error.unwrap_or("the start was ended".to_owned())))
                    }
                    None => job.editor.say(&ending.error.unwrap_or_default()),
                }
                self.threads.tell_end(job);
                self.leaving.take().into_iter().for_each(|request| job.editor.respond(&request, Ok(Json::Null)));
            }
        }
    }

    async fn answer(&mut self, request: Request) {
        let outcome = self.perform(&request).await;
        let has_failed = outcome.is_err();
        match (outcome.transpose(), request.command.as_str()) {
            (Some(outcome), _) => self.job.editor.respond(&request, outcome),
            (None, "disconnect") => return self.leaving = Some(request),
            (None, _) => return self.starting = Some(request),
        }
        match request.command.as_str() {
            _ if has_failed => {}
            "configurationDone" | "restart" => self.begin().await,
            "pause" if self.threads.moving.is_none() => {
                self.threads.tell_stop(&mut self.job, "pause", &RankSet::default(), String::new())
            }
            _ => {}
        }
    }

    /// Once the breakpoints are set.
    async fn begin(&mut self) {
        let (view, job) = (self.job.view(), &mut self.job);
        match &view.job {
            Some(own) if own.saved_as.is_some() => self.threads.explain(job).await,
            Some(own) if own.launched && !self.stops_on_entry => {
                drop(self.threads.begin_move(job, Some(view.all.clone()), motion(Motion::Continue)).await)
            }
            Some(own) => {
                self.threads.tell_stop(job, if own.launched { "entry" } else { "pause" }, &view.all, String::new())
            }
            None => {}
        }
    }

    async fn perform(&mut self, request: &Request) -> Outcome {
        let (job, name, given) = (&mut self.job, request.command.as_str(), || request.arguments::<Given>());
        if !["initialize", "launch", "attach", "disconnect", "threads"].contains(&name) && job.view().job.is_none() {
            return Err("there is no job yet; launch or attach, and wait for the event `initialized`".to_owned());
        }
        Ok(Some(match name {
            "initialize" => {
                self.threads.first_line = given()?.lines_start_at1.unwrap_or(true).into();
                capabilities()
            }
            "launch" | "attach" => return self.start(request),
            "disconnect" => return self.disconnect(given()?.terminate_debuggee).await,
            "configurationDone" => Json::Null,
            "terminate" => self.end_job().await.map(|()| Json::Null)?,
            "restart" => {
                self.hold_still().await;
                self.threads.is_over = false;
                self.job.run(Command::Restart).await.map(|_| Json::Null)?
            }
            "setBreakpoints" | "setFunctionBreakpoints" | "setDataBreakpoints" | "setExceptionBreakpoints" => {
                self.breakpoints.replace(job, name, request.arguments()?, self.threads.first_line).await
            }
            "dataBreakpointInfo" => {
                let (frame, expression) = self.subject(&given()?)?;
                json!({"dataId": breakpoints::data_id(&frame, &expression), "description": expression, "accessTypes": ["write", "read", "readWrite"]})
            }
            "threads" => threads::list(job),
            "stackTrace" => self.threads.stack(job, &request.arguments()?)?,
            "source" => json!({"content": *job.source(self.threads.source(given()?.source_reference)?).await?}),
            "exceptionInfo" => {
                let words = &self.threads.explanation;
                json!({"exceptionId": words.split('.').next(), "description": words, "breakMode": "always"})
            }
            "scopes" => self.variables.scopes(&self.threads.frame(given()?.frame_id.unwrap_or(0))?),
            "variables" => self.variables.page(job, &request.arguments()?).await?,
            "setVariable" | "setExpression" => {
                let ((frame, target), value) = (self.subject(&given()?)?, given()?.value);
                json!({"value": self.variables.evaluate(&mut self.job, &frame, format!("{target} = {value}")).await?["result"]})
            }
            "evaluate" => self.evaluate(&given()?).await?,
            "completions" => self.complete(&given()?).await,
            "pause" => job.handle().map(|handle| handle.interrupt()).map(|()| Json::Null)?,
            "continue" => self.step(&request.arguments()?, Motion::Continue).await?,
            "next" => self.step(&request.arguments()?, Motion::Next).await?,
            "stepIn" => self.step(&request.arguments()?, Motion::Step).await?,
            "stepOut" => self.step(&request.arguments()?, Motion::Finish).await?,
            _ => return Err(format!("pdbg has no request '{name:.40}'")),
        }))
    }

    fn start(&mut self, request: &Request) -> Outcome {
        if self.job.handle().is_ok() {
            return Err("this adapter has a job already".to_owned());
        }
        let mut options = self.options.clone();
        let start = if request.command == "launch" {
            let launch: Launch = request.arguments()?;
            self.stops_on_entry = launch.stop_on_entry;
            launch.start(&mut options)?
        } else {
            request.arguments::<Attach>()?.start(self.open)?
        };
        self.job.begin(session::start(start, options).map_err(|error| error.to_string())?);
        self.threads.is_over = false;
        Ok(None)
    }

    /// Ends the move in hand, without a word to the editor.
    async fn hold_still(&mut self) {
        self.variables.forget();
        if let Some(((ticket, _), handle)) = self.threads.moving.take().zip(self.job.handle().ok()) {
            handle.interrupt();
            let _ = self.job.reply_to(ticket).await;
        }
    }

    async fn end_job(&mut self) -> Result<(), String> {
        self.hold_still().await;
        if self.job.view().job.as_ref().is_some_and(|job| job.saved_as.is_none()) {
            self.job.run(Command::Kill { confirmed: true }).await?;
        }
        self.job.handle().map(|handle| handle.quit())
    }

    /// Unless the editor says otherwise, a launched job ends and an attached one runs on.
    async fn disconnect(&mut self, ends_job: Option<bool>) -> Outcome {
        let is_launched = self.job.view().job.as_ref().is_some_and(|job| job.launched);
        match ends_job {
            Some(true) if !is_launched => drop(self.end_job().await),
            Some(false) if is_launched => {
                self.hold_still().await;
                let _ = self.job.run(Command::Detach).await;
            }
            _ => {}
        }
        self.job.desert();
        Ok(self.job.is_deserted().then_some(Json::Null))
    }

    /// A step is for the thread's group, and `continue` for every rank.
    async fn step(&mut self, asked: &OfThread, kind: Motion) -> Result<Json, String> {
        let is_for_all = kind == Motion::Continue && !asked.single_thread;
        let ranks = if is_for_all { self.job.view().all.clone() } else { self.job.group_of(asked.thread_id)?.ranks };
        if kind == Motion::Finish {
            self.job.choose(&FrameOf { ranks: ranks.clone(), number: 0 }).await;
        }
        let body = if kind == Motion::Continue { json!({"allThreadsContinued": is_for_all}) } else { Json::Null };
        self.variables.forget();
        self.threads.begin_move(&mut self.job, Some(ranks), motion(kind)).await.map(|()| body)
    }

    /// A variable by its name, or an expression in a frame; without a frame, in the innermost one of the focus.
    fn subject(&self, given: &Given) -> Result<(FrameOf, String), String> {
        if given.name.len() + given.value.len() > crate::model::limits::COMMAND_BYTES {
            return Err(format!(
                "the expression is past the limit of {} KB",
                crate::model::limits::COMMAND_BYTES >> 10
            ));
        }
        match (given.variables_reference, given.frame_id) {
            (Some(reference @ 1..), _) => self.variables.child(&self.job, reference, &given.name),
            (_, Some(frame)) => Ok((self.threads.frame(frame)?, given.name.trim().to_owned())),
            _ => Ok((FrameOf { ranks: self.job.view().focus.clone(), number: 0 }, given.name.trim().to_owned())),
        }
    }

    async fn evaluate(&mut self, given: &Given) -> Result<Json, String> {
        let (frame, line) = self.subject(given)?;
        if given.context == "hover" && (Command::assigns(&line) || line.contains("++") || line.contains("--")) {
            return Err("a hover changes nothing".to_owned());
        }
        // `n + 1` and `x[2]` are about variables.
        let has_operator =
            line.split_whitespace().nth(1).is_some_and(|word| word.chars().all(|c| "+-*/%<>=!|".contains(c)));
        let is_command = given.context == "repl" && !has_operator && command::verb(&line).is_some();
        let Some(command) = command::parse(&line).filter(|_| is_command).transpose()? else {
            return self.variables.evaluate(&mut self.job, &frame, line).await;
        };
        if given.frame_id.is_some() && !matches!(command.innermost(), Command::Select(_)) {
            self.job.choose(&frame).await;
        }
        let words = if command.waits_for_ranks() || command == Command::Interrupt {
            self.variables.forget();
            self.threads.begin_move(&mut self.job, None, command).await?;
            self.job.editor.event(
                "continued",
                json!({"threadId": frame.ranks.first().unwrap_or(0) + 1, "allThreadsContinued": true}),
            );
            String::new()
        } else {
            let reply: Reply = self.job.run(command.clone()).await?;
            if self.job.groups().is_empty() {
                self.threads.tell_end(&mut self.job);
            } else if matches!(command.innermost(), Command::Print { expression, .. } if Command::assigns(expression)) {
                self.job.editor.event("invalidated", json!({"areas": ["variables"]}));
            }
            joined(&text::reply(&reply))
        };
        Ok(json!({"result": words, "variablesReference": 0}))
    }

    async fn complete(&mut self, given: &Given) -> Json {
        let (job, typed) = (&mut self.job, given.name.chars().take(given.column.saturating_sub(1)).collect::<String>());
        if job.vocabulary.names.functions.is_empty() {
            let _ = job.run(Command::Names).await;
        }
        if let Some(owner) = job.vocabulary.lacks_members_of(&format!("print {typed}")) {
            let _ = job.run(Command::Members(owner.to_owned())).await;
        }
        // Anything else than a command is an expression.
        let is_in_command = typed.contains(' ') && command::verb(&typed).is_some();
        let as_expression =
            if is_in_command { Vec::new() } else { job.vocabulary.complete(&format!("print {typed}")).1 };
        let (start, words) = job.vocabulary.complete(&typed);
        let target = |label: String| json!({"label": label, "length": typed[start..].chars().count()});
        json!({"targets": itertools::Itertools::unique(words.into_iter().chain(as_expression)).take(200).map(target).collect::<Json>()})
    }
}
