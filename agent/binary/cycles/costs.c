#include "agent/binary/cycles/costs.h"

#include <math.h>

#include "agent/binary/cycles/mca.h"

#define SEPARATOR "nop"
#define NEGLIGIBLE_CYCLES 1e-6

struct Costs {
    Cpu *cpu;
    Arena *arena;
    GHashTable *by_form; /* Cost; NULL while it is only asked for, or if the model lacks it */
    GArray *asked;       /* forms */
    GString *assembly;   /* theirs, each followed by a separator, since LLVM may skip any */
    bool has_probes;
    uint64_t memory_resources;
    const char *names[MOST_RESOURCES];
};

typedef double Usage[MOST_RESOURCES];

static uint64_t probe_form(Probe probe, unsigned bits)
{
    return 1 + probe + PROBE_COUNT * bits;
}

Costs *costs_new(Cpu *cpu)
{
    Costs *costs = g_new0(Costs, 1);
    *costs = (Costs){cpu, arena_new(), g_hash_table_new(NULL, NULL),
                     g_array_new(false, false, sizeof(uint64_t)), g_string_new(NULL)};
    return costs;
}

void costs_free(Costs *costs)
{
    if (!costs)
        return;
    arena_free(costs->arena);
    g_hash_table_unref(costs->by_form);
    g_array_unref(costs->asked);
    g_string_free(costs->assembly, true);
    g_free(costs);
}

bool costs_has_asked(const Costs *costs, uint64_t form)
{
    return g_hash_table_contains(costs->by_form, GSIZE_TO_POINTER(form));
}

void costs_ask(Costs *costs, uint64_t form, const char *text)
{
    if (!g_hash_table_insert(costs->by_form, GSIZE_TO_POINTER(form), NULL) || !text ||
        g_str_equal(text, SEPARATOR))
        return;
    g_array_append_val(costs->asked, form);
    g_string_append_printf(costs->assembly, "%s\n" SEPARATOR "\n", text);
}

static void ask_probes(Costs *costs)
{
    const unsigned widths[] = {0, 64, 128, costs->cpu->vector_bits};
    for (size_t i = 0; i < G_N_ELEMENTS(widths); i++)
        for (Probe probe = 0; probe < PROBE_COUNT; probe++)
            costs_ask(costs, probe_form(probe, widths[i]),
                      costs->cpu->set->probe(costs->arena, probe, widths[i]));
    costs->has_probes = true;
}

static double number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static Usage *read_usage(const json_t *report, size_t count)
{
    Usage *usage = g_new0(Usage, count + 1);
    const json_t *entries =
        json_object_get(mca_view(report, "ResourcePressureView"), "ResourcePressureInfo");
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        const size_t instruction = number(entry, "InstructionIndex");
        const size_t resource = number(entry, "ResourceIndex");
        if (instruction < count && resource < MOST_RESOURCES)
            usage[instruction][resource] = number(entry, "ResourceUsage");
    }
    return usage;
}

static uint64_t resources_used(const Usage usage)
{
    uint64_t resources = 0;
    for (size_t i = 0; i < MOST_RESOURCES; i++)
        resources |= (uint64_t)(usage[i] > NEGLIGIBLE_CYCLES) << i;
    return resources;
}

/* llvm-mca spreads a micro-operation evenly over the ports that could take it. This recovers the
 * sets of ports, so that the model can place it better: whole cycles belong to one port, and the
 * fractions are peeled off in layers. */
static void add_demands(Costs *costs, Usage usage, Cost *cost)
{
    for (size_t i = 0; i < MOST_RESOURCES; i++) {
        const bool is_memory = costs->memory_resources >> i & 1;
        const double own = is_memory ? usage[i] : floor(usage[i] + NEGLIGIBLE_CYCLES);
        if (own > 0)
            ARENA_APPEND(costs->arena, cost, demands, ((Demand){1ULL << i, own, is_memory}));
        usage[i] -= own;
    }
    for (uint64_t shared; (shared = resources_used(usage));) {
        double layer = 1;
        for (size_t i = 0; i < MOST_RESOURCES; i++)
            layer = shared >> i & 1 ? MIN(layer, usage[i]) : layer;
        for (size_t i = 0; i < MOST_RESOURCES; i++)
            usage[i] -= layer;
        ARENA_APPEND(costs->arena, cost, demands,
                     ((Demand){shared, layer * __builtin_popcountll(shared)}));
    }
}

