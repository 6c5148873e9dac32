! Ranks 0 and 1 wait for a non-blocking barrier. Rank 2 wants a message from either before it
! joins.
! ranks: 3
! recorded: deadlock 2
! unrecorded: deadlock 2
program ibarrier_never_joined
  use mpi_f08
  implicit none
  integer :: rank, item
  type(MPI_Request) :: request
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Barrier(MPI_COMM_WORLD)
  print '(a)', 'started'
  flush (6)
  if (rank == 2) then
    call MPI_Recv(item, 1, MPI_INTEGER, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  end if
  call MPI_Ibarrier(MPI_COMM_WORLD, request)
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  call MPI_Finalize()
end program
