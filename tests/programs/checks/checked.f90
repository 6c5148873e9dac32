! Rank 1 goes past the bounds of an array.
program checked
  use mpi
  implicit none
  integer :: rank, error, i
  real :: cells(2, 3)
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  cells = reshape([(real(i), i = 1, 6)], [2, 3])
  cells(2, 3 + rank) = 0 ! @past
  call MPI_Barrier(MPI_COMM_WORLD, error)
  call MPI_Finalize(error)
end program
