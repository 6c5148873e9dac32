! Correct, however odd. It runs on 4 ranks, and prints a sum of all that they have received.
program legal
  use mpi_f08
  implicit none
  type cell
    integer :: number
    real(8) :: mass(2)
  end type
  integer :: rank, next, previous, first, second, words(2), i
  real(8) :: grid(4, 4), edge(4), both
  real(8), allocatable :: field(:, :), grown(:)
  complex(8) :: wave(2)
  logical :: flag
  character(len=:), allocatable :: name
  type(cell) :: one
  type(MPI_Request) :: requests(2)
  common /pair/ first, second
  equivalence (both, words)
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  next = mod(rank + 1, 4); previous = mod(rank + 3, 4)
  grid = rank; first = rank; second = 1; words = rank; wave = rank; flag = rank == 0; one%mass = rank; name = 'rank'
  allocate (field(0:5, 3), source=1d0)
  grown = [real(8) ::]
  do i = 1, 5
    grown = [grown, 1d0 * i]
  end do
  call MPI_Sendrecv(grid(1, :), 4, MPI_DOUBLE_PRECISION, next, 0, edge, 4, MPI_REAL8, previous, 0, &
                    MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  call MPI_Irecv(field(0, 1), 6, MPI_DOUBLE_PRECISION, previous, 1, MPI_COMM_WORLD, requests(1))
  call MPI_Isend(field(0, 3), 6, MPI_DOUBLE_PRECISION, next, 1, MPI_COMM_WORLD, requests(2))
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
  call MPI_Bcast(first, 2, MPI_INTEGER, 1, MPI_COMM_WORLD)
  call MPI_Bcast(both, 2, MPI_INTEGER, 2, MPI_COMM_WORLD)
  call MPI_Bcast(name, len(name), MPI_CHARACTER, 0, MPI_COMM_WORLD)
  call MPI_Allreduce(MPI_IN_PLACE, wave, 2, MPI_DOUBLE_COMPLEX, MPI_SUM, MPI_COMM_WORLD)
  call MPI_Allreduce(MPI_IN_PLACE, flag, 1, MPI_LOGICAL, MPI_LOR, MPI_COMM_WORLD)
  call MPI_Allreduce(MPI_IN_PLACE, one%mass, 1, MPI_2DOUBLE_PRECISION, MPI_MAXLOC, MPI_COMM_WORLD)
  call add_up(grid, 16)
  if (rank == 0) print '(a,i0)', 'total ', int(sum(grid) + sum(edge) + sum(field) + sum(grown) + first + words(1) + real(wave(1)))
  call MPI_Finalize()
contains
  subroutine add_up(values, count)
    real(8) :: values(1)
    integer :: count
    call MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD)
  end subroutine
end program
