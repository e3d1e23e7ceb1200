#include "agent/ingest/maqao_regions.h"

enum {
    MAX_REGIONS = 4096
};

typedef struct {
    Pb__SourceRegion span;
    guint64 lines;
} FileShare;

/* Reads "12", "12-15" or " 12-15" where a region may end. Returns what follows, or NULL. */
static const char *take_lines(const char *at, guint64 *first, guint64 *last)
{
    at += *at == ' ';
    if (!number_take_digits(&at, G_MAXUINT32, first))
        return NULL;
    *last = *first;
    if (*at == '-') {
        at++;
        if (!number_take_digits(&at, G_MAXUINT32, last))
            return NULL;
    }
    return strchr(", \t\n", *at) ? at : NULL;
}

static bool is_header(const char *file)
{
    static const char *const endings[] = {".h", ".hh", ".hpp", ".hxx", ".tcc", ".inl", ".inc"};
    const char *dot = strrchr(file, '.');
    for (size_t i = 0; dot && i < G_N_ELEMENTS(endings); i++)
        if (g_ascii_strcasecmp(dot, endings[i]) == 0)
            return true;
    return !dot;
}

static bool outweighs(const FileShare *share, const FileShare *other)
{
    const bool header = is_header(share->span.file);
    return header == is_header(other->span.file) ? share->lines > other->lines : !header;
}

static Pb__SourceRegion *choose_source(Arena *arena, const Pb__ImportedLoop *loop)
{
    g_autoptr(GHashTable) shares = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    const FileShare *best = NULL;
    for (size_t i = 0; i < loop->n_regions; i++) {
        const Pb__SourceRegion *region = loop->regions[i];
        FileShare *share = g_hash_table_lookup(shares, region->file);
        if (!share) {
            share = g_memdup2(&(FileShare){*region}, sizeof *share);
            g_hash_table_insert(shares, region->file, share);
        }
        share->span.line_first = MIN(share->span.line_first, region->line_first);
        share->span.line_last = MAX(share->span.line_last, region->line_last);
        share->lines += region->line_last - region->line_first + 1;
        if (!best || outweighs(share, best))
            best = share;
    }
    return best ? arena_copy(arena, &best->span, sizeof best->span) : NULL;
}

bool maqao_regions_read(Import *import, Pb__ImportedLoop *loop, const char *text, GError **error)
{
    const char *file = text;
    for (const char *colon = strchr(text, ':'); colon; colon = strchr(colon + 1, ':')) {
        guint64 first, last;
        const char *end = take_lines(colon + 1, &first, &last);
        if (!end)
            continue;
        if (last < first)
            return import_fail(import, error, "the lines%.40s run backwards", colon);
        if (loop->n_regions == MAX_REGIONS)
            return import_fail(import, error, "more than %d source regions, the limit for a loop",
                               MAX_REGIONS);
        file += strspn(file, ", \t\n");
        Pb__SourceRegion *region = message_new(import->arena, &pb__source_region__descriptor);
        region->file = arena_printf(import->arena, "%.*s", (int)(colon - file), file);
        region->line_first = first ? first : last;
        region->line_last = last;
        if (*region->file && last > 0) /* line 0 is code that stands for no line */
            ARENA_APPEND(import->arena, loop, regions, region);
        file = end;
    }
    loop->source = choose_source(import->arena, loop);
    return true;
}
