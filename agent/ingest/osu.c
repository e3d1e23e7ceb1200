/* osu.c: the OSU micro-benchmarks: a title, lines of settings, a header, and a row for each size.
 */
#include <math.h>

#include "agent/ingest/benchmark_log.h"
#include "agent/ingest/cells.h"

enum {
    MAX_COLUMNS = 64,
    MAX_SETTINGS = 16,
};

typedef struct {
    const char *name;
    Pb__Label **settings;
    size_t n_settings;
    const char **columns; /* their keys; none while no table is open */
    size_t n_columns;
    bool has_commas; /* between the cells, as a spreadsheet saves them */
} OsuState;

/* "# OSU MPI Bandwidth Test v7.4" */
static const char *find_title(const char *line)
{
    const char *title = strstr(line, "OSU ");
    return title && title - line < 40 && (strstr(title, " Test") || strstr(title, " Benchmark")) &&
                   (memchr(line, '#', title - line) || title == line)
               ? title
               : NULL;
}

static bool is_header(const char *line)
{
    const bool has_unit = strcasestr(line, "(us)") || strcasestr(line, "MB/s");
    return has_unit && *line == '#' &&
           (cells_after_name(line, "size") || cells_after_name(line, "avglatency") ||
            cells_after_name(line, "overall"));
}

static bool marks(const char *line)
{
    return find_title(line) || is_header(line);
}

static void read_title(OsuState *state, Arena *arena, const char *title)
{
    const char *end = strstr(title, " Test") ? strstr(title, " Test") : strstr(title, " Benchmark");
    *state = (OsuState){arena_printf(arena, "%.*s", (int)MIN(end - title, 200), title)};
}

static void add_setting(OsuState *state, Import *import, char *text)
{
    char *colon = strchr(text, ':');
    if (!colon)
        return;
    *colon = '\0';
    g_autofree char *value = g_strndup(colon + 1, MIN(strcspn(colon + 1, "]."), 80));
    Pb__Label *setting =
        import_label(import, benchmark_log_key(import->arena, text), g_strstrip(value));
    size_t index = 0;
    while (index < state->n_settings && !g_str_equal(state->settings[index]->key, setting->key))
        index++;
    if (index < state->n_settings)
        state->settings[index] = setting;
    else if (index < MAX_SETTINGS)
        ARENA_APPEND(import->arena, state, settings, setting);
}

/* "# Datatype: MPI_CHAR." or "# [ pairs: 8 ] [ window size: 64 ]" */
static void read_settings(OsuState *state, Import *import, const char *line)
{
    g_auto(GStrv) pieces = g_strsplit(line, "[", MAX_SETTINGS);
    for (char **piece = pieces; *piece; piece++)
        add_setting(state, import, *piece);
}

/* Titles hold spaces too, so each is known by its last word. */
static bool ends_title(const char *word)
{
    return g_str_has_suffix(word, ")") || g_str_has_suffix(word, "/s") ||
           cells_is_name(word, "size") || cells_is_name(word, "iterations") ||
           cells_is_name(word, "validation");
}

static void read_header(OsuState *state, Arena *arena, const char *line)
{
    g_autoptr(GPtrArray) words = cells_split_words(line + 1, true);
    g_autoptr(GString) title = g_string_new(NULL);
    state->has_commas = strchr(line, ',');
    state->n_columns = 0;
    for (size_t i = 0; i < words->len && state->n_columns < MAX_COLUMNS; i++) {
        g_string_append_printf(title, " %s", cells_at(words, i));
        const bool unit_follows = *cells_at(words, i + 1) == '(';
        if (i + 1 == words->len || (ends_title(cells_at(words, i)) && !unit_follows)) {
            ARENA_APPEND(arena, state, columns, benchmark_log_key(arena, title->str));
            g_string_truncate(title, 0);
        }
    }
}

static bool is_main_time(const char *key)
{
    return g_str_equal(key, "latency_us") || g_str_equal(key, "avg_latency_us") ||
           g_str_equal(key, "overall_us");
}

static bool read_cell(BenchmarkLog *log, Pb__BenchmarkResult *result, const char *key,
                      const char *cell, GError **error)
{
    double value;
    if (g_str_equal(key, "validation")) {
        if (!cells_is_name(cell, "pass"))
            result->failure = arena_text(log->import->arena, "failed validation");
        return true;
    }
    if (!import_measurement(log->import, cell, key, NULL, &value, error))
        return false;
    if (g_str_has_prefix(key, "size")) {
        g_autofree char *size = g_strdup_printf("%.15g", value);
        benchmark_log_set_param(log, result, "size", size);
    } else if (is_main_time(key)) {
        BENCHMARK_SET(result, time_s, value / 1e6);
    } else if (g_str_has_suffix(key, "mb_per_s") && !strstr(key, "tail") &&
               !result->has_gbytes_per_s) {
        BENCHMARK_SET(result, gbytes_per_s, value / 1e3);
    } else {
        benchmark_log_add_figure(log, result, key, value);
    }
    return true;
}

static bool read_row(OsuState *state, BenchmarkLog *log, const GPtrArray *words, GError **error)
{
    if (words->len != state->n_columns)
        return import_fail(log->import, error, "the row has %u figures, but its header has %zu",
                           words->len, state->n_columns);
    Pb__BenchmarkResult *result =
        benchmark_log_add(log, &osu_format, state->name ? state->name : "OSU", error);
    if (!result)
        return false;
    for (size_t i = 0; i < words->len; i++)
        if (!read_cell(log, result, state->columns[i], cells_at(words, i), error))
            return false;
    for (size_t i = 0; i < state->n_settings; i++)
        benchmark_log_set_param(log, result, state->settings[i]->key, state->settings[i]->value);
    if (!g_str_has_prefix(state->columns[0], "size"))
        state->n_columns = 0; /* a barrier has one row */
    return true;
}

/* A row starts with a number, and has either its header's length or a second number. */
static bool is_row(const OsuState *state, const GPtrArray *words)
{
    if (!number_is_written(cells_at(words, 0)))
        return false;
    if (words->len == 1)
        return state->n_columns == 1;
    const char *second = cells_at(words, 1);
    return number_is_written(second) ||
           (words->len == state->n_columns && g_ascii_isdigit(*second));
}

static LineUse take(void *data, BenchmarkLog *log, const char *line, GError **error)
{
    OsuState *state = data;
    if (find_title(line)) {
        read_title(state, log->import->arena, find_title(line));
    } else if (is_header(line)) {
        read_header(state, log->import->arena, line);
    } else if (*line == '#' &&
               (cells_after_name(line, "datatype") || cells_after_name(line, "pairs"))) {
        read_settings(state, log->import, line);
    } else if (state->n_columns && g_ascii_isdigit(line[strspn(line, "\t")])) {
        g_autoptr(GPtrArray) words = cells_split_words(line, state->has_commas);
        if (!is_row(state, words))
            return LINE_IGNORED;
        return read_row(state, log, words, error) ? LINE_USED : LINE_REFUSED;
    } else {
        return LINE_IGNORED;
    }
    return LINE_USED;
}

static const LogDialect dialect = {sizeof(OsuState), take};

const Format osu_format = {"osu",
                           "the output of the OSU micro-benchmarks",
                           FORMAT_MAX_TEXT_BYTES,
                           .holds_benchmarks = true,
                           .marks = marks,
                           .dialect = &dialect};
