#include "agent/collector/pair_lockstep.h"

#include <math.h>

#include "agent/collector/median.h"

enum {
    GROUP = 6, /* as many multiples of a period rarely share a further factor */
    MOST_JAMMED_ROWS = 4,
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

/* Two random places in a row lie a third of it apart, on average. */
static double row_length(const Pairs *pairs, const GPtrArray *both, size_t other, double period)
{
    double sum = 0, count = 0;
    for (size_t i = 0; i < both->len; i++) {
        const double distance = fabs(pair_iterations(pairs, both->pdata[i], other));
        if (distance < period) {
            sum += distance;
            count++;
        }
    }
    return count >= 0.85 * both->len ? 3 * sum / count : NAN;
}

/* The other stream must keep pace, or walk one row again and again while `stream` moves on by a
 * whole number of such rows. */
static double overcount_beside(const Pairs *pairs, const GPtrArray *steady, size_t stream,
                               size_t other)
{
    g_autoptr(GPtrArray) both = g_ptr_array_new();
    size_t agreeing = 0;
    for (size_t i = 0; i < steady->len; i++) {
        const Pair *pair = steady->pdata[i];
        if (!(pair->known >> other & 1))
            continue;
        g_ptr_array_add(both, steady->pdata[i]);
        const double iterations = pair_iterations(pairs, pair, stream);
        agreeing += fabs(pair_iterations(pairs, pair, other) - iterations) <= 0.1 * iterations;
    }
    if (both->len < GROUP || 2 * agreeing >= both->len)
        return 1;
    const double period = gain_period(pairs, both, stream, other);
    const double rows = period / row_length(pairs, both, other, period), whole = round(rows);
    const double tolerance = fmin(0.05 + 2 / sqrt(both->len), 0.25);
    return whole >= 1 && whole <= MOST_JAMMED_ROWS && fabs(rows / whole - 1) <= tolerance ? whole
                                                                                          : NAN;
}

double pairs_overcount(const Pairs *pairs, const GPtrArray *steady, size_t stream)
{
    double most = 1;
    for (size_t other = 0; other < pairs->n_streams; other++) {
        const double overcount = overcount_beside(pairs, steady, stream, other);
        if (isnan(overcount))
            return NAN;
        most = fmax(most, overcount);
    }
    return most;
}
