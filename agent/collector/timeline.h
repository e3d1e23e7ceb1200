/* timeline.h: samples by category over time, in a bounded number of intervals. */
#pragma once

#include "proto/message.h"
#include "proto/timeline.h"

/* Zeroed but for `start_ns`, it is empty. Intervals double in length when they run out. */
typedef struct {
    uint64_t start_ns;
    unsigned doublings;
    size_t count;
    TimelineAmounts samples;
} SampleTimeline;

void sample_timeline_add(SampleTimeline *timeline, uint64_t time_ns, Pb__Category category,
                         int amount);

/* The message points into `timeline`. */
Pb__Timeline *sample_timeline_message(Arena *arena, SampleTimeline *timeline);
