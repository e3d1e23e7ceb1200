/* align.c: finds how far edits have moved each loop of a file.
 *
 * Loops are taken in order, each under one of a few likely shifts. A shift earns what it makes
 * overlap, and changing it costs, so the best path has as few edits as explain the two files. */
#include "daemon/match/source.h"

#include <math.h>

enum {
    MOST_SHIFTS = 24,
    MOST_PAIRS = 4000000
};

/* One loop's fit pays for an edit only if its function's name vouches for it. */
static const double EDIT_COST = 0.7, NAMELESS_EDIT_COST = 1.5;

double source_affinity(const SourceFile *known, const SourceLoop *a, const SourceFile *file,
                       const SourceLoop *b)
{
    if (!a->function || !b->function)
        return 1;
    if (g_str_equal(a->function, b->function))
        return 1.3;
    const bool renamed = !g_hash_table_contains(file->functions, a->function) &&
                         !g_hash_table_contains(known->functions, b->function);
    return renamed ? 0.4 : 0;
}

static int most_votes_first(const void *left, const void *right, void *votes)
{
    const int more = GPOINTER_TO_INT(g_hash_table_lookup(votes, right)) -
                     GPOINTER_TO_INT(g_hash_table_lookup(votes, left));
    const int nearer = abs(GPOINTER_TO_INT(left)) - abs(GPOINTER_TO_INT(right));
    return more ? more : nearer ? nearer : GPOINTER_TO_INT(left) - GPOINTER_TO_INT(right);
}

static void vote(GHashTable *votes, int shift)
{
    void *key = GINT_TO_POINTER(shift);
    if (shift)
        g_hash_table_insert(votes, key,
                            GINT_TO_POINTER(GPOINTER_TO_INT(g_hash_table_lookup(votes, key)) + 1));
}

/* The first is 0. */
static size_t shifts_propose(const SourceFile *known, const SourceFile *file, int *shifts)
{
    g_autoptr(GHashTable) votes = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < known->n_loops; i++) {
        for (size_t j = 0; j < file->n_loops; j++) {
            const SourceLoop *a = known->loops[i], *b = file->loops[j];
            if (a->height == b->height && source_affinity(known, a, file, b) > 0) {
                vote(votes, a->first - b->first);
                vote(votes, a->last - b->last);
            }
        }
    }
    g_autoptr(GList) ranked =
        g_list_sort_with_data(g_hash_table_get_keys(votes), most_votes_first, votes);
    size_t count = 0;
    shifts[count++] = 0;
    for (const GList *item = ranked; item && count < MOST_SHIFTS; item = item->next)
        shifts[count++] = GPOINTER_TO_INT(item->data);
    return count;
}

typedef struct {
    double score;
    ssize_t reached; /* the last known loop that this path has used */
    size_t from;
} Step;

static double best_fit(const SourceFile *known, const SourceFile *file, const SourceLoop *loop,
                       int shift, ssize_t *partner)
{
    double best = 0;
    *partner = -1;
    for (size_t i = 0; i < known->n_loops && known->loops[i]->first <= loop->last + shift; i++) {
        const SourceLoop *a = known->loops[i];
        if (source_overlap(a, loop, shift) <= 0)
            continue;
        const double fit =
            source_affinity(known, a, file, loop) *
            (0.5 * (a->height == loop->height) + 0.5 * source_likeness(a, loop, shift));
        if (fit > best) {
            best = fit;
            *partner = i;
        }
    }
    return best;
}

/* An edit keeps the loops' order, so a loop earns nothing from one that its path has passed. */
static Step step_best(const Step *before, size_t count, size_t shift, double fit, ssize_t partner,
                      double edit_cost)
{
    Step best = {-INFINITY};
    for (size_t from = 0; from < count; from++) {
        const bool in_order = partner > before[from].reached;
        const double score =
            before[from].score + (in_order ? fit : 0) - (from == shift ? 0 : edit_cost);
        if (score > best.score)
            best = (Step){score, MAX(partner, before[from].reached), from};
    }
    return best;
}

void source_align(const SourceFile *known, SourceFile *file)
{
    if (known->n_loops * file->n_loops > MOST_PAIRS)
        return;
    int shifts[MOST_SHIFTS];
    const size_t count = shifts_propose(known, file, shifts);
    g_autofree Step *steps = g_new0(Step, (file->n_loops + 1) * count);
    for (size_t s = 0; s < count; s++)
        steps[s] = (Step){s == 0 ? 0 : -INFINITY, -1};
    const bool named = g_hash_table_size(known->functions) && g_hash_table_size(file->functions);
    for (size_t j = 0; j < file->n_loops; j++) {
        for (size_t s = 0; s < count; s++) {
            ssize_t partner;
            const double fit = best_fit(known, file, file->loops[j], shifts[s], &partner);
            steps[(j + 1) * count + s] = step_best(steps + j * count, count, s, fit, partner,
                                                   named ? EDIT_COST : NAMELESS_EDIT_COST);
        }
    }
    size_t chosen = 0;
    for (size_t s = 1; s < count; s++)
        if (steps[file->n_loops * count + s].score > steps[file->n_loops * count + chosen].score)
            chosen = s;
    for (size_t j = file->n_loops; j-- > 0; chosen = steps[(j + 1) * count + chosen].from) {
        file->loops[j]->first += shifts[chosen];
        file->loops[j]->last += shifts[chosen];
    }
}
