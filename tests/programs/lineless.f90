! gfortran 12 credits some calls with an intent(out) argument to the first line of their procedure.
subroutine exchange(rank)
  use mpi
  integer :: rank, ranks, again, ierr
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierr) ! @first
  call MPI_Comm_rank(MPI_COMM_WORLD, again, ierr) ! @second
  if (rank == 0) ranks = 0
  if (ranks > 0) return
  call MPI_Barrier(MPI_COMM_WORLD, ierr) ! @barrier
end subroutine

program lineless
  use mpi
  integer :: rank, ierr
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  call exchange(rank)
  call MPI_Finalize(ierr) ! @finalize
end program
