! Three loops of about 60, 30 and 10%, which time themselves. Prints their seconds.
! Usage: three_loops SECONDS
program three_loops
  implicit none
  real(8) :: wanted, spent(3), t(0:3)
  real(8), volatile :: sink
  integer, volatile :: tenth, rows
  character(32) :: text

  call get_command_argument(1, text)
  read (text, *) wanted
  spent = 0
  sink = 0.5d0
  tenth = 300000
  rows = 4
  do while (sum(spent) < wanted)
    call cpu_time(t(0))
    sink = first(6*tenth, sink)
    call cpu_time(t(1))
    sink = second(rows, 3*tenth/rows, sink)
    call cpu_time(t(2))
    sink = third(tenth, sink)
    call cpu_time(t(3))
    spent = spent + t(1:3) - t(0:2)
  end do
  print *, spent

contains

  real(8) function first(n, start) result(x)
    integer, value :: n
    real(8), value :: start
    integer :: i
    x = start
    do i = 1, n ! first begins
      x = x*0.999d0 + 0.001d0
    end do ! first ends
  end function

  real(8) function second(m, n, start) result(x)
    integer, value :: m, n
    real(8), value :: start
    integer :: i, j
    x = start
    do i = 1, m ! outer begins
      do j = 1, n + i ! second begins
        x = x*0.998d0 + 0.002d0
      end do ! second ends
      sink = x
    end do ! outer ends
  end function

  real(8) function third(n, start) result(x)
    integer, value :: n
    real(8), value :: start
    integer :: i
    x = start
    do i = 1, n ! third begins
      x = x*0.997d0 + 0.003d0
    end do ! third ends
  end function
end program
