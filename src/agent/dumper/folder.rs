//! The folder of `--dump`, through which the nodes of a job also tell each other that a rank has failed.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::agent::discover::Identity;
use crate::agent::dump_file::ENDING;
use crate::system;

/// How often all nodes together look for the mark.
const LOOKS_A_SECOND: u32 = 200;

pub struct Folder {
    /// As the user gave it.
    pub name: PathBuf,
    pub path: PathBuf,
    /// Starts the names of this launch's files.
    launch: String,
    /// At least.
    nodes: u32,
}

impl Folder {
    pub fn new(name: &Path, identity: &Identity) -> io::Result<Self> {
        let by_srun = identity.key.starts_with("srun");
        let mut hasher = DefaultHasher::new();
        identity.key.hash(&mut hasher);
        let job = identity.step.as_ref().map(|step| format!("{}.", step.job)).unwrap_or_default();
        let step = identity.step.as_ref().and_then(|step| step.step).filter(|_| by_srun);
        let launch = step.map_or_else(|| format!("{job}{:08x}", hasher.finish() as u32), |step| format!("{job}{step}"));
        let of_step =
            std::env::var("SLURM_STEP_NUM_NODES").ok().and_then(|nodes| nodes.parse().ok()).filter(|_| by_srun);
        let by_ranks = identity.size.map_or(1, |size| size.div_ceil(identity.local_size.unwrap_or(1).max(1)));
        Ok(Self { name: name.to_owned(), path: std::path::absolute(name)?, launch, nodes: of_step.unwrap_or(by_ranks) })
    }

    fn mark(&self) -> PathBuf {
        self.path.join(format!(".{}.failed", self.launch))
    }

    /// `None` for a job on one node.
    pub fn between_looks(&self) -> Option<Duration> {
        let share = Duration::from_secs(self.nodes.into()) / LOOKS_A_SECOND;
        (self.nodes > 1).then(|| share.clamp(Duration::from_millis(500), Duration::from_secs(15)))
    }

    pub fn is_marked(&self) -> bool {
        // Opening a folder makes NFS forget what it has lacked.
        let _ = self.path.ancestors().find_map(|folder| File::open(folder).ok());
        self.mark().exists()
    }

    /// Gives whether no other node has done so first.
    pub fn set_mark(&self) -> bool {
        let _ = std::fs::create_dir_all(&self.path);
        let mark = self.between_looks().map(|_| File::create_new(self.mark()));
        !matches!(mark, Some(Err(error)) if error.kind() == io::ErrorKind::AlreadyExists)
    }

    /// Whole or not at all, and for its owner alone.
    pub fn write(&self, parts: &[Vec<u8>]) -> io::Result<()> {
        std::fs::create_dir_all(&self.path)?;
        let mut file = tempfile::Builder::new().prefix(".unfinished").tempfile_in(&self.path)?;
        parts.iter().try_for_each(|part| file.write_all(part))?;
        file.as_file().sync_data()?;
        Ok(file.persist(self.path.join(format!("{}-{}.{ENDING}", self.launch, system::host_name()))).map(drop)?)
    }

    /// Until every node has written its file, or has had the time to.
    pub fn await_others(&self, has_set_mark: bool) {
        let Some(pause) = self.between_looks().filter(|_| self.mark().exists()) else { return };
        let (deadline, start) = (Instant::now() + 2 * pause + Duration::from_secs(5), format!("{}-", self.launch));
        let written = || {
            let names = std::fs::read_dir(&self.path).into_iter().flatten().flatten().map(|entry| entry.file_name());
            names.filter(|name| name.to_string_lossy().starts_with(&start)).count() as u32
        };
        while written() < self.nodes && Instant::now() < deadline {
            std::thread::sleep(pause / 5);
        }
        if has_set_mark {
            let _ = std::fs::remove_file(self.mark());
        }
    }
}
