! Names that exist only inside a construct, and a dummy argument whose type and size come from the caller.
module materials
  type material
    integer :: id = 3
  end type
  type, extends(material) :: isotope
    real(8) :: decay = 0.5
  end type
contains
  subroutine age(table, n, sample)
    integer :: n
    real(8) :: table(n, *)
    class(material) :: sample
    select type (special => sample)
    type is (isotope)
      special%decay = 0.25 ! @ready
    end select
    associate (column => table(:, 2), id => sample%id)
      column(1) = id ! @first
      column(2) = id
    end associate
  end subroutine
end module

program associated_names
  use mpi_f08
  use materials
  real(8) :: table(3, 4) = 1
  class(material), allocatable :: sample
  call MPI_Init()
  allocate(isotope :: sample)
  call age(table, 3, sample)
  call MPI_Finalize()
end program
