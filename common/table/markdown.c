/* markdown.c: a table as GitHub-flavoured Markdown. */
#include "common/table/document.h"

#include "common/text.h"

static void append_escaped(GString *out, const char *text)
{
    g_autofree char *printable = text_printable(text);
    for (const char *at = printable; *at; at++) {
        const bool inside_word =
            at > printable && g_ascii_isalnum(at[-1]) && g_ascii_isalnum(at[1]);
        if (strchr("\\`*[]<>|&~$", *at) || (*at == '_' && !inside_word) ||
            (*at == '#' && at == printable))
            g_string_append_c(out, '\\');
        g_string_append_c(out, *at);
    }
}

/* Appends one row, or the heading if `row` is NULL. */
static void line_render(const GPtrArray *columns, const Row *row, GString *out)
{
    for (size_t i = 0; i < columns->len; i++) {
        g_autofree char *cell =
            row ? column_cell(columns->pdata[i], row) : column_heading(columns->pdata[i]);
        g_string_append(out, "| ");
        append_escaped(out, cell);
        g_string_append_c(out, ' ');
    }
    g_string_append(out, "|\n");
}

static void grid_render(const json_t *document, GString *out)
{
    const json_t *columns = json_object_get(document, "columns");
    const json_t *rows = json_object_get(document, "rows");
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(columns); i++)
        if (column_is_shown(json_array_get(columns, i), rows))
            g_ptr_array_add(shown, json_array_get(columns, i));
    line_render(shown, NULL, out);
    for (size_t i = 0; i < shown->len; i++)
        g_string_append(out, column_is_numeric(shown->pdata[i]) ? "|---:" : "|---");
    g_string_append(out, "|\n");
    for (size_t i = 0; i < json_array_size(rows); i++)
        line_render(shown, json_array_get(rows, i), out);
}

/* Indented, because no content can end an indented block as it could a fence. */
static void figure_render(const char *figure, GString *out)
{
    g_auto(GStrv) lines = g_strsplit(figure, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_autofree char *printable = text_printable(*line);
        g_string_append_printf(out, "%s%s\n", *printable ? "    " : "", printable);
    }
    g_string_append_c(out, '\n');
}

void markdown_render(const json_t *document, GString *out)
{
    const json_t *findings = json_object_get(document, "findings");
    const json_t *figures = json_object_get(document, "figures");
    const json_t *sections = json_object_get(document, "sections");
    for (size_t i = 0; i < json_array_size(findings); i++) {
        append_escaped(out, json_string_value(json_array_get(findings, i)));
        g_string_append(out, "\n\n");
    }
    for (size_t i = 0; i < json_array_size(figures); i++)
        figure_render(json_string_value(json_array_get(figures, i)), out);
    if (json_array_size(json_object_get(document, "rows")))
        grid_render(document, out);
    for (size_t i = 0; i < json_array_size(sections); i++) {
        g_string_append(out, "\n### ");
        append_escaped(out, document_text(json_array_get(sections, i), "title"));
        g_string_append(out, "\n\n");
        markdown_render(json_array_get(sections, i), out);
    }
}
