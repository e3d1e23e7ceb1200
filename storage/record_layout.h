/* record_layout.h: what the rest of this folder may know of how records are kept. */
#pragma once

#include "proto/record.h"
#include "storage/tables.h"

/* Whether this entry of TABLE_RECORDS keeps its body in TABLE_BODIES, and if so under which key. */
bool record_shared_body(MDB_val key, MDB_val value, RunKey *hash);

/* Removes the run's records, and the bodies that only they used. */
bool records_remove(StoreTxn *txn, uint64_t run, const char *owner, GError **error);
