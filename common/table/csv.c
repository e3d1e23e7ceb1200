/* csv.c: a table's rows as CSV, headed by the column keys. An unknown value is an empty cell. */
#include "common/table/document.h"

#include <csv.h>

#include "common/text.h"

static void append_text(GString *out, const char *text)
{
    g_autofree char *printable = text_printable(text);
    /* A spreadsheet would run these as formulas; an apostrophe keeps them text. */
    const bool formula = *printable && strchr("=+-@", printable[strspn(printable, " ")]);
    g_autofree char *field = g_strconcat(formula ? "'" : "", printable, NULL);
    if (!strpbrk(field, ",;\" ")) {
        g_string_append(out, field);
        return;
    }
    const size_t start = out->len, size = csv_write(NULL, 0, field, strlen(field));
    g_string_set_size(out, start + size);
    csv_write(out->str + start, size, field, strlen(field));
}

static void append_value(GString *out, const json_t *value)
{
    if (json_is_string(value)) {
        append_text(out, json_string_value(value));
        return;
    }
    g_autofree char *text =
        json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(REAL_DIGITS));
    if (json_is_number(value))
        g_string_append(out, text);
    else
        append_text(out, text);
}

void csv_render(const json_t *document, GString *out)
{
    const json_t *columns = json_object_get(document, "columns");
    const json_t *rows = json_object_get(document, "rows");
    const size_t count = json_array_size(columns);
    for (size_t i = 0; i < count; i++) {
        append_text(out, document_text(json_array_get(columns, i), "key"));
        g_string_append_c(out, i + 1 < count ? ',' : '\n');
    }
    for (size_t r = 0; r < json_array_size(rows); r++) {
        for (size_t i = 0; i < count; i++) {
            const json_t *value = column_value(json_array_get(columns, i), json_array_get(rows, r));
            if (value)
                append_value(out, value);
            g_string_append_c(out, i + 1 < count ? ',' : '\n');
        }
    }
}
