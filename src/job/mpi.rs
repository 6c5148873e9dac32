//! Chooses the launcher that fits a program's MPI and the allocation.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result};
use tokio::process::Command;

use super::launch_line::{LaunchLine, locate, require_program};
use super::python;
use super::slurm::{self, JobId};
use crate::target::is_mpi_library;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Family {
    OpenMpi,
    Mpich,
}

struct Mpi {
    family: Family,
    /// Where it is installed, unless it is the system's own.
    prefix: Option<PathBuf>,
}

async fn output_of(command: &mut Command) -> String {
    let output = command.stdin(Stdio::null()).output().await;
    output
        .map(|output| String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
        .unwrap_or_default()
}

impl Mpi {
    /// The MPI that `program` loads.
    async fn of(program: &Path) -> Option<Self> {
        let listing = output_of(Command::new("ldd").arg(program)).await;
        let (_, library) =
            listing.lines().filter_map(|line| line.trim().split_once(" => ")).find(|(name, _)| is_mpi_library(name))?;
        let library = Path::new(library.rsplit_once(" (")?.0);
        let is_lib = |folder: &&Path| folder.ends_with("lib") || folder.ends_with("lib64");
        let prefix = library.ancestors().find(is_lib).and_then(Path::parent);
        Some(Self {
            family: if listing.contains("libopen-pal") { Family::OpenMpi } else { Family::Mpich },
            prefix: prefix.filter(|prefix| *prefix != "/" && *prefix != "/usr").map(Path::to_owned),
        })
    }

    /// Its own `mpirun`. The first on PATH may be another MPI's, under which every rank is rank 0.
    async fn launcher(&self) -> Option<PathBuf> {
        let names: &[&str] = match self.family {
            Family::OpenMpi => &["mpirun.openmpi", "mpirun"],
            Family::Mpich => &["mpiexec.mpich", "mpiexec", "mpiexec.hydra", "mpirun"],
        };
        let beside = self.prefix.iter().flat_map(|prefix| names.iter().map(|name| prefix.join("bin").join(name)));
        let paths: Vec<PathBuf> =
            beside.chain(names.iter().map(PathBuf::from)).filter_map(|path| which::which(path).ok()).collect();
        for path in paths {
            if family_of_launcher(&path).await == Some(self.family) {
                return Some(path);
            }
        }
        None
    }
}

async fn family_of_launcher(path: &Path) -> Option<Family> {
    family_by_version(&output_of(Command::new(path).arg("--version")).await)
}

/// `None` for what is no MPI's own, such as the `mpiexec` with which Slurm stands in for Torque on Crays.
fn family_by_version(version: &str) -> Option<Family> {
    let has = |marks: &[&str]| marks.iter().any(|mark| version.contains(mark));
    match has(&["Open MPI", "OpenRTE", "Spectrum MPI"]) {
        true => Some(Family::OpenMpi),
        false => has(&["HYDRA", "Intel(R) MPI", "mpiexec version"]).then_some(Family::Mpich),
    }
}

/// `--mpi=` for `srun`, if Slurm has the plug-in that this family wants.
async fn slurm_plugin(family: Family) -> Option<String> {
    let plugins = output_of(slurm::command("srun").arg("--mpi=list")).await;
    let wanted = if family == Family::OpenMpi { "pmix" } else { "pmi2" };
    (plugins.contains(wanted) && std::env::var_os("SLURM_MPI_TYPE").is_none()).then(|| format!("--mpi={wanted}"))
}

impl LaunchLine {
    /// The line that starts `program` (with its arguments) on `ranks` ranks, or on the allocation's tasks.
    pub async fn for_program(ranks: Option<u32>, mut program: Vec<OsString>) -> Result<Self> {
        if program.first().is_some_and(|word| {
            Path::new(word).extension() == Some("py".as_ref()) && Path::new(word).is_file() && locate(word).is_none()
        }) {
            program.insert(0, "python3".into());
        }
        require_program(program.first().context("name the program to run")?)?;
        let mut mpi = None;
        // A wrapper script says nothing of MPI, but the program among its arguments does.
        for word in &program {
            if let (None, Some(path)) = (&mpi, locate(word)) {
                mpi = Mpi::of(&python::mpi_extension(&path).await.unwrap_or(path)).await;
            }
        }
        let in_allocation = JobId::current().is_some();
        // Slurm's plug-ins match the system's MPI. One that was installed elsewhere is surest under its own launcher.
        let launcher = match &mpi {
            Some(mpi) if !in_allocation || mpi.prefix.is_some() => mpi.launcher().await.map(|path| (path, mpi.family)),
            None if !in_allocation => match locate("mpirun".as_ref()) {
                Some(path) => Some((path.clone(), family_of_launcher(&path).await.unwrap_or(Family::Mpich))),
                None => None,
            },
            _ => None,
        };

        let mut words: Vec<OsString> = Vec::new();
        let mut environment = Vec::new();
        match launcher {
            Some((path, Family::OpenMpi)) => {
                words.extend([path.into(), "--oversubscribe".into(), "--bind-to".into(), "none".into()]);
                environment.extend([("OMPI_ALLOW_RUN_AS_ROOT", "1"), ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")]);
            }
            Some((path, Family::Mpich)) => {
                words.push(path.into());
                environment.push(("SLURM_MPI_TYPE", "none"));
            }
            None if in_allocation => {
                words.push("srun".into());
                // A vendor's MPI without a launcher of its own, such as Cray's, suits the site's default.
                if let Some(mpi) = mpi.filter(|mpi| mpi.prefix.is_none()) {
                    words.extend(slurm_plugin(mpi.family).await.map(Into::into));
                }
                if ranks > allocated_tasks() {
                    words.push("--overcommit".into());
                }
                if std::env::var_os("SLURM_STEP_ID").is_some() {
                    words.push("--overlap".into());
                }
            }
            None => anyhow::bail!(
                "there is no mpirun on PATH that fits the MPI of {}; load that MPI's module, or give the \
                 launch line: pdbg run /path/to/mpirun -n 4 ./app",
                program[0].display()
            ),
        }
        if let Some(ranks) = ranks.or_else(allocated_tasks) {
            words.extend(["-n".into(), ranks.to_string().into()]);
        }
        words.push("--".into());
        words.extend(program);
        let mut line = Self::parse(words)?;
        line.environment = environment.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        Ok(line)
    }
}

fn allocated_tasks() -> Option<u32> {
    ["SLURM_NTASKS", "SLURM_JOB_NUM_NODES"].iter().find_map(|name| std::env::var(name).ok()?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slurms_stand_in_for_torque_is_no_mpis_launcher() {
        assert_eq!(family_by_version("mpirun (Open MPI) 6.0.0"), Some(Family::OpenMpi));
        assert_eq!(family_by_version("HYDRA build details:\n    Version: 4.0.2"), Some(Family::Mpich));
        assert_eq!(family_by_version("mpiexec version 1.2.12 revision d3dd612f9372"), Some(Family::Mpich));
        assert_eq!(family_by_version("Unknown option: version\nUsage:\n    mpiexec args executable pgmargs"), None);
    }
}
