//! One look at a rank's threads and children: what each waits for, and whether it has moved since an earlier look.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Instant;

use itertools::Itertools;

use super::moment::Moment;
use super::observers;
use super::os::blockage::{Blockage, EndedBy};
use super::os::system_calls;
use super::stacks::ThreadStack;
use crate::model::{BlockingCall, Lock, Needs, Task, TaskName, Wait};
use crate::target::{KernelView, LiveTarget, Target, ThreadId, ThreadUsage, is_mpi_support};

/// What the two looks of an observation add to a thread's sleeps, and one to spare.
const SLEEPS_BY_LOOKS: u64 = 3;
const MOST_CHILDREN: usize = 64;

/// A thread of the rank's, or of a child's.
struct Member {
    id: ThreadId,
    /// `None` for the rank itself.
    process: Option<i32>,
    /// It runs the user's code, and is no library's helper.
    is_users: bool,
    blockage: Option<Blockage>,
    usage: ThreadUsage,
    /// Of its user's frames: their lines, and then their contents.
    fingerprints: [u64; 2],
    /// Without what it needs.
    task: Task,
}

/// MPI's own threads are left out: they end no wait of the user's.
pub struct Tasks {
    members: Vec<Member>,
    own_process: Option<i32>,
    taken: Instant,
}

fn hashed(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Member {
    fn of_thread(moment: &Moment<'_>, thread: &ThreadStack) -> Self {
        let (target, stack) = (moment.symbols.target, &thread.stack);
        let mpi_call = stack.communication.as_ref().map(|(_, name)| Wait::Call(BlockingCall::bare(name, None)));
        let blockage = mpi_call.is_none().then(|| observers::wait_of(moment.symbols, thread)).flatten();
        let addresses = stack.user_levels.iter().map(|&level| stack.frames[level].address).collect_vec();
        let lines = stack.user_levels.iter().map(|&level| stack.frames[level].frame.line).collect_vec();
        let wait = mpi_call.or(blockage.as_ref().map(|blockage| blockage.wait.clone()));
        let contents = wait.as_ref().and_then(|_| thread.caller_state(target, *addresses.first()?));
        Self {
            id: thread.id,
            process: None,
            is_users: thread.is_main || thread.frame().is_some(),
            usage: target.kernel().map(|kernel| kernel.usage(thread.id)).unwrap_or_default(),
            fingerprints: [hashed((&addresses, lines)), hashed(contents.map(|state| state.frames))],
            task: Task {
                name: TaskName::Thread(thread.number),
                place: thread.frame().cloned(),
                call: stack.library_call(),
                wait,
                needs: Needs::NoTask,
                is_sure: false,
            },
            blockage,
        }
    }

    fn of_child(child: KernelView) -> Vec<Self> {
        let (target, pid, threads) = (LiveTarget::of(child.0), child.0.as_raw(), child.threads());
        let name = TaskName::Child { command: child.command(), pid: Some(pid), stack: Vec::new() };
        let member = |&id: &ThreadId| {
            let blockage = system_calls::wait_in(&target, &target.system_call(id))
                .map(|blockage| Blockage { is_sure: blockage.is_sure && threads.len() == 1, ..blockage });
            let wait = blockage.as_ref().map(|blockage| blockage.wait.clone());
            let task = Task { name: name.clone(), place: None, call: None, wait, needs: Needs::NoTask, is_sure: false };
            Self {
                id,
                process: Some(pid),
                is_users: true,
                blockage,
                usage: child.usage(id),
                fingerprints: [0; 2],
                task,
            }
        };
        threads.iter().map(member).collect()
    }

    fn is_in_mpi(&self) -> bool {
        matches!(self.task.wait, Some(Wait::Call(_)))
    }

    fn is_parked(&self) -> bool {
        self.blockage.as_ref().is_some_and(Blockage::is_parked)
    }

    fn is_timed(&self) -> bool {
        matches!(self.task.wait, Some(Wait::Descriptors | Wait::Batch | Wait::OtherSystemCall))
            || self.blockage.as_ref().is_some_and(|blockage| blockage.ended_by == EndedBy::Time)
    }
}

/// How the two looks were taken.
#[derive(Clone, Copy)]
pub struct Comparison<'a> {
    pub before: &'a Tasks,
    /// The rank has not run in between.
    pub is_held: bool,
    /// Nothing else has stopped it in between.
    pub is_undisturbed: bool,
}

