//! Which rank of which launch a process is, from the variables that launchers set.

use foldhash::HashMap;

use super::environment::Environment;
use crate::model::{Rank, SlurmStep, limits};

#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    pub key: String,
    pub rank: Rank,
    pub size: Option<u32>,
    pub local_size: Option<u32>,
    pub step: Option<SlurmStep>,
    /// It rests on `RANK` alone, which every process has whose shell exports it.
    pub is_doubtful: bool,
}

struct Launcher {
    name: &'static str,
    rank: &'static str,
    size: &'static str,
    /// Variables without which `rank` was set by somebody else.
    beside: &'static [&'static str],
    /// Variables that tell two launches apart.
    key: &'static [&'static str],
}

/// Innermost first: ranks inherit the variables of whatever started their launcher's proxies,
/// all the same and all wrong. `RANK` is also exported by sites' shells and by batch scripts, so it
/// comes first only beside the mark of a launcher that sets it.
#[rustfmt::skip]
const LAUNCHERS: &[Launcher] = &[
    Launcher { name: "torchrun", rank: "RANK", size: "WORLD_SIZE", beside: &["LOCAL_RANK", "TORCHELASTIC_RUN_ID"], key: &["MASTER_ADDR", "MASTER_PORT"] },
    Launcher { name: "deepspeed", rank: "RANK", size: "WORLD_SIZE", beside: &["LOCAL_RANK", "CROSS_RANK"], key: &["MASTER_ADDR", "MASTER_PORT"] },
    Launcher { name: "openmpi", rank: "OMPI_COMM_WORLD_RANK", size: "OMPI_COMM_WORLD_SIZE", beside: &[], key: &["PMIX_NAMESPACE"] },
    Launcher { name: "hydra", rank: "PMI_RANK", size: "PMI_SIZE", beside: &["MPI_LOCALRANKID"], key: &["I_MPI_HYDRA_UUID"] },
    Launcher { name: "hydra", rank: "PMI_ID", size: "PMI_SIZE", beside: &["MPI_LOCALRANKID"], key: &["I_MPI_HYDRA_UUID"] },
    Launcher { name: "mpirun_rsh", rank: "MV2_COMM_WORLD_RANK", size: "MV2_COMM_WORLD_SIZE", beside: &[], key: &["MPIRUN_ID"] },
    Launcher { name: "flux", rank: "FLUX_TASK_RANK", size: "FLUX_JOB_SIZE", beside: &[], key: &["FLUX_JOB_ID"] },
    Launcher { name: "pals", rank: "PALS_RANKID", size: "PMI_SIZE", beside: &[], key: &["PALS_APID"] },
    Launcher { name: "aprun", rank: "ALPS_APP_PE", size: "PMI_SIZE", beside: &[], key: &["ALPS_APP_ID"] },
    Launcher { name: "jsrun", rank: "JSM_NAMESPACE_RANK", size: "JSM_NAMESPACE_SIZE", beside: &[], key: &["PMIX_NAMESPACE"] },
    Launcher { name: "srun", rank: "SLURM_PROCID", size: "SLURM_STEP_NUM_TASKS", beside: &["SLURM_STEP_NUM_TASKS"], key: &["SLURM_JOB_ID", "SLURM_STEP_ID"] },
    Launcher { name: "torch", rank: "RANK", size: "WORLD_SIZE", beside: &["WORLD_SIZE", "MASTER_ADDR"], key: &["MASTER_ADDR", "MASTER_PORT"] },
];

/// Slurm numbers its batch, extern and interactive steps from here up.
const SPECIAL_STEPS: u32 = 0xffff_fff0;

fn slurm_step<'a>(text: impl Fn(&str) -> Option<&'a str>) -> Option<SlurmStep> {
    let step = text("SLURM_STEP_ID").and_then(|step| step.parse().ok()).filter(|&step| step < SPECIAL_STEPS);
    Some(SlurmStep { job: text("SLURM_JOB_ID")?.parse().ok()?, step })
}

