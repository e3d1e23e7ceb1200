/* registers.h: the general registers that a sample carries, by perf_event's numbers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#if defined(__x86_64__)
#define SAMPLED_REGISTERS 0xff00ffULL /* not the flags and segments, which lie between */
#define SAMPLED_REGISTER_COUNT 16
#elif defined(__aarch64__)
#define SAMPLED_REGISTERS 0xffffffffULL
#define SAMPLED_REGISTER_COUNT 32
#else
#define SAMPLED_REGISTERS 0ULL
#define SAMPLED_REGISTER_COUNT 1
#endif

/* Those of SAMPLED_REGISTERS, in rising order of number. */
typedef struct {
    uint64_t values[SAMPLED_REGISTER_COUNT];
} Registers;

/* False if samples do not carry that register. */
static inline bool registers_read(const Registers *registers, int number, uint64_t *value)
{
    if (number < 0 || number >= 64 || !(SAMPLED_REGISTERS >> number & 1))
        return false;
    *value = registers->values[__builtin_popcountll(SAMPLED_REGISTERS & ((1ULL << number) - 1))];
    return true;
}
