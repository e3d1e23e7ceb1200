#include "agent/collector/timeline.h"

enum {
    FIRST_INTERVAL_NS = 62500000
}; /* a sixteenth of a second, so that doubling gives round ones */

static uint64_t interval_ns(const SampleTimeline *timeline)
{
    return (uint64_t)FIRST_INTERVAL_NS << timeline->doublings;
}

void sample_timeline_add(SampleTimeline *timeline, uint64_t time_ns, Pb__Category category,
                         int amount)
{
    const uint64_t elapsed_ns = time_ns - MIN(timeline->start_ns, time_ns);
    for (; elapsed_ns / interval_ns(timeline) >= TIMELINE_MAX_INTERVALS; timeline->doublings++)
        timeline_merge_pairs(timeline->samples, &timeline->count);
    const size_t index = elapsed_ns / interval_ns(timeline);
    timeline->samples[index][category] += amount;
    timeline->count = MAX(timeline->count, index + 1);
}

Pb__Timeline *sample_timeline_message(Arena *arena, SampleTimeline *timeline)
{
    Pb__Timeline *message = message_new(arena, &pb__timeline__descriptor);
    message->interval_ns = interval_ns(timeline);
    message->categories = CATEGORY_COUNT;
    message->samples = (uint64_t *)timeline->samples;
    message->n_samples = timeline->count * CATEGORY_COUNT;
    return message;
}
