! stencil.f90: heat spreading over a square plate with one hot edge, with OpenMP.
! Usage: stencil [EDGE [STEPS]]
program stencil
  implicit none
  integer, parameter :: dp = kind(1.0d0)
  real(dp), allocatable :: now(:, :), next(:, :)
  real(dp) :: change
  integer :: edge, steps, step

  edge = argument(1, 600)
  steps = argument(2, 2000)
  allocate (now(0:edge + 1, 0:edge + 1), next(0:edge + 1, 0:edge + 1))
  now = 20
  now(:, 0) = 100
  next = now
  change = 0
  do step = 1, steps
    call diffuse(edge, now, next)
    change = largest_change(edge, now, next)
    call cool(edge, next, now)
  end do
  print '(a, i0, a, es9.2, a, f7.3)', 'stencil: ', steps, ' steps, last change ', change, &
    ', mean temperature ', sum(now(1:edge, 1:edge))/edge/edge

contains

  integer function argument(position, default)
    integer, intent(in) :: position, default
    character(32) :: text
    integer :: status

    argument = default
    if (command_argument_count() < position) return
    call get_command_argument(position, text)
    read (text, *, iostat=status) argument
    if (status /= 0 .or. argument < 1) error stop 'usage: stencil [EDGE [STEPS]]'
  end function

  subroutine diffuse(n, from, to)
    integer, intent(in) :: n
    real(dp), intent(in) :: from(0:n + 1, 0:n + 1)
    real(dp), intent(inout) :: to(0:n + 1, 0:n + 1)
    integer :: i, j

    !$omp parallel do private(i)
    do j = 1, n
      do i = 1, n
        to(i, j) = 0.6_dp*from(i, j) + 0.1_dp*(from(i - 1, j) + from(i + 1, j) &
                                               + from(i, j - 1) + from(i, j + 1))
      end do
    end do
  end subroutine

  real(dp) function largest_change(n, before, after) result(largest)
    integer, intent(in) :: n
    real(dp), intent(in) :: before(0:n + 1, 0:n + 1), after(0:n + 1, 0:n + 1)
    integer :: i, j

    largest = 0
    !$omp parallel do private(i) reduction(max:largest)
    do j = 1, n
      do i = 1, n
        largest = max(largest, abs(after(i, j) - before(i, j)))
      end do
    end do
  end function

  ! The plate also loses a little heat to the air.
  subroutine cool(n, from, to)
    integer, intent(in) :: n
    real(dp), intent(in) :: from(0:n + 1, 0:n + 1)
    real(dp), intent(inout) :: to(0:n + 1, 0:n + 1)
    integer :: i, j

    !$omp parallel do private(i)
    do j = 1, n
      do i = 1, n
        to(i, j) = from(i, j) - 1.0e-5_dp*(from(i, j) - 20)
      end do
    end do
  end subroutine
end program
