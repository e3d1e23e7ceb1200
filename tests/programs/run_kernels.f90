! Runs each Fortran kernel of the corpus for 50 ms.
program run_kernels
  use kernels
  implicit none
  integer, parameter :: n = 100
  real(8) :: a(n, n), b(n, n), c(n, n), start, now
  real(8), volatile :: sink
  real(4) :: x(n*n), y(n*n), z(n*n)
  integer :: columns(n*n), kernel, i

  a = 1; b = 1; c = 1; x = 1; y = 1; z = 1; columns = 1
  do kernel = 1, 11
    call cpu_time(start)
    do
      do i = 1, 20
        select case (kernel)
        case (1); call axpy(n*n, 0d0, a, b)
        case (2); call array_syntax(n*n, 1.0, x, y, z)
        case (3); sink = dot(n*n, a, b)
        case (4); sink = sparse_dot(n*n, a, columns, b)
        case (5); call down_columns(n, n, 0d0, a, b)
        case (6); call along_row(2, n*n/2, a, b)
        case (7); call assumed_shape(1d0, a(:, 1))
        case (8); call five_point(n, n, 0d0, a, b)
        case (9); call first_component(n*n/5, 0d0, a, b)
        case (10); call divide(n*n, a, b, c)
        case (11); call forward_sweep(n*n, a, b, c)
        end select
      end do
      call cpu_time(now)
      if (now - start > 0.05d0) exit
    end do
  end do
end program
