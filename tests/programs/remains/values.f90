! Holds values of many kinds, and sleeps.
program values
  use mpi
  implicit none
  integer :: rank, error, ten(10), eleven(11), grid(2, 3)
  real(8) :: third
  real(8), allocatable :: field(:), absent(:)
  real :: tenth
  logical :: flag
  complex(8) :: wave
  character(len=8) :: name
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  ten = 0; eleven = 1; grid = reshape([1, 2, 3, 4, 5, rank], [2, 3])
  third = 1d0 / 3; tenth = 0.1; flag = rank == 1; wave = (1d0, -2d0); name = 'origin'
  allocate (field(-1:2), source=third)
  print '(a)', 'started'
  flush (6)
  call sleep(1000)
  call MPI_Finalize(error)
end program
