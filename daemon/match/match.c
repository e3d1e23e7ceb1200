#include "daemon/match/match.h"

#include "daemon/match/names.h"
#include "daemon/match/source.h"

typedef struct {
    SourceFile **files;
    size_t n_files;
} Files;

typedef struct {
    Arena *arena;
    size_t *leaders; /* a union-find forest over the input loops */
    GPtrArray *sets; /* owns the files' sets of functions */
    Files known;     /* what the builds so far have shown, in the first one's line numbers */
} Matching;

static size_t group_find(const Matching *matching, size_t group)
{
    while (matching->leaders[group] != group)
        group = matching->leaders[group] = matching->leaders[matching->leaders[group]];
    return group;
}

static void groups_join(const Matching *matching, size_t a, size_t b)
{
    matching->leaders[group_find(matching, b)] = group_find(matching, a);
}

static bool mostly_overlap(const SourceLoop *a, const SourceLoop *b)
{
    return 2 * source_overlap(a, b, 0) > MIN(a->last - a->first, b->last - b->first) + 1;
}

static int line_order(const void *left, const void *right)
{
    const SourceLoop *a = *(SourceLoop *const *)left, *b = *(SourceLoop *const *)right;
    return a->first != b->first ? a->first - b->first : b->height - a->height;
}

static void file_add(Matching *matching, SourceFile *file, SourceLoop *loop)
{
    ARENA_APPEND(matching->arena, file, loops, loop);
    if (loop->function)
        g_hash_table_add(file->functions, (char *)loop->function);
}

/* A vector body, its remainder and each inlined copy are one source loop. */
static void file_merge_copies(Matching *matching, SourceFile *file)
{
    qsort(file->loops, file->n_loops, sizeof *file->loops, line_order);
    size_t kept = 0;
    for (size_t j = 0; j < file->n_loops; j++) {
        SourceLoop *copy = file->loops[j], *same = NULL;
        for (size_t i = kept; i-- > 0 && !same;)
            if (file->loops[i]->height == copy->height && mostly_overlap(file->loops[i], copy))
                same = file->loops[i];
        if (same) {
            same->last = MAX(same->last, copy->last);
            groups_join(matching, same->group, copy->group);
        } else {
            file->loops[kept++] = copy;
        }
    }
    file->n_loops = kept;
}

static Files build_read(Matching *matching, const MatchLoop *loops, size_t count, size_t build)
{
    Arena *arena = matching->arena;
    Files files = {0};
    g_autoptr(GHashTable) by_path = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < count; i++) {
        if (loops[i].build != build)
            continue;
        g_autofree char *path = g_canonicalize_filename(loops[i].file, "/");
        SourceFile *file = g_hash_table_lookup(by_path, path);
        if (!file) {
            file = ARENA_NEW(arena, SourceFile, 1);
            *file = (SourceFile){arena_text(arena, path), name_of_file(arena, path),
                                 .functions = g_hash_table_new(g_str_hash, g_str_equal)};
            g_ptr_array_add(matching->sets, file->functions);
            g_hash_table_insert(by_path, (char *)file->path, file);
            ARENA_APPEND(arena, &files, files, file);
        }
        const SourceLoop loop = {name_of_function(arena, loops[i].function), loops[i].first,
                                 MAX(loops[i].first, loops[i].last), loops[i].height, i};
        file_add(matching, file, arena_copy(arena, &loop, sizeof loop));
    }
    for (size_t i = 0; i < files.n_files; i++)
        file_merge_copies(matching, files.files[i]);
    return files;
}

/* 0 for different files. Of several with one name, folders tell most, and then functions. */
static double files_affinity(const SourceFile *a, const SourceFile *b)
{
    if (!g_str_equal(a->name, b->name))
        return 0;
    double shared = 0;
    for (size_t i = 0; i < b->n_loops; i++)
        shared +=
            b->loops[i]->function && g_hash_table_contains(a->functions, b->loops[i]->function);
    const size_t folders = name_shared_folders(a->path, b->path);
    const bool strangers =
        shared == 0 && g_hash_table_size(a->functions) && g_hash_table_size(b->functions);
    return strangers && folders == 0 ? 0 : 1 + folders + shared / (b->n_loops + 1);
}

