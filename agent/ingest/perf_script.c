/* perf_script.c: the text of `perf script`, with or without call chains. Counts of different
 * events do not add up, so each event is a run. */
#include "agent/ingest/format.h"
#include "agent/ingest/perf_line.h"
#include "agent/ingest/stack_set.h"

typedef struct {
    ImportRun *run;
    StackSet *stacks;
    GHashTable *threads;
    guint64 samples;
    bool has_period;
} Event;

typedef struct {
    Import *import;
    GHashTable *events; /* by name */
    bool has_headings;  /* with a time or an event; else each chain of frames is one sample */
    /* The sample being read. */
    Event *event;
    guint64 weight;
    GString *own_frame; /* from its first line; a call chain takes its place */
    bool has_chain;
} Script;

/* A frame of a call chain starts with a tab and an address, in a field of 16 characters. */
static bool is_chain_frame(const char *line)
{
    if (*line++ != '\t')
        return false;
    const size_t padding = strspn(line, " ");
    return padding < 16 && padding + strspn(line + padding, "0123456789abcdef") == 16;
}

/* A sample with a time and an event, or a frame in a chain or with a module. */
static bool marks(const char *line)
{
    if (is_chain_frame(line))
        return true;
    const bool has_module = (strstr(line, " (/") || strstr(line, " ([")) && g_ascii_isspace(*line);
    if (!has_module && !strchr(line, ':'))
        return false;
    g_autofree char *copy = g_strdup(line);
    PerfSample sample;
    if (perf_line_parse_sample(copy, &sample))
        return sample.has_time && sample.has_tid && (sample.event || has_module);
    Pb__Frame frame;
    return has_module && perf_line_parse_frame(copy, &frame) && frame.module;
}

static void event_free(void *data)
{
    Event *event = data;
    stack_set_free(event->stacks);
    g_hash_table_unref(event->threads);
    g_free(event);
}

static const char *weight_unit(const PerfSample *sample)
{
    if (!sample->has_period)
        return "samples";
    if (!sample->event)
        return "events";
    const bool is_clock = g_str_has_prefix(sample->event, "cpu-clock") ||
                          g_str_has_prefix(sample->event, "task-clock");
    return is_clock ? "nanoseconds" : sample->event;
}

static Event *find_event(Script *script, const PerfSample *sample, GError **error)
{
    Import *import = script->import;
    const char *name = sample->event ? sample->event : "samples";
    Event *event = g_hash_table_lookup(script->events, name);
    if (event)
        return event;
    ImportRun *run = import_add_run(import, name, error);
    if (!run)
        return NULL;
    if (sample->event)
        ARENA_APPEND(import->arena, run->info, labels, import_label(import, "event", name));
    event = g_new(Event, 1);
    *event = (Event){run, stack_set_new(import, run, weight_unit(sample)),
                     g_hash_table_new(NULL, NULL), .has_period = sample->has_period};
    g_hash_table_insert(script->events, (char *)run->part, event);
    return event;
}

static bool end_sample(Script *script, GError **error)
{
    Event *event = g_steal_pointer(&script->event);
    if (!event)
        return true;
    Pb__Frame frame;
    if (!script->has_chain && perf_line_parse_frame(script->own_frame->str, &frame) &&
        !stack_set_push_frame(event->stacks, &frame, error))
        return false;
    event->samples++;
    return stack_set_commit(event->stacks, script->weight, error);
}

static bool begin_sample(Script *script, const PerfSample *sample, GError **error)
{
    if (!end_sample(script, error))
        return false;
    Event *event = script->event = find_event(script, sample, error);
    if (!event)
        return false;
    if (event->has_period != sample->has_period)
        return import_fail(script->import, error,
                           "some samples of %.80s have a period and some have none, so they cannot "
                           "be weighed together",
                           event->run->part);
    if (sample->has_tid)
        g_hash_table_add(event->threads, GUINT_TO_POINTER(sample->tid));
    script->weight = sample->has_period ? sample->period : 1;
    script->has_chain = false;
    g_string_assign(script->own_frame, sample->rest);
    return true;
}

static bool read_line(Script *script, char *line, GError **error)
{
    PerfSample sample;
    Pb__Frame frame;
    const char *text = line + strspn(line, " \t");
    if (!*text || *line == '#')
        return script->has_headings || end_sample(script, error);
    if (*line != '\t' && strstr(line, "PERF_RECORD_")) {
        import_skip_line(script->import);
        return end_sample(script, error);
    }
    if (*line != '\t' && perf_line_parse_sample(line, &sample)) {
        script->has_headings = true;
        return begin_sample(script, &sample, error);
    }
    if (!script->event && !script->has_headings && is_chain_frame(line) &&
        !begin_sample(script, &(PerfSample){.rest = ""}, error))
        return false;
    if (text == line || !perf_line_parse_frame(line, &frame)) {
        /* Frames that follow other text belong to no sample that we know. */
        import_skip_line(script->import);
        return text != line || end_sample(script, error);
    }
    if (!script->event)
        return import_fail(script->import, error,
                           "a frame follows no sample; run 'perf script' with its default fields");
    script->has_chain = true;
    return stack_set_push_frame(script->event->stacks, &frame, error);
}

static bool finish_events(Script *script, GError **error)
{
    Import *import = script->import;
    if (import->n_runs == 0)
        return error_set(error, ERROR_INVALID, "it holds no samples of 'perf script'");
    for (size_t i = 0; i < import->n_runs; i++) {
        ImportRun *run = import->runs[i];
        Event *event = g_hash_table_lookup(script->events, run->part);
        if (!stack_set_finish(event->stacks, event->samples))
            return error_set(error, ERROR_INVALID, "every sample of %.80s has period 0", run->part);
        if (g_hash_table_size(event->threads))
            MESSAGE_SET(run->info, threads, g_hash_table_size(event->threads));
    }
    return true;
}

static bool read_script(Import *import, GError **error)
{
    g_autoptr(GHashTable) events = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, event_free);
    g_autoptr(GString) own_frame = g_string_new(NULL);
    Script script = {import, events, .own_frame = own_frame};
    for (char *line; (line = source_line(import->source));)
        if (!read_line(&script, line, error))
            return false;
    return end_sample(&script, error) && finish_events(&script, error);
}

const Format perf_script_format = {"perf-script", "the text of 'perf script'; a run for each event",
                                   FORMAT_MAX_STREAM_BYTES, .marks = marks, .read = read_script};
