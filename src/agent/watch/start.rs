//! What can be amiss when a rank starts: a launcher that does not suit its MPI, or a recorder that cannot work.

use std::ffi::OsStr;

use nix::unistd::Pid;
use procfs::process::Process;

use crate::agent::arguments::Family;
use crate::agent::find::Identity;
use crate::agent::rank::Context;
use crate::agent::recorder::{self, Recorder};
use crate::agent::stack::AddressSpace;
use crate::model::Rank;

/// For an attached rank, and for a launched one at the start of its main program and of MPI.
pub fn warn(rank: Rank, pid: Pid, space: &AddressSpace, context: &Context) {
    for warning in unrecorded(space, context).into_iter().chain(alone(pid, space, context)) {
        context.board.warn(rank, warning);
    }
}

fn unrecorded(space: &AddressSpace, context: &Context) -> Option<String> {
    let has_mpi_inside =
        || space.executable(&context.binaries).is_some_and(|binary| binary.offset_of("PMPI_Init").is_some());
    let why = match space.recorder() {
        _ if !context.settings.records => return None,
        _ if !space.has_mpi_library() && has_mpi_inside() => "MPI is linked into the program".to_owned(),
        None => "the program does not load preloaded libraries".to_owned(),
        Some(_) => Recorder::find(space, &context.binaries).err().filter(|why| why != recorder::NOT_STARTED)?,
    };
    Some(format!("MPI calls are not recorded: {why}. `why` will rely on the source"))
}

/// Whether MPI takes the rank for a job of one. The recorder knows once `MPI_Init` has returned. Without it, the launcher's variables tell
/// whether it offers anything that this MPI can use.
fn alone(pid: Pid, space: &AddressSpace, context: &Context) -> Option<String> {
    let environment = Process::new(pid.as_raw()).ok()?.environ().ok()?;
    let size = Identity::of_shim(&environment).size.filter(|&size| size > 1 && space.has_mpi_library())?;
    let has = |name: &str| environment.contains_key(OsStr::new(name));
    let (by_open_mpi, by_hydra) = (has("OMPI_COMM_WORLD_RANK"), has("MPI_LOCALRANKID"));
    let is_open_mpi = || Family::of(space, &context.binaries).is_open_mpi;
    let is_alone = match Recorder::find(space, &context.binaries) {
        Ok(recorder) => recorder.identity().1 == 1,
        Err(_) if space.recorder().is_some() || has("I_MPI_PMI_LIBRARY") => false,
        Err(_) if has("PMI_FD") || has("PMI_PORT") => by_hydra && !by_open_mpi && is_open_mpi(),
        Err(_) => space.has_library("libmpich") && !space.has_library("libpmi") && (by_open_mpi || has("SLURM_PROCID")),
    };
    is_alone.then(|| {
        let (family, plugin) = if is_open_mpi() { ("Open MPI", "pmix") } else { ("MPICH", "pmi2") };
        format!(
            "the launcher started {size} processes, but MPI tells each that it is rank 0 of 1: the launcher does not suit the \
             program's MPI. Start it with the mpirun of the {family} that it was built with, or with srun --mpi={plugin}"
        )
    })
}
