/* Three loops whose work is fixed, in units of a million steps, and shared among OpenMP's threads
 * except for the first. Usage: phases SERIAL LEFT RIGHT */
#include <stdlib.h>

enum {
    UNIT = 1000000,
    ROUNDS = 10
};

static volatile double sink = 0.5;

__attribute__((noinline)) static void serial(long n)
{
    double x = sink;
    for (long i = 0; i < n; i++)
        x = x * 0.999 + 0.001;
    sink = x;
}

__attribute__((noinline)) static void left(long n)
{
    double x = sink;
#pragma omp parallel for reduction(+ : x)
    for (long i = 0; i < n; i++)
        x = x * 0.998 + 0.002;
    sink = x;
}

__attribute__((noinline)) static void right(long n)
{
    double x = sink;
#pragma omp parallel for reduction(+ : x)
    for (long i = 0; i < n; i++)
        x = x * 0.997 + 0.003;
    sink = x;
}

int main(int argc, char **argv)
{
    for (int round = 0; round < ROUNDS && argc == 4; round++) {
        serial(strtol(argv[1], NULL, 10) * UNIT / ROUNDS);
        left(strtol(argv[2], NULL, 10) * UNIT / ROUNDS);
        right(strtol(argv[3], NULL, 10) * UNIT / ROUNDS);
    }
    return argc != 4;
}
