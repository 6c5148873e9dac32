//! `pdbg learn`: lessons that run the real debugger on real ranks, beside a guide.

mod goal;
mod guide;
mod lesson;
mod progress;
mod source_lines;
mod trial;
mod workshop;

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anyhow::{Context, Error, Result, bail};
use futures_util::StreamExt;

use self::guide::Tutor;
use self::lesson::Lesson;
use self::progress::{Progress, Stage};
use self::workshop::Workshop;
use crate::job::{LaunchLine, Launcher, Spoken};
use crate::model::Stream;
use crate::report::{Line, Role};
use crate::session::{self, JobChoice, LaunchRequest, Options, Start};
use crate::ui::tui::{self, Looks, Wish};
use crate::wire::Token;

pub struct Request {
    pub lesson: String,
    pub check_only: bool,
    pub reset: bool,
    pub at_terminal: bool,
}

fn say(text: &str) {
    let columns = crossterm::terminal::size().ok().filter(|&(columns, _)| columns > 0 && io::stdout().is_terminal());
    let width = columns.map_or(usize::MAX, |(columns, _)| columns.into());
    let _ = Line::all(Role::Plain, text)
        .iter()
        .flat_map(|line| line.wrapped(width))
        .try_for_each(|row| writeln!(io::stdout(), "{row}"));
}

pub fn list() -> Result<()> {
    let (lessons, progress) = (Lesson::built_in().map_err(Error::msg)?, Progress::load().map_err(Error::msg)?);
    for (number, lesson) in (1..).zip(&lessons) {
        let stage = progress
            .lessons
            .get(&lesson.name)
            .map_or("", |&stage| if stage == Stage::Done { "done" } else { "started" });
        say(format!("{number:>2}  {:<19} {:<46} {stage}", lesson.name, lesson.title).trim_end());
    }
    say(&format!("\n{}", what_next(&lessons, &progress)));
    Ok(())
}

fn what_next(lessons: &[Lesson], progress: &Progress) -> String {
    match lessons.iter().position(|lesson| progress.lessons.get(&lesson.name) != Some(&Stage::Done)) {
        Some(index) => format!("Next: pdbg learn {}", index + 1),
        None => "You have done them all. Now try your own program: pdbg run -n 4 ./app".to_owned(),
    }
}

/// Returns false if a check that was asked for has failed.
pub async fn run(request: Request, options: Options, looks: &Looks) -> Result<bool> {
    let lesson = Lesson::find(&request.lesson).map_err(Error::msg)?;
    let checks = lesson.checks().map_err(Error::msg)?;
    let options =
        Options { user_code: Vec::new(), ranks: None, checks, records: options.records || checks.is_some(), ..options };
    let again = format!("pdbg learn {}", shlex::try_quote(&request.lesson)?);
    let workshop = Workshop::open(&lesson, request.reset)?;
    let left_at =
        Progress::load().map_err(Error::msg)?.tasks.remove(&lesson.name).filter(|_| !request.reset).unwrap_or(0);
    Progress::note(&lesson.name, Stage::Started, left_at).map_err(Error::msg)?;
    let (mut tutor, place) = (Tutor::new(&lesson, &looks.keymap), workshop.source.display());
    if request.check_only {
        let verdict = check(&lesson, &workshop, &options, &mut tutor).await?;
        return Ok(verdict.inspect_err(|why| say(&format!("Not right yet. {why}"))).is_ok());
    }
    if let Err(words) = workshop.build()? {
        bail!("{place} does not compile:\n{words}Mend it, or start afresh: {again} --reset");
    }
    tutor.source = workshop.text()?;
    if !request.at_terminal {
        let tasks = lesson.tasks.iter().map(|task| &task.say).chain([&lesson.fix.say]);
        say(&format!("{}\nThe guide needs a terminal. These are its tasks, for {place}:", lesson.title));
        (1..).zip(tasks).for_each(|(number, task)| say(&format!("{number}. {}", tutor.filled(task))));
        say(&format!("Check your fix: {again} --check"));
        return Ok(true);
    }
    // The tasks speak of the original program.
    if tutor.source != lesson.original {
        tutor.skip_to_fix(&format!("You have edited your copy. For the earlier tasks, quit and run: {again} --reset"));
    } else if left_at > 0 {
        tutor.resume(left_at, &format!("You are back where you left. To start afresh: {again} --reset"));
    }
    loop {
        let debugged = debug(&lesson, &workshop, &options, looks, &mut tutor).await;
        Progress::note(&lesson.name, Stage::Started, tutor.task).map_err(Error::msg)?;
        debugged?;
        let edited = match tutor.wish.take() {
            None => break,
            Some(Wish::Edit) => workshop.edit(),
            Some(Wish::Check) => Ok(()),
        };
        match if edited.is_ok() { check(&lesson, &workshop, &options, &mut tutor).await? } else { edited } {
            Ok(()) => return Ok(true),
            Err(why) => tutor.skip_to_fix(&format!("Not right yet. {why}")),
        }
    }
    say(&format!("Your copy is {place}.\nTo take it up again: {again}"));
    Ok(true)
}

