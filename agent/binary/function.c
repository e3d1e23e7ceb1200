#include "agent/binary/function.h"

#include <dwarf.h>
#include <inttypes.h>

#include "agent/binary/source/names.h"
#include "agent/binary/source/producer.h"
#include "agent/binary/source/regions.h"
#include "proto/message.h"

enum {
    MOST_BODIES_OF_A_FUNCTION = 64
};

/* The compiler adds jumps, copies, shuffles and spills under the line of whatever precedes them, or
 * of a variable's declaration. So it does the arithmetic that sets a nested loop up. */
static bool has_telling_line(const Structure *structure, int index, bool holds_loops)
{
    const Instruction *instruction = &structure->instructions[index];
    const Register stack = image_instruction_set(program_image(structure->program))->stack_pointer;
    if (holds_loops && instruction->unit == UNIT_GENERAL && instruction->work >= WORK_ADD &&
        instruction->work != WORK_COMPARE && !instruction_touches_memory(instruction))
        return false;
    return instruction->flow.kind != FLOW_JUMP && instruction->work != WORK_COPY &&
           instruction->work != WORK_SHUFFLE &&
           !(instruction->work == WORK_TRANSFER && instruction->access.base == stack &&
             instruction->access.index == REGISTER_NONE);
}

/* The instructions that tell where a loop, with those nested in it, came from. */
static GArray *list_loop(const Structure *structure, int index)
{
    const Loop *loops = structure->nest->loops;
    GArray *indexes = g_array_new(false, false, sizeof(int));
    for (int nested = index; nested < loops[index].end; nested++)
        for (size_t i = 0; i < loops[nested].n_blocks; i++) {
            const Block *block = &structure->graph->blocks[loops[nested].blocks[i]];
            for (int j = block->first; j < block->end; j++)
                if (has_telling_line(structure, j, loops[nested].end > nested + 1))
                    g_array_append_val(indexes, j);
        }
    if (indexes->len == 0) /* an endless loop that does nothing */
        g_array_append_val(indexes, structure->graph->blocks[loops[index].header].first);
    return indexes;
}

static InstructionList as_list(const GArray *indexes)
{
    return (InstructionList){(const int *)indexes->data, indexes->len};
}

Structure function_structure(Arena *arena, Program *program, DebugInfo *info, Parts parts)
{
    Graph *graph = graph_build(arena, program, parts);
    Structure structure = {program, parts, graph, loop_nest_build(arena, graph),
                           source_map_build(arena, info, graph, parts.hot->first)};
    if (structure.nest->n_loops == 0)
        return structure;
    structure.instructions = ARENA_NEW(arena, Instruction, graph->n_flows);
    for (size_t i = 0; i < graph->n_flows; i++)
        program_decode(program, graph->flows[i].address, &structure.instructions[i]);
    structure.frames = ARENA_NEW(arena, int, structure.nest->n_loops);
    for (size_t i = 0; i < structure.nest->n_loops && structure.source; i++) {
        g_autoptr(GArray) indexes = list_loop(&structure, i);
        structure.frames[i] = regions_common_frame(structure.source, as_list(indexes));
    }
    return structure;
}

static bool takes_address(const Program *program, const Extent *extent, uint64_t address)
{
    Instruction instruction;
    for (uint64_t at = extent->first; at < extent->end; at += instruction.flow.size) {
        if (!program_decode(program, at, &instruction))
            return false;
        if (instruction.effect.kind == EFFECT_LINEAR &&
            (uint64_t)instruction.effect.constant == address)
            return true;
    }
    return false;
}

/* clang puts an outlined body after the function that hands its address to the runtime. */
static const char *forking_symbol(const Program *program, const Extent *body)
{
    const Extent *first = extents_get(program_extents(program), 0);
    for (const Extent *extent = body;
         extent > first && body - extent < MOST_BODIES_OF_A_FUNCTION;) {
        extent--;
        if (extent->symbol && !name_is_anonymous_body(extent->symbol))
            return takes_address(program, extent, body->first) ? extent->symbol : body->symbol;
    }
    return body->symbol;
}

