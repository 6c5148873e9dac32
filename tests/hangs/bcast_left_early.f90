! Rank 2 is late for a broadcast. The root has left it and waits in an allreduce, while a rank
! that gets the value through rank 2 may still be in it.
! ranks: 4
! recorded: straggler 2
! unrecorded: straggler 2
program bcast_left_early
  use mpi_f08
  implicit none
  integer :: rank, total, item = 1
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Barrier(MPI_COMM_WORLD)
  print '(a)', 'started'
  flush (6)
  if (rank == 2) call sleep(60)
  call MPI_Bcast(item, 1, MPI_INTEGER, 0, MPI_COMM_WORLD)
  call MPI_Allreduce(item, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
  call MPI_Finalize()
end program
