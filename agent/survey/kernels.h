/* kernels.h: the loops that find a core's limits, one set for each kind of vector. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    KERNEL_ALIGNMENT_BYTES = 64,
    TRIAD_FACTOR = 3,
};

/* a = b + TRIAD_FACTOR * c, over aligned arrays whose `count` is a multiple of 64. */
typedef void (*Triad)(double *a, const double *b, const double *c, size_t count);

typedef struct {
    const char *name;
    bool (*is_supported)(void);
    /* Does x += x * factor `rounds` times on `lanes` numbers, which start at 1 for the first
     * vector, 2 for the second, and so on. Returns their sum. */
    double (*multiply_add)(size_t rounds, double factor);
    unsigned lanes;
    unsigned vector_lanes;
    Triad triad;
    Triad streaming_triad; /* with stores that bypass the cache; NULL if there are none */
} Kernels;

/* Widest first, and ending with a NULL name. */
extern const Kernels kernel_sets[];

/* The widest that this CPU has. */
const Kernels *kernels_choose(void);
