! The same numbers as a component and as a plain array.
program component
  use mpi
  type field
    integer :: cells
    real(8), allocatable :: density(:, :, :)
  end type
  type(field) :: grid
  real(8), allocatable :: plain(:, :, :)
  integer :: ierr
  call MPI_Init(ierr)
  allocate (grid%density(200, 200, 250), source=1d0)
  plain = grid%density
  call MPI_Finalize(ierr)
end program
