/* topology.h: a node's packages, NUMA nodes, cores and PUs, from hwloc. */
#pragma once

#include <hwloc.h>

#include "proto/message.h"
#include "proto/run.pb-c.h"

/* Describes a loaded hwloc topology as the node called `node`. */
Pb__Topology *topology_describe(Arena *arena, hwloc_topology_t machine, const char *node);

/* Discovers this machine, with the PUs that the job may not use too, so that logical indexes
 * are those of `lstopo --disallowed` in every job. */
Pb__Topology *topology_discover(Arena *arena, const char *node, GError **error);
