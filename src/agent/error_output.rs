//! Finds the tracebacks in a job's error output. An interpreter that has reached `MPI_Finalize` has freed its own.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use itertools::Itertools;
use nix::unistd::Pid;

use super::{discover, processes};
use crate::python::tracebacks;
use crate::wire::node_requests::ErrorOutput;

const TAIL_BYTES: u64 = 256 << 10;

/// Of the files that these ranks, the processes above them, and the launchers of a Slurm job write their errors to.
pub fn read(ranks: &[Pid], job: Option<&str>) -> Vec<ErrorOutput> {
    let parent = |&pid: &Pid| processes::stat(pid).filter(|stat| stat.ppid > 1).map(|stat| Pid::from_raw(stat.ppid));
    let writers = ranks.iter().flat_map(|&rank| std::iter::successors(Some(rank), parent));
    let links =
        writers.chain(job.into_iter().flat_map(discover::launchers_of_job)).map(|pid| format!("/proc/{pid}/fd/2"));
    let files =
        links.filter_map(|link| Some((std::fs::read_link(&link).ok()?, link))).unique_by(|(path, _)| path.clone());
    let output = |(path, link): (std::path::PathBuf, String)| {
        let length = std::fs::metadata(&link).ok().filter(std::fs::Metadata::is_file)?.len();
        let (mut file, mut tail) = (File::open(link).ok()?, Vec::new());
        file.seek(SeekFrom::Start(length.saturating_sub(TAIL_BYTES))).ok()?;
        file.take(TAIL_BYTES).read_to_end(&mut tail).ok()?;
        Some(ErrorOutput {
            path: path.display().to_string(),
            exceptions: tracebacks::uncaught(&String::from_utf8_lossy(&tail)),
        })
    };
    files.filter_map(output).collect()
}
