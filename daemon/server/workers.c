#include "daemon/server/workers.h"

#include <stdatomic.h>
#include <sys/eventfd.h>

#include "common/descriptor.h"
#include "daemon/aggregate/ingest.h"
#include "daemon/query/answer.h"
#include "daemon/upkeep/upkeep.h"
#include "proto/link/destination.h"

enum {
    QUERY_THREADS = 4,
    LOGIN_THREADS = 2,
    MOST_WAITING_QUERIES = 256,
    MOST_WAITING_BYTES = 128 * 1024 * 1024,
    JOB_OVERHEAD_BYTES = 32 * 1024, /* an arena's first chunk */
    GROUP_BYTES = 32 * 1024 * 1024,
    ABSORB_EVERY_US = 5 * G_USEC_PER_SEC,
};

typedef struct {
    GBytes *peer;
    Arena *arena;
    const char *connection;
    const char *address;
    Pb__Request *request;
    size_t bytes;
    GError *deferral;
    GBytes *reply;
} Job;

struct Workers {
    Store *store;
    const Settings *settings;
    const Gate *gate;
    char *spool;
    WorkersLog log;
    GThread *writer;
    GAsyncQueue *to_write; /* of Job; the Workers itself marks the end */
    atomic_size_t waiting_bytes;
    GThreadPool *readers;
    GThreadPool *doormen; /* for logins, which must not wait behind a long query */
    GAsyncQueue *finished;
    Descriptor replies_wait;
};

static gint64 now_unix_s(void)
{
    return g_get_real_time() / G_USEC_PER_SEC;
}

static void job_finish(Workers *workers, Job *job, const Pb__Reply *reply)
{
    job->reply = message_pack(reply);
    g_clear_pointer(&job->arena, arena_free);
    atomic_fetch_sub(&workers->waiting_bytes, job->bytes);
    g_async_queue_push(workers->finished, job);
    eventfd_write(workers->replies_wait, 1);
}

static void job_log(const Workers *workers, const Job *job, const char *what, const char *why)
{
    workers->log(arena_printf(job->arena, "%s of %.64s from %s: %s", what, job->request->user,
                              job->address, why));
}

static Pb__Reply *login_answer(const Workers *workers, const Job *job)
{
    g_autoptr(GError) refusal = NULL;
    Pb__Reply *reply = answer_new(job->arena, job->request, NULL);
    if (gate_log_in(workers->gate, job->connection, job->request->login, job->arena, reply,
                    &refusal))
        return reply;
    job_log(workers, job, "refused a login in the name", refusal->message);
    return answer_new(job->arena, job->request, refusal);
}

static Pb__Reply *upkeep_answer_logged(const Workers *workers, const Job *job)
{
    const Pb__Query *command = job->request->upkeep;
    Pb__Reply *reply = upkeep_answer(workers->store, job->arena, job->request, now_unix_s(),
                                     settings_administrators(workers->settings));
    const char *line = arena_printf(
        job->arena, "%s'store %.32s%s%.200s'", reply->failure ? "refused " : "", command->view,
        command->n_arguments ? " " : "", command->n_arguments ? command->arguments[0] : "");
    job_log(workers, job, line, reply->failure ? reply->failure->message : "done");
    return reply;
}

static void job_answer(void *data, void *shared)
{
    Job *job = data;
    Workers *workers = shared;
    if (job->request->login)
        job_finish(workers, job, login_answer(workers, job));
    else if (job->request->upkeep)
        job_finish(workers, job, upkeep_answer_logged(workers, job));
    else
        job_finish(workers, job,
                   answer_site_request(workers->store, job->arena, job->request, now_unix_s(),
                                       settings_administrators(workers->settings)));
}

static void job_acknowledge(Workers *workers, Job *job, const GPtrArray *refusals,
                            const GError *failure)
{
    g_autoptr(GError) deferral = g_steal_pointer(&job->deferral);
    if (deferral)
        job_log(workers, job, "deferred records", deferral->message);
    Pb__Reply *reply = answer_new(job->arena, job->request, failure ? failure : deferral);
    for (size_t i = 0; i < refusals->len; i++)
        ARENA_APPEND(job->arena, reply, refusals, arena_text(job->arena, refusals->pdata[i]));
    if (refusals->len)
        job_log(workers, job, "refused records", reply->refusals[0]);
    job_finish(workers, job, reply);
}

static void group_commit(Workers *workers, const GPtrArray *jobs)
{
    g_autoptr(GPtrArray) lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autofree Delivery *deliveries = g_new(Delivery, jobs->len);
    for (size_t j = 0; j < jobs->len; j++) {
        Job *job = jobs->pdata[j];
        const Pb__Request *request = job->request;
        GPtrArray *records = record_list_new(), *refusals = g_ptr_array_new_with_free_func(g_free);
        for (size_t i = 0; i < request->n_records; i++)
            g_ptr_array_add(records,
                            g_bytes_new_static(request->records[i].data, request->records[i].len));
        deliveries[j] = (Delivery){request->user,
                                   now_unix_s(),
                                   records,
                                   refusals,
                                   settings_quota_bytes(workers->settings, request->user),
                                   &job->deferral};
        g_ptr_array_add(lists, records);
        g_ptr_array_add(lists, refusals);
    }
    g_autoptr(GError) failure = NULL;
    if (!ingest_commit(workers->store, deliveries, jobs->len, &failure))
        workers->log(failure->message);
    for (size_t j = 0; j < jobs->len; j++)
        job_acknowledge(workers, jobs->pdata[j], deliveries[j].refusals, failure);
}

