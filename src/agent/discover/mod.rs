//! Finds the ranks among the user's processes.

mod environment;
mod identity;
mod spawned;

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use itertools::Itertools;
use nix::unistd::Pid;

pub use environment::Environment;
pub use identity::Identity;

use super::processes::{self, command_line, name_of_program, program_name};

use crate::model::{Program, Rank, RankSet, is_python_program};
use crate::observe::python::TorchRank;
use crate::python::Unsupported;
use crate::symbols::{Binaries, Symbols};
use crate::system::{self, own_processes};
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
    /// `located` completes it.
    fn of_one(pid: Pid, identity: Identity, name: String, words: &[String], uses_mpi: bool) -> Self {
        let program = Program {
            key: identity.key,
            ranks: RankSet::one(identity.rank),
            size: identity.size,
            local_size: identity.local_size,
            is_python: is_python_program(&name),
            name: script_name(&name, words).unwrap_or(name),
            executable: words.first().map(PathBuf::from).unwrap_or_default(),
            command_lines: vec![words.join(" ").chars().take(1024).collect()],
            steps: identity.step.into_iter().collect(),
            uses_mpi,
            unread_python: None,
            in_container: false,
        };
        Self { program, pids: BTreeMap::from([(identity.rank, pid)]), targets: HashMap::new() }
    }

    /// With the working folder and the mounts of its lowest rank.
    fn located(mut self) -> Self {
        if let Some(thread) = self.pids.values().next().map(|&pid| system::live_thread(pid)) {
            let folder = std::fs::read_link(format!("/proc/{thread}/cwd")).unwrap_or_default();
            self.program.executable = folder.join(&self.program.executable);
            self.program.in_container = Root::of(thread).is_container;
        }
        self
    }

    fn absorb(mut self, other: Self) -> Self {
        self.program.absorb(other.program);
        self.pids.extend(other.pids);
        self.targets.extend(other.targets);
        self
    }

    fn merge(parts: impl Iterator<Item = Self>) -> BTreeMap<String, Self> {
        let by_key = parts.into_grouping_map_by(|part| part.program.key.clone());
        let merged = by_key.reduce(|known, _, part| known.absorb(part));
        merged.into_iter().map(|(key, launch)| (key, launch.located())).collect()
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
    /// These two are as `system::live_program` gives them.
    thread: Pid,
    executable: PathBuf,
    /// Most searches need no parent.
    parent: OnceCell<Option<Pid>>,
    name: String,
    words: Vec<String>,
}

impl Member {
    fn of(pid: Pid) -> Option<Self> {
        let (thread, Some(executable)) = system::live_program(pid) else { return None };
        let (parent, name) = (OnceCell::new(), name_of_program(pid, &executable)?);
        Some(Self { pid: pid.as_raw(), thread, executable, parent, name, words: command_line(thread) })
    }

    fn ancestors<'a>(&'a self, members: &'a HashMap<i32, Self>) -> impl Iterator<Item = &'a Self> {
        let parent = |child: &mut &'a Self, _| {
            *child = members.get(&child.parent.get_or_init(|| system::parent_of(child.thread)).as_ref()?.as_raw())?;
            Some(*child)
        };
        (0..members.len()).scan(self, parent)
    }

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
        LiveTarget::of_program(Pid::from_raw(self.pid), self.thread, &self.executable)
    }
}

pub fn launchers_of_job(job: &str) -> impl Iterator<Item = Pid> {
    own_processes().filter(move |&pid| {
        program_name(pid).is_some_and(|name| is_launcher(&name)) && environment(pid).get("SLURM_JOB_ID") == Some(job)
    })
}

