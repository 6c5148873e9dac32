! For any Fortran compiler: it needs no mpi module. Rank 0 waits for a message that nobody sends.
module work
  implicit none
  include 'mpif.h'
contains
  subroutine fetch(cells)
    integer :: cells(3), status(MPI_STATUS_SIZE), ierr
    call MPI_Recv(cells, 3, MPI_INTEGER, 1, 7, MPI_COMM_WORLD, status, ierr) ! @recv
  end subroutine
end module

program plain
  use work
  implicit none
  integer :: rank, ierr, cells(3)
  call MPI_Init(ierr) ! @start
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  cells = [7, rank, 9]
  print '(a)', 'started' ! @filled
  flush(6)
  if (rank == 0) call fetch(cells)
  call MPI_Barrier(MPI_COMM_WORLD, ierr) ! @barrier
  call MPI_Finalize(ierr)
end program
