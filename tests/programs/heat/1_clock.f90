! Heat conduction in a slab for each rank. The planted fault: the last rank gives one cell a
! conductivity that makes the explicit scheme unstable.
module kinds
  implicit none
  integer, parameter :: dp = kind(1d0)
end module

module clock
  use kinds
  implicit none
  ! The C library has functions of these names.
  integer :: step = 0
  real(dp) :: time = 0
  real(dp) :: dt = 0.1_dp
  integer, private :: ticks = 41
end module

module output
  implicit none
  integer :: step = 1000
  character(len=32) :: title = 'slab'
end module
