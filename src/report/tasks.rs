//! What a rank's threads and children wait for, in words and in rows.

use itertools::Itertools;

use crate::model::{End, Frame, Lock, Needs, OutsideWait, PipeEnd, RankSet, Task, TaskName, Wait};

/// Of the tasks of which any one could end a wait.
const TOLD: usize = 3;

pub fn in_function(frame: Option<&Frame>) -> String {
    frame.map_or_else(String::new, |frame| match frame.location() {
        Some(location) => format!(" in {} ({location})", frame.function),
        None => format!(" in {}", frame.function),
    })
}

fn name(task: &Task) -> String {
    match &task.name {
        TaskName::Thread(number) => format!("thread {number}"),
        TaskName::Child { command, .. } => format!("the child process `{command}`"),
    }
}

/// The idle threads of a pool have no place.
fn is_the_users(task: &Task) -> bool {
    task.place.is_some() || !matches!(task.name, TaskName::Thread(_))
}

fn lock(lock: Lock) -> &'static str {
    match lock {
        Lock::Mutex => "a mutex",
        Lock::ReadWrite => "a read-write lock",
        Lock::Condition => "a condition variable",
        Lock::Join => "another thread to end",
        Lock::Barrier => "other threads at a barrier",
        Lock::Semaphore => "a semaphore",
        Lock::OpenMpLock => "an OpenMP lock",
        Lock::OpenMpCritical => "an OpenMP critical section",
        Lock::OpenMpOrdered => "its turn in an OpenMP ordered loop",
        Lock::OpenMpBarrier => "the rest of its OpenMP team, at a barrier or the region's end",
        Lock::Python => "a lock",
        Lock::Inherited => "a lock that no thread of that process can release (fork copies a held lock as held)",
        Lock::Interpreter => "Python's global lock",
        Lock::Other => "a lock or a thread",
    }
}

/// A verb, and what follows the place.
fn verb_and_object(wait: Option<&Wait>) -> (&'static str, String) {
    let named = |path: &Option<String>| path.as_ref().map(|path| format!(" ({path})")).unwrap_or_default();
    let object = match wait {
        None => return ("is computing", String::new()),
        Some(Wait::Sleep) => return ("is asleep", String::new()),
        Some(Wait::FilePoll { path, exists }) => {
            return (
                "is asleep",
                format!(
                    " between looks at the file {path}, which {}",
                    if *exists { "exists" } else { "does not exist" }
                ),
            );
        }
        Some(Wait::Batch) => "a batch from its DataLoader".to_owned(),
        Some(Wait::Io(None)) => return ("is in I/O", String::new()),
        Some(Wait::Kernel) => return ("is busy in the kernel", String::new()),
        Some(Wait::OtherSystemCall) => return ("is in a system call", String::new()),
        Some(Wait::Suspended) => return ("is stopped by a signal", String::new()),
        Some(Wait::Call(call)) => return ("is", format!(" inside {}", call.name)),
        Some(Wait::Lock(kind)) => lock(*kind).to_owned(),
        Some(Wait::FileLock { lock, .. }) => format!("the lock on {}", lock.file.path),
        Some(Wait::Pipe { end: PipeEnd::Reading, path }) => format!("data from a pipe{}", named(path)),
        Some(Wait::Pipe { end: PipeEnd::Writing, path }) => format!("room in a full pipe{}", named(path)),
        Some(Wait::Pipe { end: PipeEnd::Opening, path }) => {
            format!("somebody to open the other end of a pipe{}", named(path))
        }
        Some(Wait::StandardInput) => "standard input".to_owned(),
        Some(Wait::StandardOutput) => "its output to be read".to_owned(),
        Some(Wait::Socket(partner)) => format!("a socket{}", named(partner)),
        Some(Wait::Child) => "a child process".to_owned(),
        Some(Wait::Signal) => "a signal".to_owned(),
        Some(Wait::Descriptors) => "input or output".to_owned(),
        Some(Wait::Io(path) | Wait::FileSystem(path)) => format!("the file system{}", named(path)),
    };
    ("waits", format!(" for {object}"))
}

/// Tells each task of a rank once.
pub struct Telling<'a> {
    tasks: &'a [Task],
    holders: &'a RankSet,
    names_thread: bool,
    told: Vec<usize>,
}

impl<'a> Telling<'a> {
    /// What the first task does, and all that it waits for. Starts with a verb in the singular.
    pub fn of(tasks: &'a [Task], holders: &'a RankSet, names_thread: bool) -> String {
        Self { tasks, holders, names_thread, told: Vec::new() }.predicate(0)
    }

