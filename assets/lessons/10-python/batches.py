"""Each rank adds up its share of the samples, four at a time. All ranks share every batch's sum."""
from mpi4py import MPI

comm = MPI.COMM_WORLD
BATCH = 4


def epoch(samples):
    total = 0
    batches = (len(samples) + BATCH - 1) // BATCH
    for step in range(batches):
        batch = samples[step * BATCH : (step + 1) * BATCH]
        total += comm.allreduce(sum(batch))
    comm.Barrier()
    return total


mine = list(range(35))[comm.rank :: comm.size]
print(f"rank {comm.rank} has the total {epoch(mine)}")