impl Tasks {
    pub fn at(moment: &Moment<'_>) -> Self {
        let is_mpis = |thread: &ThreadStack| {
            !thread.is_main
                && thread.frame().is_none()
                && thread.stack.communication.is_none()
                && thread.stack.library_frames().any(|frame| frame.library.as_deref().is_some_and(is_mpi_support))
        };
        let threads = moment.stacks.threads.iter().filter(|thread| !is_mpis(thread));
        let kernel = moment.symbols.target.kernel();
        let children =
            kernel.into_iter().flat_map(KernelView::descendants).take(MOST_CHILDREN).flat_map(Member::of_child);
        let members = threads.map(|thread| Member::of_thread(moment, thread)).chain(children).collect();
        Self { members, own_process: kernel.map(|kernel| kernel.0.as_raw()), taken: Instant::now() }
    }

    pub fn is_parked(&self, thread: ThreadId) -> bool {
        self.members.iter().any(|member| member.id == thread && member.is_parked())
    }

    /// Whether a task has computed or moved data between the looks. One that polls MPI in vain has not.
    fn has_moved(&self, now: &Member, since: Comparison<'_>, polls_in_vain: bool) -> bool {
        let Some(before) = since.before.members.iter().find(|before| before.id == now.id) else { return true };
        // A twentieth of the time: a loop that waits for a file costs less, and any real work more.
        let most_ticks = 1 + self.taken.saturating_duration_since(since.before.taken).as_millis() as u64 / 200;
        let has_run = now.usage.ticks > before.usage.ticks + most_ticks;
        let has_woken =
            since.is_undisturbed && now.process.is_none() && now.usage.sleeps > before.usage.sleeps + SLEEPS_BY_LOOKS;
        match (&before.task.wait, &now.task.wait) {
            _ if now.usage.bytes != before.usage.bytes && now.is_users && !now.is_in_mpi() && !before.is_in_mpi() => {
                true
            }
            (Some(_), Some(_)) if now.is_in_mpi() || before.is_in_mpi() => {
                !polls_in_vain && now.fingerprints != before.fingerprints
            }
            (Some(_), Some(Wait::Lock(lock))) if lock.is_openmp() => now.fingerprints != before.fingerprints,
            // A library's worker, such as gloo's, wakes only when it is given something to do.
            _ if !now.is_users => has_run || (has_woken && now.is_parked() && before.is_parked()),
            (Some(_), Some(_)) => {
                has_run || now.fingerprints[0] != before.fingerprints[0] || (has_woken && !now.is_timed())
            }
            _ => true,
        }
    }

    /// No thread and no child has computed or moved data between the looks.
    pub fn are_still(&self, since: Comparison<'_>, polls_in_vain: bool) -> bool {
        self.members.len() == since.before.members.len()
            && !self.members.iter().any(|member| self.has_moved(member, since, polls_in_vain))
    }

    /// A lock shows who holds it at any time. Other waits are known to block only once they have lasted.
    fn is_sure(&self, member: &Member, since: Comparison<'_>) -> bool {
        let is_lock = matches!(member.task.wait, Some(Wait::Lock(_) | Wait::FileLock { .. }));
        let has_stayed = || {
            since.before.members.iter().any(|before| (before.id, &before.blockage) == (member.id, &member.blockage))
                && !self.has_moved(
                    member,
                    Comparison { is_undisturbed: since.is_undisturbed && !is_lock, ..since },
                    false,
                )
        };
        member.blockage.as_ref().is_some_and(|blockage| blockage.is_sure)
            && if since.is_held && member.process.is_none() { is_lock } else { has_stayed() }
    }

