//! Reads what one file holds: a core, packed or not, or the dumps of a node's ranks.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::compression;
use crate::agent::discover::{Environment, Identity};
use crate::agent::dump_file::{self, Failure, NodeDump};
use crate::model::Rank;
use crate::system;
use crate::target::{CoreContents, CoreTarget, FileFinder, FilePart, Memory, ProcessIds, Target};
use crate::wire::node_requests::ErrorOutput;

/// What is left of one process.
pub struct Process {
    pub path: PathBuf,
    /// `None` for a rank of which its node's dump knows only that it is gone.
    pub target: Option<CoreTarget>,
    /// `None` if the core lacks the environment.
    pub rank: Option<Rank>,
    pub launch: Launch,
    pub host: Option<String>,
    pub ids: ProcessIds,
    pub time: SystemTime,
    pub is_dump: bool,
    /// As a dump has it.
    pub failure: Option<Failure>,
    /// A dump gives its first rank those of the node.
    pub errors: Vec<ErrorOutput>,
}

#[derive(Clone, Default)]
pub struct Launch {
    /// Empty if nothing tells this launch from others.
    pub key: String,
    pub job: Option<String>,
    pub size: Option<u32>,
    pub program: String,
    pub command_line: String,
}

/// Gives the finder a library that was in no file system.
pub fn provide(finder: &FileFinder, path: &str, bytes: impl FnOnce() -> Option<Vec<u8>>) {
    finder.provide(path, || {
        let file = system::memory_file("pdbg-library", &bytes()?).ok()?;
        Some((format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()).into(), file))
    });
}

/// By its first bytes, if it is a file that can be read twice.
pub fn holds_remains(path: &Path) -> bool {
    let Some(file) = path.is_file().then(|| File::open(path).ok()).flatten() else { return false };
    let part = FilePart { file: file.into(), range: 0..u64::MAX };
    let start = part.copy_up_to(0, 64);
    CoreContents::is_begun_by(&start)
        || dump_file::is_begun_by(&start)
        || compression::reader(&start, &part.file).is_some()
}

/// `None` for a file of another kind. The error completes a sentence about the file.
pub fn read(path: &Path, finder: &Arc<FileFinder>) -> Result<Option<Vec<Process>>, String> {
    let unreadable = |error: io::Error| format!("cannot be read: {error}");
    let file = File::open(path).map_err(unreadable)?;
    let metadata = file.metadata().map_err(unreadable)?;
    let mut part = FilePart { file: file.into(), range: 0..metadata.len() };
    let mut start = part.copy_up_to(0, 64);
    if let Some(mut reader) = compression::reader(&start, &part.file) {
        let no_room =
            |error: io::Error| format!("cannot be unpacked: {error}; set TMPDIR to a folder with room for it");
        start.clear();
        let _ = reader.by_ref().take(64).read_to_end(&mut start);
        if !CoreContents::is_begun_by(&start) && !dump_file::is_begun_by(&start) {
            return Ok(None);
        }
        part = unpacked(&mut start.chain(reader), CoreContents::is_begun_by(&start)).map_err(no_room)?;
    }
    if dump_file::is_begun_by(&start) {
        return read_dump(path, &part, finder).map(Some);
    }
    if !CoreContents::is_begun_by(&start) {
        return Ok(None);
    }
    let time = metadata.modified().map_err(unreadable)?;
    let target = CoreTarget::new(CoreContents::read(&part, part.range.end)?, part, finder.clone(), time, None);
    Ok(Some(vec![of_core(path, target, time)]))
}

/// No more than the core's own table says that it has.
fn unpacked(reader: &mut dyn Read, is_core: bool) -> io::Result<FilePart> {
    const HEAD: u64 = 16 << 20;
    const LARGEST_DUMP: u64 = 4 << 30;
    let part = FilePart { file: tempfile::tempfile()?.into(), range: 0..u64::MAX };
    compression::unpack(reader, &part.file, HEAD)?;
    let end = if is_core { CoreContents::declared_length(&part) } else { LARGEST_DUMP };
    Ok(FilePart { range: 0..compression::unpack(reader, &part.file, end)?, ..part })
}

