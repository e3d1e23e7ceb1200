#include "model/loop_rate.h"

#include <math.h>

#include "model/loop_paths.h"

static const double MOST_DOUBT = 0.15;
static const double ROUGH_WIDTH = 6; /* instructions a cycle, where there is no model */
/* Nanoseconds for each modelled cycle. The slowest is main memory's pace; a stream that seems
 * slower still is being walked more than once. */
static const double FASTEST_NS = 0.1, SLOWEST_NS = 16, SLOWEST_UNCHECKED_NS = 2.5;

typedef struct {
    double flops, bytes, instructions;
} Work;

static Work work_if(const Pb__Loop *loop, const AddressSamples *samples, double detour_cost)
{
    g_autoptr(Arena) arena = arena_new();
    const double *weights = loop_path_weights_if(arena, loop, samples, detour_cost);
    const LoopWork mean = loop_paths_work(loop, weights);
    Work work = {mean.flops, mean.bytes};
    for (size_t i = 0; i < loop->n_paths; i++)
        work.instructions += weights[i] * loop_path_instructions(loop, loop->paths[i]);
    return work;
}

static double if_sure(double likely, double one_end, double other_end)
{
    return fabs(likely - one_end) <= MOST_DOUBT * one_end &&
                   fabs(likely - other_end) <= MOST_DOUBT * other_end
               ? likely
               : NAN;
}

/* Means for one time round; NAN where they hang on the branches' counts. Samples give only a
 * branch's time, which mispredictions and latency swell from one to four times. */
static Work work_of(const Pb__Loop *loop, const AddressSamples *samples)
{
    const Work cheap = work_if(loop, samples, 1), likely = work_if(loop, samples, 2),
               dear = work_if(loop, samples, 4);
    return (Work){if_sure(likely.flops, cheap.flops, dear.flops),
                  if_sure(likely.bytes, cheap.bytes, dear.bytes),
                  if_sure(likely.instructions, cheap.instructions, dear.instructions)};
}

static const char *code_objection(const LoopRow *row, const Pb__Sum *sum)
{
    if (sum->folded_ns)
        return "its threads were too many to keep apart";
    if (row->loop->n_paths == 0)
        return "its instructions were not analysed";
    if (row->loop->has_more_paths)
        return "it has too many paths to count its work";
    if (loop_paths_work(row->loop, row->path_weights).traits & PB__TRAIT__TRAIT_MASKED)
        return "data decides which vector lanes work";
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

static double rough_cycles(const LoopRow *row)
{
    double instructions = 0;
    for (size_t i = 0; i < row->loop->n_paths; i++)
        instructions +=
            row->path_weights[i] * loop_path_instructions(row->loop, row->loop->paths[i]);
    return fmax(1, instructions / ROUGH_WIDTH);
}

static bool speed_is_plausible(const LoopRow *row, double iteration_ns)
{
    const double modelled = row->metrics[METRIC_CYCLES];
    const double ns = iteration_ns / (isnan(modelled) ? rough_cycles(row) : modelled);
    return ns >= FASTEST_NS &&
           ns <= (has_unchecked_stream(row->loop) ? SLOWEST_UNCHECKED_NS : SLOWEST_NS);
}

/* One thread's rate, if the threads that have one took half of the loop's time. */
static double thread_mean(const Pb__RateSum *rate, const Pb__Sum *sum)
{
    return rate && rate->threads && rate->per_s && rate->ns >= sum->ns / 2
               ? (double)rate->per_s / rate->threads
               : NAN;
}

static const char *progress_objection(const LoopRow *row, const Pb__Sum *sum)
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
    if (!speed_is_plausible(row, 1e9 / per_s))
        return "its streams' progress is too far from what its instructions allow";
    return NULL;
}

void loop_rate_fill(LoopRow *row, const Pb__Sum *sum, const AddressSamples *samples)
{
    row->rate_caveat = code_objection(row, sum);
    if (!row->rate_caveat && !sum->instructions)
        row->rate_caveat = progress_objection(row, sum);
    if (row->rate_caveat)
        return;
    const Work work = work_of(row->loop, samples);
    const double counted_per_s = thread_mean(sum->instructions, sum) / work.instructions;
    const bool is_counted = isfinite(counted_per_s);
    if (!is_counted && (row->rate_caveat = progress_objection(row, sum)))
        return;
    row->iteration_ns = 1e9 / (is_counted ? counted_per_s : thread_mean(sum->iterations, sum));
    row->metrics[METRIC_GFLOPS] = work.flops * sum->threads / row->iteration_ns;
    row->metrics[METRIC_GBYTES_PER_S] = work.bytes * sum->threads / row->iteration_ns;
    if (isnan(work.flops) || isnan(work.bytes))
        row->rate_caveat = "its work depends too much on which way its branches go";
    if (!isnan(work.flops) || !isnan(work.bytes))
        row->rate_source = is_counted ? "counters" : "progress";
}
