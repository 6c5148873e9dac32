! Every rank sends synchronously to the right before it receives. The peers are components of a
! derived type.
! ranks: 3
! recorded: deadlock 0-2
! unrecorded: deadlock 0-2
program derived_type_ssend_ring
  use mpi_f08
  implicit none
  type :: neighbours
    integer :: left, right
  end type
  type(neighbours) :: grid
  integer :: rank, item
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Barrier(MPI_COMM_WORLD)
  print '(a)', 'started'
  flush (6)
  grid = neighbours(left=mod(rank + 2, 3), right=mod(rank + 1, 3))
  call MPI_Ssend(rank, 1, MPI_INTEGER, grid%right, 0, MPI_COMM_WORLD)
  call MPI_Recv(item, 1, MPI_INTEGER, grid%left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  call MPI_Finalize()
end program