static char *function_name(Arena *arena, const Structure *structure)
{
    const Extent *extent = structure->parts.hot;
    const char *symbol = extent->symbol;
    if (extent->is_stub)
        return symbol ? arena_printf(arena, "%s@plt", name_from_symbol(arena, symbol))
                      : arena_printf(arena, "plt_0x%" PRIx64, extent->first);
    const bool is_anonymous = symbol && name_is_anonymous_body(symbol);
    const SourceMap *map = structure->source;
    const bool is_fortran = map && g_strcmp0(source_map_language(map), "Fortran") == 0;
    if (map && (!symbol || is_anonymous || (is_fortran && !strstr(symbol, "_MOD_")))) {
        char *name = source_map_name(arena, map, 0);
        if (name)
            return name;
    }
    if (!symbol)
        return arena_printf(arena, "fn_0x%" PRIx64, extent->first);
    return name_from_symbol(arena,
                            is_anonymous ? forking_symbol(structure->program, extent) : symbol);
}

static void describe_loop_source(Arena *arena, const Structure *structure, int index,
                                 const Pb__Function *function, Pb__Loop *message)
{
    g_autoptr(GArray) indexes = list_loop(structure, index);
    const int frame = structure->frames[index];
    message->source = regions_span(arena, structure->source, as_list(indexes), frame);
    regions_list(arena, structure->source, as_list(indexes), message);
    char *name = frame > 0 ? source_map_name(arena, structure->source, frame) : NULL;
    if (name && !g_str_equal(name, function->name))
        message->function = name;
}

static Pb__Loop *describe_loop(Arena *arena, const Structure *structure, int index,
                               const Pb__Function *function)
{
    const Graph *graph = structure->graph;
    const Loop *loop = &structure->nest->loops[index];
    Pb__Loop *message = message_new(arena, &pb__loop__descriptor);
    message->header = graph_block_first(graph, loop->header);
    if (loop->parent >= 0)
        MESSAGE_SET(message, parent, loop->parent);
    if (loop->is_irreducible)
        MESSAGE_SET(message, is_irreducible, true);
    for (size_t i = 0; i < loop->n_blocks; i++) {
        const uint64_t first = graph_block_first(graph, loop->blocks[i]);
        if (i > 0 && message->ranges[message->n_ranges - 1] == first)
            message->n_ranges--;
        else
            ARENA_APPEND(arena, message, ranges, first);
        ARENA_APPEND(arena, message, ranges, graph_block_end(graph, loop->blocks[i]));
    }
    if (structure->source)
        describe_loop_source(arena, structure, index, function, message);
    return message;
}

static void describe_source(Arena *arena, const Structure *structure, Pb__Function *function)
{
    SourceMap *map = structure->source;
    g_autoptr(GArray) indexes = g_array_new(false, false, sizeof(int));
    for (int i = 0; i < (int)structure->graph->n_flows; i++)
        g_array_append_val(indexes, i);
    function->source = regions_span(arena, map, as_list(indexes), 0);
    const Producer producer = producer_parse(arena, die_text(&map->scope.unit, DW_AT_producer));
    function->compiler = producer.compiler;
    function->flags = producer.flags;
    function->language = arena_text(arena, source_map_language(map));
}

static void add_range(Arena *arena, Pb__Function *function, const Extent *extent)
{
    ARENA_APPEND(arena, function, ranges, extent->first);
    ARENA_APPEND(arena, function, ranges, extent->end);
}

Pb__Function *function_describe(Arena *arena, const Structure *structure)
{
    const Extent *hot = structure->parts.hot, *cold = structure->parts.cold;
    Pb__Function *function = message_new(arena, &pb__function__descriptor);
    function->entry = hot->first;
    add_range(arena, function, cold && cold->first < hot->first ? cold : hot);
    if (cold)
        add_range(arena, function, cold->first < hot->first ? hot : cold);
    function->name = function_name(arena, structure);
    function->symbol = hot->is_stub && hot->symbol ? arena_printf(arena, "%s@plt", hot->symbol)
                                                   : arena_text(arena, hot->symbol);
    if (structure->source)
        describe_source(arena, structure, function);
    for (size_t i = 0; i < structure->nest->n_loops; i++)
        ARENA_APPEND(arena, function, loops, describe_loop(arena, structure, i, function));
    return function;
}
