program data
  use mpi_f08
  implicit none
  type mesh
    integer :: cells
    real(8), allocatable :: x(:)
  end type
  type(mesh) :: m
  real(8), allocatable :: u(:,:), hollow(:,:)
  integer :: rank
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  allocate(u(0:999,1000), m%x(-1:1), hollow(0,2000000000))
  m%cells = 3; m%x = [1, 2, 3]; u = 1
  u(10,20) = 5 + rank
  call MPI_Finalize() ! @ready
  u = 0 ! @last
end program
