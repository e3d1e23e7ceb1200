/* launch.h: which launch this rank belongs to, from what the launcher left in its environment.
 *
 * The wrapper must not ask MPI: a rank has one connection to its launcher, and it is the program's.
 */
#pragma once

#include "proto/record.h"
#include "proto/run.pb-c.h"

typedef struct {
    uint32_t rank;
    uint32_t size;
    const char *step; /* Slurm's, or NULL; it points into the environment */
    RunKey key;       /* the same for all ranks of this launch, and for no other */
} Launch;

/* `proc` is the root of /proc, and `parent` the process that started this one. Ranks that were
 * given different names belong to different runs; `name` may be NULL. */
Launch launch_identify(char **environment, const char *proc, pid_t parent, const char *name);

/* Adds the launch's size, and what Slurm tells of its job, to `info`, which lives in `arena`. */
void launch_describe(const Launch *launch, char **environment, Arena *arena, Pb__RunInfo *info);

/* Where a rank is a script that starts several agents in turn, gives each turn a key of its own,
 * by counting them in files under `folder`. */
void launch_count_turn(Launch *launch, const char *proc, pid_t parent, const char *folder);
