#include "agent/collector/pair_lockstep.h"

#include <math.h>

#include "agent/collector/median.h"

enum {
    GROUP = 6, /* as many multiples of a period rarely share a further factor */
    MOST_JAMMED_ROWS = 4,
    LEAST_SWEEP_PAIRS = 100,
    LEAST_ROW_ITERATIONS = 4,
};

static uint64_t greatest_divisor(uint64_t a, uint64_t b)
{
    while (b) {
        const uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* The iterations by which `stream` gains on `other` each time that one starts again. Groups vote,
 * because one stray pair would bring a common divisor down to nothing. */
static double gain_period(const Pairs *pairs, const GPtrArray *both, size_t stream, size_t other)
{
    const uint64_t step = pairs->step_bytes[stream], other_step = pairs->step_bytes[other];
    g_autoptr(GArray) periods = g_array_new(false, false, sizeof(double));
    for (size_t first = 0; first + GROUP <= both->len; first += GROUP) {
        uint64_t divisor = 0;
        for (size_t i = first; i < first + GROUP; i++) {
            const Pair *pair = both->pdata[i];
            const uint64_t gain =
                pair->moved_bytes[stream] * other_step - pair->moved_bytes[other] * step;
            divisor = greatest_divisor(divisor, MIN(gain, -gain));
        }
        g_array_append_vals(periods, &(double){(double)divisor / (double)(step * other_step)}, 1);
    }
    return median_of(periods);
}

static double chance_error(const GPtrArray *both)
{
    return fmin(0.05 + 2 / sqrt(both->len), 0.25);
}

/* The iterations in a stretch shorter than `limit` that the stream walks again and again; NAN if it
 * does no such thing. Two random places lie a third of the stretch apart on average, and the
 * longest of n distances falls short of it by 0.886 / sqrt(n). */
static double stretch_length(const Pairs *pairs, const GPtrArray *both, size_t stream, double limit)
{
    double sum = 0, longest = 0, count = 0;
    for (size_t i = 0; i < both->len; i++) {
        const double distance = fabs(pair_iterations(pairs, both->pdata[i], stream));
        if (distance < limit) {
            sum += distance;
            longest = fmax(longest, distance);
            count++;
        }
    }
    const double length = longest / (1 - 0.886 / sqrt(count));
    return count >= 0.85 * both->len && fabs(3 * sum / count / length - 1) <= chance_error(both)
               ? length
               : NAN;
}

/* `other` keeps to one row, as the vector of a matrix-vector product does. Few pairs cannot tell
 * three jammed rows from two. */
static double overcount_by_row(const Pairs *pairs, const GPtrArray *both, size_t other,
                               double period)
{
    const double rows = period / stretch_length(pairs, both, other, period), whole = round(rows);
    const double most = both->len < LEAST_SWEEP_PAIRS ? 2 : MOST_JAMMED_ROWS;
    return whole >= 1 && whole <= most && fabs(rows / whole - 1) <= 0.03 + 1 / sqrt(both->len)
               ? whole
               : NAN;
}

/* How closely the distances gather round multiples of `period`: 0 if a stream visits all of each
 * period, and (sin(pi f) / (pi f))^2 if it visits a fraction f. */
static double gathering(const Pairs *pairs, const GPtrArray *both, size_t stream, double period)
{
    double sum = 0;
    for (size_t i = 0; i < both->len; i++)
        sum += cos(2 * G_PI * pair_iterations(pairs, both->pdata[i], stream) / period);
    return sum / both->len;
}

/* N, if the stream visits the whole of every Nth row; NAN if it visits only parts of rows. */
static double row_spacing(const Pairs *pairs, const GPtrArray *both, size_t stream, double row)
{
    const double error = chance_error(both);
    if (gathering(pairs, both, stream, row) > error)
        return NAN;
    for (int rows = MOST_JAMMED_ROWS; rows > 1; rows--)
        if (fabs(gathering(pairs, both, stream, rows * row) -
                 pow(sin(G_PI / rows) * rows / G_PI, 2)) <= error)
            return rows;
    return gathering(pairs, both, stream, 2 * row) <= error ? 1 : NAN;
}

/* `other` sweeps a whole matrix for each row of `stream`, as in a matrix product. */
static double overcount_by_sweep(const Pairs *pairs, const GPtrArray *both, size_t stream,
                                 size_t other, double row)
{
    const double matrix = stretch_length(pairs, both, other, INFINITY);
    if (both->len < LEAST_SWEEP_PAIRS || row < LEAST_ROW_ITERATIONS ||
        !(matrix > MOST_JAMMED_ROWS * row) || pairs->step_bytes[stream] != pairs->step_bytes[other])
        return NAN;
    return row * row_spacing(pairs, both, stream, row) * row_spacing(pairs, both, other, row) /
           matrix;
}

/* Streams that keep pace overall, but overtake each other, go back over their rows, as the input
 * and output of a convolution do. */
static double overcount_beside(const Pairs *pairs, const GPtrArray *steady, size_t stream,
                               size_t other)
{
    g_autoptr(GPtrArray) both = g_ptr_array_new();
    size_t agreeing = 0, ahead = 0, behind = 0;
    for (size_t i = 0; i < steady->len; i++) {
        const Pair *pair = steady->pdata[i];
        if (!(pair->known >> other & 1))
            continue;
        g_ptr_array_add(both, steady->pdata[i]);
        const double iterations = pair_iterations(pairs, pair, stream);
        const double lead = pair_iterations(pairs, pair, other) - iterations;
        if (fabs(lead) > 0.1 * iterations)
            continue;
        agreeing++;
        ahead += lead > 1;
        behind += lead < -1;
    }
    if (both->len < GROUP)
        return 1;
    if (2 * agreeing >= both->len)
        return 8 * MIN(ahead, behind) < agreeing ? 1 : NAN;
    const double period = gain_period(pairs, both, stream, other);
    const double by_row = overcount_by_row(pairs, both, other, period);
    return isnan(by_row) ? overcount_by_sweep(pairs, both, stream, other, period) : by_row;
}

double pairs_overcount(const Pairs *pairs, const GPtrArray *steady, size_t stream)
{
    double found = 1;
    for (size_t other = 0; other < pairs->n_streams; other++) {
        const double overcount = overcount_beside(pairs, steady, stream, other);
        if (overcount == 1)
            continue;
        if (isnan(overcount) || (found != 1 && fabs(overcount / found - 1) > 0.1))
            return NAN;
        found = overcount;
    }
    return found;
}
