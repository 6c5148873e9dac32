//! The command line. Its names are a contract: add, but never rename or remove.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{ArgMatches, Args, CommandFactory, FromArgMatches, Parser};

use super::settings::Settings;
use super::values::{glob, remote_shell, seconds};
use crate::job::LaunchLine;
use crate::job::slurm::JobId;
use crate::model::{Checks, Profile, Selector, SourceMap, host_list, limits};
use crate::session::{self, JobChoice, LaunchRequest};
use crate::transport::{Route, Via};
use crate::wire::{Address, PER_TASK_FLAG, Token};
use crate::{command, system};

/// An error that gives the exit status for wrong usage.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(String);

impl Usage {
    pub fn error(text: impl Into<String>) -> anyhow::Error {
        Self(text.into()).into()
    }
}

const EXAMPLES: &str = "\
Examples:
  pdbg learn                       guided lessons
  pdbg run -n 4 ./app              launch four ranks and stop them at main
  pdbg run mpirun -n 8 ./app       the same with your own launch line
  pdbg attach 4711                 attach to a running Slurm job
  pdbg stacks 4711                 print its stacks and leave it running
  pdbg why 4711                    say why it hangs, and leave it running
  pdbg profile 4711                say why it is slow
  pdbg open dumps                  browse the dumps or cores of a job that has crashed";

/// A terminal parallel debugger for MPI
#[derive(Parser)]
#[command(name = "pdbg", version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub subcommand: Subcommand,
    #[command(flatten)]
    pub options: Options,
}

#[derive(clap::Subcommand)]
pub enum Subcommand {
    /// Launch a program, and stop every rank at the start of its main program
    Run(Run),
    /// Attach to a running job, and stop every rank
    Attach(Job),
    /// Print a job's merged stacks, and leave it running
    Stacks {
        #[command(flatten)]
        job: Job,
        /// Add every thread and library frame
        #[arg(long)]
        all: bool,
    },
    /// Say why a job hangs, and leave it running
    Why(Job),
    /// Say where a job's time goes and which ranks hold up the rest, and leave it running
    Profile {
        #[command(flatten)]
        job: Job,
        /// How long to sample [default: 5]
        #[arg(long = "for", value_name = "SECS", value_parser = Profile::parse_span)]
        span: Option<Duration>,
    },
    /// Run a program at full speed, with its MPI calls recorded for a later attach or why
    Exec {
        /// When the job crashes, aborts or gets SIGTERM, leave small dumps in this folder
        #[arg(long, value_name = "DIR")]
        dump: Option<PathBuf>,
        #[command(flatten)]
        checking: Checking,
        #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
        words: Vec<OsString>,
    },
    /// Browse a job that has ended: its core files, a folder of cores or dumps, or a snapshot
    Open {
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        /// The program or a library, if it has moved since; repeatable
        #[arg(long, value_name = "PATH")]
        program: Vec<PathBuf>,
    },
    /// Serve an editor: the Debug Adapter Protocol on standard input and output
    Dap,
    /// Learn MPI debugging in guided lessons
    Learn {
        /// A number, a name, or the folder of a lesson [default: list them]
        lesson: Option<String>,
        /// Only rebuild and run your fix
        #[arg(long, requires = "lesson")]
        check: bool,
        /// Start from the original source, and keep yours beside it
        #[arg(long, requires = "lesson")]
        reset: bool,
    },
    /// List a job's ranks with host, pid, state, CPU and memory; stops nothing
    Ps(Job),
    /// Check gdb, ptrace, launchers, Slurm and the way to each node
    Doctor(Job),
    /// Print shell completions
    Completions { shell: clap_complete::Shell },

    #[command(hide = true)]
    Shim {
        #[arg(long)]
        untagged: bool,
        #[command(flatten)]
        checking: Checking,
        token: Token,
        program: OsString,
        arguments: Vec<OsString>,
    },
    #[command(hide = true)]
    VgdbRelay {
        pid: i32,
        #[arg(last = true, required = true)]
        vgdb: Vec<OsString>,
    },
    #[command(hide = true)]
    BuildId,
    /// Write the man pages into a folder
    #[command(hide = true)]
    ManPages { folder: PathBuf },
}

#[derive(Args)]
pub struct Checking {
    /// Check the program's use of MPI or of its heap, at some cost in time: mpi, heap or mpi,heap
    #[arg(long, value_name = "LIST")]
    check: Vec<Checks>,
}

