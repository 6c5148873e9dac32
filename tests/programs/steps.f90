module work
  use mpi
  implicit none
contains
  subroutine mpi_meet(ierr)
    integer :: ierr
    call MPI_Barrier(MPI_COMM_WORLD, ierr) ! @barrier
  end subroutine
end module

program steps
  use work
  implicit none
  integer :: rank, ierr, t(4)
  rank = -1 ! @start
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  t = [1, 2, 3, rank]
  call mpi_meet(ierr) ! @call
  print '(a,i0)', 'rank ', rank ! @print
  call MPI_Finalize(ierr)
end program
