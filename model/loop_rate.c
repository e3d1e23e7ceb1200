#include "model/loop_rate.h"

#include <math.h>

#include "model/loop_paths.h"

static const double MOST_DOUBT = 0.15;
/* Nanoseconds for each modelled cycle. The slowest is main memory's pace; a stream that seems
 * slower still is being walked more than once. */
static const double FASTEST_NS = 0.1, SLOWEST_NS = 16, SLOWEST_UNCHECKED_NS = 2.5;

typedef struct {
    double flops, bytes, instructions;
} Work;

static double path_instructions(const Pb__Loop *loop, const Pb__Path *path)
{
    double instructions = 0;
    for (size_t i = 0; i < path->n_blocks; i++)
        instructions += loop->blocks->instructions[path->blocks[i]];
    return instructions;
}

/* Means for one time round, had the paths that are longer than `pivot` instructions been taken
 * `odds` times as often. */
static Work work_of(const LoopRow *row, double pivot, double odds)
{
    Work sum = {0};
    double total = 0;
    for (size_t i = 0; i < row->loop->n_paths; i++) {
        const Pb__Path *path = row->loop->paths[i];
        const double instructions = path_instructions(row->loop, path);
        const double weight = row->path_weights[i] * (instructions > pivot ? odds : 1);
        sum.flops += weight * path->flops;
        sum.bytes += weight * ((double)path->bytes_loaded + path->bytes_stored);
        sum.instructions += weight * instructions;
        total += weight;
    }
    return (Work){sum.flops / total, sum.bytes / total, sum.instructions / total};
}

/* Samples give a branch's time, not its count, so its weight may be out by a factor of two. */
static bool work_is_sure(const LoopRow *row, Work work)
{
    const Work rarer = work_of(row, work.instructions, 0.5);
    return fabs(rarer.flops - work.flops) <= MOST_DOUBT * rarer.flops &&
           fabs(rarer.bytes - work.bytes) <= MOST_DOUBT * rarer.bytes;
}

static const char *code_objection(const LoopRow *row)
{
    if (row->loop->n_paths == 0)
        return "its instructions were not analysed";
    if (row->loop->has_more_paths)
        return "it has too many paths to count its work";
    if (loop_paths_work(row->loop, row->path_weights).traits & PB__TRAIT__TRAIT_MASKED)
        return "data decides which vector lanes work";
    if (!work_is_sure(row, work_of(row, 0, 1)))
        return "its work depends too much on which way its branches go";
    return NULL;
}

/* A stream whose step is known only at run time cannot be followed, so it vouches for none. */
static bool has_unchecked_stream(const Pb__Loop *loop)
{
    for (size_t i = 0; i < loop->n_streams; i++)
        if (loop->streams[i]->stride == PB__STREAM__STRIDE__FIXED &&
            !loop->streams[i]->has_step_bytes)
            return true;
    return false;
}

static bool speed_is_plausible(const LoopRow *row, Work work, double iteration_ns)
{
    const double modelled = row->metrics[METRIC_CYCLES];
    const double ns = iteration_ns / (isnan(modelled) ? fmax(1, work.instructions / 4) : modelled);
    return (isnan(modelled) ? 2 * ns : ns) >= FASTEST_NS &&
           ns <= (has_unchecked_stream(row->loop) ? SLOWEST_UNCHECKED_NS : SLOWEST_NS);
}

/* One thread's rate, if the threads that have one took half of the loop's time. */
static double thread_mean(const Pb__RateSum *rate, const Pb__Sum *sum)
{
    return rate && rate->threads && rate->per_s && rate->ns >= sum->ns / 2
               ? (double)rate->per_s / rate->threads
               : NAN;
}

static const char *progress_objection(const LoopRow *row, const Pb__Sum *sum, Work work)
{
    const double per_s = thread_mean(sum->iterations, sum);
    if (!row->loop->has_streams)
        return "it holds other loops, which have their own";
    if (row->loop->n_progress == 0)
        return "none of its streams can be followed in the registers";
    if (isnan(per_s))
        return sum->unsteady_ns > sum->ns / 2
                   ? "its streams do not advance in step with time; its passes may be too short"
                   : "it has too few samples; a longer run would give more";
    if (!speed_is_plausible(row, work, 1e9 / per_s))
        return "its streams' progress is too far from what its instructions allow";
    return NULL;
}

void loop_rate_fill(LoopRow *row, const Pb__Sum *sum)
{
    row->rate_caveat = sum->folded_ns ? "its threads were too many to keep apart" : NULL;
    if (row->rate_caveat || (row->rate_caveat = code_objection(row)))
        return;
    const Work work = work_of(row, 0, 1);
    const double counted_per_s = thread_mean(sum->instructions, sum) / work.instructions;
    const bool is_counted = isfinite(counted_per_s);
    if (!is_counted && (row->rate_caveat = progress_objection(row, sum, work)))
        return;
    const double per_s = is_counted ? counted_per_s : thread_mean(sum->iterations, sum);
    row->rate_source = is_counted ? "counters" : "progress";
    row->iteration_ns = 1e9 / per_s;
    row->metrics[METRIC_GFLOPS] = work.flops * sum->threads / row->iteration_ns;
    row->metrics[METRIC_GBYTES_PER_S] = work.bytes * sum->threads / row->iteration_ns;
}
