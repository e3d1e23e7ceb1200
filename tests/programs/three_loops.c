/* Three loops of about 60, 30 and 10%, which time themselves. Prints their seconds.
 * Usage: three_loops SECONDS [paced]. Paced, a round starts at each millisecond of the clock. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static volatile double sink = 0.5;

static double seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

__attribute__((noinline)) static double first(long n, double x)
{
    for (long i = 0; i < n; i++) /* first begins */
        x = x * 0.999 + 0.001;   /* first ends */
    return x;
}

__attribute__((noinline)) static double second(long rows, long columns, double x)
{
    for (long i = 0; i < rows; i++) {          /* outer begins */
        for (long j = 0; j < columns + i; j++) /* second begins */
            x = x * 0.998 + 0.002;             /* second ends */
        sink = x;
    } /* outer ends */
    return x;
}

__attribute__((noinline)) static double third(long n, double x)
{
    for (long i = 0; i < n; i++) /* third begins */
        x = x * 0.997 + 0.003;   /* third ends */
    return x;
}

/* The iterations that take a tenth of `round_s`. */
static long calibrate(double round_s)
{
    const double start = seconds(CLOCK_THREAD_CPUTIME_ID);
    sink = first(500000 + (long)sink, sink);
    return (long)(round_s / 10 * 500000 / (seconds(CLOCK_THREAD_CPUTIME_ID) - start));
}

int main(int argc, char **argv)
{
    const double wanted = strtod(argv[1], NULL);
    const int paced = argc > 2;
    const long tenth = calibrate(paced ? 0.9e-3 : 7e-3), rows = 3 + argc;
    double spent[3] = {0}, due = seconds(CLOCK_MONOTONIC);
    while (spent[0] + spent[1] + spent[2] < wanted) {
        const double t0 = seconds(CLOCK_THREAD_CPUTIME_ID);
        sink = first(6 * tenth, sink);
        const double t1 = seconds(CLOCK_THREAD_CPUTIME_ID);
        sink = second(rows, 3 * tenth / rows, sink);
        const double t2 = seconds(CLOCK_THREAD_CPUTIME_ID);
        sink = third(tenth, sink);
        spent[2] += seconds(CLOCK_THREAD_CPUTIME_ID) - t2;
        spent[1] += t2 - t1;
        spent[0] += t1 - t0;
        while (paced && due < seconds(CLOCK_MONOTONIC))
            due += 1e-3;
        while (paced && seconds(CLOCK_MONOTONIC) < due)
            ;
    }
    printf("%f %f %f\n", spent[0], spent[1], spent[2]);
    return 0;
}
