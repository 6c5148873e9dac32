! Deadlock. On a 2x2 grid, the diagonal ranks transpose along their row first and the others along
! their column. All four are in MPI_Alltoall on the same line, on four different communicators.
! ranks: 4
! recorded: deadlock 0-3
! unrecorded: deadlock 0-3
module pencils
  use mpi
  implicit none
  integer, parameter :: along_row = 1, along_col = 2
  integer :: pencil_comm(2)
contains
  subroutine transpose_along(axis, field)
    integer, intent(in) :: axis
    complex(8), intent(inout) :: field(8)
    complex(8) :: work(8)
    integer :: ierr
    call mpi_alltoall(field, 4, mpi_double_complex, &  ! half stays here
                      work, 4, mpi_double_complex, &
                    & pencil_comm(axis), ierr)
    field = work
  end subroutine
end module

program pencil_transpose_order
  use pencils
  implicit none
  integer :: rank, row, col, first, ierr
  complex(8) :: field(8) = (1d0, 0d0)
  call mpi_init(ierr)
  call mpi_comm_rank(mpi_comm_world, rank, ierr)
  row = rank / 2; col = mod(rank, 2)
  call mpi_comm_split(mpi_comm_world, row, col, pencil_comm(along_row), ierr)
  call mpi_comm_split(mpi_comm_world, col, row, pencil_comm(along_col), ierr)
  call mpi_barrier(mpi_comm_world, ierr)
  print '(a)', 'started'
  flush (6)
  first = merge(along_row, along_col, row == col)
  call transpose_along(first, field)
  call transpose_along(3 - first, field)
  call mpi_finalize(ierr)
end program
