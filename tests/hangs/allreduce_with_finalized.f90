! Rank 3 leaves the loop one step early and goes to MPI_Finalize. The others wait for it in an
! allreduce.
! ranks: 4
! recorded: deadlock 3
! unrecorded: deadlock 3
program allreduce_with_finalized
  use mpi
  implicit none
  integer :: rank, ierr, step, total
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  call MPI_Barrier(MPI_COMM_WORLD, ierr)
  print '(a)', 'started'
  flush (6)
  do step = 1, merge(2, 3, rank == 3)
    call MPI_Allreduce(rank, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierr)
  end do
  call MPI_Finalize(ierr)
end program
