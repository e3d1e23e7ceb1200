/* enlist.h: the wrapper's side of its node's collector, which the first rank to come starts. */
#pragma once

#include "agent/run/launch.h"
#include "agent/run/options.h"
#include "proto/profile.pb-c.h"

typedef struct Enlistment Enlistment;

/* Opens events on the waiting program that `rank` describes, and hands them to the collector.
 * Lifts the wrapper's own binding and limit on open files, so call it after the fork. */
Enlistment *enlist(const RunOptions *options, const Launch *launch, Pb__Rank *rank, GError **error);

/* Reports the rank's end, waits a bounded time for the collector if this is the node's last rank,
 * says what went wrong if anything did, and frees the enlistment. */
void enlistment_end(Enlistment *enlistment, Pb__Rank *rank);
