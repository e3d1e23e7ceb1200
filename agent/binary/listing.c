#include "agent/binary/listing.h"

#include <fcntl.h>
#include <unistd.h>

#include "agent/binary/analyzer.h"
#include "model/loop_table.h"

enum {
    FUNCTIONS_PER_BATCH = 4096
};

typedef struct {
    Table *table;
    const char *path, *wanted;
    GBytes *key;
    bool found;
} Listing;

/* A name matches with or without its namespace, class or module. */
static bool is_wanted(const Listing *listing, const char *name)
{
    if (!listing->wanted || !name)
        return !listing->wanted;
    g_autofree char *qualified = g_strconcat("::", listing->wanted, NULL);
    return g_str_equal(name, listing->wanted) || g_str_has_suffix(name, qualified);
}

static void add_function(Listing *listing, Arena *arena, const Pb__Function *function)
{
    const bool whole = is_wanted(listing, function->name) || is_wanted(listing, function->symbol);
    listing->found |= whole;
    for (size_t i = 0; i < function->n_loops; i++) {
        if (!whole && !is_wanted(listing, function->loops[i]->function))
            continue;
        listing->found = true;
        loop_table_fill_row(table_add_row(listing->table),
                            loop_row_from_analysis(arena, message_bytes_view(listing->key),
                                                   listing->path, function, i, NULL));
    }
}

static void add_batch(Listing *listing, Analyzer *analyzer, size_t first, size_t end)
{
    const Extents *extents = analyzer_extents(analyzer);
    g_autoptr(Arena) arena = arena_new();
    uint64_t *entries = ARENA_NEW(arena, uint64_t, end - first);
    for (size_t i = first; i < end; i++)
        entries[i - first] = extents_get(extents, i)->first;
    const Pb__AnalysisReply *reply = analyzer_answer(analyzer, arena, entries, end - first);
    for (size_t i = 0; i < reply->n_functions; i++) {
        const uint64_t entry = reply->functions[i]->entry;
        /* A cold part brings its function along, which another batch lists. */
        if (entry >= entries[0] && entry <= entries[end - first - 1])
            add_function(listing, arena, reply->functions[i]);
    }
    if (!reply->module->has_lines)
        table_add_note(listing->table,
                       "%s has no line table: build it with -g to see each loop's source",
                       listing->path);
}

static Table *list_file(int descriptor, const char *path, const char *function, GError **error)
{
    g_autoptr(Image) image = image_open(descriptor, path, error);
    g_autoptr(Analyzer) analyzer = image ? analyzer_new(image, NULL, error) : NULL;
    if (!analyzer)
        return NULL;
    g_autoptr(Table) table = loop_table_new();
    g_autoptr(GBytes) key = image_key(image);
    Listing listing = {table, path, function, key};
    const size_t count = extents_count(analyzer_extents(analyzer));
    for (size_t first = 0; first < count; first += FUNCTIONS_PER_BATCH)
        add_batch(&listing, analyzer, first, MIN(count, first + FUNCTIONS_PER_BATCH));
    if (function && !listing.found) {
        g_set_error(error, PERFCTL_ERROR, ERROR_NOT_FOUND,
                    "%s has no function '%s': leave --function out to list them all", path,
                    function);
        return NULL;
    }
    if (table_row_count(table) == 0)
        table_add_note(table, "%s has no loops", function ? function : path);
    return g_steal_pointer(&table);
}

Table *listing_build(const char *path, const char *function, GError **error)
{
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) {
        error_describe_errno(error, "cannot open %s", path);
        return NULL;
    }
    Table *table = list_file(descriptor, path, function, error);
    close(descriptor);
    return table;
}
