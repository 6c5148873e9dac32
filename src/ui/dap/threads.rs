//! Groups as threads: their stacks, their moves, and why they have stopped.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::job::{FrameOf, Job, joined};
use crate::model::{Body, BreakKind, Command, Diagnosis, Frame, Group, RankSet, Reason, Reply, Selector, State};
use crate::report::{text, why};
use crate::session::Ticket;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OfThread {
    pub thread_id: u32,
    #[serde(default)]
    pub single_thread: bool,
    #[serde(default)]
    start_frame: usize,
    #[serde(default)]
    levels: usize,
}

#[derive(Default)]
pub struct Threads {
    told: BTreeSet<u32>,
    /// A frame's id is its index plus one, and so is a source's.
    frames: Vec<FrameOf>,
    sources: Vec<Frame>,
    /// The move that is not answered yet, and the ranks that it was for.
    pub moving: Option<(Ticket, RankSet)>,
    /// The hits of breakpoints that the editor knows of.
    told_hits: u64,
    /// The words for the last stop.
    pub explanation: String,
    pub is_over: bool,
    /// What the editor calls the first line.
    pub first_line: u32,
}

fn id(group: &Group) -> u32 {
    group.ranks.first().unwrap_or(0) + 1
}

fn hits(job: &Job) -> u64 {
    job.view()
        .breakpoints
        .iter()
        .filter(|point| !matches!(point.request.kind, BreakKind::Trace(_)))
        .map(|point| point.hits)
        .sum()
}

pub fn list(job: &Job) -> Json {
    let thread = |group: &Group| {
        let place = group.place.frame().map(|frame| format!(" at {}", frame.label())).unwrap_or_default();
        let name = format!(
            "{} {}{place}{}",
            group.ranks.abridged(60),
            text::condition(group),
            if group.diverged { ", diverged" } else { "" }
        );
        json!({"id": id(group), "name": name})
    };
    json!({"threads": job.groups().iter().map(thread).collect::<Json>()})
}

fn index_of<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    1 + list.iter().position(|known| *known == item).unwrap_or_else(|| (list.len(), list.push(item)).0)
}

impl Threads {
    pub fn frame(&self, id: usize) -> Result<FrameOf, String> {
        self.frames
            .get(id.wrapping_sub(1))
            .cloned()
            .ok_or_else(|| "that frame is gone, since the ranks have moved".to_owned())
    }

    pub fn source(&self, id: usize) -> Result<Frame, String> {
        self.sources.get(id.wrapping_sub(1)).cloned().ok_or_else(|| "there is no such source".to_owned())
    }

    pub fn stack(&mut self, job: &Job, asked: &OfThread) -> Result<Json, String> {
        let Group { ranks, place, .. } = job.group_of(asked.thread_id)?;
        let outside = [Frame { function: "(not in your code)".to_owned(), ..Frame::default() }];
        let all = if place.stack.frames.is_empty() { &outside } else { &place.stack.frames[..] };
        let frame = |(number, frame): (usize, &Frame)| {
            let call = place.calls().filter(|_| number == 0).map(|call| format!(" → {call}")).unwrap_or_default();
            // Only a container or a snapshot may have it.
            let source = frame.path.as_ref().map(|path| {
                let own = Frame { path: Some(path.clone()), file: frame.file.clone(), ..Frame::default() };
                let reference = (!Path::new(path).exists()).then(|| index_of(&mut self.sources, own));
                json!({"name": path.rsplit('/').next(), "path": path, "sourceReference": reference})
            });
            json!({
                "id": index_of(&mut self.frames, FrameOf { ranks: ranks.clone(), number }), "name": format!("{}{call}", frame.function),
                "source": source, "line": frame.line.map_or(0, |line| (line + self.first_line).saturating_sub(1)), "column": self.first_line,
            })
        };
        let shown = all.iter().enumerate().skip(asked.start_frame).take(if asked.levels == 0 {
            usize::MAX
        } else {
            asked.levels
        });
        Ok(json!({"stackFrames": shown.map(frame).collect::<Json>(), "totalFrames": all.len()}))
    }

    /// The answer comes later, to `on_moved`. A move that is still under way is ended first.
    pub async fn begin_move(&mut self, job: &mut Job, ranks: Option<RankSet>, command: Command) -> Result<(), String> {
        if let Some((ticket, _)) = self.moving.take() {
            job.handle()?.interrupt();
            let _ = job.reply_to(ticket).await;
        }
        if job.view().job.as_ref().is_some_and(|job| job.saved_as.is_some()) {
            // The session has the words for that.
            return job.run(command).await.map(drop);
        }
        let command = match &ranks {
            Some(ranks) => Command::On(Selector::exactly(ranks.clone()), command.into()),
            None => command,
        };
        (self.told_hits, self.is_over) = (hits(job), false);
        self.frames.clear();
        job.hits.clear();
        self.moving =
            Some((job.handle()?.submit(String::new(), command), ranks.unwrap_or_else(|| job.view().focus.clone())));
        Ok(())
    }

