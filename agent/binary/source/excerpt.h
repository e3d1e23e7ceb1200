/* excerpt.h: loops' source text, read where the job runs, so that no daemon need open a path. */
#pragma once

#include <sys/stat.h>

#include "common/arena.h"
#include "proto/analysis.pb-c.h"

/* Gives each of the function's loops the start of its text, if its file can be read and is no
 * newer than `binary`. */
void excerpts_fill(Arena *arena, Pb__Function *function, const struct stat *binary);
