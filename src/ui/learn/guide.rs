//! The guide beside the debugger: one task at a time, hints on request, and at last the fix.

use std::collections::VecDeque;

use super::lesson::{Lesson, fill_in};
use super::source_lines::line_of;
use crate::command;
use crate::model::{Reply, State, View};
use crate::report::{Line, Role};
use crate::ui::tui::{Guide, Keymap, Wish};

pub struct Tutor<'a> {
    lesson: &'a Lesson,
    keymap: &'a Keymap,
    /// The student's copy, as it was last built.
    pub source: String,
    /// One past the tasks stands for the fix.
    pub task: usize,
    /// The commands of the tasks of an earlier sitting that are still to be answered.
    pub replayed: VecDeque<String>,
    /// How often the student has asked for a hint in this task.
    asked: usize,
    is_answered: bool,
    /// Why the task cannot be done any more.
    dead_end: Option<&'static str>,
    /// The student knows that leaving now skips the remaining tasks.
    is_warned: bool,
    /// What came of the last task, or of the last check.
    news: Vec<Line>,
    /// Why the student has left the debugger, if not to quit.
    pub wish: Option<Wish>,
}

impl<'a> Tutor<'a> {
    pub fn new(lesson: &'a Lesson, keymap: &'a Keymap) -> Self {
        Self {
            lesson,
            keymap,
            source: String::new(),
            task: 0,
            replayed: VecDeque::new(),
            asked: 0,
            is_answered: false,
            dead_end: None,
            is_warned: false,
            news: Vec::new(),
            wish: None,
        }
    }

    /// The student may have edited the very text.
    fn find(&self, text: &str) -> Option<u32> {
        line_of(&self.source, text).or_else(|| line_of(&self.lesson.original, text))
    }

    pub fn filled(&self, text: &str) -> String {
        fill_in(text, |wanted| self.find(wanted))
            .unwrap_or_else(|_| text.to_owned())
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    }

    fn go_to(&mut self, task: usize, news: Vec<Line>) {
        (self.task, self.asked, self.is_answered, self.is_warned, self.news) = (task, 0, false, false, news);
        (self.dead_end, self.replayed) = Default::default();
    }

    /// The answers of the earlier tasks bring the ranks to where this one needs them.
    pub fn resume(&mut self, task: usize, words: &str) {
        let tasks = &self.lesson.tasks;
        self.go_to(task.min(tasks.len()), Line::all(Role::Location, words));
        let earlier = tasks.get(..task).filter(|_| task < tasks.len()).unwrap_or_default();
        self.replayed = earlier.iter().flat_map(|task| &task.answer).map(|line| self.filled(line)).collect();
    }

    pub fn skip_to_fix(&mut self, why: &str) {
        let lines = Line::all(Role::Warning, why);
        self.go_to(self.lesson.tasks.len(), lines.into_iter().take(3).collect());
    }

    fn hints(&self) -> Vec<String> {
        let Some(task) = self.lesson.tasks.get(self.task) else {
            return self.lesson.fix.hints.iter().map(|hint| self.filled(hint)).collect();
        };
        let commands: Vec<String> = task.answer.iter().map(|line| format!(":{}", self.filled(line))).collect();
        let typed =
            if commands.is_empty() { String::new() } else { format!("Type {} and Enter. ", commands.join(" then ")) };
        let last = format!("{typed}Gone too far? :restart. {} again skips this task.", self.keymap.label("hint"));
        let last = if self.lesson.attach { last.replace("Gone too far? :restart. ", "") } else { last };
        task.hints.iter().map(|hint| self.filled(hint)).chain([last]).collect()
    }
}

impl Guide for Tutor<'_> {
    fn title(&self) -> String {
        let (number, count) = (self.task + 1, self.lesson.tasks.len() + 1);
        format!("{}: task {number} of {count}  ({} hint)", self.lesson.title, self.keymap.label("hint"))
    }

    fn lines(&self) -> Vec<Line> {
        let (edit, check) = (self.keymap.label("edit"), self.keymap.label("check"));
        let say = match self.lesson.tasks.get(self.task) {
            Some(task) => self.filled(&task.say),
            None => format!(
                "{} Press {edit} to edit, or edit ~/pdbg-lessons/{}/{} and press {check}.",
                self.filled(&self.lesson.fix.say),
                self.lesson.name,
                self.lesson.source
            ),
        };
        let hint = self.asked.checked_sub(1).and_then(|last| self.hints().into_iter().take(last + 1).next_back());
        let dead_end = self.dead_end.filter(|_| !self.lesson.attach && !self.is_warned);
        let help = hint
            .map(|hint| format!("Hint: {hint}"))
            .or(dead_end.map(|why| format!("{why} Type :restart and Enter to run it again.")));
        let news = self.news.iter().filter(|_| help.is_none()).cloned();
        news.chain([Line::of(Role::Function, say)]).chain(help.iter().map(|help| Line::of(Role::Ranks, help))).collect()
    }

    fn on_view(&mut self, view: &View) {
        let Some(task) = self.lesson.tasks.get(self.task).filter(|_| self.replayed.is_empty()) else { return };
        let all_are = |state: State| view.job.is_some() && view.all_groups().all(|group| group.place.state == state);
        self.dead_end = all_are(State::Exited)
            .then_some("The program has ended.")
            .or((all_are(State::Waiting) && task.done.needs_place())
                .then_some("The ranks have gone too far, and are stuck."));
        if (self.is_answered || !task.done.needs_reply()) && task.done.holds_in(view, |text| self.find(text)) {
            let praise = if task.then.is_empty() { "Done.".to_owned() } else { self.filled(&task.then) };
            self.go_to(self.task + 1, vec![Line::of(Role::Location, format!("✓ {praise}"))]);
        }
    }

    fn on_reply(&mut self, reply: &Reply) {
        if let Some(index) = self.replayed.iter().position(|line| *line == reply.command) {
            return drop(self.replayed.remove(index));
        }
        let Some(task) = self.lesson.tasks.get(self.task) else { return };
        self.is_answered |= task.done.is_met_by(reply);
        if command::verb(&reply.command) == Some("restart") && reply.error.is_none() && !task.done.needs_restart() {
            let start = self.lesson.tasks[..self.task].iter().rposition(|task| task.done.needs_restart());
            self.go_to(
                start.map_or(0, |task| task + 1),
                Line::all(Role::Location, "The program is back at its start, and so is the guide."),
            );
        }
    }

    fn hint(&mut self) {
        self.asked += 1;
        if self.asked > self.hints().len() && self.task < self.lesson.tasks.len() {
            self.go_to(self.task + 1, Vec::new());
        }
    }

    fn may_leave_for(&mut self, wish: Wish) -> bool {
        if self.task < self.lesson.tasks.len() && !std::mem::replace(&mut self.is_warned, true) {
            (self.asked, self.news) = (
                0,
                Line::all(Role::Warning, "That skips to the last task, the fix. Press the key again if you mean to."),
            );
            return false;
        }
        self.wish = Some(wish);
        true
    }
}
