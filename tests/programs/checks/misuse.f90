! Misuses MPI and the heap, on 4 ranks. A comment gives each finding's kind and ranks, and words of its text.
module fields
  real(8) :: edge(4)
end module

program misuse
  use mpi
  use fields
  implicit none
  integer :: rank, error, request, whole(8), next, previous
  real(8) :: room(16)
  real(8), allocatable :: cells(:)
  real(8), pointer :: gone(:), alias(:)
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  next = mod(rank + 1, 4)
  previous = mod(rank + 3, 4)
  whole = 0
  if (rank == 0) call MPI_Send(whole, 2, MPI_INTEGER, 1, 1, MPI_COMM_WORLD, error)
  if (rank == 1) call MPI_Recv(room, 1, MPI_DOUBLE_PRECISION, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error) ! type-mismatch 1: misuse.f90:19
  call MPI_Allreduce(edge, room, 5, MPI_DOUBLE_PRECISION, MPI_MAX, MPI_COMM_WORLD, error) ! buffer-too-small 0-3: edge has room for 32
  allocate (cells(10))
  cells = 0
  call MPI_Bcast(cells, 10, MPI_REAL, 0, MPI_COMM_WORLD, error) ! type-mismatch 0-3: cells holds real(kind=8)
  call MPI_Isend(cells, 10, MPI_DOUBLE_PRECISION, next, 2, MPI_COMM_WORLD, request, error)
  call MPI_Recv(room, 10, MPI_DOUBLE_PRECISION, previous, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
  cells(1) = 1
  call MPI_Wait(request, MPI_STATUS_IGNORE, error) ! buffer-modified 0-3: misuse.f90:25
  if (rank == 2) cells(rank + 9) = 1 ! heap-overflow 2: allocated at misuse.f90:22
  allocate (gone(3))
  alias => gone
  deallocate (gone)
  if (rank == 3) room(1) = alias(2) ! use-after-free 3: freed at misuse.f90:32
  call MPI_Finalize(error)
  print '(a)', 'done'
end program