fn launch(lesson: &Lesson, workshop: &Workshop) -> LaunchRequest {
    LaunchRequest {
        ranks: Some(lesson.ranks.get().into()),
        words: workshop.words(),
        input: None,
        environment: Vec::new(),
    }
}

async fn check(
    lesson: &Lesson,
    workshop: &Workshop,
    options: &Options,
    tutor: &mut Tutor<'_>,
) -> Result<Result<(), String>> {
    say(&format!(
        "Building and running {}\n(for up to {} seconds; Ctrl-C gives up)",
        workshop.source.display(),
        trial::PATIENCE.as_secs()
    ));
    if let Err(words) = workshop.build()? {
        say(&words);
        let errors = words.lines().filter(|line| {
            line.to_lowercase().contains("error") || line.starts_with(&lesson.source) && line.ends_with(':')
        });
        return Ok(Err(format!("It does not compile:\n{}", errors.collect::<Vec<_>>().join("\n"))));
    }
    tutor.source = workshop.text()?;
    let verdict = trial::judge(lesson, launch(lesson, workshop), options).await?;
    if verdict.is_ok() {
        say(&format!("Your fix is right. {}", tutor.filled(&lesson.fix.then)));
        Progress::note(&lesson.name, Stage::Done, 0).map_err(Error::msg)?;
        say(&what_next(&Lesson::built_in().map_err(Error::msg)?, &Progress::load().map_err(Error::msg)?));
    }
    Ok(verdict)
}

async fn debug(
    lesson: &Lesson,
    workshop: &Workshop,
    options: &Options,
    looks: &Looks,
    tutor: &mut Tutor<'_>,
) -> Result<()> {
    // Once the student has edited it, the program may end before anyone can attach.
    let attaches = lesson.attach && tutor.task < lesson.tasks.len();
    let (target, job) = if attaches {
        let name = Some(workshop.program.to_string_lossy().into_owned());
        (Start::Attach(JobChoice { name, ..JobChoice::default() }), Some(start_job(launch(lesson, workshop)).await?))
    } else {
        (Start::Launch(launch(lesson, workshop)), None)
    };
    let ending =
        tui::run(session::start(target, options.clone())?, tutor.replayed.clone().into(), looks, Some(tutor)).await;
    if let Some(mut job) = job {
        job.end().await;
    }
    ending?.error.map_or(Ok(()), |error| Err(Error::msg(error)))
}

/// Starts the program as a batch script would, and waits for its first line.
async fn start_job(request: LaunchRequest) -> Result<Launcher> {
    const PATIENCE: Duration = Duration::from_secs(60);
    /// For the other ranks to reach their hang too.
    const SETTLING: Duration = Duration::from_secs(1);
    say("Starting the job, and waiting for it to hang ...");
    let line = LaunchLine::for_program(request.ranks, request.words).await?;
    let (launcher, mut output) =
        Launcher::spawn(&line, &[std::env::current_exe()?.into(), "exec".into()], Token::random(), None)?;
    let is_programs = |spoken: &Spoken| matches!(spoken, Spoken::Output(output) if output.stream == Stream::Stdout);
    let mut lines = output.by_ref().filter(|spoken| std::future::ready(is_programs(spoken)));
    tokio::time::timeout(PATIENCE, lines.next())
        .await
        .ok()
        .flatten()
        .context("the lesson's job has printed nothing; `pdbg doctor` checks your MPI")?;
    tokio::spawn(output.count());
    tokio::time::sleep(SETTLING).await;
    Ok(launcher)
}
