#include "proto/timeline.h"

void timeline_merge_pairs(TimelineAmounts amounts, size_t *count)
{
    for (size_t i = 0; i < TIMELINE_MAX_INTERVALS; i++)
        for (size_t c = 0; c < CATEGORY_COUNT; c++)
            amounts[i][c] =
                i < TIMELINE_MAX_INTERVALS / 2 ? amounts[2 * i][c] + amounts[2 * i + 1][c] : 0;
    *count = (*count + 1) / 2;
}