    fn predicate(&mut self, index: usize) -> String {
        let Some(task) = self.tasks.get(index) else { return verb_and_object(None).0.to_owned() };
        self.told.push(index);
        let (verb, object) = verb_and_object(task.wait.as_ref());
        let has_threads = self.tasks.iter().skip(1).any(|other| matches!(other.name, TaskName::Thread(_)));
        let thread = if index == 0 && has_threads && self.names_thread {
            format!(", on {},", name(task))
        } else {
            String::new()
        };
        let inside = task.call.as_ref().filter(|_| object.is_empty()).map(|call| format!(", inside {call}"));
        format!(
            "{verb}{}{thread}{}{}",
            in_function(task.place.as_ref()),
            inside.unwrap_or_default(),
            self.object(index, object)
        )
    }

    fn object(&mut self, index: usize, object: String) -> String {
        let task = &self.tasks[index];
        let others = if let Needs::OneOf(others) = &task.needs { &others[..] } else { &[] };
        let others = others.iter().filter_map(|&other| Some((other, self.tasks.get(other)?))).collect_vec();
        let (is_mutex, has_nobody) =
            (task.wait == Some(Wait::Lock(Lock::Mutex)), task.needs == Needs::OneOf(Vec::new()));
        match (&task.wait, &others[..]) {
            _ if task.needs_rank() && !self.holders.is_empty() => {
                format!("{object}, which {} {}", self.holders.named(), self.holders.conjugate("holds"))
            }
            (Some(Wait::FileLock { other_holder: Some(holder), .. }), _) => format!("{object}, which {holder} holds"),
            (Some(Wait::FileLock { .. }), _) => format!("{object}, which no rank holds"),
            _ if is_mutex && has_nobody => format!("{object} whose thread has ended without unlocking it"),
            (Some(Wait::Pipe { .. }), _) if has_nobody => {
                format!("{object} whose other end only the same thread has open")
            }
            _ if has_nobody && task.is_sure => format!("{object}, and no other thread is there to end that"),
            (_, [(only, _)]) if is_mutex && *only == index => format!("{object} that the same thread holds already"),
            (_, [(only, holder)]) if is_mutex => format!("{object} that {} holds{}", name(holder), self.which(*only)),
            (Some(Wait::Lock(Lock::Join) | Wait::Child), [(only, other)]) => {
                format!(" for the end of {}{}", name(other), self.which(*only))
            }
            _ => {
                let mut telling = others.iter().filter(|(_, other)| is_the_users(other)).collect_vec();
                if telling.is_empty() && matches!(task.wait, Some(Wait::Lock(Lock::OpenMpLock | Lock::OpenMpCritical)))
                {
                    telling
                        .extend(others.iter().find(|(_, other)| other.wait == Some(Wait::Lock(Lock::OpenMpBarrier))));
                }
                let mut text = object;
                for &(other, task) in telling.into_iter().take(TOLD) {
                    if !self.told.contains(&other) {
                        text += &format!("; {} {}", name(task), self.predicate(other));
                    }
                }
                text
            }
        }
    }

    fn which(&mut self, index: usize) -> String {
        if self.told.contains(&index) { String::new() } else { format!(", which {}", self.predicate(index)) }
    }
}

/// A line for each child that waits for no other.
pub fn children_stacks<'a>(tasks: impl Iterator<Item = &'a Task>) -> impl Iterator<Item = String> {
    let frame = |frame: &Frame| in_function(Some(frame)).split_off(" in ".len());
    tasks.unique_by(|task| name(task)).filter_map(move |task| match &task.name {
        TaskName::Child { command, stack, .. } if !stack.is_empty() && task.wait != Some(Wait::Child) => {
            Some(format!("The stack of `{command}`: {}.", stack.iter().map(frame).join(" ← ")))
        }
        _ => None,
    })
}

/// One for each task that waits outside MPI.
pub fn rows(end: &End<'_>) -> Vec<OutsideWait> {
    let tasks = &end.observation.tasks;
    let row = |task: &Task| {
        let wait = task.wait.as_ref().filter(|wait| !matches!(wait, Wait::Call(_)))?;
        let waits_for = if task.needs_rank() { end.holders.clone() } else { RankSet::default() };
        let holder = match (&task.needs, wait) {
            _ if !waits_for.is_empty() => Some(waits_for.named()),
            (Needs::OneOf(others), Wait::Lock(Lock::Mutex | Lock::Join) | Wait::Child | Wait::Pipe { .. })
                if others.len() == 1 =>
            {
                tasks.get(others[0]).map(name)
            }
            (_, Wait::FileLock { other_holder, .. }) => other_holder.clone(),
            _ => None,
        };
        let (kind, path) = (wait.kind().to_owned(), wait.path().map(str::to_owned));
        Some(OutsideWait {
            ranks: end.ranks.clone(),
            kind,
            task: task.name.clone(),
            place: task.place.clone(),
            call: task.call.clone(),
            path,
            holder,
            waits_for,
        })
    };
    tasks
        .iter()
        .enumerate()
        .filter(|(index, task)| *index == 0 || is_the_users(task))
        .filter_map(|(_, task)| row(task))
        .collect()
}
