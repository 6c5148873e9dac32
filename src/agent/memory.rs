//! Whether a node has room for more gdbs. A job that passes its memory limit is killed.

use std::cell::{Cell, RefCell};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use nix::unistd::Pid;
use procfs::Current;
use procfs::process::Process;

use super::discover::Environment;
use super::symbol_thread::SymbolThread;
use crate::model::{MemoryGrant, count};
use crate::target::LiveTarget;

const MB: u64 = 1 << 20;
/// What a gdb takes for an MPI program before that program's own debug information.
const GDB_BYTES: u64 = 60 * MB;

struct Limit {
    owner: &'static str,
    bytes: u64,
    used: u64,
}

pub struct MemoryCheck {
    is_on: bool,
    grant: Cell<Option<MemoryGrant>>,
    /// All of the node's.
    ranks: RefCell<Vec<Pid>>,
    /// Shared with each gdb that no command has asked for: it unwinds a copy of some stacks, or a rank has failed.
    unasked: Rc<()>,
}

/// A gdb that counts among the unasked for as long as this lives.
pub struct UnaskedGdb(Rc<()>);

impl UnaskedGdb {
    pub fn number(&self) -> u64 {
        Rc::strong_count(&self.0) as u64 - 1
    }
}

impl MemoryCheck {
    pub fn new(is_on: bool) -> Self {
        Self { is_on, grant: Cell::new(None), ranks: RefCell::default(), unasked: Rc::default() }
    }

    pub fn count_unasked(&self) -> UnaskedGdb {
        UnaskedGdb(self.unasked.clone())
    }

    pub fn set_grant(&self, grant: MemoryGrant) {
        self.grant.set(Some(grant));
    }

    pub fn set_ranks(&self, ranks: impl Iterator<Item = Pid>) {
        self.ranks.replace(ranks.collect());
    }

    /// Refuses `more` gdbs beside the `running` ones if they would pass a limit.
    pub async fn allow(&self, symbols: &SymbolThread, running: u64, more: u64) -> Result<(), String> {
        let ranks = self.ranks.borrow().clone();
        let Some(&rank) = ranks.first().filter(|_| self.is_on && more > 0) else { return Ok(()) };
        let program = symbols
            .read(&LiveTarget::of(rank), |symbols| symbols.executable().map_or(0, |binary| binary.debug_bytes()))
            .await;
        check(&ranks, self.grant.get(), GDB_BYTES + 2 * program, running, more)
    }
}

fn check(ranks: &[Pid], grant: Option<MemoryGrant>, each: u64, running: u64, more: u64) -> Result<(), String> {
    let job = ranks.first().and_then(|&rank| granted_bytes(grant, rank)).map(|bytes| Limit {
        owner: "the job's",
        bytes,
        used: resident_bytes(ranks) + running * each,
    });
    // A job that is past its limit and lives is held to none.
    let mut limits =
        job.filter(|job| job.used <= job.bytes + running * each).into_iter().chain(control_groups()).chain(machine());
    match limits.find(|limit| limit.used + more * each > limit.bytes) {
        None => Ok(()),
        Some(Limit { owner, bytes, used }) => Err(format!(
            "{} of about {} MB each would pass {owner} memory limit of {} MB, of which {} MB are in use; there is room for {}",
            count(more, "gdb"),
            each / MB,
            bytes / MB,
            used / MB,
            bytes.saturating_sub(used) / each
        )),
    }
}

/// Ranks share their libraries and MPI's segments, so those count once.
fn resident_bytes(ranks: &[Pid]) -> u64 {
    let statuses = ranks.iter().filter_map(|pid| Process::new(pid.as_raw()).ok()?.status().ok());
    let (own, shared): (Vec<u64>, Vec<u64>) = statuses
        .map(|status| (status.rssanon.unwrap_or(0), status.rssfile.unwrap_or(0) + status.rssshmem.unwrap_or(0)))
        .unzip();
    (own.iter().sum::<u64>() + shared.iter().max().unwrap_or(&0)) << 10
}

