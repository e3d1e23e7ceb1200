/* match.h: which binary loops of several builds are one source loop. Ids, symbols and build
 * folders differ between builds, so it goes by files, lines and nesting. */
#pragma once

#include "common/arena.h"

typedef struct {
    const char *file;
    const char *function; /* the source function; NULL if unknown */
    int first, last;
    int height;   /* levels of loops inside it: 0 for an innermost one */
    size_t build; /* numbered from 0 */
    size_t group; /* the result: equal for the loops of one source loop, and below `count` */
} MatchLoop;

/* Loops that a compiler fused, split or unrolled into their parent end in one group. */
void match_loops(MatchLoop *loops, size_t count);
