#include "agent/delivery/submit.h"

#include "common/program.h"
#include "common/table/table.h"

enum {
    BATCH_TIMEOUT_MS = 30000,
    ASK_AGAIN_US = 200000,
};

bool submit_spool(const Destination *destination, const GPtrArray *records, GError **error)
{
    g_autoptr(SpoolWriter) writer = spool_writer_new(destination->spool);
    if (spool_writer_rewrite(writer, records, error) && spool_writer_sync(writer, error))
        return true;
    spool_writer_discard(writer);
    return false;
}

/* Agents never open a store, so they ask perfctl, which absorbs the spool before it answers. */
static json_t *ask_perfctl(const Destination *destination, const char *const *words, GError **error)
{
    g_autofree char *perfctl = program_installed_path("bin/perfctl");
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, perfctl);
    g_strv_builder_addv(builder, (const char **)words);
    g_strv_builder_add_many(
        builder, "--format=json", destination->store ? "--store" : "--connection",
        destination->store ? destination->store : destination->connection, NULL);
    g_auto(GStrv) command = g_strv_builder_end(builder);
    g_autofree char *out = NULL;
    g_autofree char *complaint = NULL;
    if (!g_spawn_sync(NULL, command, NULL, G_SPAWN_DEFAULT, NULL, NULL, &out, &complaint, NULL,
                      error))
        return NULL;
    json_t *result = json_loads(out, 0, NULL);
    if (!result) {
        const char *after_name = strstr(g_strchomp(complaint), ": ");
        g_set_error_literal(error, PERFCTL_ERROR,
                            destination->store ? ERROR_FAILED : ERROR_UNREACHABLE,
                            after_name ? after_name + 2 : "perfctl gave no answer");
    }
    return result;
}

static bool run_look_up(const Destination *destination, const RunKey *key, gint64 *id,
                        bool *complete, GError **error)
{
    g_autofree char *text = run_key_text(key);
    g_autoptr(json_t) result =
        ask_perfctl(destination, (const char *[]){"query", "runs", "--key", text, NULL}, error);
    const json_t *row = json_array_get(json_object_get(result, "rows"), 0);
    *id = json_integer_value(json_object_get(row, "id"));
    *complete = g_strcmp0(json_string_value(json_object_get(row, "state")), "complete") == 0;
    return result != NULL;
}

bool submit_find_run(const Destination *destination, const RunKey *key, gint64 *id, GError **error)
{
    return run_look_up(destination, key, id, &(bool){false}, error);
}

bool submit_await_run(const Destination *destination, const RunKey *key, gint64 deadline_us,
                      gint64 *id, GError **error)
{
    for (bool complete; run_look_up(destination, key, id, &complete, error); g_usleep(ASK_AGAIN_US))
        if (complete || g_get_monotonic_time() >= deadline_us)
            return true;
    return false;
}

static bool link_sink(const SpoolContents *contents, GPtrArray *refusals, void *link,
                      GError **error)
{
    return link_deliver(link, contents->records, refusals, BATCH_TIMEOUT_MS, error);
}

bool submit_flush_to(Link *link, const char *spool, GPtrArray *problems, size_t *delivered,
                     GError **error)
{
    SpoolDrain drain = {.sink = link_sink, .data = link, .problems = problems};
    const bool drained = spool_drain(spool, &drain, error);
    *delivered = drain.records;
    return drained;
}

bool submit_flush(const Destination *destination, GPtrArray *problems, size_t *delivered,
                  GError **error)
{
    if (destination->connection) {
        g_autoptr(Link) link = link_new(destination->connection);
        return submit_flush_to(link, destination->spool, problems, delivered, error);
    }
    g_autoptr(json_t) result =
        ask_perfctl(destination, (const char *[]){"store", "absorb", NULL}, error);
    const json_t *row = json_array_get(json_object_get(result, "rows"), 0);
    const json_t *notes = json_object_get(result, "notes");
    *delivered = json_integer_value(json_object_get(row, "records"));
    for (size_t i = 0; i < json_array_size(notes); i++)
        g_ptr_array_add(problems, g_strdup(json_string_value(json_array_get(notes, i))));
    return result != NULL;
}
