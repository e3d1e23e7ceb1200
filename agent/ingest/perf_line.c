#include "agent/ingest/perf_line.h"

#include "agent/ingest/number.h"
#include "common/text.h"

#define DIGITS "0123456789"
#define HEX_DIGITS "0123456789abcdef"

enum {
    MAX_HEAD_WORDS = 16
};

typedef struct {
    char *start;
    size_t length;
} Word;

static bool is_number(Word word)
{
    return word.length > 0 && strspn(word.start, DIGITS) == word.length;
}

static bool is_cpu(Word word)
{
    return word.length > 2 && word.start[0] == '[' && word.start[word.length - 1] == ']' &&
           strspn(word.start + 1, DIGITS "-") == word.length - 2;
}

static bool is_thread(Word word)
{
    return word.length > 0 && strspn(word.start, DIGITS "/-") == word.length;
}

static bool ends_in_colon(Word word)
{
    return word.length > 1 && word.start[word.length - 1] == ':';
}

static bool is_time(Word word)
{
    return ends_in_colon(word) && strspn(word.start, DIGITS ".") == word.length - 1 &&
           memchr(word.start, '.', word.length);
}

static size_t split_head(char *line, Word *words)
{
    size_t count = 0;
    for (line += strspn(line, " \t"); *line && count < MAX_HEAD_WORDS;
         line += strspn(line, " \t")) {
        words[count] = (Word){line, strcspn(line, " \t")};
        line += words[count++].length;
    }
    return count;
}

/* Reads the thread among the `count` words before the time or the period. */
static void read_thread(const Word *words, size_t count, PerfSample *sample)
{
    if (count && is_cpu(words[count - 1]))
        count--;
    if (count == 0 || !is_thread(words[count - 1]))
        return;
    const Word word = words[count - 1];
    const char *slash = memchr(word.start, '/', word.length), *tid = slash ? slash + 1 : word.start;
    guint64 value = 0;
    sample->has_tid = number_take_digits(&tid, G_MAXUINT32, &value);
    sample->tid = value;
}

/* Where the period or the event would stand in a line without a time, or 0 if it is no sample's.
 * A lone number before the event is the thread. */
static size_t find_untimed_tail(const Word *words, size_t count)
{
    for (size_t i = 2; i < count; i++) {
        const Word before = words[i - 1];
        if (!ends_in_colon(words[i]) || !(is_thread(before) || is_cpu(before)))
            continue;
        const bool has_period =
            i > 2 && is_number(before) && (is_thread(words[i - 2]) || is_cpu(words[i - 2]));
        return has_period ? i - 1 : i;
    }
    return 0;
}

static void read_tail(const Word *words, size_t count, size_t at, PerfSample *sample)
{
    /* Without an event after it, a number could as well be the address of a frame. */
    const bool event_follows = at + 1 < count && ends_in_colon(words[at + 1]);
    if (at < count && is_number(words[at]) && (event_follows || at + 1 == count)) {
        const char *digits = words[at++].start;
        guint64 period = 0;
        sample->has_period = number_take_digits(&digits, G_MAXUINT64, &period);
        sample->period = period;
    }
    const bool has_event = at < count && ends_in_colon(words[at]);
    const Word last = words[has_event ? at : at - 1];
    sample->rest = last.start + last.length;
    if (has_event) {
        last.start[last.length - 1] = '\0';
        sample->event = last.start;
    }
}

bool perf_line_parse_sample(char *line, PerfSample *sample)
{
    Word words[MAX_HEAD_WORDS];
    const size_t count = split_head(line, words);
    size_t time = 0;
    while (time < count && !is_time(words[time]))
        time++;
    *sample = (PerfSample){.has_time = time < count};
    const size_t tail = sample->has_time ? time + 1 : find_untimed_tail(words, count);
    if (tail == 0)
        return false;
    read_thread(words, sample->has_time ? time : tail, sample);
    read_tail(words, count, tail, sample);
    return true;
}

/* Cuts " (MODULE)" off `text`. A module may hold brackets of its own, as "a.out (deleted)" does. */
static char *cut_module(char *text)
{
    const size_t length = strlen(text);
    if (length == 0 || text[length - 1] != ')')
        return NULL;
    size_t depth = 0;
    for (size_t i = length; i-- > 0;) {
        depth += text[i] == ')';
        if (text[i] != '(' || --depth > 0)
            continue;
        if (i > 0 && text[i - 1] != ' ')
            return NULL;
        text[i] = text[length - 1] = '\0';
        return text + i + 1;
    }
    return NULL;
}

bool perf_line_parse_frame(char *line, Pb__Frame *frame)
{
    line += strspn(line, " \t");
    const size_t digits = strspn(line, HEX_DIGITS);
    if (digits == 0 || digits > 16 || (line[digits] && line[digits] != ' '))
        return false;
    char *symbol = g_strchomp(line + digits + strspn(line + digits, " "));
    const char *module = cut_module(symbol);
    char *offset = strrchr(g_strchomp(symbol), '+');
    if (offset && g_str_has_prefix(offset, "+0x") && !offset[3 + strspn(offset + 3, HEX_DIGITS)])
        *offset = '\0';
    *frame = (Pb__Frame){.function = *symbol ? symbol : "[unknown]"};
    if (module && !g_str_equal(module, "[unknown]") && !g_str_equal(module, "inlined"))
        frame->module = (char *)text_base_name(module);
    return true;
}
