/* benchmarks.c: benchmark results by their parameters. */
#include "daemon/query/run.h"
#include "daemon/query/views.h"

static Table *benchmarks_compute(G_GNUC_UNUSED Query *query, GError **error)
{
    g_set_error(error, PERFCTL_ERROR, ERROR_FAILED, "this view is not built yet");
    return NULL;
}

const View benchmarks_view = {
    .name = "benchmarks",
    .usage = "RUN...",
    .summary = "Benchmark results by their parameters",
    .examples = "  perfctl query benchmarks last\n",
    .least_arguments = 1,
    .most_arguments = ANY_NUMBER,
    .compute = benchmarks_compute,
};