    /// Ranks at a breakpoint need not wait for others that compute for long.
    pub fn tell_early_hit(&mut self, job: &mut Job) {
        let Some((_, moved)) = self.moving.as_ref().filter(|_| hits(job) > self.told_hits) else { return };
        let stopped = &job
            .groups()
            .iter()
            .filter(|group| group.place.state == State::Stopped)
            .map(|group| &group.ranks)
            .sum::<RankSet>()
            & moved;
        self.told_hits = hits(job);
        self.tell_stop(job, "breakpoint", &stopped, String::new());
    }

    pub async fn on_moved(&mut self, job: &mut Job, reply: &Reply) {
        let moved = self.moving.take().map(|(_, ranks)| ranks).unwrap_or_default();
        let Body::Groups { reason, aftermath, .. } = &reply.body else {
            job.editor.say(&joined(&text::reply(reply)));
            return self.tell_stop(job, "pause", &moved, reply.error.clone().unwrap_or_default());
        };
        job.editor.say(&joined(&aftermath.regroupings.iter().map(text::regrouping).collect::<Vec<_>>()));
        match (reason, job.hits.first().cloned()) {
            _ if let Some(diagnosis) = &aftermath.deadlock => self.tell_trouble(job, diagnosis),
            (Some(Reason::Crash | Reason::Lost | Reason::Finding), _) => self.explain(job).await,
            (Some(Reason::Stopped | Reason::Blocked), Some((ranks, number, words))) => {
                let kind = job
                    .view()
                    .breakpoints
                    .iter()
                    .find(|point| point.number == number)
                    .map(|point| point.request.kind.clone());
                let reason = match kind {
                    Some(BreakKind::Throw | BreakKind::FloatError) => "exception",
                    Some(kind) if kind.is_watch() => "data breakpoint",
                    _ => "breakpoint",
                };
                self.tell_stop(job, reason, &ranks, words);
            }
            (Some(Reason::Blocked), None) => {
                let words = diagnosis(job)
                    .await
                    .map(|diagnosis| format!("Blocked. {}", diagnosis.explanation))
                    .unwrap_or_else(|why| why);
                job.editor.say(&words);
                self.tell_stop(job, "step", &moved, words);
            }
            (Some(Reason::Stopped), None) => self.tell_stop(job, "step", &moved, String::new()),
            _ => self.tell_stop(job, "pause", &moved, String::new()),
        }
    }

    pub async fn explain(&mut self, job: &mut Job) {
        match diagnosis(job).await {
            Ok(diagnosis) => self.tell_trouble(job, &diagnosis),
            Err(why) => self.tell_stop(job, "pause", &RankSet::default(), why),
        }
    }

    fn tell_trouble(&mut self, job: &mut Job, diagnosis: &Diagnosis) {
        job.editor.say(&joined(&why::explanation(diagnosis)));
        let finder = diagnosis
            .findings
            .last()
            .map(|finding| &finding.ranks)
            .filter(|_| diagnosis.verdict == crate::model::Verdict::Held);
        self.tell_stop(job, "exception", finder.unwrap_or(&diagnosis.suspects), diagnosis.explanation.clone());
    }

    /// In the first group with any of `ranks`. Without any group, the job is over.
    pub fn tell_stop(&mut self, job: &mut Job, reason: &str, ranks: &RankSet, words: String) {
        let groups = job.groups();
        let now: BTreeSet<u32> = groups.iter().map(id).collect();
        let before = std::mem::replace(&mut self.told, now.clone());
        for (threads, reason) in [(&before - &now, "exited"), (&now - &before, "started")] {
            threads
                .into_iter()
                .for_each(|thread| job.editor.event("thread", json!({"reason": reason, "threadId": thread})));
        }
        let Some(group) = groups.iter().find(|group| group.ranks.overlaps(ranks)).or(groups.first()) else {
            return self.tell_end(job);
        };
        let said = Some(&words).filter(|words| !words.is_empty());
        let are_all_still = groups.iter().all(|group| group.place.state != State::Running);
        job.editor.event(
            "stopped",
            json!({
                "reason": reason, "threadId": id(group), "allThreadsStopped": are_all_still, "text": said,
                "description": said.and_then(|words| words.lines().next()),
            }),
        );
        self.explanation = words;
    }

    pub fn tell_end(&mut self, job: &mut Job) {
        if !std::mem::replace(&mut self.is_over, true) {
            job.launcher_status
                .take()
                .into_iter()
                .for_each(|status| job.editor.event("exited", json!({"exitCode": status})));
            job.editor.event("terminated", Json::Null);
        }
    }
}

async fn diagnosis(job: &mut Job) -> Result<Box<Diagnosis>, String> {
    match job.run(Command::Why).await?.body {
        Body::Diagnosis(diagnosis) => Ok(diagnosis),
        _ => Err("`why` gave no answer".to_owned()),
    }
}
