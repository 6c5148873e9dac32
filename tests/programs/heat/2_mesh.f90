module mesh
  use kinds
  implicit none

  type :: extent
    integer :: nx = 0, ny = 0, nz = 0
  end type

  type :: probe
    integer :: id
    real(dp) :: t
    real(dp) :: position(3)
  end type

  type, extends(extent) :: slab
    real(dp), allocatable :: t(:, :, :), conductivity(:, :, :), spare(:)
    type(probe), allocatable :: probes(:)
    character(len=:), allocatable :: label
  contains
    procedure :: set_up
  end type

contains

  subroutine set_up(self, nx, ny, nz)
    class(slab), intent(inout) :: self
    integer, intent(in) :: nx, ny, nz
    integer :: i, k

    self%nx = nx
    self%ny = ny
    self%nz = nz
    self%label = 'copper'
    allocate (self%t(0:nx + 1, ny, nz), self%conductivity(nx, ny, nz), self%probes(5))
    self%conductivity = 1
    do k = 1, nz
      self%t(:, :, k) = k
    end do
    do i = 1, 5
      self%probes(i) = probe(i, 10.0_dp*i, [1, 2, 3]*real(i, dp))
    end do ! @filled
  end subroutine
end module
