module state
  use clock, only: step, time, interval => dt
  use mesh
  implicit none
  type(slab), target :: grid
  real(dp) :: hottest = 0
  logical :: is_stable = .true.
end module

module solver
  implicit none
contains

  subroutine advance(field, rank)
    use state
    type(slab), intent(inout) :: field
    integer, intent(in) :: rank
    real(dp) :: row(field%nx), change
    integer :: i, j, k

    time = time + interval ! @advancing
    do k = 1, field%nz
      do j = 1, field%ny
        do i = 1, field%nx
          change = field%conductivity(i, j, k)*curvature(i) ! @cell
          row(i) = field%t(i, j, k) + interval*change
        end do
        field%t(1:field%nx, j, k) = row
      end do
    end do
    hottest = maxval(abs(field%t)) ! @swept
    is_stable = hottest < 1000 .or. rank < 0

  contains

    real(dp) function curvature(at)
      integer, intent(in) :: at
      curvature = field%t(at - 1, j, k) - 2*field%t(at, j, k) + field%t(at + 1, j, k) ! @contained
    end function
  end subroutine

  subroutine report(backwards, spectrum)
    use output, only: title, every => step
    use kinds
    real(dp), intent(in) :: backwards(:)
    complex(dp), intent(in) :: spectrum(:)
    print *, trim(title), every, backwards(1), abs(spectrum(1)) ! @reporting
  end subroutine
end module
