/* progress.h: a bar on standard error while a large file is read, if that is a terminal. */
#pragma once

#include "agent/ingest/source.h"

typedef struct {
    bool wanted, shown;
    gint64 due_us;
} Progress;

/* The bar first shows after a moment, so a small file never has one. */
Progress progress_start(void);
SourceProgress progress_update;

/* Wipes the bar. */
void progress_end(Progress *progress);
