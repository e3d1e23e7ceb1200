/* audit.h: whether the store's tables agree with one another. */
#pragma once

#include "storage/store.h"

/* Adds a sentence to `faults` for each kind of disagreement: parts of runs that do not exist, and
 * shared bodies that are missing or miscounted. Fails only where the store does. */
bool store_audit(StoreTxn *txn, GPtrArray *faults, GError **error);