impl Checking {
    pub fn checks(&self) -> Option<Checks> {
        self.check
            .iter()
            .copied()
            .reduce(|one, other| Checks { mpi: one.mpi || other.mpi, heap: one.heap || other.heap })
    }
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub checking: Checking,
    /// How many ranks to start [default: the tasks of the allocation]
    #[arg(short = 'n', long = "ntasks", value_name = "RANKS", value_parser = clap::value_parser!(u32).range(1..=i64::from(limits::RANKS)))]
    count: Option<u32>,
    /// The program with its arguments, or a launch line that starts with srun, mpirun, mpiexec, salloc, flux run, ibrun, aprun, jsrun, lrun or torchrun
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    words: Vec<OsString>,
}

#[derive(Args)]
pub struct Job {
    /// A Slurm job: 123, 123.4, 123_7 or 123+1 [default: this allocation, else this machine]
    #[arg(value_name = "JOB")]
    id: Option<JobId>,
}

#[derive(Args)]
#[command(next_help_heading = "Options (`pdbg SUBCOMMAND --help` shows those of one)")]
pub struct Options {
    /// Look for ranks on these hosts, without Slurm: 'node[1-4]'
    #[arg(long, global = true, value_name = "LIST")]
    hosts: Option<String>,
    /// The Slurm cluster that holds the job [default: $SLURM_CLUSTERS, else this one]
    #[arg(short = 'M', long, alias = "clusters", global = true, value_name = "NAME")]
    pub cluster: Option<String>,
    /// Choose among several programs by text in their command line
    #[arg(long, global = true, value_name = "TEXT")]
    pub name: Option<String>,
    /// The way to the nodes [default: auto]
    #[arg(long, global = true, value_enum, ignore_case = true)]
    via: Option<Via>,
    /// For --via command: run as CMD HOST COMMAND [default: ssh]
    #[arg(long, global = true, value_name = "CMD")]
    remote_shell: Option<String>,
    /// Touch only these ranks: 0-3,8
    #[arg(long, global = true, value_name = "SET")]
    ranks: Option<Selector>,
    /// The gdb on the nodes
    #[arg(long, global = true, value_name = "PATH")]
    gdb: Option<String>,
    /// Which source files count as your own; repeatable
    #[arg(long, global = true, value_name = "GLOB", value_parser = glob)]
    pub user_code: Vec<String>,
    /// Read sources that were compiled in folder OLD from NEW; repeatable
    #[arg(long, global = true, value_name = "OLD=NEW", value_parser = mapping)]
    source_map: Vec<(PathBuf, PathBuf)>,
    /// A command to run first; repeatable
    #[arg(short = 'e', global = true, value_name = "CMD")]
    commands: Vec<String>,
    /// A file of commands to run first; repeatable
    #[arg(short = 'x', global = true, value_name = "FILE")]
    scripts: Vec<PathBuf>,
    /// Run those commands, stop at the first that fails, and quit
    #[arg(long, global = true)]
    pub batch: bool,
    /// With run: then let the job run; on a deadlock or a crash, say why and end it
    #[arg(long, global = true)]
    pub unattended: bool,
    /// With stacks, why, profile or --unattended: also write a snapshot, with .html a report, or with .folded a profile's stacks
    #[arg(long, global = true, value_name = "FILE")]
    pub save: Option<PathBuf>,
    /// Keep every value that `trace` logs
    #[arg(long, global = true, value_name = "FILE")]
    trace_to: Option<PathBuf>,
    /// Stop the job at the first traced value that differs from that file's
    #[arg(long, global = true, value_name = "FILE")]
    trace_against: Option<PathBuf>,
    /// With --trace-against: the relative difference that still counts as equal [default: 0]
    #[arg(long, global = true, value_name = "X", value_parser = tolerance, allow_negative_numbers = true)]
    tolerance: Option<f64>,
    /// Launch without the MPI call recorder
    #[arg(long, global = true)]
    pub no_record: bool,
    /// Start gdbs although pdbg expects them to pass a memory limit
    #[arg(long, global = true)]
    no_memory_check: bool,
    /// The longest that a command waits for ranks
    #[arg(long, global = true, value_name = "SECS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// How long a rank must stay in one MPI call to count as waiting [default: 2; 30 when unattended]
    #[arg(long, global = true, value_name = "SECS", value_parser = seconds)]
    hang_after: Option<Duration>,
    /// A line prompt instead of the full screen
    #[arg(long, global = true)]
    pub plain: bool,
    /// Line mode with JSON Lines on standard output
    #[arg(long, global = true)]
    pub json: bool,
    /// Rank 0's standard input
    #[arg(long, global = true, value_name = "FILE")]
    stdin: Option<PathBuf>,
    /// 16-colours, dark, light, colour-blind, or a theme of your own
    #[arg(long, global = true, value_name = "NAME")]
    pub theme: Option<String>,
    /// The settings [default: pdbg/config.toml in the XDG config folder]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Write a trace for bug reports
    #[arg(long, global = true, value_name = "FILE")]
    pub log: Option<PathBuf>,
}

