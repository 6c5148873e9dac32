program heat
  use state
  use solver
  implicit none
  include 'mpif.h'
  integer :: rank, ranks, ierr, planes, i
  real(dp) :: overall, history(2, 3, 4, 5)
  complex(dp) :: spectrum(3)
  character(len=8) :: word

  call MPI_Init(ierr) ! @first
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierr)
  call get_command_argument(1, word)
  read (word, *) planes
  call grid%set_up(198, 200, planes)
  grid%t(7, 3, 2) = 2.5_dp
  if (rank == ranks - 1) grid%conductivity(7, 3, 2) = 4000
  history = reshape([(i, i=1, 120)], shape(history))
  spectrum = [(3, 4), (0, 1), (5, 12)]
  call report(grid%probes(5:1:-2)%t, spectrum) ! @ready
  call report(grid%t(9:5:-1, 3, 2), spectrum)
  do step = 1, 3
    call advance(grid, rank) ! @stepping
    call MPI_Allreduce(hottest, overall, 1, MPI_DOUBLE_PRECISION, MPI_MAX, MPI_COMM_WORLD, ierr)
  end do
  if (rank == 0) print *, 'hottest', overall ! @done
  call MPI_Finalize(ierr)
end program
