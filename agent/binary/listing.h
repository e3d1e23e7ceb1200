/* listing.h: the loops of a binary as a table. */
#pragma once

#include "common/table/table.h"

/* The loops of the file at `path`: all, or those of the functions whose name or symbol is
 * `function`. */
Table *listing_build(const char *path, const char *function, GError **error);
