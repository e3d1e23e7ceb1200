/* maqao_regions.h: MAQAO's lists of source regions, such as "a.c:10-12,a.h:3-3". */
#pragma once

#include "agent/ingest/import.h"

/* Adds the regions of `text` to `loop`, and chooses its source: the span of its regions in the
 * file that holds most of its lines, headers coming last. Text without lines adds nothing. */
bool maqao_regions_read(Import *import, Pb__ImportedLoop *loop, const char *text, GError **error);
