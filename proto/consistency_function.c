/* consistency_function.c: the consistency of an analysed function. */
#include "proto/consistency.h"

static bool ranges_are_sorted(const uint64_t *ranges, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (ranges[i] < ranges[i - 1])
            return false;
    return count % 2 == 0;
}

bool function_is_consistent(const void *body)
{
    const Pb__Function *function = body;
    for (size_t i = 0; i < function->n_loops; i++) {
        const Pb__Loop *loop = function->loops[i];
        if ((loop->has_parent && loop->parent >= i) ||
            !ranges_are_sorted(loop->ranges, loop->n_ranges))
            return false;
    }
    return ranges_are_sorted(function->ranges, function->n_ranges);
}
