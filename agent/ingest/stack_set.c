#include "agent/ingest/stack_set.h"

#include "common/text.h"

typedef struct {
    const uint32_t *frames;
    uint32_t depth;
    uint64_t weight;
} Stack;

struct StackSet {
    Import *import;
    ImportRun *run;
    Pb__Stacks *body;
    GHashTable *frame_indexes; /* by Pb__Frame */
    GHashTable *known;         /* of Stack */
    GPtrArray *stacks;         /* the same, in the order met */
    Arena *stack_memory;
    GArray *building;
    uint64_t entries, total;
};

static guint frame_hash(const void *key)
{
    const Pb__Frame *frame = key;
    return g_str_hash(frame->function) + 31 * (frame->module ? g_str_hash(frame->module) : 0) +
           61 * (frame->file ? g_str_hash(frame->file) : 0) + 127 * frame->line;
}

static gboolean frame_equal(const void *one, const void *other)
{
    const Pb__Frame *a = one, *b = other;
    return a->line == b->line && g_str_equal(a->function, b->function) &&
           g_strcmp0(a->module, b->module) == 0 && g_strcmp0(a->file, b->file) == 0;
}

static guint stack_hash(const void *key)
{
    const Stack *stack = key;
    guint hash = stack->depth;
    for (uint32_t i = 0; i < stack->depth; i++)
        hash = (hash ^ hash >> 15 ^ stack->frames[i]) * 0x9e3779b1u;
    return hash;
}

static gboolean stack_equal(const void *one, const void *other)
{
    const Stack *a = one, *b = other;
    return a->depth == b->depth && memcmp(a->frames, b->frames, a->depth * sizeof *a->frames) == 0;
}

StackSet *stack_set_new(Import *import, ImportRun *run, const char *unit)
{
    StackSet *set = g_new(StackSet, 1);
    *set = (StackSet){import,
                      run,
                      import_add_body(import, run, PB__KIND__KIND_STACKS, &pb__stacks__descriptor),
                      g_hash_table_new(frame_hash, frame_equal),
                      g_hash_table_new(stack_hash, stack_equal),
                      g_ptr_array_new(),
                      arena_new(),
                      g_array_new(false, false, sizeof(uint32_t))};
    set->body->unit = arena_text(import->arena, unit);
    return set;
}

void stack_set_free(StackSet *set)
{
    if (!set)
        return;
    g_hash_table_unref(set->frame_indexes);
    g_hash_table_unref(set->known);
    g_ptr_array_unref(set->stacks);
    arena_free(set->stack_memory);
    g_array_unref(set->building);
    g_free(set);
}

static size_t frame_text_bytes(const Pb__Frame *frame)
{
    return strlen(frame->function) + (frame->module ? strlen(frame->module) : 0) +
           (frame->file ? strlen(frame->file) : 0);
}

bool stack_set_intern(StackSet *set, const Pb__Frame *frame, uint32_t *index, GError **error)
{
    Import *import = set->import;
    void *found;
    if (g_hash_table_lookup_extended(set->frame_indexes, frame, NULL, &found)) {
        *index = GPOINTER_TO_UINT(found);
        return true;
    }
    if (!import_count_text(import, frame_text_bytes(frame) + sizeof(uint64_t), error))
        return false;
    Pb__Frame *copy = message_new(import->arena, &pb__frame__descriptor);
    copy->function = arena_text(import->arena, frame->function);
    copy->module = arena_text(import->arena, frame->module);
    copy->file = arena_text(import->arena, frame->file);
    copy->line = frame->line;
    copy->has_line = frame->line != 0;
    *index = set->body->n_frames;
    ARENA_APPEND(import->arena, set->body, frames, copy);
    g_hash_table_insert(set->frame_indexes, copy, GUINT_TO_POINTER(*index));
    return true;
}

bool stack_set_push(StackSet *set, uint32_t index, GError **error)
{
    if (set->building->len == STACK_MAX_DEPTH)
        return import_fail(set->import, error, "a stack is deeper than %d frames, the limit",
                           STACK_MAX_DEPTH);
    g_array_append_val(set->building, index);
    return true;
}

bool stack_set_push_frame(StackSet *set, const Pb__Frame *frame, GError **error)
{
    uint32_t index;
    return stack_set_intern(set, frame, &index, error) && stack_set_push(set, index, error);
}

static Stack *find_or_add(StackSet *set, GError **error)
{
    const Stack built = {(uint32_t *)set->building->data, set->building->len};
    Stack *stack = g_hash_table_lookup(set->known, &built);
    if (stack)
        return stack;
    set->entries += built.depth;
    set->import->stack_entries += built.depth;
    if (set->import->stack_entries > STACK_SET_MAX_ENTRIES) {
        import_describe_failure(set->import, error,
                                "the distinct stacks hold more than %d frames, the limit",
                                STACK_SET_MAX_ENTRIES);
        return NULL;
    }
    stack = arena_copy(set->stack_memory, &built, sizeof built);
    stack->frames = arena_copy(set->stack_memory, built.frames, built.depth * sizeof *built.frames);
    g_hash_table_add(set->known, stack);
    g_ptr_array_add(set->stacks, stack);
    return stack;
}

bool stack_set_commit(StackSet *set, uint64_t weight, GError **error)
{
    if (set->building->len == 0 &&
        !stack_set_push_frame(set, &(Pb__Frame){.function = "[unknown]"}, error))
        return false;
    if (weight > G_MAXINT64 - set->total)
        return import_fail(set->import, error, "the weights add up to more than 63 bits hold");
    if (weight) {
        Stack *stack = find_or_add(set, error);
        if (!stack)
            return false;
        stack->weight += weight;
        set->total += weight;
    }
    g_array_set_size(set->building, 0);
    return true;
}

bool stack_set_finish(StackSet *set, uint64_t samples)
{
    Arena *arena = set->import->arena;
    Pb__Stacks *body = set->body;
    const size_t count = body->n_depths = body->n_weights = set->stacks->len;
    body->depths = ARENA_NEW(arena, uint32_t, count);
    body->weights = ARENA_NEW(arena, uint64_t, count);
    body->stack_frames = ARENA_NEW(arena, uint32_t, set->entries);
    for (size_t i = 0; i < count; i++) {
        const Stack *stack = set->stacks->pdata[i];
        body->depths[i] = stack->depth;
        body->weights[i] = stack->weight;
        memcpy(body->stack_frames + body->n_stack_frames, stack->frames,
               stack->depth * sizeof *stack->frames);
        body->n_stack_frames += stack->depth;
    }
    set->run->summary = arena_printf(arena, "%zu stack%s", count, text_plural(count));
    if (samples) {
        MESSAGE_SET(body, samples, samples);
        set->run->summary = arena_printf(arena, "%" G_GUINT64_FORMAT " sample%s in %s", samples,
                                         text_plural(samples), set->run->summary);
    }
    return count > 0;
}
