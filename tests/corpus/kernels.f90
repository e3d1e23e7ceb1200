! Fortran loops whose analysis is known from their source; see kernels.c.
module kernels
  implicit none
contains
  ! expect: strides=2/0/0/0 flops=2 packing=whole
  subroutine axpy(n, s, x, y)
    integer :: n, i
    real(8) :: s, x(n), y(n)
    do i = 1, n
      y(i) = y(i) + s * x(i)
    end do
  end subroutine

  ! expect: strides=3/0/0/0 flops=2 packing=whole element=32
  subroutine array_syntax(n, s, a, b, c)
    integer :: n
    real(4) :: s, a(n), b(n), c(n)
    a = b + s * c
  end subroutine

  ! expect: strides=2/0/0/0 flops=2 traits=reduction
  real(8) function dot(n, x, y)
    integer :: n, i
    real(8) :: x(n), y(n)
    dot = 0
    do i = 1, n
      dot = dot + x(i) * y(i)
    end do
  end function

  ! expect: strides=2/0/0/1 flops=2 traits=reduction
  real(8) function sparse_dot(n, values, columns, x)
    integer :: n, columns(n), i
    real(8) :: values(n), x(*)
    sparse_dot = 0
    do i = 1, n
      sparse_dot = sparse_dot + values(i) * x(columns(i))
    end do
  end function

  ! expect: strides=2/0/0/0 flops=1 packing=whole nested
  subroutine down_columns(n, m, s, a, b)
    integer :: n, m, i, j
    real(8) :: s, a(n, m), b(n, m)
    do j = 1, m
      do i = 1, n
        a(i, j) = s * b(i, j)
      end do
    end do
  end subroutine

  ! expect: strides=1/1/0/0 flops=1 traits=long_stride versioned
  subroutine along_row(n, m, a, b)
    integer :: n, m, j
    real(8) :: a(m), b(n, m)
    do j = 1, m
      a(j) = a(j) + b(1, j)
    end do
  end subroutine

  ! The stride of an assumed-shape array is known only at run time.
  ! expect: strides=0/1/0/0 flops=1 traits=long_stride versioned
  subroutine assumed_shape(s, a)
    real(8) :: s, a(:)
    integer :: i
    do i = 1, size(a)
      a(i) = s * a(i)
    end do
  end subroutine

  ! expect: strides=4/0/0/0 flops=4 nested
  subroutine five_point(n, m, s, a, b)
    integer :: n, m, i, j
    real(8) :: s, a(n, m), b(n, m)
    do j = 2, m - 1
      do i = 2, n - 1
        a(i, j) = s * (b(i - 1, j) + b(i + 1, j) + b(i, j - 1) + b(i, j + 1))
      end do
    end do
  end subroutine

  ! expect: strides=1/1/0/0 flops=1
  subroutine first_component(n, s, a, u)
    integer :: n, i
    real(8) :: s, a(n), u(5, n)
    do i = 1, n
      a(i) = s * u(1, i)
    end do
  end subroutine

  ! expect: strides=3/0/0/0 flops=1 traits=division packing=whole
  subroutine divide(n, a, b, c)
    integer :: n, i
    real(8) :: a(n), b(n), c(n)
    do i = 1, n
      a(i) = b(i) / c(i)
    end do
  end subroutine

  ! expect: strides=3/0/0/0 flops=2 traits=recurrence packing=never
  subroutine forward_sweep(n, x, lower, rhs)
    integer :: n, i
    real(8) :: x(n), lower(n), rhs(n)
    do i = 2, n
      x(i) = rhs(i) - lower(i) * x(i - 1)
    end do
  end subroutine
end module