fn of_core(path: &Path, target: CoreTarget, time: SystemTime) -> Process {
    let strings = target.start_strings();
    let environment: Environment = strings.iter().filter_map(|text| text.split_once('=')).collect();
    let identity = Identity::read(&environment, std::iter::empty());
    let variable = |name: &&str| environment.get(name).map(str::to_owned);
    let (contents, job) = (target.contents(), variable(&"SLURM_JOB_ID"));
    let words: Vec<String> = contents.command_line.split(' ').map(str::to_owned).collect();
    let program = target.mappings().executable().map_or("a program", |module| module.name()).to_owned();
    let key = identity.as_ref().map(|identity| identity.key.clone()).filter(|key| !key.ends_with(' '));
    let launch = Launch {
        key: key.unwrap_or_default(),
        job,
        size: identity.as_ref().map_or(Some(1).filter(|_| !strings.is_empty()), |identity| identity.size),
        program: crate::agent::discover::script_name(&program, &words).unwrap_or(program),
        command_line: contents.command_line.clone(),
    };
    // Under mpirun, the ranks of every node may inherit Slurm's name for the first.
    let names: &[&str] = if launch.key.starts_with("srun") {
        &["SLURMD_NODENAME"]
    } else {
        &["PMIX_HOSTNAME", "MPIR_CVAR_CH3_INTERFACE_HOSTNAME"]
    };
    Process {
        path: path.to_owned(),
        rank: identity.map(|identity| identity.rank).or(Some(0).filter(|_| !strings.is_empty())),
        launch,
        host: names.iter().find_map(variable),
        ids: contents.ids,
        time,
        is_dump: false,
        failure: None,
        errors: Vec::new(),
        target: Some(target),
    }
}

fn read_dump(path: &Path, whole: &FilePart, finder: &Arc<FileFinder>) -> Result<Vec<Process>, String> {
    const LARGEST_LIBRARY: u64 = 16 << 20;
    io::Seek::rewind(&mut &*whole.file).map_err(|error| error.to_string())?;
    let (NodeDump { key, job, size, program, command_line, host, time, library, ranks, mut errors }, mut end) =
        dump_file::decode(&*whole.file)?;
    let mut next = |bytes: u64| {
        let start = end;
        end = end.saturating_add(bytes);
        FilePart { file: whole.file.clone(), range: start..end.min(whole.range.end).max(start) }
    };
    let packed = next(library.1);
    provide(finder, &library.0, || {
        let (packed, mut bytes) = (packed.copy_up_to(0, library.1.min(LARGEST_LIBRARY) as usize), Vec::new());
        flate2::read::GzDecoder::new(&packed[..]).take(LARGEST_LIBRARY).read_to_end(&mut bytes).ok().map(|_| bytes)
    });
    let launch = Launch { key, job, size, program, command_line };
    let time = SystemTime::UNIX_EPOCH + Duration::from_millis(time.min(1 << 50));
    let mut processes = Vec::new();
    for rank in ranks {
        let part = next(rank.bytes);
        let contents =
            (rank.bytes > 0).then(|| CoreContents::read(&part, part.range.end - part.range.start)).transpose();
        let contents = contents.map_err(|_| "is damaged, or cut short; copy it again")?;
        processes.push(Process {
            path: path.to_owned(),
            target: contents.map(|contents| CoreTarget::new(contents, part, finder.clone(), time, Some(rank.clock))),
            rank: Some(rank.rank),
            launch: launch.clone(),
            host: Some(host.clone()),
            ids: ProcessIds::default(),
            time,
            is_dump: true,
            failure: rank.failure,
            errors: std::mem::take(&mut errors),
        });
    }
    Ok(processes)
}
