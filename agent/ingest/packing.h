/* packing.h: imported runs as the records that a store takes. Each function appends to a list of
 * packed records, and fails with ERROR_INVALID if a store would refuse one for its size. */
#pragma once

#include "agent/ingest/import.h"

/* The whole run. */
bool packing_add_run(const ImportRun *run, GPtrArray *records, GError **error);

/* One body of the run with that key. A note goes by its text and a topology by its node; any
 * other body goes in `slot`, which may be NULL. */
bool packing_add_body(const RunKey *key, ImportBody body, const char *slot, GPtrArray *records,
                      GError **error);
