! Rank 2 waits for a message that nobody sends, and the others wait in a barrier.
program hang
  use mpi
  implicit none
  integer :: rank, ierr, cells(3)
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  cells = [7, rank, 9] ! @fill
  call MPI_Barrier(MPI_COMM_WORLD, ierr) ! @filled
  print '(a)', 'started'
  flush(6)
  if (rank == 2) then
    call MPI_Recv(cells, 3, MPI_INTEGER, 0, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierr) ! @recv
  end if
  call MPI_Barrier(MPI_COMM_WORLD, ierr) ! @barrier
  call MPI_Finalize(ierr)
end program
