! Rank 1 waits for rank 3, which is in an allreduce with the others. The receive has keyword
! arguments, out of order.
! ranks: 4
! recorded: deadlock 1
! unrecorded: deadlock 1
program keyword_recv_against_allreduce
  use mpi_f08
  implicit none
  integer :: rank, item, total
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Barrier(MPI_COMM_WORLD)
  print '(a)', 'started'
  flush (6)
  if (rank == 1) then
    call MPI_Recv(item, 1, MPI_INTEGER, tag=2, comm=MPI_COMM_WORLD, &
                  status=MPI_STATUS_IGNORE, source=3)
  end if
  call MPI_Allreduce(rank, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
  call MPI_Finalize()
end program
