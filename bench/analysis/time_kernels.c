/* time_kernels.c: cycles per source iteration of corpus kernels, on data in the first-level cache.
 * Usage: time_kernels LIBRARY KERNEL:TYPE... where TYPE is double, float or int. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tests/corpus/kernels.h"

enum {
    /* The difference between two lengths leaves out the call, the set-up and the remainder. */
    SHORT_LENGTH = 384,
    LONG_LENGTH = 896,
    MOST_STRIDE = 3,
    CALLS = 50,
    TRIALS = 3000,
    CHAINED_ADDS = 600000,
};

typedef KERNEL(double, DoubleKernel);
typedef KERNEL(float, FloatKernel);
typedef KERNEL(int, IntKernel);

/* The gaps keep a load from sharing its low address bits with a recent store. */
static struct {
    _Alignas(4096) double a[LONG_LENGTH + 128];
    double c[LONG_LENGTH + 136];
    double b[MOST_STRIDE * LONG_LENGTH];
    int index[LONG_LENGTH];
} data;

double opaque(double x);
double opaque(double x)
{
    return x;
}

static double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

/* Each addition of one register to another waits a cycle for the last. */
static double cycle_seconds(void)
{
    long sum = 0, step = 1;
    __asm__ volatile("" : "+r"(step));
    const double start = thread_seconds();
#pragma GCC unroll 16
    for (int i = 0; i < CHAINED_ADDS; i++) {
        sum += step;
        __asm__ volatile("" : "+r"(sum));
    }
    return (thread_seconds() - start) / CHAINED_ADDS;
}

static void fill(void *array, size_t bytes, char type)
{
    for (size_t i = 0; type == 'd' && i < bytes / sizeof(double); i++)
        ((double *)array)[i] = 1 + 1e-7 * (double)(i % 7 + 1);
    for (size_t i = 0; type != 'd' && i < bytes / sizeof(float); i++)
        ((float *)array)[i] = 1 + 1e-6F * (float)(i % 7 + 1);
}

static double call_seconds(void *kernel, char type, long n)
{
    void *a = data.a, *b = data.b, *c = data.c;
    fill(a, sizeof data.a, type);
    const double start = thread_seconds();
    for (int i = 0; i < CALLS; i++)
        if (type == 'd')
            ((DoubleKernel *)kernel)(n, a, b, c, data.index, 0.999, 2);
        else if (type == 'f')
            ((FloatKernel *)kernel)(n, a, b, c, data.index, 0.999F, 2);
        else
            ((IntKernel *)kernel)(n, a, b, c, data.index, 3, 2);
    return (thread_seconds() - start) / CALLS;
}

static double least(double a, double b)
{
    return a < b ? a : b;
}

typedef struct {
    const char *name;
    void *code;
    char type;
    double shorter_s, longer_s; /* the best so far */
} Kernel;

static void try_once(Kernel *kernel)
{
    fill(data.b, sizeof data.b, kernel->type);
    fill(data.c, sizeof data.c, kernel->type);
    kernel->shorter_s =
        least(kernel->shorter_s, call_seconds(kernel->code, kernel->type, SHORT_LENGTH));
    kernel->longer_s =
        least(kernel->longer_s, call_seconds(kernel->code, kernel->type, LONG_LENGTH));
}

/* The kernels take turns, so that each meets the moments when the core is otherwise idle. */
static void time_all(Kernel *kernels, int count)
{
    double cycle_s = 1;
    for (int trial = 0; trial < TRIALS; trial++) {
        cycle_s = least(cycle_s, cycle_seconds());
        for (int i = 0; i < count; i++)
            try_once(&kernels[i]);
    }
    for (int i = 0; i < count; i++)
        printf("%s %g\n", kernels[i].name,
               (kernels[i].longer_s - kernels[i].shorter_s) / (LONG_LENGTH - SHORT_LENGTH) /
                   cycle_s);
}

int main(int argc, char **argv)
{
    void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW) : NULL;
    Kernel kernels[argc];
    for (int i = 0; i < LONG_LENGTH; i++)
        data.index[i] = i * 37 % 256;
    for (int i = 2; i < argc; i++) {
        char *type = strchr(argv[i], ':');
        if (type)
            *type++ = '\0';
        void *code = library && type ? dlsym(library, argv[i]) : NULL;
        if (!code) {
            (void)fprintf(stderr, "time_kernels: cannot find %s in %s\n", argv[i], argv[1]);
            return EXIT_FAILURE;
        }
        kernels[i - 2] = (Kernel){argv[i], code, *type, 1, 1};
    }
    time_all(kernels, argc - 2);
    return EXIT_SUCCESS;
}
