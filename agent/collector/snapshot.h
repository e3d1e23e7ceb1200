/* snapshot.h: a tally as the message that travels. */
#pragma once

#include "agent/collector/tally.h"

/* The message points into the tally, so pack it before the tally changes. */
Pb__NodeProfile *snapshot_take(Arena *arena, Tally *tally, const char *node, uint64_t sample_ns,
                               uint64_t now_ns);
