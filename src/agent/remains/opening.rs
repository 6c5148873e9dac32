//! From the paths that the user has given to the ranks of one job.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;

use super::ending::Ending;
use super::files::{self, Process};
use super::jobs::{self, Job};
use crate::agent::preload;
use crate::model::{ByRank, Program, Rank, RankSet, Remains, count, is_python_program};
use crate::symbols::{Binaries, End};
use crate::system;
use crate::target::{FileFinder, Target};
use crate::wire::node_requests::{ErrorOutput, OpenRemains};

const LISTED: usize = 6;

/// Each rank with its ending, unless it has only vanished.
pub type Endings = Vec<(Rank, Option<Ending>)>;

pub fn open(request: &OpenRemains, binaries: &Binaries) -> Result<(Remains, Endings, Vec<ErrorOutput>), String> {
    let folder_of = |path: &PathBuf| if path.is_dir() { path.clone() } else { path.with_file_name("") };
    let folders = request.paths.iter().map(folder_of).chain(std::env::current_dir()).unique().collect();
    let finder = Arc::new(FileFinder::new(&request.programs, folders)?);
    for (name, bytes) in preload::LIBRARIES {
        files::provide(&finder, &format!("/{name}"), || Some(bytes.to_vec()));
    }
    let mut warnings = Vec::new();
    let job = choose(request, jobs::sort(read_all(&request.paths, &finder, &mut warnings)?), &mut warnings)?;
    let ending = |(&rank, process): (&Rank, &Process)| {
        (rank, process.target.as_ref().and_then(|core| Ending::of(process, core, binaries)))
    };
    let endings: Endings = job.ranks.iter().map(ending).collect();
    let cores = || job.ranks.values().flat_map(|process| &process.target);
    let is_used = |path: &Path| {
        cores().any(|core| core.mappings().modules().any(|module| core.path_of(module).is_ok_and(|own| own == path)))
    };
    if let Some(path) = finder.unused(is_used).next() {
        return Err(format!(
            "--program: {} is another build than the one that ran, so its lines would be wrong",
            path.display()
        ));
    }
    warnings.extend(shortcomings(&job, &endings));
    let errors = job.ranks.values().flat_map(|process| process.errors.clone()).collect();
    Ok((summary(&job, &endings, warnings), endings, errors))
}

fn read_all(paths: &[PathBuf], finder: &Arc<FileFinder>, warnings: &mut Vec<String>) -> Result<Vec<Process>, String> {
    let (mut processes, mut damaged) = (Vec::new(), Vec::new());
    for path in paths.iter().unique() {
        let names = match std::fs::read_dir(path) {
            Ok(entries) => entries.flatten().map(|entry| entry.path()).filter(|path| path.is_file()).sorted().collect(),
            Err(error) if !path.is_file() => return Err(format!("cannot read {}: {error}", path.display())),
            Err(_) => vec![path.clone()],
        };
        for name in names
            .iter()
            .filter(|name| name.file_name().is_none_or(|name| !name.to_string_lossy().starts_with(".unfinished")))
        {
            match files::read(name, finder) {
                Ok(None) if name.extension().is_some_and(|ending| ending == crate::agent::dump_file::ENDING) => {
                    damaged.push(format!("{} is damaged; copy it again", name.display()))
                }
                Ok(None) if name == path => damaged.push(format!("{} is no core file and no dump", name.display())),
                Ok(found) => processes.extend(found.into_iter().flatten()),
                Err(why) => damaged.push(format!("{} {why}", name.display())),
            }
        }
    }
    damaged.truncate(LISTED);
    match (processes.is_empty(), damaged.is_empty()) {
        (true, true) => Err(format!(
            "{} holds no core file and no dump; `ulimit -c unlimited` or `pdbg exec --dump DIR` before the program leaves them",
            paths.iter().map(|path| path.display()).join(", ")
        )),
        (true, false) => Err(damaged.join("\n")),
        _ => {
            warnings.extend(damaged);
            Ok(processes)
        }
    }
}

/// Of a folder's jobs the latest, unless `--name` says otherwise.
fn choose(request: &OpenRemains, jobs: Vec<Job>, warnings: &mut Vec<String>) -> Result<Job, String> {
    let list = |jobs: &[Job]| jobs.iter().take(LISTED).map(|job| format!("\n  {}", job.describe())).join("");
    let is_named = |job: &Job| {
        request
            .name
            .as_ref()
            .is_none_or(|name| job.launch.job.as_ref() == Some(name) || job.launch.command_line.contains(name))
    };
    let (mut jobs, others): (Vec<Job>, Vec<Job>) = jobs.into_iter().partition(is_named);
    let cure = "Choose one with --name and its job id or a word of its command line, or name only its files";
    match jobs.len() {
        0 => return Err(format!("--name fits none of these:{}", list(&others))),
        1 => {}
        several if !request.paths.iter().all(|path| path.is_dir()) => {
            return Err(format!("these files are of {several} different jobs. {cure}:{}", list(&jobs)));
        }
        several => warnings.push(format!("this is the latest of {several} different jobs. {cure}:{}", list(&jobs))),
    }
    Ok(jobs.swap_remove(0))
}