fn tolerance(text: &str) -> Result<f64, String> {
    let number = text.trim().parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0);
    number.ok_or_else(|| "give a number from 0 up, such as 1e-12".to_owned())
}

fn mapping(text: &str) -> Result<(PathBuf, PathBuf), String> {
    let (old, new) = text.split_once('=').ok_or("give the old folder and the new: /build/app=/home/me/app")?;
    Ok((old.trim().into(), std::path::absolute(new.trim()).map_err(|error| error.to_string())?))
}

/// The commands of `-e` and `-x`, in their order.
type Script = Result<Vec<String>>;

/// Of `pdbg agent ADDRESS [--per-task]`, which is only for pdbg itself. It runs on every node, and `parse` would be
/// a twentieth of its work.
pub fn agent_address() -> Option<Address> {
    let number = |word: &OsStr| word.to_str()?.parse::<Address>().ok();
    match &std::env::args_os().collect::<Vec<_>>()[..] {
        [_, name, address] if name == "agent" => number(address),
        [_, name, first, flag] if name == "agent" && flag == PER_TASK_FLAG => {
            number(first)?.checked_add(number(&std::env::var_os("SLURM_PROCID")?)?)
        }
        _ => None,
    }
}

/// An error comes with the subcommand's name.
pub fn parse() -> Result<(Cli, Script), (clap::Error, OsString)> {
    let command = Cli::command();
    let words = subcommand_first(&command, std::env::args_os().collect());
    let name = words.iter().skip(1).find(|word| *word != "help").cloned().unwrap_or_default();
    let matches = command.try_get_matches_from(words).map_err(|error| (error, name))?;
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let script = script(&cli.options, &matches);
    Ok((cli, script))
}

/// clap keeps a repeated option's values from only one side of the subcommand.
fn subcommand_first(command: &clap::Command, mut words: Vec<OsString>) -> Vec<OsString> {
    let takes_value = |word: &str| {
        let named = |argument: &&clap::Arg| {
            argument.get_long().is_some_and(|long| word == format!("--{long}"))
                || argument.get_short().is_some_and(|short| word == format!("-{short}"))
        };
        ["-n", "--dump", "--for", "--program"].contains(&word)
            || command.get_arguments().find(named).is_some_and(|argument| argument.get_action().takes_values())
    };
    let mut index = 1;
    while let Some(word) = words.get(index).and_then(|word| word.to_str()).filter(|word| word.starts_with('-')) {
        // That of `learn` takes none.
        let is_list =
            word == "--check" && words.get(index + 1).is_some_and(|next| command.find_subcommand(next).is_none());
        index += 1 + usize::from(takes_value(word) || is_list);
    }
    if words.get(index).is_some_and(|word| command.find_subcommand(word).is_some()) {
        words[1..=index].rotate_right(1);
    }
    words
}

fn script(options: &Options, matches: &ArgMatches) -> Result<Vec<String>> {
    let positions =
        |id: &str| matches.subcommand().and_then(|(_, matches)| matches.indices_of(id)).into_iter().flatten();
    let mut parts: Vec<(usize, Vec<String>)> =
        positions("commands").zip(&options.commands).map(|(at, line)| (at, vec![line.clone()])).collect();
    for (at, path) in positions("scripts").zip(&options.scripts) {
        parts.push((at, read_script(path).with_context(|| format!("-x: cannot read {}", path.display()))?));
    }
    parts.sort_by_key(|&(at, _)| at);
    Ok(parts.into_iter().flat_map(|(_, lines)| lines).filter(|line| command::parse(line).is_some()).collect())
}

fn read_script(path: &Path) -> Result<Vec<String>> {
    Ok(system::read_text(path, limits::SCRIPT_BYTES)?.split(['\n', '\r']).map(str::to_owned).collect())
}

