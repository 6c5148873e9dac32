! Each rank polls for what the other sends afterwards. gfortran may credit the call to the `do` line.
! ranks: 2
! recorded: deadlock 0-1
! unrecorded: stalled | progressing
program test_loop_ring
  use mpi
  implicit none
  integer :: rank, ierr, item, request
  logical :: done
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  call MPI_Barrier(MPI_COMM_WORLD, ierr)
  print '(a)', 'started'
  flush (6)
  call MPI_Irecv(item, 1, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, request, ierr)
  do
    call MPI_Test(request, done, MPI_STATUS_IGNORE, ierr)
    if (done) exit
  end do
  call MPI_Send(rank, 1, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, ierr)
  call MPI_Finalize(ierr)
end program
