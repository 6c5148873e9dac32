! Ranks 0 and 2 wait in MPI_Finalize for rank 1, which is slow and needs nothing from them.
! ranks: 3
! recorded: straggler 1
! unrecorded: straggler 1
program finalize_with_slow_rank
  use mpi
  implicit none
  integer :: rank, ierr
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  call MPI_Barrier(MPI_COMM_WORLD, ierr)
  print '(a)', 'started'
  flush (6)
  if (rank == 1) call sleep(60)
  call MPI_Finalize(ierr)
end program
