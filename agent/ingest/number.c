#include "agent/ingest/number.h"

#include <math.h>

enum {
    MAX_LENGTH = 63
};

static bool says_unknown(const char *text)
{
    static const char *const words[] = {"",     "-",   "na",   "n/a",      "#n/a", "nan",
                                        "-nan", "inf", "-inf", "infinity", "null"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (g_ascii_strcasecmp(text, words[i]) == 0)
            return true;
    return false;
}

/* Whether the digits before `end` are grouped in threes by `mark`. */
static bool is_grouped(const char *text, const char *end, char mark)
{
    const size_t lead = strspn(text, "0123456789");
    if (lead < 1 || lead > 3 || *text == '0')
        return false;
    for (text += lead; text < end; text += 4)
        if (*text != mark || strspn(text + 1, "0123456789") != 3)
            return false;
    return text == end;
}

/* Rewrites unsigned `text` with a decimal point and no grouping. */
static NumberForm normalise_marks(char *text)
{
    char *first = strpbrk(text, ".,"), *last = first;
    if (!first)
        return NUMBER_PLAIN;
    for (char *next; (next = strpbrk(last + 1, ".,"));)
        last = next;
    const char *end = text + strlen(text), mark = *first;
    if (first == last) {
        const bool unsure = is_grouped(text, end, mark);
        *first = '.';
        if (mark == '.')
            return unsure ? NUMBER_POINT_UNSURE : NUMBER_POINT;
        return unsure ? NUMBER_COMMA_UNSURE : NUMBER_COMMA;
    }
    if (!is_grouped(text, *last == mark ? end : last, mark))
        return NUMBER_INVALID;
    char *kept = text;
    for (const char *at = text; *at; at++)
        if (*at != mark)
            *kept++ = at == last ? '.' : *at;
    *kept = '\0';
    return mark == ',' ? NUMBER_POINT : NUMBER_COMMA;
}

NumberForm number_parse(const char *text, const char *unit, double *value)
{
    *value = NAN;
    char copy[MAX_LENGTH + 1];
    if (strnlen(text, sizeof copy) > MAX_LENGTH)
        return NUMBER_INVALID;
    g_strlcpy(copy, text, sizeof copy);
    if (unit && g_str_has_suffix(copy, unit))
        copy[strlen(copy) - strlen(unit)] = '\0';
    if (says_unknown(g_strstrip(copy)))
        return NUMBER_UNKNOWN;
    if (copy[strspn(copy, "0123456789+-.,eE")])
        return NUMBER_INVALID;
    const NumberForm form = normalise_marks(copy + (*copy == '-' || *copy == '+'));
    char *end;
    const double parsed = g_ascii_strtod(copy, &end);
    if (form == NUMBER_INVALID || *end || !isfinite(parsed))
        return NUMBER_INVALID;
    *value = parsed;
    return form;
}

bool number_is_written(const char *text)
{
    return *text && number_parse(text, NULL, &(double){0}) != NUMBER_INVALID;
}

bool number_take_digits(const char **text, guint64 most, guint64 *value)
{
    const char *at = *text;
    guint64 sum = 0;
    for (; g_ascii_isdigit(*at); at++)
        if (!g_uint64_checked_mul(&sum, sum, 10) || !g_uint64_checked_add(&sum, sum, *at - '0'))
            return false;
    if (at == *text || sum > most)
        return false;
    *text = at;
    *value = sum;
    return true;
}
