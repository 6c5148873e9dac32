//! Whether a node has room for more gdbs. A job that passes its memory limit is killed.

use std::ffi::OsStr;
use std::path::Path;

use nix::unistd::Pid;
use procfs::Current;
use procfs::process::Process;

use super::processes;
use super::stack::{AddressSpace, Binaries};
use crate::model::{MemoryGrant, count};

const MB: u64 = 1 << 20;
/// What a gdb takes for an MPI program before that program's own debug information.
const GDB_BYTES: u64 = 60 * MB;

struct Limit {
    owner: &'static str,
    bytes: u64,
    used: u64,
}

/// Refuses `more` gdbs beside the `running` ones if they would pass a limit. `ranks` are all of the node's.
pub fn check(
    ranks: &[Pid],
    grant: Option<MemoryGrant>,
    running: u64,
    more: u64,
    binaries: &Binaries,
) -> Result<(), String> {
    let Some(&rank) = ranks.first().filter(|_| more > 0) else { return Ok(()) };
    let each = GDB_BYTES + 2 * AddressSpace::read(rank).executable(binaries).map_or(0, |binary| binary.debug_bytes());
    let resident: u64 =
        ranks.iter().filter_map(|&pid| processes::stat(pid)).map(|stat| stat.rss * procfs::page_size()).sum();
    let job = grant.and_then(|grant| granted_bytes(grant, rank)).map(|bytes| Limit {
        owner: "the job's",
        bytes,
        used: resident + running * each,
    });
    let mut limits = job.into_iter().chain(control_groups()).chain(machine());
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

/// Slurm may enforce this by polling, without a control group to show for it.
fn granted_bytes(grant: MemoryGrant, rank: Pid) -> Option<u64> {
    match grant {
        MemoryGrant::PerNode(bytes) => Some(bytes),
        MemoryGrant::PerCpu(bytes) => {
            let environment = Process::new(rank.as_raw()).ok()?.environ().ok()?;
            bytes.checked_mul(environment.get(OsStr::new("SLURM_CPUS_ON_NODE"))?.to_str()?.parse().ok()?)
        }
    }
}

/// The agent's own groups, which its gdbs will share.
fn control_groups() -> Vec<Limit> {
    let groups = Process::myself().and_then(|process| process.cgroups()).map(|groups| groups.0).unwrap_or_default();
    let mut limits = Vec::new();
    for group in groups {
        let (root, names) = match &group.controllers[..] {
            [] => ("/sys/fs/cgroup", ["memory.max", "memory.current", "inactive_file "]),
            some if some.iter().any(|name| name == "memory") => {
                ("/sys/fs/cgroup/memory", ["memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file "])
            }
            _ => continue,
        };
        let folders = Path::new(group.pathname.trim_start_matches('/')).ancestors();
        limits.extend(folders.filter_map(|folder| control_group(&Path::new(root).join(folder), names)));
    }
    limits
}

fn control_group(folder: &Path, [limit, usage, cache]: [&str; 3]) -> Option<Limit> {
    let read = |name: &str| std::fs::read_to_string(folder.join(name)).ok();
    let number = |name: &str| read(name)?.trim().parse::<u64>().ok();
    let reclaimable = read("memory.stat")?.lines().find_map(|line| line.strip_prefix(cache)?.parse().ok());
    Some(Limit {
        owner: "its control group's",
        bytes: number(limit)?,
        used: number(usage)?.saturating_sub(reclaimable.unwrap_or(0)),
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
            for (name, text) in [("max", limit), ("now", "900\n"), ("memory.stat", "anon 1\ninactive_file 600\n")] {
                std::fs::write(folder.join(name), text).unwrap();
            }
            control_group(&folder, ["max", "now", "inactive_file "]).map(|limit| (limit.bytes, limit.used))
        };
        assert_eq!((read("1000\n"), read("max\n")), (Some((1000, 300)), None));
        std::fs::remove_dir_all(&folder).unwrap();
    }
}
