#include "common/text.h"

#include <stdbool.h>

static bool changes_direction(gunichar c)
{
    return (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

char *text_printable(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *out = g_string_sized_new(strlen(valid));
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        const gunichar c = g_utf8_get_char(at);
        if (g_unichar_iscntrl(c))
            g_string_append_printf(out, "\\x%02x", c);
        else if (changes_direction(c))
            g_string_append_printf(out, "\\u%04x", c);
        else
            g_string_append_unichar(out, c);
    }
    return g_string_free(out, false);
}

static size_t character_width(const char *at)
{
    const gunichar c = g_utf8_get_char(at);
    if (c < 0x80)
        return 1;
    if (g_unichar_iszerowidth(c))
        return 0;
    return g_unichar_iswide(c) ? 2 : 1;
}

size_t text_width(const char *text)
{
    size_t width = 0;
    for (const char *at = text; *at; at = g_utf8_next_char(at))
        width += character_width(at);
    return width;
}

char *text_shorten(const char *text, size_t width)
{
    size_t rest = text_width(text);
    if (rest <= width || width == 0)
        return g_strdup(text);
    const char *head_end = text;
    size_t head = 0;
    while (head + character_width(head_end) <= width / 2 - (width % 2 == 0)) {
        head += character_width(head_end);
        head_end = g_utf8_next_char(head_end);
    }
    const char *tail = head_end;
    for (rest -= head; head + 1 + rest > width; tail = g_utf8_next_char(tail))
        rest -= character_width(tail);
    return g_strdup_printf("%.*s…%s", (int)(head_end - text), text, tail);
}

const char *text_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *text_plural(guint64 count)
{
    return count == 1 ? "" : "s";
}