impl Identity {
    /// `ancestors` are the command lines of the process's parent, grandparent and so on.
    pub fn read<'a>(environment: &Environment, mut ancestors: impl Iterator<Item = &'a [String]>) -> Option<Self> {
        let variables: HashMap<&str, &str> = environment.variables().collect();
        let text = |name: &str| variables.get(name).copied();
        let number = |name: &str| text(name)?.parse::<u32>().ok();
        let launcher = LAUNCHERS.iter().find(|launcher| {
            number(launcher.rank).is_some() && launcher.beside.iter().all(|name| text(name).is_some())
        })?;
        let step = number("SLURM_STEP_ID");
        if launcher.name == "srun" && step >= Some(SPECIAL_STEPS) {
            return None;
        }
        let mut key: Vec<String> = launcher.key.iter().filter_map(|name| text(name)).map(Into::into).collect();
        if launcher.name == "hydra" && key.is_empty() {
            // Nothing in the environment tells Hydra's launches apart, but its proxy's arguments do.
            key.extend(
                ancestors
                    .find_map(|words| words.get(words.iter().position(|word| word == "--control-port")? + 1).cloned()),
            );
        }

        Some(Self {
            key: format!("{} {}", launcher.name, key.join(" ")),
            rank: number(launcher.rank).filter(|&rank| rank < limits::RANKS)?,
            size: number(launcher.size).filter(|&size| size <= limits::RANKS),
            local_size: number("OMPI_COMM_WORLD_LOCAL_SIZE")
                .or(number("MPI_LOCALNRANKS"))
                .or(number("LOCAL_WORLD_SIZE")),
            step: slurm_step(text),
            is_doubtful: launcher.name == "torch",
        })
    }

    /// A shim or a script that no launcher started is the only rank.
    pub fn of_shim(environment: &Environment) -> Self {
        let (key, step) = (String::new(), slurm_step(|name| environment.get(name)));
        let alone = Self { key, rank: 0, size: Some(1), local_size: None, step, is_doubtful: false };
        Self::read(environment, std::iter::empty()).filter(|identity| !identity.is_doubtful).unwrap_or(alone)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const IN_STEP: &str = "SLURM_JOB_ID=7 SLURM_STEP_ID=2 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1";

    fn read(variables: &str) -> Option<(String, Rank, Option<u32>)> {
        let pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
        let environment = pairs.collect();
        let proxy = ["hydra_pmi_proxy", "--control-port", "login:4000"].map(String::from);
        let identity = Identity::read(&environment, [&[][..], &proxy[..]].into_iter())?;
        Some((identity.key, identity.rank, identity.size))
    }

    #[test]
    fn the_innermost_launcher_wins_over_the_slurm_step_around_it() {
        for (variables, key, size) in [
            ("OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=8 PMIX_NAMESPACE=99", "openmpi 99", Some(8)),
            ("PMI_RANK=3 PMI_SIZE=8 MPI_LOCALRANKID=0 PMIX_RANK=0", "hydra login:4000", Some(8)),
            ("PMI_ID=3 MPI_LOCALRANKID=0", "hydra login:4000", None),
            ("MV2_COMM_WORLD_RANK=3 MV2_COMM_WORLD_SIZE=8 MPIRUN_ID=5", "mpirun_rsh 5", Some(8)),
            ("FLUX_TASK_RANK=3 FLUX_JOB_SIZE=8 FLUX_JOB_ID=ƒ2 PMI_RANK=3", "flux ƒ2", Some(8)),
            ("PALS_RANKID=3 PALS_APID=a-b", "pals a-b", None),
            ("JSM_NAMESPACE_RANK=3 JSM_NAMESPACE_SIZE=8", "jsrun ", Some(8)),
            ("ALPS_APP_PE=3 ALPS_APP_ID=12", "aprun 12", None),
            (
                "RANK=3 WORLD_SIZE=8 MASTER_ADDR=n1 MASTER_PORT=29 LOCAL_RANK=1 TORCHELASTIC_RUN_ID=none",
                "torchrun n1 29",
                Some(8),
            ),
            (
                "SLURM_PROCID=3 SLURM_STEP_NUM_TASKS=8 RANK=0 WORLD_SIZE=8 MASTER_ADDR=n1 LOCAL_RANK=0",
                "srun 7 2",
                Some(8),
            ),
            ("SLURM_PROCID=3 SLURM_STEP_NUM_TASKS=8 PMI_RANK=3 RANK=1", "srun 7 2", Some(8)),
        ] {
            assert_eq!(read(&format!("{IN_STEP} {variables}")), Some((key.to_owned(), 3, size)));
        }
    }

    #[test]
    fn rank_alone_counts_where_no_launcher_is_known() {
        assert_eq!(read("RANK=3 WORLD_SIZE=8 MASTER_ADDR=n1"), Some(("torch n1".to_owned(), 3, Some(8))));
    }

    #[test]
    fn batch_and_interactive_shells_are_no_ranks() {
        assert_eq!(read("SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_NTASKS=8"), None);
        assert_eq!(read(&format!("{IN_STEP} SLURM_STEP_ID=4294967290")), None);
    }
}
