/* usage.h: how many bytes each owner's records take, as compressed. Quotas are held against it. */
#pragma once

#include <stdint.h>

#include "storage/store.h"

bool store_usage_get(StoreTxn *txn, const char *owner, uint64_t *bytes, GError **error);
bool store_usage_add(StoreTxn *txn, const char *owner, int64_t bytes, GError **error);
