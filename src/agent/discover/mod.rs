//! Finds the ranks among the user's processes.

mod environment;
mod identity;
mod spawned;

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;
use nix::unistd::{Pid, getuid};
use procfs::process::Process;

pub use environment::Environment;
pub use identity::Identity;

use super::processes::{command_line, program_name};

use crate::model::{Program, Rank, RankSet, is_python_program};
use crate::observe::python::TorchRank;
use crate::python::Unsupported;
use crate::symbols::{Binaries, Symbols};
use crate::system;
use crate::target::{LiveTarget, Root};
use crate::wire::{AGENT_VARIABLE, Token};

/// The node's part of one parallel program.
pub struct Launch {
    pub program: Program,
    pub pids: BTreeMap<Rank, Pid>,
    /// Of the ranks whose mappings the search has read.
    pub targets: HashMap<Pid, LiveTarget>,
}

impl Launch {
    fn of_one(pid: Pid, identity: Identity, name: String, words: &[String], uses_mpi: bool) -> Self {
        let program = Program {
            key: identity.key,
            ranks: RankSet::one(identity.rank),
            size: identity.size,
            local_size: identity.local_size,
            is_python: is_python_program(&name),
            name: script_name(&name, words).unwrap_or(name),
            executable: std::fs::read_link(format!("/proc/{pid}/cwd"))
                .unwrap_or_default()
                .join(words.first().map_or("", String::as_str)),
            command_lines: vec![words.join(" ").chars().take(1024).collect()],
            steps: identity.step.into_iter().collect(),
            uses_mpi,
            unread_python: None,
            in_container: Root::of(system::live_thread(pid)).is_container,
        };
        Self { program, pids: BTreeMap::from([(identity.rank, pid)]), targets: HashMap::new() }
    }

    fn add_to(self, launches: &mut BTreeMap<String, Launch>) {
        match launches.get_mut(&self.program.key) {
            Some(known) => {
                known.program.absorb(self.program);
                known.pids.extend(self.pids);
                known.targets.extend(self.targets);
            }
            None => drop(launches.insert(self.program.key.clone(), self)),
        }
    }
}

/// A Python program goes by its script or its module.
pub fn script_name(program: &str, words: &[String]) -> Option<String> {
    let is_script = |pair: &&[String]| pair[0] == "-m" || pair[1].ends_with(".py");
    words.windows(2).find(is_script).filter(|_| is_python_program(program))?[1].rsplit('/').next().map(str::to_owned)
}

/// Launchers and their proxies, by the start of their names. They carry a rank's variables too.
const LAUNCHERS: &[&str] = &["mpirun", "mpiexec", "hydra_", "flux-"];
const LAUNCHER_NAMES: &str = "srun salloc orted orterun prte prted prterun prun mpispawn flux jsrun jsmd lrun aprun \
    apshepherd ibrun palsd torchrun pt_elastic slurmstepd";
const WRAPPERS: &str = "sh bash dash zsh ksh csh tcsh fish busybox env time timeout nice nohup numactl taskset stdbuf \
    setsid setarch hwloc-bind ionice chrt prlimit perl tee xargs valgrind valgrind.bin likwid-pin nsys \
    bwrap unshare nsenter chroot apptainer singularity starter starter-suid shifter enroot ch-run podman podman-hpc crun \
    squashfuse squashfuse_ll fuse-overlayfs fusermount fusermount3";

/// Whether a program of this name only starts another.
pub fn is_wrapper(name: &str) -> bool {
    WRAPPERS.split_whitespace().any(|wrapper| wrapper == name)
}

fn is_launcher(name: &str) -> bool {
    LAUNCHER_NAMES.split_whitespace().any(|launcher| launcher == name)
        || LAUNCHERS.iter().any(|start| name.starts_with(start))
}

/// What to say of a rank whose Python cannot be read.
pub fn unread_python(symbols: &Symbols<'_>) -> Option<String> {
    let which = match symbols.interpreter()?.err()? {
        Unsupported::Older => "is older than 3.9".to_owned(),
        Unsupported::Newer(minor) => format!("is 3.{minor}"),
        Unsupported::FreeThreaded => "is a free-threaded build".to_owned(),
        Unsupported::Foreign => "is no build of CPython that pdbg knows".to_owned(),
    };
    Some(format!(
        "only C frames are shown: this Python {which}, and pdbg reads the usual builds of CPython 3.9 to 3.14"
    ))
}