/* Each reported instruction's form; 0 for a separator. */
static uint64_t *match_forms(const Costs *costs, const json_t *texts)
{
    uint64_t *forms = g_new0(uint64_t, json_array_size(texts) + 1);
    for (size_t i = 0, asked = 0; i < json_array_size(texts) && asked < costs->asked->len; i++)
        if (g_strcmp0(json_string_value(json_array_get(texts, i)), SEPARATOR) == 0)
            asked++;
        else
            forms[i] = g_array_index(costs->asked, uint64_t, asked);
    return forms;
}

/* The resources of loads and stores are those that they do not share with additions. */
static void read_resources(Costs *costs, const json_t *report, const uint64_t *forms,
                           const Usage *usage, size_t count)
{
    uint64_t used[PROBE_COUNT] = {0};
    for (size_t i = 0; i < count; i++)
        if (forms[i] > 0 && forms[i] <= probe_form(PROBE_COUNT - 1, 128))
            used[(forms[i] - 1) % PROBE_COUNT] |= resources_used(usage[i]);
    costs->memory_resources =
        (used[PROBE_LOAD] | used[PROBE_STORE]) & ~(used[PROBE_ADD] | used[PROBE_MULTIPLY]);
    const json_t *names = json_object_get(json_object_get(report, "TargetInfo"), "Resources");
    for (size_t i = 0; i < json_array_size(names) && i < MOST_RESOURCES; i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (name) /* a unit's number follows a dot, as a raw byte */
            costs->names[i] = arena_printf(costs->arena, "%.*s", (int)strcspn(name, "."), name);
    }
}

static void read_report(Costs *costs, const json_t *report)
{
    const json_t *texts = mca_view(report, "Instructions");
    const json_t *list =
        json_object_get(mca_view(report, "InstructionInfoView"), "InstructionList");
    const size_t count = MIN(json_array_size(texts), json_array_size(list));
    g_autofree Usage *usage = read_usage(report, count);
    g_autofree uint64_t *forms = match_forms(costs, texts);
    if (!costs->names[0])
        read_resources(costs, report, forms, usage, count);
    for (size_t i = 0; i < count; i++) {
        if (!forms[i])
            continue;
        Cost *cost = ARENA_NEW(costs->arena, Cost, 1);
        cost->micro_operations = number(json_array_get(list, i), "NumMicroOpcodes");
        cost->latency = number(json_array_get(list, i), "Latency");
        add_demands(costs, usage[i], cost);
        g_hash_table_insert(costs->by_form, GSIZE_TO_POINTER(forms[i]), cost);
    }
}

void costs_fetch(Costs *costs)
{
    static const char *const options[] = {"--json", "--instruction-tables",
                                          "--skip-unsupported-instructions=any", NULL};
    Cpu *cpu = costs->cpu;
    if (costs->asked->len > 0 && cpu_find_model(cpu)) {
        if (!costs->has_probes)
            ask_probes(costs);
        g_autoptr(GError) error = NULL;
        g_autoptr(json_t) report =
            mca_report(cpu->set, cpu->name, options, costs->assembly->str, &error);
        if (report)
            read_report(costs, report);
        else
            cpu_drop_model(cpu, error);
    }
    g_array_set_size(costs->asked, 0);
    g_string_truncate(costs->assembly, 0);
}

const Cost *costs_get(const Costs *costs, uint64_t form)
{
    return g_hash_table_lookup(costs->by_form, GSIZE_TO_POINTER(form));
}

const Cost *costs_probe(const Costs *costs, Probe probe, unsigned bits)
{
    return costs_get(costs, probe_form(probe, bits));
}

const Cpu *costs_cpu(const Costs *costs)
{
    return costs->cpu;
}

const char *costs_resource_name(const Costs *costs, unsigned resource)
{
    return costs->names[resource];
}
