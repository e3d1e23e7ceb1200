/* target.h: what the fuzzers and the seeded test do with one input. */
#pragma once

#include "agent/ingest/format.h"

/* Reads `size` bytes as a file of `format`, or of whichever they seem to be if that is NULL. */
Import *target_read(const void *data, size_t size, const Format *format, GError **error);

/* Reads them so, and aborts unless that gives a reason or runs that a store would take. Returns
 * whether it gave runs. */
bool target_try(const void *data, size_t size, const Format *format);

/* An archive that holds `body` as a record of that kind, with the right checksums, which mutation
 * alone would never reach. The caller frees it. */
GBytes *target_wrap_in_archive(uint32_t kind, const void *body, size_t size);