    fn needs(&self, index: usize, since: Comparison<'_>) -> Needs {
        let (waiter, members) = (&self.members[index], &self.members);
        let process_of = |member: &Member| member.process.or(self.own_process);
        let among = |wanted: &dyn Fn(&Member) -> bool| {
            let all = members.iter().positions(wanted).collect_vec();
            // One that is free settles the matter.
            let mut free =
                all.iter().filter(|&&other| !members[other].is_in_mpi() && !self.is_sure(&members[other], since));
            let busy = free.clone().find(|&&other| !members[other].is_parked());
            Needs::OneOf(busy.or(free.next()).map_or(all.clone(), |&other| vec![other]))
        };
        match waiter.blockage.as_ref().map(|blockage| &blockage.ended_by) {
            None if waiter.is_in_mpi() => Needs::MpiPartners,
            Some(EndedBy::Thread(id)) if members.iter().any(|member| member.id == *id) => {
                among(&|member| member.id == *id)
            }
            Some(EndedBy::OwnThreads) => among(&|member| member.id != waiter.id && member.process.is_none()),
            Some(EndedBy::Nobody) => Needs::OneOf(Vec::new()),
            Some(EndedBy::Processes(all))
                if !all.is_empty()
                    && all.iter().all(|&pid| members.iter().any(|member| process_of(member) == Some(pid))) =>
            {
                among(&|member| member.id != waiter.id && process_of(member).is_some_and(|pid| all.contains(&pid)))
            }
            Some(EndedBy::FileHolder) => Needs::FileHolder,
            Some(EndedBy::ForeignThread(id)) => Needs::ForeignThread(*id),
            _ => Needs::NoTask,
        }
    }

    /// The tasks that start at `roots`, and all that they wait for. And whether one of the others can move.
    fn reached_from(&self, mut order: Vec<usize>, since: Comparison<'_>) -> (Vec<Task>, bool) {
        let mut tasks = Vec::new();
        while let Some(&index) = order.get(tasks.len()) {
            let mut needs = self.needs(index, since);
            if let Needs::OneOf(others) = &mut needs {
                for other in others {
                    let position = order.iter().position(|known| known == other).unwrap_or(order.len());
                    order.extend((position == order.len()).then_some(*other));
                    *other = position;
                }
            }
            tasks.push(Task {
                needs,
                is_sure: self.is_sure(&self.members[index], since),
                ..self.members[index].task.clone()
            });
        }
        let is_lively = |(index, member): (usize, &Member)| {
            !order.contains(&index) && member.is_users && !member.is_in_mpi() && !member.is_parked()
        };
        (tasks, self.members.iter().enumerate().any(is_lively))
    }

    /// Of a rank outside MPI. The first task is the main thread, unless that waits for whichever thread is at work.
    pub fn behind(&self, working: ThreadId, since: Comparison<'_>) -> (Vec<Task>, bool) {
        let waits_for_any = self
            .members
            .first()
            .and_then(|main| main.blockage.as_ref())
            .is_some_and(|blockage| blockage.ended_by == EndedBy::OwnThreads);
        let worker = self
            .members
            .iter()
            .position(|member| waits_for_any && member.id == working && !self.is_sure(member, since));
        self.reached_from((0..self.members.len()).skip(worker.unwrap_or(0)).take(1).collect(), since)
    }

    /// Of a rank inside MPI: the threads that wait for a mutex meanwhile.
    pub fn beside_mpi(&self, since: Comparison<'_>) -> (Vec<Task>, bool) {
        let wants_mutex = |member: &Member| {
            matches!(member.task.wait, Some(Wait::Lock(Lock::Mutex | Lock::OpenMpLock | Lock::OpenMpCritical)))
                && member.is_parked()
                && self.is_sure(member, since)
        };
        self.reached_from(self.members.iter().position(wants_mutex).into_iter().collect(), since)
    }
}
