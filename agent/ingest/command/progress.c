#include "agent/ingest/command/progress.h"

#include <stdio.h>
#include <unistd.h>

enum {
    BAR_CELLS = 30,
    INTERVAL_US = 200 * 1000,
};

Progress progress_start(void)
{
    return (Progress){isatty(STDERR_FILENO), .due_us = g_get_monotonic_time() + INTERVAL_US};
}

void progress_update(guint64 done, guint64 size, void *data)
{
    Progress *progress = data;
    if (!progress->wanted || g_get_monotonic_time() < progress->due_us)
        return;
    progress->due_us = g_get_monotonic_time() + INTERVAL_US;
    progress->shown = true;
    if (size == 0) {
        (void)fprintf(stderr, "\rreading: %" G_GUINT64_FORMAT " MiB", done / MIB);
        return;
    }
    const double share = MIN((double)done / size, 1);
    g_autofree char *bar = g_strnfill(share * BAR_CELLS, '#');
    (void)fprintf(stderr, "\rreading [%-*s] %3.0f%% of %" G_GUINT64_FORMAT " MiB", BAR_CELLS, bar,
                  100 * share, size / MIB);
}

void progress_end(Progress *progress)
{
    if (progress->shown)
        (void)fprintf(stderr, "\r%*s\r", 2 * BAR_CELLS + 4, "");
}
