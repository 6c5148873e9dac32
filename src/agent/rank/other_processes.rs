//! Adds to a rank's observation what lies in other processes: its children's stacks, and the ranks of foreign threads.

use nix::unistd::Pid;
use procfs::process::Process;

use super::unwinding::{capture, hold_briefly};
use crate::agent::context::Context;
use crate::agent::processes;
use crate::agent::tracee::Tracee;
use crate::model::{Frame, Needs, Rank, Task, TaskName, Wait};
use crate::observe::wait_of_child;
use crate::target::LiveTarget;
use crate::wire::RankAnswer;

const FRAMES: usize = 12;

pub async fn fill_in<E>(
    context: &Context,
    rank: Rank,
    mut answers: Result<Vec<RankAnswer>, E>,
) -> Result<Vec<RankAnswer>, E> {
    if let Ok([RankAnswer::EndObservation(observation)]) = answers.as_deref_mut() {
        for task in &mut observation.tasks {
            fill_in_task(context, rank, task).await;
        }
    }
    answers
}

async fn fill_in_task(context: &Context, rank: Rank, task: &mut Task) {
    if let Needs::ForeignThread(thread) = task.needs {
        let process = Process::new(thread).and_then(|thread| thread.status()).ok().map(|status| status.tgid);
        task.needs = process
            .and_then(|process| context.ranks.borrow().get(&process).copied())
            .map_or(Needs::NoTask, Needs::Rank);
    }
    let TaskName::Child { pid, stack, .. } = &mut task.name else { return };
    let Some(child) = pid.take().map(Pid::from_raw).filter(|&child| !processes::pause_would_show(child)) else {
        return;
    };
    let look = async |tracee: &Tracee, target| {
        let capture = capture(context, rank, tracee, target).await.ok()?;
        Some((capture.observe(context, rank, wait_of_child).await, capture))
    };
    let Ok(Some((wait, capture))) = hold_briefly(context, LiveTarget::of(child), look).await.map(|(_, seen)| seen)
    else {
        return;
    };
    // Without its stack, a wait for a lock was known only as some system call.
    if task.wait == Some(Wait::OtherSystemCall) && wait.is_some() {
        task.wait = wait;
    }
    let thread = capture.stacks.chosen_thread();
    let is_named =
        |frame: &Frame| frame.is_python || (frame.function != Frame::UNKNOWN && !frame.function.contains("_start"));
    *stack = thread.stack.whole().frames.into_iter().filter(is_named).take(FRAMES).collect();
    task.place = thread.frame().filter(|frame| frame.line.is_some()).cloned();
}
