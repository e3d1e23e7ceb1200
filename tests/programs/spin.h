/* Defines a function with one loop, which burns that much of its thread's CPU time. */
#pragma once

#include <time.h>

static inline double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

#define DEFINE_SPIN(name)                                                                          \
    __attribute__((noinline)) double name(double seconds)                                          \
    {                                                                                              \
        double x = seconds;                                                                        \
        for (const double end = thread_seconds() + seconds; thread_seconds() < end;)               \
            for (int i = 0; i < 200000; i++)                                                       \
                x = x * 0.999 + 0.001;                                                             \
        return x;                                                                                  \
    }