/* The one of `candidates` that suits `file` best; NULL if none does, or two do alike. */
static SourceFile *file_partner(const Files *candidates, const SourceFile *file)
{
    SourceFile *partner = NULL;
    double best = 0;
    for (size_t i = 0; i < candidates->n_files; i++) {
        const double affinity = files_affinity(candidates->files[i], file);
        if (affinity > 0 && affinity >= best)
            partner = affinity > best ? candidates->files[i] : NULL;
        best = MAX(best, affinity);
    }
    return partner;
}

/* The one loop of `file` that has the function and height of `like`; NULL unless there is just one.
 */
static SourceLoop *sole_loop(const SourceFile *file, const SourceLoop *like)
{
    SourceLoop *found = NULL;
    for (size_t i = 0; like->function && i < file->n_loops; i++) {
        if (file->loops[i]->height != like->height ||
            g_strcmp0(file->loops[i]->function, like->function) != 0)
            continue;
        if (found)
            return NULL;
        found = file->loops[i];
    }
    return found;
}

/* The loop of `others` that is most like `loop`, which is of `own`. */
static SourceLoop *loop_partner(const SourceFile *own, const SourceLoop *loop,
                                const SourceFile *others)
{
    SourceLoop *partner = NULL;
    double best = 0;
    for (size_t i = 0; i < others->n_loops; i++) {
        SourceLoop *other = others->loops[i];
        if (source_overlap(loop, other, 0) <= 0 || source_affinity(own, loop, others, other) == 0)
            continue;
        const double fit = source_likeness(loop, other, 0) + 0.7 * (loop->height == other->height) +
                           0.25 * (loop->first == other->first);
        if (fit > best) {
            best = fit;
            partner = other;
        }
    }
    /* Compilers may give one loop lines that have none in common. */
    return partner || sole_loop(own, loop) != loop ? partner : sole_loop(others, loop);
}

/* A loop joins its partner if the choice is mutual. If not, the partner holds the work of several:
 * they were fused, or one was unrolled into it. But a loop that merely lies within an outer one
 * that still has loops of its own is not part of that. Returns whether the choice was mutual. */
static bool loop_join(Matching *matching, const SourceFile *own, const SourceLoop *loop,
                      const SourceFile *others)
{
    const SourceLoop *partner = loop_partner(own, loop, others);
    if (!partner)
        return false;
    const bool mutual = loop_partner(others, partner, own) == loop;
    const bool comparable = partner->height <= loop->height;
    if (mutual || (comparable && mostly_overlap(loop, partner) &&
                   (partner->height == loop->height || partner->height == 0)))
        groups_join(matching, partner->group, loop->group);
    return mutual;
}

static void files_match(Matching *matching, SourceFile *known, SourceFile *file)
{
    source_align(known, file);
    g_autoptr(GPtrArray) news = g_ptr_array_new();
    for (size_t i = 0; i < known->n_loops; i++)
        loop_join(matching, known, known->loops[i], file);
    for (size_t i = 0; i < file->n_loops; i++)
        if (!loop_join(matching, file, file->loops[i], known))
            g_ptr_array_add(news, file->loops[i]);
    for (size_t i = 0; i < news->len; i++)
        file_add(matching, known, news->pdata[i]);
    qsort(known->loops, known->n_loops, sizeof *known->loops, line_order);
}

static void build_match(Matching *matching, const Files *build)
{
    SourceFile **partners = ARENA_NEW(matching->arena, SourceFile *, build->n_files);
    for (size_t i = 0; i < build->n_files; i++) {
        SourceFile *partner = file_partner(&matching->known, build->files[i]);
        partners[i] = partner && file_partner(build, partner) == build->files[i] ? partner : NULL;
    }
    for (size_t i = 0; i < build->n_files; i++) {
        if (partners[i])
            files_match(matching, partners[i], build->files[i]);
        else
            ARENA_APPEND(matching->arena, &matching->known, files, build->files[i]);
    }
}

void match_loops(MatchLoop *loops, size_t count)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GPtrArray) sets = g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref);
    Matching matching = {arena, ARENA_NEW(arena, size_t, count), sets};
    size_t builds = 0;
    for (size_t i = 0; i < count; i++) {
        matching.leaders[i] = i;
        builds = MAX(builds, loops[i].build + 1);
    }
    for (size_t build = 0; build < builds; build++) {
        const Files files = build_read(&matching, loops, count, build);
        build_match(&matching, &files);
    }
    for (size_t i = 0; i < count; i++)
        loops[i].group = group_find(&matching, i);
}