/// Of each Python process under a script that has started ranks by itself: which of them it is, if any.
fn spawned_identities(members: &HashMap<i32, Member>, binaries: &Binaries) -> HashMap<i32, Option<Identity>> {
    let is_script = |member: &&Member| member.is_python() && !member.is_launcher();
    let top = |member: &Member| member.ancestors(members).take_while(is_script).last().unwrap_or(member).pid;
    let scripts = members.values().filter(is_script).sorted_by_key(|member| member.ancestors(members).count());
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

fn environment(pid: Pid) -> Environment {
    Environment::of(system::live_thread(pid))
}

/// Every parallel program of the user's on this node, by key.
pub fn launches(binaries: &Binaries) -> BTreeMap<String, Launch> {
    let members: HashMap<i32, Member> =
        own_processes().filter_map(Member::of).map(|member| (member.pid, member)).collect();
    let own_name = program_name(Pid::this());
    let is_tool =
        |member: &Member| member.is_launcher() || member.name == "pdbg" || Some(&member.name) == own_name.as_ref();
    let spawned = spawned_identities(&members, binaries);
    let runs_launcher: HashSet<i32> = members
        .values()
        .filter(|member| member.is_launcher() || spawned.contains_key(&member.pid))
        .flat_map(|member| member.ancestors(&members))
        .map(|member| member.pid)
        .collect();

    let mut candidates = Vec::new();
    for (&pid, member) in members.iter().filter(|(_, member)| !is_tool(member)) {
        let environment = Environment::of(member.thread);
        let parents = member.ancestors(&members).map(|parent| parent.words.as_slice());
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
    let unfitness = |member: &Member, uses_mpi: bool| {
        (!uses_mpi, is_wrapper(&member.name), member.ancestors(&members).count(), member.pid)
    };
    let by_rank =
        candidates.into_iter().into_grouping_map_by(|(_, identity, ..)| (identity.key.clone(), identity.rank));
    let fittest = by_rank.min_by(|_, one, other| unfitness(one.0, one.2).cmp(&unfitness(other.0, other.2)));
    let ranks = fittest.into_values().sorted_by_key(|(_, identity, ..)| identity.rank);
    Launch::merge(ranks.map(|(member, identity, uses_mpi, unread_python, target)| {
        let pid = Pid::from_raw(member.pid);
        let launch = Launch::of_one(pid, identity, member.name.clone(), &member.words, uses_mpi);
        let targets = target.into_iter().map(|target| (pid, target)).collect();
        Launch { program: Program { unread_python, ..launch.program }, targets, ..launch }
    }))
}

/// A program that no launcher has started, as a job of one.
pub fn alone(pid: Pid, identity: &Identity) -> Option<Launch> {
    let name = program_name(pid).filter(|_| identity.size == Some(1))?;
    Some(Launch::of_one(pid, identity.clone(), name, &command_line(pid), true).located())
}

/// The shims of a launch that wait to be started, under the launch's token as their key.
pub fn shims(token: Token) -> BTreeMap<String, Launch> {
    let name = token.shim_name();
    let shim = |pid: Pid| {
        processes::stat(pid).filter(|stat| stat.comm == name && stat.state != 'Z')?;
        let identity = Identity { key: token.to_string(), ..Identity::of_shim(&environment(pid)) };
        let words = command_line(pid);
        let program = words.get(words.iter().position(|word| word == "--")? + 1..)?;
        let name = program.first()?.rsplit('/').next()?.to_owned();
        Some(Launch::of_one(pid, identity, name, program, true))
    };
    Launch::merge(own_processes().filter_map(shim))
}

pub fn has_agent(token: Token) -> bool {
    let name = token.agent_name();
    own_processes().filter_map(processes::stat).any(|stat| stat.comm == name)
}

/// What a process of the launch waits for that has not become a shim yet, if that is a file system.
pub fn launch_wait(token: Token) -> Option<system::FileWait> {
    let token = token.to_string();
    let is_of_launch = |&pid: &Pid| command_line(pid).iter().any(|word| word.contains(&token));
    own_processes().filter(is_of_launch).find_map(system::file_wait)
}