static void spool_absorb(Workers *workers)
{
    g_autoptr(GPtrArray) problems = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) failure = NULL;
    if (!ingest_spool(workers->store, workers->spool, problems, &(size_t){0}, &failure))
        workers->log(failure->message);
    for (size_t i = 0; i < problems->len; i++)
        workers->log(problems->pdata[i]);
}

/* What arrives during one commit makes up the next, so groups grow with the load. */
static void *writer_run(void *data)
{
    Workers *workers = data;
    gint64 absorbed_us = g_get_monotonic_time();
    for (void *next = NULL; next != workers;) {
        g_autoptr(GPtrArray) jobs = g_ptr_array_new();
        next = g_async_queue_timeout_pop(workers->to_write, ABSORB_EVERY_US);
        for (size_t bytes = 0; next && next != workers;) {
            g_ptr_array_add(jobs, next);
            bytes += ((Job *)next)->bytes;
            next = bytes < GROUP_BYTES ? g_async_queue_try_pop(workers->to_write) : NULL;
        }
        if (jobs->len)
            group_commit(workers, jobs);
        if (g_get_monotonic_time() - absorbed_us >= ABSORB_EVERY_US) {
            spool_absorb(workers);
            absorbed_us = g_get_monotonic_time();
        }
    }
    return NULL;
}

Workers *workers_start(Store *store, const Settings *settings, const Gate *gate, WorkersLog log)
{
    Workers *workers = g_new0(Workers, 1);
    workers->store = store;
    workers->settings = settings;
    workers->gate = gate;
    workers->spool = destination_store_spool(settings->store);
    workers->log = log;
    workers->to_write = g_async_queue_new();
    workers->finished = g_async_queue_new();
    workers->replies_wait = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    spool_absorb(workers);
    workers->readers = g_thread_pool_new(job_answer, workers, QUERY_THREADS, true, NULL);
    workers->doormen = g_thread_pool_new(job_answer, workers, LOGIN_THREADS, true, NULL);
    workers->writer = g_thread_new("writer", writer_run, workers);
    return workers;
}

void workers_stop(Workers *workers)
{
    if (!workers->writer)
        return;
    g_async_queue_push(workers->to_write, workers);
    g_thread_join(g_steal_pointer(&workers->writer));
    g_thread_pool_free(workers->readers, false, true);
    g_thread_pool_free(workers->doormen, false, true);
}

void workers_free(Workers *workers)
{
    if (!workers)
        return;
    workers_stop(workers);
    for (GBytes *peer, *reply; workers_take_reply(workers, &peer, &reply);) {
        g_bytes_unref(peer);
        g_bytes_unref(reply);
    }
    g_async_queue_unref(workers->to_write);
    g_async_queue_unref(workers->finished);
    descriptor_close(&workers->replies_wait);
    g_free(workers->spool);
    g_free(workers);
}

static bool job_admit(Workers *workers, Job *job, GBytes *packed, GError **error)
{
    const ProtobufCBinaryData bytes = message_bytes_view(packed);
    job->request =
        message_unpack(job->arena, &pb__request__descriptor, bytes.data, bytes.len, error);
    if (!job->request)
        return false;
    const bool logs_in = job->request->login && !job->request->n_records;
    if (!logs_in && !gate_check(workers->gate, job->connection, job->request, error)) {
        job_log(workers, job, "refused a request in the name", "it has no valid login");
        return false;
    }
    /* Logins are brief, and a large job's nodes all ask at once. */
    if (workers->waiting_bytes > MOST_WAITING_BYTES ||
        (!job->request->n_records && !logs_in &&
         g_thread_pool_unprocessed(workers->readers) >= MOST_WAITING_QUERIES))
        return error_set(error, ERROR_FAILED, "the daemon has too much to do; try again shortly");
    return true;
}

void workers_submit(Workers *workers, const Arrival *arrival)
{
    Job *job = g_new0(Job, 1);
    job->peer = g_bytes_ref(arrival->peer);
    job->arena = arena_new();
    job->connection = arena_text(job->arena, arrival->connection);
    job->address = arena_text(job->arena, arrival->address);
    job->bytes = g_bytes_get_size(arrival->request) + JOB_OVERHEAD_BYTES;
    atomic_fetch_add(&workers->waiting_bytes, job->bytes);
    g_autoptr(GError) failure = NULL;
    const Pb__Request unreadable = PB__REQUEST__INIT;
    if (!job_admit(workers, job, arrival->request, &failure))
        job_finish(workers, job,
                   answer_new(job->arena, job->request ? job->request : &unreadable, failure));
    else if (job->request->n_records)
        g_async_queue_push(workers->to_write, job);
    else
        g_thread_pool_push(job->request->login ? workers->doormen : workers->readers, job, NULL);
}

int workers_descriptor(const Workers *workers)
{
    return workers->replies_wait;
}

bool workers_take_reply(Workers *workers, GBytes **peer, GBytes **reply)
{
    eventfd_read(workers->replies_wait, &(eventfd_t){0});
    g_autofree Job *job = g_async_queue_try_pop(workers->finished);
    if (!job)
        return false;
    *peer = job->peer;
    *reply = job->reply;
    return true;
}
