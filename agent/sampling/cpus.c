#include "agent/sampling/cpus.h"

#include <sched.h>
#include <stdint.h>

enum {
    MOST_CPUS = 8192
}; /* the kernel's own limit */

typedef struct {
    cpu_set_t parts[MOST_CPUS / CPU_SETSIZE];
} CpuSet;

GArray *cpus_bound(void)
{
    CpuSet set = {0};
    sched_getaffinity(0, sizeof set, set.parts);
    GArray *cpus = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t cpu = 0; cpu < MOST_CPUS; cpu++)
        if (CPU_ISSET_S(cpu, sizeof set, set.parts))
            g_array_append_val(cpus, cpu);
    return cpus;
}

GArray *cpus_unbind(void)
{
    CpuSet all;
    memset(&all, 0xff, sizeof all);
    sched_setaffinity(0, sizeof all, all.parts);
    return cpus_bound();
}
