#include "cli/export/pprof.h"

#include <zlib.h>

#include "proto/pprof.pb-c.h"

typedef struct {
    Arena *arena;
    Pb__Pprof *out;
    GHashTable *ids; /* of texts, mappings, functions and locations, each under its own prefix */
} Writer;

/* Sets `*id` to the one that `key` has, or gives it `next` and returns true. Takes `key`. */
static bool is_new(Writer *writer, char *key, uint64_t next, uint64_t *id)
{
    void *found;
    const bool known = g_hash_table_lookup_extended(writer->ids, key, NULL, &found);
    *id = known ? GPOINTER_TO_SIZE(found) : next;
    g_hash_table_insert(writer->ids, key, GSIZE_TO_POINTER(*id));
    return !known;
}

static uint64_t text_index(Writer *writer, const char *text)
{
    uint64_t index;
    text = text ? text : "";
    if (is_new(writer, g_strconcat("t", text, NULL), writer->out->n_texts, &index))
        ARENA_APPEND(writer->arena, writer->out, texts,
                     ((ProtobufCBinaryData){strlen(text), (uint8_t *)text}));
    return index;
}

static uint64_t mapping_id(Writer *writer, const char *module)
{
    uint64_t id = 0;
    if (module &&
        is_new(writer, g_strconcat("m", module, NULL), writer->out->n_mappings + 1, &id)) {
        Pb__PprofMapping *mapping = message_new(writer->arena, &pb__pprof_mapping__descriptor);
        MESSAGE_SET(mapping, id, id);
        MESSAGE_SET(mapping, file_text, text_index(writer, module));
        MESSAGE_SET(mapping, functions_known, true);
        ARENA_APPEND(writer->arena, writer->out, mappings, mapping);
    }
    return id;
}

static uint64_t function_id(Writer *writer, const Pb__Frame *frame)
{
    const uint64_t name = text_index(writer, frame->function),
                   file = text_index(writer, frame->file);
    uint64_t id;
    if (is_new(writer, g_strdup_printf("f%" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT, name, file),
               writer->out->n_functions + 1, &id)) {
        Pb__PprofFunction *function = message_new(writer->arena, &pb__pprof_function__descriptor);
        MESSAGE_SET(function, id, id);
        MESSAGE_SET(function, name_text, name);
        MESSAGE_SET(function, file_text, file);
        ARENA_APPEND(writer->arena, writer->out, functions, function);
    }
    return id;
}

static uint64_t location_id(Writer *writer, const Pb__Frame *frame)
{
    const uint64_t mapping = mapping_id(writer, frame->module),
                   function = function_id(writer, frame);
    char *key = g_strdup_printf("l%" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT " %u", mapping,
                                function, frame->line);
    uint64_t id;
    if (is_new(writer, key, writer->out->n_locations + 1, &id)) {
        Pb__PprofLine *line = message_new(writer->arena, &pb__pprof_line__descriptor);
        MESSAGE_SET(line, function_id, function);
        MESSAGE_SET(line, line, frame->line);
        Pb__PprofLocation *location = message_new(writer->arena, &pb__pprof_location__descriptor);
        MESSAGE_SET(location, id, id);
        MESSAGE_SET(location, mapping_id, mapping);
        ARENA_APPEND(writer->arena, location, lines, line);
        ARENA_APPEND(writer->arena, writer->out, locations, location);
    }
    return id;
}

static void add_samples(Writer *writer, const Pb__Stacks *stacks)
{
    g_autofree uint64_t *locations = g_new(uint64_t, stacks->n_frames);
    for (size_t i = 0; i < stacks->n_frames; i++)
        locations[i] = location_id(writer, stacks->frames[i]);
    const uint32_t *frame = stacks->stack_frames;
    for (size_t i = 0; i < stacks->n_depths; i++) {
        Pb__PprofSample *sample = message_new(writer->arena, &pb__pprof_sample__descriptor);
        sample->location_ids = ARENA_NEW(writer->arena, uint64_t, stacks->depths[i]);
        while (sample->n_location_ids < stacks->depths[i])
            sample->location_ids[sample->n_location_ids++] = locations[*frame++];
        ARENA_APPEND(writer->arena, sample, values, MIN(stacks->weights[i], G_MAXINT64));
        ARENA_APPEND(writer->arena, writer->out, samples, sample);
    }
}

static void describe_profile(Writer *writer, const Profile *profile)
{
    const char *unit = profile->parts[0]->unit;
    const bool is_time = g_str_equal(unit, "nanoseconds");
    Pb__PprofValueType *type = message_new(writer->arena, &pb__pprof_value_type__descriptor);
    MESSAGE_SET(type, type_text, text_index(writer, is_time ? "cpu" : unit));
    MESSAGE_SET(type, unit_text, text_index(writer, is_time ? unit : "count"));
    ARENA_APPEND(writer->arena, writer->out, value_types, type);
    const Pb__RunInfo *info = profile->info;
    if (info && info->started_unix_s > 0 && info->started_unix_s < G_MAXINT64 / 1000000000)
        MESSAGE_SET(writer->out, started_unix_ns, info->started_unix_s * 1000000000);
    if (info && info->wall_s > 0 && info->wall_s < 1e9)
        MESSAGE_SET(writer->out, duration_ns, info->wall_s * 1e9);
}

static GBytes *gzip_bytes(GBytes *plain)
{
    enum {
        GZIP_WRAPPER = 16,
        MEMORY_LEVEL = 8
    };
    const ProtobufCBinaryData bytes = message_bytes_view(plain);
    z_stream stream = {.next_in = bytes.data, .avail_in = bytes.len};
    if (bytes.len > G_MAXINT ||
        deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + GZIP_WRAPPER,
                     MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        return g_bytes_ref(plain); /* pprof reads this too */
    stream.avail_out = deflateBound(&stream, bytes.len);
    uint8_t *packed = stream.next_out = g_malloc(stream.avail_out);
    deflate(&stream, Z_FINISH);
    deflateEnd(&stream);
    return g_bytes_new_take(packed, stream.total_out);
}

GBytes *pprof_write(const Profile *profile)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GHashTable) ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Writer writer = {arena, message_new(arena, &pb__pprof__descriptor), ids};
    text_index(&writer, "");
    describe_profile(&writer, profile);
    for (size_t i = 0; i < profile->n_parts; i++)
        add_samples(&writer, profile->parts[i]);
    g_autoptr(GBytes) packed = message_pack(writer.out);
    return gzip_bytes(packed);
}
