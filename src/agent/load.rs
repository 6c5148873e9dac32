//! What the kernel counts of a process over some time: waits for a core, swapping, and its memory's growth.

use std::collections::HashMap;
use std::time::Duration;

use nix::unistd::Pid;
use procfs::process::{Process, Task};
use procfs::{CurrentSI, KernelStats};

use super::processes;
use crate::model::{Load, RankSet};

#[derive(Default)]
struct Counters {
    /// Of each thread, the nanoseconds on a core and in the queue for one.
    threads: HashMap<i32, (u64, u64)>,
    major_faults: u64,
}

fn tasks(pid: Pid) -> impl Iterator<Item = Task> {
    Process::new(pid.as_raw()).and_then(|process| process.tasks()).into_iter().flatten().flatten()
}

fn counters(pid: Pid) -> Counters {
    let times = |task: Task| Some((task.tid, task.schedstat().ok().map(|own| (own.sum_exec_runtime, own.run_delay))?));
    Counters {
        threads: tasks(pid).filter_map(times).collect(),
        major_faults: processes::stat(pid).map_or(0, |stat| stat.majflt),
    }
}

pub async fn measure(pid: Pid, span: Duration) -> Load {
    let before = counters(pid);
    let growth = processes::growth(pid, span).await;
    let (after, span_nanoseconds) = (counters(pid), span.as_nanos() as f64);
    let shares = |thread: i32| {
        let (start, end) =
            (before.threads.get(&thread).unwrap_or(&(0, 0)), after.threads.get(&thread).unwrap_or(&(0, 0)));
        [end.0.saturating_sub(start.0), end.1.saturating_sub(start.1)].map(|time| time as f64 / span_nanoseconds)
    };
    let busy: Vec<Task> = tasks(pid).filter(|task| shares(task.tid).iter().sum::<f64>() > 0.5).collect();
    let allowed = busy.iter().filter_map(|task| task.status().ok()?.cpus_allowed_list).flatten();
    let has_swap =
        Process::new(pid.as_raw()).and_then(|process| process.status()).is_ok_and(|status| status.vmswap > Some(0));
    Load {
        on_core: shares(pid.as_raw())[0],
        queued: shares(pid.as_raw())[1],
        busy_threads: busy.len() as u32,
        cores: allowed.flat_map(|(first, last)| first..=last).collect::<RankSet>(),
        swapped_in: if has_swap {
            after.major_faults.saturating_sub(before.major_faults) as f64 / span.as_secs_f64()
        } else {
            0.0
        },
        growth,
    }
}

/// In a virtual machine, the time that the host has taken from the cores, for each second that they have run.
pub async fn stolen(span: Duration) -> f64 {
    let ticks = || {
        let all = KernelStats::current().ok()?.total;
        Some([all.steal?, all.user + all.nice + all.system].map(|ticks| ticks as f64))
    };
    let before = ticks();
    tokio::time::sleep(span).await;
    before.zip(ticks()).map_or(0.0, |(before, after)| (after[0] - before[0]) / (after[1] - before[1]).max(1.0))
}
