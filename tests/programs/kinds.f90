! A polymorphic object, and arrays that gdb has trouble with.
module solvers
  type solver
    real(8) :: dt = 1, u(3) = [1, 2, 3]
  end type
contains
  subroutine advance(self)
    class(solver) :: self
    real(8), allocatable :: none(:), loc(:)
    real(8), target :: line(3)
    real(8), pointer :: backwards(:)
    type(solver) :: many(0:3)
    many(2)%dt = 5; many(1)%u(2) = 9
    allocate(none(0), loc(2))
    line = self%u; loc = 4; backwards => line(3:1:-1)
    self%dt = 2 ! @ready
    self%u(2) = 7
    line = 0
  end subroutine ! @end
end module

program kinds
  use mpi_f08
  use solvers
  type(solver) :: one
  call MPI_Init()
  call advance(one)
  call MPI_Finalize()
end program
