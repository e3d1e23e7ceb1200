! Fortran's names and lines; see structure.c for the marks.
module solver
contains
  subroutine relax(a, n)
    integer :: n, i
    real(8) :: a(n)
    !$omp parallel
    do i = 2, n ! <relax
      a(i) = a(i) + a(i - 1) ! relax>
    end do
    !$omp end parallel
  end subroutine
end module

subroutine outside(a, n)
  integer :: n, i
  real(8) :: a(n)
  do i = 2, n ! <outside
    a(i) = a(i) * a(i - 1) ! outside>
  end do
end subroutine

program driver
  use solver
  real(8) :: a(1000)
  integer :: n, i
  read *, n, a
  call relax(a, n)
  !$omp parallel
  do i = 2, n ! <driver
    a(i) = a(i) - a(i - 1) ! driver>
  end do
  !$omp end parallel
  print *, a
end program
