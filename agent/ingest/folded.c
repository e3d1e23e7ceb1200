/* folded.c: folded stacks, as flame graphs take them: "main;solve;dot 12" on each line. */
#include "agent/ingest/format.h"
#include "agent/ingest/stack_set.h"
#include "common/text.h"

/* The number that ends the first `length` bytes of `line` after a gap, or NULL. */
static const char *find_count(const char *line, size_t length)
{
    while (length && g_ascii_isspace(line[length - 1]))
        length--;
    size_t start = length;
    while (start && (g_ascii_isdigit(line[start - 1]) || line[start - 1] == '.'))
        start--;
    const bool found = start > 1 && start < length && g_ascii_isspace(line[start - 1]);
    return found && g_ascii_isdigit(line[start]) ? line + start : NULL;
}

/* A shell's "cd x; sleep 5" has a space after its semicolon, and a table has empty cells. */
static bool marks(const char *line)
{
    return *line != '#' && strchr(line, ';') != strrchr(line, ';') && !strstr(line, "; ") &&
           !strstr(line, ";;") && find_count(line, strlen(line));
}

/* Stacks of one or two frames look like other text, so every line must then be one. */
static bool resembles(Span head)
{
    size_t stacks = 0;
    for (const char *line = head.data; line < head.data + head.size;) {
        const size_t length = strcspn(line, "\r\n");
        const char *count = find_count(line, length);
        const bool is_word =
            count == line + strcspn(line, " \t\r\n") + 1 && !g_ascii_isdigit(*line);
        if (count && (is_word || memchr(line, ';', length)))
            stacks++;
        else if (*line != '#' && strspn(line, " \t") < length)
            return false;
        line += length + 1;
    }
    return stacks > 0;
}

typedef struct {
    Import *import;
    StackSet *set;
    guint64 stacks, total, with_two_counts;
} Folding;

static bool parse_count(Import *import, const char *text, guint64 *count, GError **error)
{
    const char *rest = text;
    if (number_take_digits(&rest, G_MAXINT64, count) &&
        (!*rest || (*rest == '.' && !rest[1 + strspn(rest + 1, "0")])))
        return true;
    return import_fail(import, error, "the count %.40s is not a whole number below 2^63", text);
}

static bool read_stack(Folding *folding, char *line, char *count_text, GError **error)
{
    guint64 count;
    if (!parse_count(folding->import, count_text, &count, error))
        return false;
    count_text[-1] = '\0';
    g_strstrip(line);
    folding->stacks++;
    folding->with_two_counts += find_count(line, strlen(line)) != NULL;
    for (char *end = line + strlen(line); end > line;) {
        char *gap = memrchr(line, ';', end - line);
        const Pb__Frame frame = {.function = gap ? gap + 1 : line};
        if (*frame.function && !stack_set_push_frame(folding->set, &frame, error))
            return false;
        end = gap ? gap : line;
        *end = '\0';
    }
    folding->total += count;
    return stack_set_commit(folding->set, count, error);
}

static bool read_stacks(Import *import, GError **error)
{
    ImportRun *run = import_add_run(import, NULL, error);
    if (!run)
        return false;
    g_autoptr(StackSet) set = stack_set_new(import, run, "samples");
    Folding folding = {import, set};
    for (char *line; (line = source_line(import->source));) {
        if (!*g_strchomp(line))
            continue;
        char *count = (char *)find_count(line, strlen(line));
        if (g_str_has_prefix(line, "# ") || (!count && !strchr(line, ';')))
            import_skip_line(import);
        else if (!count)
            return import_fail(import, error, "the stack does not end in a space and a count");
        else if (!read_stack(&folding, line, count, error))
            return false;
    }
    /* A name may end in a number, as "worker 3" does, but not every leaf's. */
    if (folding.stacks && folding.with_two_counts == folding.stacks)
        return error_set(error, ERROR_INVALID,
                         "each stack has two counts, as in a differential flame graph; ingest the "
                         "two profiles that it was made from");
    if (!stack_set_finish(set, 0))
        return error_set(error, ERROR_INVALID, "it holds no samples");
    run->summary =
        arena_printf(import->arena, "%" G_GUINT64_FORMAT " stack%s, counting %" G_GUINT64_FORMAT,
                     folding.stacks, text_plural(folding.stacks), folding.total);
    return true;
}

const Format folded_format = {"folded",
                              "folded stacks, as flame graphs take them",
                              FORMAT_MAX_STREAM_BYTES,
                              .marks = marks,
                              .resembles = resembles,
                              .read = read_stacks};
