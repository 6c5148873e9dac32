//! A node, and the Slurm job through which it is reached.

/// A node, under the names by which it can be known.
#[derive(Clone, Debug, PartialEq)]
pub struct Host {
    /// Slurm's NodeName, or the name that the user gave.
    pub name: String,
    /// Slurm's NodeHostname and NodeAddr, where they differ from the name.
    pub aliases: Vec<String>,
    /// The Slurm job through which `srun` reaches it.
    pub job: Option<Component>,
}

impl Host {
    pub fn named(name: String) -> Self {
        Self { name, aliases: Vec::new(), job: None }
    }

    /// A host may know itself with or without its domain.
    pub fn is_called(&self, other: &str) -> bool {
        let short_for = |short: &str, long: &str| long.strip_prefix(short).is_some_and(|rest| rest.starts_with('.'));
        let same = |name: &String| name == other || short_for(name, other) || short_for(other, name);
        same(&self.name) || self.aliases.iter().any(same)
    }
}

/// A job, or one part of a heterogeneous job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Component {
    pub(super) number: u64,
    /// The leading job, and this part's index.
    pub(super) group: Option<(u64, u32)>,
}

impl Component {
    /// What its processes may have in `SLURM_JOB_ID`: a part's have their leader's.
    pub fn numbers(self) -> impl Iterator<Item = u64> {
        std::iter::once(self.number).chain(self.group.map(|(leader, _)| leader))
    }

    /// What makes `srun` start a step there. It takes only plain numbers, and only a leader's.
    pub fn srun_options(self) -> Vec<String> {
        match self.group {
            Some((leader, index)) => vec![format!("--jobid={leader}"), format!("--het-group={index}")],
            None => vec![format!("--jobid={}", self.number)],
        }
    }
}
