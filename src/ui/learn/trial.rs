//! Runs the student's program to its end, and judges it.

use std::time::Duration;

use anyhow::{Result, bail};

use itertools::Itertools;
use tokio::signal::unix::{SignalKind, signal};

use super::lesson::Lesson;
use crate::model::{Body, Command, Event, Motion, Reason};
use crate::report::text;
use crate::session::{self, LaunchRequest, Notice, Options, Start};

pub const PATIENCE: Duration = Duration::from_secs(60);

/// The inner error says what is wrong with the program.
pub async fn judge(lesson: &Lesson, request: LaunchRequest, options: &Options) -> Result<Result<(), String>> {
    let mut session = session::start(Start::Launch(request), Options { timeout: Some(PATIENCE), ..options.clone() })?;
    drop(session.take_view());
    session.submit(String::new(), Command::Move { motion: Motion::Continue, times: 1, background: false });
    let (mut output, mut trouble) = (std::collections::BTreeMap::new(), None);
    let mut interrupts = signal(SignalKind::interrupt())?;
    let ending = loop {
        let notice = tokio::select! { notice = session.notice() => notice, _ = interrupts.recv() => { session.interrupt(); continue; } };
        match notice {
            Notice::Event(Event::Output(piece)) => {
                let text: &mut String = output.entry(piece.rank).or_default();
                text.extend(Some(piece.text).filter(|_| text.len() < 1 << 20));
            }
            Notice::Event(Event::Finding(finding)) => trouble = trouble.or(Some(finding.text)),
            Notice::Reply(_, reply) => match reply.body {
                Body::Groups { reason: Some(Reason::Deadlock | Reason::Crash), .. } => {
                    _ = session.submit(String::new(), Command::Why)
                }
                body => {
                    trouble = match body {
                        Body::Groups { reason: Some(Reason::Stopped), .. } => None,
                        Body::Groups { reason: Some(Reason::Finding), .. } => trouble,
                        Body::Diagnosis(diagnosis) => Some(diagnosis.explanation),
                        Body::Groups { groups, .. } => Some(format!(
                            "It has not ended. The ranks were here:\n{}",
                            text::group_lines(&groups).iter().join("\n")
                        )),
                        _ => reply.error,
                    };
                    session.quit();
                }
            },
            Notice::Ended(ending) => break ending,
            _ => {}
        }
    };
    match ending.error {
        Some(error) if error.contains("interrupted") => return Ok(Err("The check was interrupted.".to_owned())),
        Some(error) => bail!(error),
        None => {}
    }
    // Fortran pads its numbers, and a student may print with other spacing.
    let tidy = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    let lines: Vec<String> = output.values().flat_map(|text| text.lines()).map(tidy).collect();
    let missing = lesson.fix.output.iter().find(|wanted| !lines.contains(&tidy(wanted)));
    Ok(match (trouble, missing, ending.launcher_status) {
        (Some(trouble), ..) => Err(trouble),
        (_, Some(wanted), _) => Err(match lines.iter().min_by_key(|line| strsim::levenshtein(line, wanted)) {
            Some(nearest) => format!("It should print '{wanted}', but prints '{nearest:.100}'."),
            None => format!("It should print '{wanted}', but prints nothing."),
        }),
        (.., Some(0)) => Ok(()),
        _ => Err("It prints the right lines, but ends with an error.".to_owned()),
    })
}
