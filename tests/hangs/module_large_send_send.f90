! Both ranks send a large message before they receive. The peer is a module variable, and the
! calls are in upper case.
! ranks: 2
! recorded: deadlock 0-1
! unrecorded: deadlock 0-1
module large_exchange
  use mpi
  implicit none
  integer, parameter :: n = 2**20
  integer :: partner, field(n)
contains
  subroutine exchange()
    integer :: ierr
    CALL MPI_SEND(FIELD, N, MPI_INTEGER, PARTNER, 3, MPI_COMM_WORLD, IERR)
    CALL MPI_RECV(FIELD, N, MPI_INTEGER, PARTNER, 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE, IERR)
  end subroutine
end module

program module_large_send_send
  use large_exchange
  implicit none
  integer :: rank, ierr
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  call MPI_Barrier(MPI_COMM_WORLD, ierr)
  print '(a)', 'started'
  flush (6)
  partner = 1 - rank
  call exchange()
  call MPI_Finalize(ierr)
end program
