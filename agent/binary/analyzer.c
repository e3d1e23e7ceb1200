#include "agent/binary/analyzer.h"

#include "agent/binary/elf/debug_file.h"
#include "agent/binary/function.h"
#include "agent/binary/source/producer.h"
#include "proto/message.h"

struct Analyzer {
    const Image *image;
    DebugFile *debug_file;
    DebugInfo *debug_info;
    Extents *extents;
    Decoder *decoder;
    Program *program;
};

Analyzer *analyzer_new(const Image *image, const char *debug_root, GError **error)
{
    g_autoptr(Analyzer) analyzer = g_new0(Analyzer, 1);
    analyzer->image = image;
    analyzer->decoder = image_instruction_set(image)->decoder_new(0, error);
    if (!analyzer->decoder)
        return NULL;
    analyzer->debug_info = debug_info_open(image_elf(image));
    if (!analyzer->debug_info)
        analyzer->debug_file = debug_file_find(image, debug_root);
    Elf *debug = analyzer->debug_file ? analyzer->debug_file->elf : NULL;
    if (debug)
        analyzer->debug_info = debug_info_open(debug);
    analyzer->extents = extents_read(image, debug);
    analyzer->program = program_new(image, analyzer->extents, analyzer->decoder);
    return g_steal_pointer(&analyzer);
}

void analyzer_free(Analyzer *analyzer)
{
    if (!analyzer)
        return;
    program_free(analyzer->program);
    if (analyzer->decoder)
        image_instruction_set(analyzer->image)->decoder_free(analyzer->decoder);
    extents_free(analyzer->extents);
    debug_info_close(analyzer->debug_info);
    debug_file_close(analyzer->debug_file);
    g_free(analyzer);
}

const Extents *analyzer_extents(const Analyzer *analyzer)
{
    return analyzer->extents;
}

static Pb__Module *describe_module(const Analyzer *analyzer, Arena *arena)
{
    Pb__Module *module = message_new(arena, &pb__module__descriptor);
    module->architecture = arena_text(arena, image_instruction_set(analyzer->image)->name);
    Producer producer = producer_parse(
        arena, analyzer->debug_info ? debug_info_producer(analyzer->debug_info) : NULL);
    if (!producer.compiler)
        producer = producer_from_notes(arena, image_elf(analyzer->image));
    module->compiler = producer.compiler;
    module->flags = producer.flags;
    MESSAGE_SET(module, has_symbols, extents_have_symbols(analyzer->extents));
    MESSAGE_SET(module, has_lines, analyzer->debug_info != NULL);
    return module;
}

static Pb__Function *analyze_function(Analyzer *analyzer, Arena *arena, Parts parts)
{
    g_autoptr(Arena) scratch = arena_new();
    const Structure structure =
        function_structure(scratch, analyzer->program, analyzer->debug_info, parts);
    return function_describe(arena, &structure);
}

Pb__AnalysisReply *analyzer_answer(Analyzer *analyzer, Arena *arena, const uint64_t *addresses,
                                   size_t count)
{
    Pb__AnalysisReply *reply = message_new(arena, &pb__analysis_reply__descriptor);
    reply->module = describe_module(analyzer, arena);
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < count; i++) {
        const Extent *extent = extents_find(analyzer->extents, addresses[i]);
        if (!extent || g_hash_table_contains(done, extent))
            continue;
        const Parts parts = program_parts(analyzer->program, extent);
        g_hash_table_add(done, (void *)parts.cold);
        if (g_hash_table_add(done, (void *)parts.hot))
            ARENA_APPEND(arena, reply, functions, analyze_function(analyzer, arena, parts));
    }
    return reply;
}
