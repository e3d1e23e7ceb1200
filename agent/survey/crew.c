#include "agent/survey/crew.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

enum {
    WINDOWS = 8
};

typedef struct {
    const Work *work;
    gint64 window_us;
    pthread_barrier_t barrier;
    GRWLock hiring; /* held until the barrier knows how many threads there are */
    gint64 start_us;
    atomic_bool failed;
} Crew;

typedef struct {
    Crew *crew;
    uint32_t pu;
    GThread *thread;
    GError *failure;
    double rates[WINDOWS];
} Hand;

static bool thread_pin(uint32_t pu, GError **error)
{
    g_autofree cpu_set_t *set = g_malloc0(CPU_ALLOC_SIZE(pu + 1));
    CPU_SET_S(pu, CPU_ALLOC_SIZE(pu + 1), set);
    return sched_setaffinity(0, CPU_ALLOC_SIZE(pu + 1), set) == 0 ||
           error_set_errno(error, "cannot run on PU %u", pu);
}

/* A window starts at one moment for all, so threads that took turns cannot add up to more than the
 * machine has. */
static double window_work(Crew *crew, void *state, unsigned variant)
{
    if (pthread_barrier_wait(&crew->barrier) != 0)
        crew->start_us = g_get_monotonic_time();
    pthread_barrier_wait(&crew->barrier);
    double done = 0;
    gint64 elapsed_us;
    do {
        done += crew->work->step(state, variant);
        elapsed_us = g_get_monotonic_time() - crew->start_us;
    } while (elapsed_us < crew->window_us);
    return done / elapsed_us * G_USEC_PER_SEC;
}

static void *hand_run(void *data)
{
    Hand *hand = data;
    Crew *crew = hand->crew;
    const Work *work = crew->work;
    void *state = NULL;
    if (thread_pin(hand->pu, &hand->failure) && !(state = work->prepare(work->plan)))
        error_describe_errno(&hand->failure, "cannot allocate its arrays");
    if (!state)
        crew->failed = true;
    g_rw_lock_reader_lock(&crew->hiring);
    g_rw_lock_reader_unlock(&crew->hiring);
    pthread_barrier_wait(&crew->barrier);
    for (unsigned window = 0; window < WINDOWS && !crew->failed; window++)
        hand->rates[window] = window_work(crew, state, window % work->variants);
    if (state)
        work->release(state);
    return NULL;
}

static void hands_run(Crew *crew, Hand *hands, size_t count)
{
    g_rw_lock_writer_lock(&crew->hiring);
    size_t hired = 0;
    while (hired < count && (hands[hired].thread = g_thread_try_new(
                                 "survey", hand_run, &hands[hired], &hands[hired].failure)))
        hired++;
    if (hired < count)
        crew->failed = true;
    pthread_barrier_init(&crew->barrier, NULL, MAX(hired, 1));
    g_rw_lock_writer_unlock(&crew->hiring);
    for (size_t i = 0; i < hired; i++)
        g_thread_join(hands[i].thread);
    pthread_barrier_destroy(&crew->barrier);
}

static size_t best_window(const Hand *hands, size_t count)
{
    double sums[WINDOWS] = {0};
    size_t best = 0;
    for (size_t window = 0; window < WINDOWS; window++) {
        for (size_t i = 0; i < count; i++)
            sums[window] += hands[i].rates[window];
        best = sums[window] > sums[best] ? window : best;
    }
    return best;
}

bool crew_measure(const Work *work, const uint32_t *pus, size_t count, double seconds,
                  double *rates, GError **error)
{
    Crew crew = {work, MAX(seconds * G_USEC_PER_SEC / WINDOWS, 1)};
    g_rw_lock_init(&crew.hiring);
    g_autofree Hand *hands = g_new0(Hand, count);
    for (size_t i = 0; i < count; i++)
        hands[i] = (Hand){&crew, pus[i]};
    hands_run(&crew, hands, count);
    g_rw_lock_clear(&crew.hiring);
    const size_t best = best_window(hands, count);
    for (size_t i = 0; i < count; i++) {
        rates[i] = hands[i].rates[best];
        if (hands[i].failure && error && !*error)
            *error = g_steal_pointer(&hands[i].failure);
        g_clear_error(&hands[i].failure);
    }
    return !crew.failed;
}
