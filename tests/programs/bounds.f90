! With -fcheck=bounds, rank 1 meets a runtime error.
program bounds
  use mpi
  implicit none
  integer :: me, ierr, cells(3)
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, me, ierr)
  cells(3 + me) = 1 ! @past
  call MPI_Barrier(MPI_COMM_WORLD, ierr)
  call MPI_Finalize(ierr)
end program
