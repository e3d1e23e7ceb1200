/* structure.c: control flow that trips loop finders. Tests find each loop by its marks: `<name`
 * on its first line and `name>` on its last. */
#include <stdio.h>
#include <stdlib.h>

#define APART __attribute__((noinline))

static inline double square(double x)
{
    return x * x;
}

static inline void inlined(double *a, long n)
{
    for (long i = 0; i < n; i++) /* <inlined */
        a[i] = square(a[i]) + 1; /* inlined> */
}

APART double nest(const double *a, long n)
{
    double sum = 0;
    for (long i = 0; i < n; i++)                     /* <outer */
        for (long j = 0; j < n; j++)                 /* <middle */
            for (long k = 0; k < n; k++)             /* <inner */
                sum += a[(i * n + j) * n + k] * sum; /* inner> middle> outer> */
    return sum;
}

APART void parallel(double *a, long n)
{
#pragma omp parallel
    for (long i = 1; i < n; i++) /* <parallel */
        a[i] += a[i - 1];        /* parallel> */
}

APART int interpret(const unsigned char *code, int r)
{
    while (*code) {
        switch (*code++) {
        case 1:
            r += 0x1111;
            break;
        case 2:
            r *= 0x2222;
            break;
        case 3:
            r ^= 0x3333;
            break;
        case 4:
            r |= 0x4444;
            break;
        case 5:
            r &= 0x5555;
            break;
        case 6:
            for (int i = 0; i < r; i++)
                puts("six");
            break;
        default:
            r >>= 1;
        }
    }
    return r;
}

APART __attribute__((noreturn)) static void give_up(const char *reason)
{
    puts(reason);
    exit(EXIT_FAILURE);
}

/* If give_up were taken to return, the code after each call would close a loop. */
APART int checks(int a, int b)
{
#ifdef __x86_64__
    __asm__ volatile("test %0, %0; jne 2f; 1: call %P1; 2: test %2, %2; je 1b"
                     :
                     : "r"(a), "i"(give_up), "r"(b)
                     : "cc");
#else
    __asm__ volatile("cbnz %w0, 2f; 1: bl %1; 2: cbz %w2, 1b" : : "r"(a), "S"(give_up), "r"(b));
#endif
    return a + b;
}

APART __attribute__((cold)) void complain(long i)
{
    printf("%ld\n", i);
}

APART double rare_path(const double *a, long n)
{
    double sum = 0;
    for (long i = 0; i < n; i++) {
        if (a[i] < 0) {
            complain(i);
            complain(n);
            sum = -sum;
        }
        sum += a[i];
    }
    return sum;
}

APART int two_entries(volatile int *a, int n)
{
    if (a[0])
        goto second;
first:
    a[1] = puts("first");
second:
    a[2] = puts("second");
    a[3] = puts("third") + puts("fourth") + puts("fifth") + puts("sixth") + puts("seventh");
    if (a[4] < n)
        goto first;
    return n;
}

APART static int hidden(volatile int *a, int n)
{
    for (int i = 0; i < n; i++)
        a[0] = a[1];
    return a[2];
}

int main(int argc, char **argv)
{
    double *a = calloc(argc, 4096), total = 0;
    for (int step = 0; step < argc; step++) { /* <steps */
        inlined(a, argc);
        parallel(a, argc);
        total += nest(a, argc); /* steps> */
    }
    if (total < 0)
        give_up(argv[0]);
    return hidden((int *)a, argc);
}
