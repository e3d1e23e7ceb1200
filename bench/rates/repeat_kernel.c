/* repeat_kernel.c: runs one kernel of the corpus again and again, and prints the source iterations
 * that it did in a nanosecond of CPU time. Usage: repeat_kernel LIBRARY KERNEL TYPE LENGTH SECONDS,
 * where TYPE is double or float. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/corpus/kernels.h"
#include "tests/programs/spin.h"

enum {
    MOST_LENGTH = 4000000,
    MOST_STRIDE = 3,
    SPARE = 1024,
    ROWS = 2, /* a nested kernel's `ld` */
};

typedef KERNEL(double, DoubleKernel);
typedef KERNEL(float, FloatKernel);

static union {
    double doubles[MOST_STRIDE * MOST_LENGTH + SPARE];
    float floats[MOST_STRIDE * MOST_LENGTH + SPARE];
} a, b, c;
static int indexes[MOST_LENGTH + SPARE];

double opaque(double x);
double opaque(double x)
{
    return x;
}

static void fill(long n, int is_double)
{
    for (long i = 0; i < MOST_STRIDE * n + SPARE; i++)
        if (is_double)
            a.doubles[i] = b.doubles[i] = c.doubles[i] = 1;
        else
            a.floats[i] = b.floats[i] = c.floats[i] = 1;
    for (long i = 0; i < n; i++)
        indexes[i] = (int)((i + i % 27 * 41) % n);
}

int main(int argc, char **argv)
{
    void *library = argc == 6 ? dlopen(argv[1], RTLD_NOW) : NULL;
    void *kernel = library ? dlsym(library, argv[2]) : NULL;
    const long n = kernel ? strtol(argv[4], NULL, 10) : 0;
    if (n <= 0 || n > MOST_LENGTH)
        return 2;
    const int is_double = *argv[3] == 'd';
    fill(n, is_double);
    const double start = thread_seconds(), seconds = strtod(argv[5], NULL);
    long iterations = 0;
    for (; thread_seconds() - start < seconds; iterations += n)
        if (is_double)
            ((DoubleKernel *)kernel)(n, a.doubles, b.doubles, c.doubles, indexes, 1, ROWS);
        else
            ((FloatKernel *)kernel)(n, a.floats, b.floats, c.floats, indexes, 1, ROWS);
    printf("%g\n", iterations / (thread_seconds() - start) / 1e9);
    return 0;
}