fn shortcomings(job: &Job, endings: &Endings) -> Vec<String> {
    let (mut cut, mut missing) = (ByRank::default(), Vec::new());
    for (rank, Ending { target, stacks, .. }) in
        endings.iter().filter_map(|(rank, ending)| Some((*rank, ending.as_ref()?)))
    {
        if target.contents().full_length.is_some() {
            cut.add(job.guessed.contains(&rank), &RankSet::one(rank));
        }
        let ends = stacks
            .threads
            .iter()
            .filter(|thread| thread.unwound.end == End::Failed)
            .filter_map(|thread| thread.unwound.frames.last());
        let needed = ends
            .filter_map(|frame| target.mappings().module_at(frame.pc.address))
            .chain(target.mappings().executable());
        missing.extend(
            needed
                .filter(|module| !module.is_vdso())
                .filter_map(|module| Some((module.path.clone(), target.path_of(module).err()?))),
        );
    }
    let cut = cut.into_iter().map(|(is_guessed, ranks)| {
        let lack = if is_guessed {
            "stacks, variables and the environment are missing, so the rank's number is only a guess"
        } else {
            "some memory is missing"
        };
        format!(
            "{} {} cut short, as by `ulimit -c` or a quota ({}): {lack}",
            count(ranks.len(), if job.ranks.values().any(|process| process.is_dump) { "dump" } else { "core" }),
            ranks.conjugate("is"),
            ranks.named()
        )
    });
    let missing = missing.into_iter().unique().take(LISTED).map(|(path, is_replaced)| {
        let fate = if is_replaced { "has been built again since" } else { "is missing" };
        format!("{path} {fate}, so its functions and lines are not shown; give the build that ran with --program PATH")
    });
    cut.chain(missing).collect()
}

fn summary(job: &Job, endings: &Endings, warnings: Vec<String>) -> Remains {
    // A rank that fails inside MPI has most likely lost a partner.
    let failures = endings.iter().filter_map(|(rank, ending)| {
        let process = &job.ranks[rank];
        let since = |time: std::time::SystemTime| {
            time.duration_since(std::time::UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
        };
        let time = process.failure.map_or(since(process.time), |failure| failure.time);
        let Some(Ending { crash, stacks, .. }) = ending else { return Some(((false, time), None, *rank)) };
        let (stack, cause) = (&stacks.chosen_thread().stack, &crash.as_ref()?.0);
        let is_sequel = !process.is_dump && stack.blocking_call().is_some_and(|call| call != "MPI_Abort");
        Some(((is_sequel, time), Some((cause, stack.user_frame(0).map(|(_, frame)| frame))), *rank))
    });
    let first = failures.clone().min_by_key(|&(order, _, rank)| (order, rank));
    let hosts: ByRank<String> = ByRank::of_each(
        job.ranks
            .iter()
            .map(|(&rank, process)| (process.host.clone().unwrap_or_else(|| "an unknown host".to_owned()), rank)),
    );
    let executable = endings
        .iter()
        .find_map(|(_, ending)| Some(ending.as_ref()?.target.mappings().executable()?.path.clone()))
        .unwrap_or_default();
    Remains {
        program: Program {
            key: String::new(),
            ranks: job.ranks.keys().copied().collect(),
            size: job.launch.size,
            local_size: None,
            name: job.launch.program.clone(),
            command_lines: vec![job.launch.command_line.clone()],
            steps: Vec::new(),
            uses_mpi: true,
            is_python: is_python_program(executable.rsplit('/').next().unwrap_or_default()),
            executable: executable.into(),
            in_container: false,
            unread_python: None,
        },
        job: job.launch.job.clone(),
        hosts: hosts.by_lowest_rank(),
        are_dumps: job.ranks.values().any(|process| process.is_dump),
        first_failed: failures
            .filter(|(_, likeness, _)| first.is_some_and(|first| first.1 == *likeness))
            .map(|(.., rank)| rank)
            .collect(),
        signal: endings.iter().find_map(|(_, ending)| ending.as_ref()?.outside_signal).map(system::signal_name),
        time: jobs::seconds(job.time),
        warnings,
    }
}