impl Options {
    /// Refuses what would do nothing, or would fail only after the job has run.
    pub fn check_for(&self, subcommand: &Subcommand) -> Result<()> {
        if self.unattended && !matches!(subcommand, Subcommand::Run(_)) {
            return Err(Usage::error("--unattended goes with `pdbg run`; for a job that runs already, use `pdbg why`"));
        }
        if self.no_record && matches!(subcommand, Subcommand::Run(run) if run.checking.checks().is_some()) {
            return Err(Usage::error("the checks are part of the recorder; leave out --no-record"));
        }
        if self.tolerance.is_some() && self.trace_against.is_none() {
            return Err(Usage::error("--tolerance goes with --trace-against FILE"));
        }
        if self.trace_to.iter().chain(&self.trace_against).count() > 0
            && !matches!(subcommand, Subcommand::Run(_) | Subcommand::Attach(_))
        {
            return Err(Usage::error(
                "--trace-to and --trace-against go with `pdbg run` or `pdbg attach`, and the command `trace`",
            ));
        }
        let Some(path) = &self.save else { return Ok(()) };
        if !self.unattended
            && !matches!(subcommand, Subcommand::Stacks { .. } | Subcommand::Why(_) | Subcommand::Profile { .. })
        {
            return Err(Usage::error(
                "--save goes with stacks, why, profile or --unattended; in a session, use the command `save FILE`",
            ));
        }
        session::check_replaceable(path).map_err(anyhow::Error::msg)?;
        if self.unattended {
            let folder = std::path::absolute(path)?.with_file_name("");
            tempfile::tempfile_in(&folder).with_context(|| format!("--save: cannot write in {}", folder.display()))?;
        }
        Ok(())
    }

    /// An option outranks the settings.
    pub fn session(&self, settings: &Settings, checks: Option<Checks>) -> Result<session::Options> {
        let shell = self
            .remote_shell
            .as_deref()
            .map(remote_shell)
            .transpose()
            .map_err(|why| Usage::error(format!("--remote-shell {why}")))?;
        let hang_after = if self.unattended {
            Duration::from_secs(30)
        } else {
            settings.hang_after.unwrap_or(Duration::from_secs(2))
        };
        Ok(session::Options {
            route: Route {
                via: self.via.or(settings.via).unwrap_or_default(),
                remote_shell: shell.or(settings.remote_shell.clone()),
                hurry: false,
            },
            ranks: self.ranks.clone(),
            gdb: self.gdb.clone().or(settings.gdb.clone()),
            user_code: if self.user_code.is_empty() { &settings.user_code } else { &self.user_code }.clone(),
            source_map: SourceMap(self.source_map.iter().cloned().chain(settings.source_map.clone()).collect()),
            timeout: self.timeout,
            hang_after: self.hang_after.unwrap_or(hang_after),
            records: checks.is_some() || (!self.no_record && settings.record.unwrap_or(true)),
            checks,
            trace_to: self.trace_to.clone(),
            trace_against: self.trace_against.clone(),
            tolerance: self.tolerance.unwrap_or(0.0),
            checks_memory: !self.no_memory_check,
            unattended: self.unattended,
            defers_gdb: false,
        })
    }
}

impl Run {
    pub fn request(self, options: &Options) -> Result<LaunchRequest> {
        let has_launcher = LaunchLine::launcher_index(&self.words).is_some();
        let program = self.words[0].display();
        if has_launcher && self.count.is_some() {
            return Err(Usage::error(
                "with a launch line, give the number of ranks to the launcher: pdbg run mpirun -n 4 ./app",
            ));
        }
        if !has_launcher && self.count.is_none() && JobId::current().is_none() {
            crate::job::require_program(&self.words[0])?;
            return Err(Usage::error(format!("outside an allocation, say how many ranks: pdbg run -n 4 {program}")));
        }
        if options.hosts.is_some() || options.name.is_some() {
            return Err(Usage::error(
                "--hosts and --name find a running job; to launch on other hosts, give a launch line: pdbg run mpirun --host a,b ./app",
            ));
        }
        Ok(LaunchRequest {
            ranks: self.count,
            words: self.words,
            input: options.stdin.clone(),
            environment: Vec::new(),
        })
    }
}

impl Job {
    pub fn choice(self, options: &Options) -> Result<JobChoice> {
        if self.id.is_some() && options.hosts.is_some() {
            return Err(Usage::error("give either a JOB or --hosts, not both"));
        }
        if options.stdin.is_some() {
            return Err(Usage::error("--stdin goes with `pdbg run`: a running job has its input already"));
        }
        let hosts = options
            .hosts
            .as_deref()
            .map(host_list::expand)
            .transpose()
            .map_err(|error| Usage::error(format!("--hosts: {error}")))?;
        Ok(JobChoice { job: self.id, hosts, name: options.name.clone() })
    }
}
