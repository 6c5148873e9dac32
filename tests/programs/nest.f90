! Hangs under a module procedure and an external one.
module halo
  use mpi_f08
  implicit none
contains
  subroutine exchange(cell)
    integer, intent(inout) :: cell
    call MPI_Recv(cell, 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    print *, cell
  end subroutine
end module

subroutine sweep(cell)
  use halo
  integer :: cell
  call exchange(cell)
  print *, cell
end subroutine

program nest
  use halo
  integer :: cell = 0
  call MPI_Init()
  print '(a)', 'started'
  flush (6)
  call sweep(cell)
  call MPI_Finalize()
end program
