/* pair_lockstep.h: whether a stream that moves steadily counts its loop's iterations.
 *
 * It may not: in a matrix product the result moves steadily from row to row, but each row is
 * walked many times. The loop's other streams give that away. */
#pragma once

#include "agent/collector/pair_fit.h"

/* How many steps `stream` moves for each iteration, judged by the pairs in `steady`: 1 as a rule,
 * more where the compiler jammed rows together, and less where each row is walked many times.
 * NAN if another stream contradicts it. */
double pairs_overcount(const Pairs *pairs, const GPtrArray *steady, size_t stream);