struct Member {
    pid: i32,
    /// As `system::live_thread` gives it.
    thread: Pid,
    parent: i32,
    name: String,
    words: Vec<String>,
}

impl Member {
    fn is_python(&self) -> bool {
        is_python_program(&self.name)
    }

    /// PyTorch's launchers are scripts and modules.
    fn is_launcher(&self) -> bool {
        const SCRIPTS: &[&str] = &[
            "torchrun",
            "torch.distributed.run",
            "torch.distributed.launch",
            "deepspeed",
            "deepspeed.launcher.launch",
            "accelerate",
        ];
        let script =
            self.words.iter().skip(1).find(|word| !word.starts_with('-')).and_then(|word| word.rsplit('/').next());
        is_launcher(&self.name) || (self.is_python() && script.is_some_and(|script| SCRIPTS.contains(&script)))
    }

    fn target(&self) -> LiveTarget {
        LiveTarget::of(Pid::from_raw(self.pid))
    }
}

pub fn launchers_of_job(job: &str) -> impl Iterator<Item = Pid> {
    let is_wanted = move |process: &Process| {
        program_name(process).is_some_and(|name| is_launcher(&name))
            && environment(process).get("SLURM_JOB_ID") == Some(job)
    };
    own_processes().filter(is_wanted).map(|process| Pid::from_raw(process.pid))
}

