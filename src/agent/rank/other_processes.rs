//! Adds to a rank's observation what lies in other processes: its children's stacks, and the ranks of foreign threads.

use nix::unistd::Pid;
use procfs::process::Process;

use super::unwinding::{Unwinding, hold_briefly};
use crate::agent::context::Context;
use crate::agent::processes;
use crate::agent::tracee::Tracee;
use crate::model::{Frame, Needs, Rank, Task, TaskName};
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
    let unwind = async |tracee: &Tracee, target| Unwinding::of(context, tracee, target).await;
    let Ok(unwinding) = hold_briefly(context, LiveTarget::of(child), unwind).await.map(|(_, unwinding)| unwinding)
    else {
        return;
    };
    let Ok(capture) = unwinding.name(context, rank).await else { return };
    let thread = capture.stacks.chosen_thread();
    let is_named = |frame: &&Frame| frame.function != Frame::UNKNOWN && !frame.function.contains("_start");
    *stack = thread.stack.frames.iter().map(|raw| &raw.frame).filter(is_named).take(FRAMES).cloned().collect();
    task.place = thread.frame().filter(|frame| frame.line.is_some()).cloned();
}
