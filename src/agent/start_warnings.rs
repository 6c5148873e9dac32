//! What can be amiss when a rank starts: a launcher that does not suit its MPI, or a recorder that cannot work.

use nix::unistd::Pid;

use super::context::Context;
use super::discover::{Environment, Identity, unread_python};
use crate::model::{NotRecorded, Rank};
use crate::observe::mpi::{Abi, Family, Recorder};
use crate::symbols::Symbols;
use crate::target::{KernelView, Target};
use crate::wire::Warning;

/// For an attached rank, and for a launched one at the start of its main program and of MPI.
pub async fn warn(context: &Context, rank: Rank, target: &dyn Target) {
    let Some(KernelView(pid)) = target.kernel() else { return };
    let (records, is_launched) = (context.settings.records, context.settings.launch.is_some());
    let look = move |symbols: &Symbols<'_>| {
        [
            records.then(|| unrecorded(symbols)).flatten().map(Warning::NotRecorded),
            alone(pid, symbols).map(Warning::Text),
            // Of a job that was running, the search for its ranks has told this.
            unread_python(symbols).filter(|_| is_launched).map(Warning::Text),
        ]
    };
    for warning in context.symbols.read(target, look).await.into_iter().flatten() {
        context.outbox.warn(rank, warning);
    }
}

fn unrecorded(symbols: &Symbols<'_>) -> Option<NotRecorded> {
    let has_mpi_inside = || symbols.executable().is_some_and(|binary| binary.offset_of("PMPI_Init").is_some());
    match Recorder::find(symbols.target) {
        _ if !symbols.mappings().has_mpi_library() && has_mpi_inside() => Some(NotRecorded::LinkedIn),
        Ok(_) | Err(NotRecorded::NotStarted) => None,
        Err(NotRecorded::NoRecorder) => Some(NotRecorded::NotLoaded),
        Err(why) => Some(why),
    }
}

/// Whether MPI takes the rank for a job of one. The recorder knows once `MPI_Init` has returned. Without it, the launcher's variables tell
/// whether it offers anything that this MPI can use.
fn alone(pid: Pid, symbols: &Symbols<'_>) -> Option<String> {
    let mappings = symbols.mappings();
    let environment = Environment::of(pid);
    let size = Identity::of_shim(&environment).size.filter(|&size| size > 1 && mappings.has_mpi_library())?;
    let has = |name: &str| environment.get(name).is_some();
    let (by_open_mpi, by_hydra) = (has("OMPI_COMM_WORLD_RANK"), has("MPI_LOCALRANKID"));
    let is_open_mpi = || Family::of(symbols).abi == Abi::OpenMpi;
    let is_alone = match Recorder::find(symbols.target) {
        Ok(recorder) => recorder.identity().1 == 1,
        Err(_) if mappings.recorder().is_some() || has("I_MPI_PMI_LIBRARY") => false,
        Err(_) if has("PMI_FD") || has("PMI_PORT") => by_hydra && !by_open_mpi && is_open_mpi(),
        Err(_) => {
            mappings.has_library("libmpich") && !mappings.has_library("libpmi") && (by_open_mpi || has("SLURM_PROCID"))
        }
    };
    is_alone.then(|| {
        let (family, plugin) = if is_open_mpi() { ("Open MPI", "pmix") } else { ("MPICH", "pmi2") };
        format!(
            "the launcher started {size} processes, but MPI tells each that it is rank 0 of 1: the launcher does not suit the \
             program's MPI. Start it with the mpirun of the {family} that it was built with, or with srun --mpi={plugin}"
        )
    })
}
