/* median.h: the middle of some numbers. */
#pragma once

#include <glib.h>

static inline int median_compare(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Sorts `values`, a GArray of at least one double. */
static inline double median_of(GArray *values)
{
    g_array_sort(values, median_compare);
    return g_array_index(values, double, values->len / 2);
}
