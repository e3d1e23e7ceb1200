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

typedef struct {
    double mean, most; /* of the distances moved, in iterations */
} Reach;

static Reach reach_below(const Pairs *pairs, const GPtrArray *both, size_t stream, double limit)
{
    Reach reach = {0};
    double count = 0;
    for (size_t i = 0; i < both->len; i++) {
        const double distance = fabs(pair_iterations(pairs, both->pdata[i], stream));
        if (distance < limit) {
            reach = (Reach){reach.mean + distance, fmax(reach.most, distance)};
            count++;
        }
    }
    reach.mean = count >= 0.85 * both->len ? reach.mean / count : NAN;
    return reach;
}

static double chance_error(const GPtrArray *both)
{
    return fmin(0.05 + 2 / sqrt(both->len), 0.25);
}

/* `other` walks one row again and again, as the vector of a matrix-vector product does. Two random
 * places in a row lie a third of it apart, on average. */
static double overcount_by_row(const Pairs *pairs, const GPtrArray *both, size_t other,
                               double period)
{
    const double rows = period / (3 * reach_below(pairs, both, other, period).mean);
    const double whole = round(rows);
    return whole >= 1 && whole <= MOST_JAMMED_ROWS && fabs(rows / whole - 1) <= chance_error(both)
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

/* `other` sweeps a whole matrix for each row of `stream`, as in a matrix product. The longest of n
 * random distances falls short of the matrix by 0.886 / sqrt(n) of it, on average. */
static double overcount_by_sweep(const Pairs *pairs, const GPtrArray *both, size_t stream,
                                 size_t other, double row)
{
    const Reach reach = reach_below(pairs, both, other, INFINITY);
    const double matrix = reach.most / (1 - 0.886 / sqrt(both->len));
    if (both->len < LEAST_SWEEP_PAIRS || row < LEAST_ROW_ITERATIONS ||
        pairs->step_bytes[stream] != pairs->step_bytes[other] ||
        fabs(3 * reach.mean / matrix - 1) > chance_error(both))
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
