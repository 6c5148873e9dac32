! Rank 1 has nothing to write, and leaves out the collective write. A file that does not exist was tried first.
! ranks: 3
! recorded: deadlock 1
! unrecorded: deadlock 1
program file_write_skipped
  use mpi_f08
  implicit none
  type(MPI_File) :: file
  integer :: me, failure, values(4)
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, me)
  call MPI_File_open(MPI_COMM_WORLD, 'no-such-file', MPI_MODE_RDONLY, MPI_INFO_NULL, file, failure)
  if (failure == MPI_SUCCESS) stop 1
  call MPI_File_open(MPI_COMM_WORLD, 'skipped.dat', MPI_MODE_WRONLY + MPI_MODE_CREATE, MPI_INFO_NULL, file)
  print '(a)', 'started'
  flush (6)
  values = me
  if (me /= 1) call MPI_File_write_at_all(file, 16_MPI_OFFSET_KIND * me, values, 4, MPI_INTEGER, MPI_STATUS_IGNORE)
  if (me == 1) call MPI_Recv(values, 4, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  call MPI_File_close(file)
  call MPI_Finalize()
end program