/// Slurm may enforce this by polling, without a control group to show for it.
/// A session that starts no gdb for its commands does not ask Slurm for the grant, so the rank's variables tell it.
fn granted_bytes(grant: Option<MemoryGrant>, rank: Pid) -> Option<u64> {
    let environment = Environment::of(rank);
    let number = |name: &str| environment.get(name)?.parse::<u64>().ok().filter(|&number| number > 0);
    let per_node = || Some(MemoryGrant::PerNode(number("SLURM_MEM_PER_NODE")?.checked_mul(MB)?));
    match grant
        .or_else(per_node)
        .or_else(|| Some(MemoryGrant::PerCpu(number("SLURM_MEM_PER_CPU")?.checked_mul(MB)?)))?
    {
        MemoryGrant::PerNode(bytes) => Some(bytes),
        MemoryGrant::PerCpu(bytes) => bytes.checked_mul(number("SLURM_CPUS_ON_NODE")?),
    }
}

/// The folders of a process's groups from the innermost outwards, each with the names of its version.
fn group_folders(process: &Process) -> Vec<(PathBuf, [&'static str; 3])> {
    let mut folders = Vec::new();
    for group in process.cgroups().map(|groups| groups.0).unwrap_or_default() {
        let (root, names) = match &group.controllers[..] {
            [] => ("/sys/fs/cgroup", ["memory.max", "memory.current", ""]),
            some if some.iter().any(|name| name == "memory") => {
                ("/sys/fs/cgroup/memory", ["memory.limit_in_bytes", "memory.usage_in_bytes", "total_"])
            }
            _ => continue,
        };
        let inner = Path::new(group.pathname.trim_start_matches('/')).ancestors();
        folders.extend(inner.map(|folder| (Path::new(root).join(folder), names)));
    }
    folders
}

fn limits_of(process: &Process) -> Vec<Limit> {
    group_folders(process).into_iter().filter_map(|(folder, names)| control_group(&folder, names)).collect()
}

/// The agent's own groups, which its gdbs will share.
fn control_groups() -> Vec<Limit> {
    Process::myself().map(|process| limits_of(&process)).unwrap_or_default()
}

/// Of its control groups, unless the node has less.
pub fn lowest_limit(process: &Process) -> Option<u64> {
    limits_of(process)
        .into_iter()
        .map(|limit| limit.bytes)
        .min()
        .filter(|&bytes| machine().is_none_or(|node| bytes < node.bytes))
}

/// The files that may count the kills for memory in its groups, innermost first.
pub fn kill_counters(process: &Process) -> Vec<PathBuf> {
    group_folders(process)
        .into_iter()
        .flat_map(|(folder, _)| ["memory.events", "memory.oom_control"].map(|name| folder.join(name)))
        .collect()
}

fn control_group(folder: &Path, [limit, usage, prefix]: [&str; 3]) -> Option<Limit> {
    let read = |name: &str| std::fs::read_to_string(folder.join(name)).ok();
    let number = |name: &str| read(name)?.trim().parse::<u64>().ok();
    // The kernel drops the cache of files, recently used or not, before it kills anything.
    let cache = |line: &str| match line.strip_prefix(prefix)?.split_once(' ')? {
        ("active_file" | "inactive_file" | "slab_reclaimable", bytes) => bytes.parse::<u64>().ok(),
        _ => None,
    };
    let reclaimable = read("memory.stat")?.lines().filter_map(cache).sum();
    Some(Limit {
        owner: "its control group's",
        bytes: number(limit)?,
        used: number(usage)?.saturating_sub(reclaimable),
    })
}

fn machine() -> Option<Limit> {
    let memory = procfs::Meminfo::current().ok()?;
    Some(Limit {
        owner: "the node's",
        bytes: memory.mem_total,
        used: memory.mem_total.saturating_sub(memory.mem_available?),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cache_that_a_control_group_can_drop_is_not_in_use() {
        let folder = std::env::temp_dir().join(format!("pdbg-cgroup-{}", std::process::id()));
        std::fs::create_dir_all(&folder).unwrap();
        let read = |limit: &str| {
            for (name, text) in
                [("max", limit), ("now", "900\n"), ("memory.stat", "anon 1\ninactive_file 400\nactive_file 200\n")]
            {
                std::fs::write(folder.join(name), text).unwrap();
            }
            control_group(&folder, ["max", "now", ""]).map(|limit| (limit.bytes, limit.used))
        };
        assert_eq!((read("1000\n"), read("max\n")), (Some((1000, 300)), None));
        std::fs::remove_dir_all(&folder).unwrap();
    }
}
