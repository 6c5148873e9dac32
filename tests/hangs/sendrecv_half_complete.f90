! Values shift down a line of ranks, whose last is late. Rank 1 has done the sending half of its
! call, so rank 0 has gone on to the barrier.
! ranks: 3
! recorded: straggler 2
! unrecorded: straggler 2
program sendrecv_half_complete
  use mpi
  implicit none
  integer :: rank, ierr, item, below, above
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  call MPI_Barrier(MPI_COMM_WORLD, ierr)
  print '(a)', 'started'
  flush (6)
  below = merge(MPI_PROC_NULL, rank - 1, rank == 0)
  above = merge(MPI_PROC_NULL, rank + 1, rank == 2)
  if (rank == 2) call sleep(60)
  call MPI_Sendrecv(rank, 1, MPI_INTEGER, below, 0, &
                    item, 1, MPI_INTEGER, above, 0, &
                    MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierr)
  call MPI_Barrier(MPI_COMM_WORLD, ierr)
  call MPI_Finalize(ierr)
end program
