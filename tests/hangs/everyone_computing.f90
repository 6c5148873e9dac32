! Both ranks compute for a long time on the same few lines, without calling MPI.
! ranks: 2
! recorded: progressing
! unrecorded: progressing
program everyone_computing
  use mpi_f08
  implicit none
  integer :: rank, i
  integer(8) :: began, now, rate
  real(8) :: x = 0
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Barrier(MPI_COMM_WORLD)
  print '(a)', 'started'
  flush (6)
  call system_clock(began, rate)
  now = began
  do while (now - began < 60 * rate)
    do i = 1, 100000
      x = cos(x + rank)
    end do
    call system_clock(now)
  end do
  print *, x
  call MPI_Finalize()
end program
