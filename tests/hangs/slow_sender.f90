! Rank 0 waits for a message that rank 1 sends after a long sleep.
! ranks: 2
! recorded: straggler 1
! unrecorded: straggler 1
program slow_sender
  use mpi
  implicit none
  integer :: rank, ierr, item
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  call MPI_Barrier(MPI_COMM_WORLD, ierr)
  print '(a)', 'started'
  flush (6)
  if (rank == 0) then
    call MPI_Recv(item, 1, MPI_INTEGER, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierr)
  else
    call sleep(60)
    call MPI_Send(rank, 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, ierr)
  end if
  call MPI_Finalize(ierr)
end program
