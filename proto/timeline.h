/* timeline.h: amounts by interval and category, as collectors keep them and views merge them. */
#pragma once

#include "proto/consistency.h"

typedef uint64_t TimelineAmounts[TIMELINE_MAX_INTERVALS][CATEGORY_COUNT];

/* Adds each two intervals into one of twice the length, and updates how many are in use. */
void timeline_merge_pairs(TimelineAmounts amounts, size_t *count);
