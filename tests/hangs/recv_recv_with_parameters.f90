! Both ranks receive before they send. The tag is a parameter, and the call runs over two lines.
! ranks: 2
! recorded: deadlock 0-1
! unrecorded: deadlock 0-1
program recv_recv_with_parameters
  use mpi
  implicit none
  integer, parameter :: halo_tag = 7
  integer :: rank, ierr, item, status(MPI_STATUS_SIZE)
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  call MPI_Barrier(MPI_COMM_WORLD, ierr)
  print '(a)', 'started'
  flush (6)
  call MPI_Recv(item, 1, MPI_INTEGER, 1 - rank, & ! the other rank
                halo_tag, MPI_COMM_WORLD, status, ierr)
  call MPI_Send(rank, 1, MPI_INTEGER, 1 - rank, halo_tag, MPI_COMM_WORLD, ierr)
  call MPI_Finalize(ierr)
end program
