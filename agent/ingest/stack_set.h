/* stack_set.h: sums the weights of call stacks, in memory that grows only with the distinct ones.
 */
#pragma once

#include "agent/ingest/import.h"

enum {
    STACK_MAX_DEPTH = 16384,
    STACK_SET_MAX_ENTRIES = 20 * 1000 * 1000, /* the depths of the distinct stacks, summed */
};

typedef struct StackSet StackSet;

/* An empty set, which fills a Stacks body that it adds to `run`. */
StackSet *stack_set_new(Import *import, ImportRun *run, const char *unit);
void stack_set_free(StackSet *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StackSet, stack_set_free)

/* The index of `frame`, which is copied if it is new. Fails past the limit. */
bool stack_set_intern(StackSet *set, const Pb__Frame *frame, uint32_t *index, GError **error);

/* Adds the caller of the frame pushed last to the stack being built. Fails past the limit. */
bool stack_set_push(StackSet *set, uint32_t index, GError **error);

/* Both of those. */
bool stack_set_push_frame(StackSet *set, const Pb__Frame *frame, GError **error);

/* Adds `weight` to the stack built, or to an unknown function if it is empty, and starts another.
 * Fails past the limit, and if the weights' sum overflows. */
bool stack_set_commit(StackSet *set, uint64_t weight, GError **error);

/* Completes the body and the run's summary. `samples` is 0 if their number is unknown. Returns
 * false if no stack has any weight. */
bool stack_set_finish(StackSet *set, uint64_t samples);
