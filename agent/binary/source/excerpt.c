#include "agent/binary/source/excerpt.h"

#include <fcntl.h>

#include "common/descriptor.h"

enum {
    MOST_FILE_BYTES = 8 * 1024 * 1024,
    MOST_LINES = 80,
    MOST_LINE_BYTES = 200,
    TAB_WIDTH = 4,
};

/* NULL for a file that may have been edited since the build: wrong text is worse than none. */
static GStrv lines_read(const char *path, const struct stat *binary)
{
    struct stat file;
    if (!g_path_is_absolute(path) || stat(path, &file) != 0 || !S_ISREG(file.st_mode) ||
        file.st_size > MOST_FILE_BYTES || file.st_mtime > binary->st_mtime)
        return NULL;
    g_auto(Descriptor) descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    g_autofree char *text = g_malloc0(file.st_size + 1);
    return descriptor >= 0 && read(descriptor, text, file.st_size) == file.st_size
               ? g_strsplit(text, "\n", -1)
               : NULL;
}

static char *line_tidy(Arena *arena, const char *line)
{
    g_autoptr(GString) spaced = g_string_new(NULL);
    for (; *line && spaced->len < MOST_LINE_BYTES; line++)
        if (*line == '\t')
            g_string_append_printf(spaced, "%*s", TAB_WIDTH - (int)(spaced->len % TAB_WIDTH), "");
        else
            g_string_append_c(spaced, *line);
    g_autofree char *valid = g_utf8_make_valid(g_strchomp(spaced->str), -1);
    return arena_text(arena, valid);
}

void excerpts_fill(Arena *arena, Pb__Function *function, const struct stat *binary)
{
    const char *path = NULL;
    g_auto(GStrv) lines = NULL;
    size_t count = 0;
    for (size_t i = 0; i < function->n_loops; i++) {
        Pb__Loop *loop = function->loops[i];
        const Pb__SourceRegion *source = loop->source;
        if (source && g_strcmp0(source->file, path) != 0) {
            g_strfreev(lines);
            lines = lines_read(path = source->file, binary);
            count = lines ? g_strv_length(lines) : 0;
        }
        if (!source || !lines || source->line_first == 0 || source->line_last > count)
            continue;
        for (size_t line = source->line_first;
             line <= source->line_last && loop->n_source_text < MOST_LINES; line++)
            ARENA_APPEND(arena, loop, source_text, line_tidy(arena, lines[line - 1]));
    }
}