/// Of each Python process under a script that has started ranks by itself: which of them it is, if any.
fn spawned_identities<'a, Above: Iterator<Item = &'a Member>>(
    members: &'a HashMap<i32, Member>,
    ancestors: impl Fn(&'a Member) -> Above,
    binaries: &Binaries,
) -> HashMap<i32, Option<Identity>> {
    let is_script = |member: &&Member| member.is_python() && !member.is_launcher();
    let top = |member: &'a Member| ancestors(member).take_while(is_script).last().unwrap_or(member).pid;
    let scripts = members.values().filter(is_script).sorted_by_key(|member| ancestors(member).count());
    let mut identities = HashMap::new();
    for (top, family) in
        scripts.into_group_map_by(|member| top(member)).into_iter().filter(|(_, family)| family.len() > 1)
    {
        let own = Identity::of_shim(&Environment::of(family[0].thread));
        if own.key.starts_with("torchrun") {
            continue;
        }
        let read = |member: &&Member| (member.pid, TorchRank::of(&Symbols::new(&member.target(), binaries)));
        let Some((ranks, size)) = spawned::workers(&family.iter().map(read).collect_vec(), own.rank) else { continue };
        let is_alone = own.key.is_empty();
        let key = if is_alone { format!("spawn {} {top}", system::host_name()) } else { own.key.clone() };
        let local_size = is_alone.then(|| ranks.values().unique().count() as u32);
        let identity = |&rank: &Rank| Identity { key: key.clone(), rank, size, local_size, ..own.clone() };
        identities.extend(family.iter().map(|member| (member.pid, ranks.get(&member.pid).map(identity))));
    }
    identities
}

fn own_processes() -> impl Iterator<Item = Process> {
    let all = procfs::process::all_processes().into_iter().flatten().flatten();
    let user = getuid().as_raw();
    all.filter(move |process| process.uid().is_ok_and(|uid| uid == user))
}

fn environment(process: &Process) -> Environment {
    Environment::of(system::live_thread(Pid::from_raw(process.pid)))
}

/// Every parallel program of the user's on this node, by key.
pub fn launches(binaries: &Binaries) -> BTreeMap<String, Launch> {
    let members: HashMap<i32, Member> = own_processes()
        .filter_map(|process| {
            let (pid, stat, name) = (process.pid, process.stat().ok()?, program_name(&process)?);
            let thread = if stat.state == 'Z' { system::live_thread(Pid::from_raw(pid)) } else { Pid::from_raw(pid) };
            Some((pid, Member { pid, thread, parent: stat.ppid, name, words: command_line(thread) }))
        })
        .collect();
    let ancestors = |member: &Member| {
        let chain = std::iter::successors(members.get(&member.parent), |member| members.get(&member.parent));
        chain.take(members.len())
    };
    let own_name = Process::myself().ok().as_ref().and_then(program_name);
    let is_tool =
        |member: &Member| member.is_launcher() || member.name == "pdbg" || Some(&member.name) == own_name.as_ref();
    let spawned = spawned_identities(&members, ancestors, binaries);
    let runs_launcher: HashSet<i32> = members
        .values()
        .filter(|member| member.is_launcher() || spawned.contains_key(&member.pid))
        .flat_map(ancestors)
        .map(|member| member.pid)
        .collect();

    let mut candidates = Vec::new();
    for (&pid, member) in members.iter().filter(|(_, member)| !is_tool(member)) {
        let environment = Environment::of(member.thread);
        let parents = ancestors(member).map(|parent| parent.words.as_slice());
        let Some(identity) = spawned.get(&pid).cloned().unwrap_or_else(|| Identity::read(&environment, parents)) else {
            continue;
        };
        if environment.get(AGENT_VARIABLE).is_some() {
            continue;
        }
        let target = (!is_wrapper(&member.name)).then(|| member.target());
        let symbols = target.as_ref().map(|target| Symbols::new(target, binaries));
        let uses_mpi = symbols.as_ref().is_some_and(Symbols::uses_mpi);
        let is_plausible = !identity.is_doubtful || member.is_python();
        if uses_mpi || spawned.contains_key(&pid) || (is_plausible && !runs_launcher.contains(&pid)) {
            candidates.push((member, identity, uses_mpi, symbols.as_ref().and_then(unread_python), target.clone()));
        }
    }
    // A rank's wrapper scripts and children have its variables. The rank is the outermost process
    // that uses MPI, else the outermost that is no wrapper.
    candidates.sort_by_cached_key(|(member, _, uses_mpi, ..)| {
        (!uses_mpi, is_wrapper(&member.name), ancestors(member).count(), member.pid)
    });
    let mut seen = HashSet::new();
    let mut launches = BTreeMap::new();
    for (member, identity, uses_mpi, unread_python, target) in candidates {
        if seen.insert((identity.key.clone(), identity.rank)) {
            let pid = Pid::from_raw(member.pid);
            let launch = Launch::of_one(pid, identity, member.name.clone(), &member.words, uses_mpi);
            let targets = target.into_iter().map(|target| (pid, target)).collect();
            Launch { program: Program { unread_python, ..launch.program }, targets, ..launch }.add_to(&mut launches);
        }
    }
    launches
}

/// A program that no launcher has started, as a job of one.
pub fn alone(pid: Pid, identity: &Identity) -> Option<Launch> {
    let name = program_name(&Process::new(pid.as_raw()).ok()?).filter(|_| identity.size == Some(1))?;
    Some(Launch::of_one(pid, identity.clone(), name, &command_line(pid), true))
}

/// The shims of a launch that wait to be started, under the launch's token as their key.
pub fn shims(token: Token) -> BTreeMap<String, Launch> {
    let name = token.shim_name();
    let shim = |process: Process| {
        process.stat().ok().filter(|stat| stat.comm == name && stat.state != 'Z')?;
        let identity = Identity { key: token.to_string(), ..Identity::of_shim(&environment(&process)) };
        let words = command_line(Pid::from_raw(process.pid));
        let program = words.get(words.iter().position(|word| word == "--")? + 1..)?;
        let name = program.first()?.rsplit('/').next()?.to_owned();
        Some(Launch::of_one(Pid::from_raw(process.pid), identity, name, program, true))
    };
    let mut launches = BTreeMap::new();
    own_processes().filter_map(shim).for_each(|shim| shim.add_to(&mut launches));
    launches
}

pub fn has_agent(token: Token) -> bool {
    let name = token.agent_name();
    own_processes().any(|process| process.stat().is_ok_and(|stat| stat.comm == name))
}

/// What a process of the launch waits for that has not become a shim yet, if that is a file system.
pub fn launch_wait(token: Token) -> Option<system::FileWait> {
    let token = token.to_string();
    let pids = own_processes().map(|process| Pid::from_raw(process.pid));
    pids.filter(|&pid| command_line(pid).iter().any(|word| word.contains(&token))).find_map(system::file_wait)
}
