! Each rank picks apples, and all learn the total.
program harvest
  use mpi
  implicit none
  integer :: rank, apples, total, ierr

  total = 0
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  apples = 10 * (3 - rank)
  call MPI_Allreduce(apples, total, 1, MPI_INTEGER, &
                     MPI_SUM, MPI_COMM_WORLD, ierr)
  print '(a,i0,a,i0)', 'rank ', rank, ' counts ', total
  if (ierr == MPI_SUCCESS) call MPI_Finalize(ierr)
end program harvest
