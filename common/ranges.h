/* ranges.h: sets of numbers, written as the kernel and Slurm write them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* "0-3,8" for those numbers in any order. The caller frees it. */
char *ranges_text(const uint32_t *numbers, size_t count);
