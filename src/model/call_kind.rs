//! The calls in which a thread waits for other ranks or for a device.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallKind {
    Mpi,
    /// Of torch.distributed, its messages too.
    Collective,
    /// Where the ranks of torch.distributed first meet.
    Rendezvous,
    Gpu,
}

/// The last four hide in DistributedDataParallel, or have no name of their own.
const COLLECTIVES: &str = "all_reduce all_reduce_coalesced all_gather all_gather_into_tensor all_gather_single \
    all_gather_coalesced all_to_all all_to_all_single barrier monitored_barrier broadcast gather scatter reduce reduce_scatter \
    reduce_scatter_tensor reduce_scatter_single send recv backward forward DistributedDataParallel Work.wait";
/// After `cuda`, `cu` or `hip`. Each first waits for the kernels before it.
const GPU_WAITS: &[&str] =
    &["StreamSynchronize", "DeviceSynchronize", "EventSynchronize", "CtxSynchronize", "Memcpy", "Free", "MemFree"];

impl CallKind {
    pub fn of(call: &str) -> Option<Self> {
        let after = |starts: &[&str]| starts.iter().find_map(|start| call.strip_prefix(start));
        let is_gpus =
            after(&["cuda", "cu", "hip"]).is_some_and(|rest| GPU_WAITS.iter().any(|wait| rest.starts_with(wait)));
        match call {
            _ if call.starts_with("MPI") => Some(Self::Mpi),
            _ if is_gpus || after(&["nccl", "pnccl"]).is_some_and(|rest| rest.starts_with(char::is_uppercase)) => {
                Some(Self::Gpu)
            }
            "init_process_group" | "new_group" => Some(Self::Rendezvous),
            _ => COLLECTIVES.split(' ').any(|name| name == call).then_some(Self::Collective),
        }
    }

    pub fn is_mpi(call: &str) -> bool {
        Self::of(call) == Some(Self::Mpi)
    }

    /// As JSON names it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Mpi => "mpi",
            Self::Collective => "collective",
            Self::Rendezvous => "rendezvous",
            Self::Gpu => "gpu",
        }
    }
}
