#include "daemon/query/inventory.h"

#include "daemon/query/machine.h"
#include "storage/runs.h"

static const Column columns[] = {
    {"node", "Node", NULL, COLUMN_TEXT, SHOWN_ALWAYS, 0, "its name"},
    {"state", "State", NULL, COLUMN_TEXT, SHOWN_IF_KNOWN, 0, "unknown without a monitor"},
    {"cpu_model", "CPU", NULL, COLUMN_TEXT, SHOWN_IF_KNOWN, 0, "as hwloc names it"},
    {"cores", "Cores", NULL, COLUMN_INTEGER, SHOWN_ALWAYS, 0, "of the whole node"},
    {"pus", "PUs", NULL, COLUMN_INTEGER, SHOWN_IF_ROOM, 0, "hardware threads"},
    {"memory_bytes", "Memory", "B", COLUMN_INTEGER, SHOWN_IF_ROOM, 0, "over all NUMA nodes"},
    {"run", "Seen in run", NULL, COLUMN_INTEGER, SHOWN_IF_ROOM, 0, "the latest that described it"},
    {"outlier", "Outlier", NULL, COLUMN_BOOLEAN, SHOWN_IF_KNOWN, 0, "known only with times"},
};

static bool run_list(Query *query, const Run *run, GHashTable *seen, Table *table, GError **error)
{
    g_autoptr(GPtrArray) machines = run_bodies(query, run, PB__KIND__KIND_TOPOLOGY, error);
    for (size_t i = 0; machines && i < machines->len; i++) {
        const Pb__Topology *machine = machines->pdata[i];
        if (!g_hash_table_add(seen, g_strdup(machine->node)))
            continue;
        Row *row = table_add_row(table);
        row_set_text(row, "node", machine->node);
        row_set_text(row, "cpu_model", machine->cpu_model);
        row_set_integer(row, "cores", machine_cores(machine));
        row_set_integer(row, "pus", machine->n_pu_os);
        if (machine->has_memory_bytes)
            row_set_integer(row, "memory_bytes", machine->memory_bytes);
        row_set_integer(row, "run", run->id);
    }
    return machines != NULL;
}

Table *inventory_table(Query *query, const Run *run, GError **error)
{
    g_autoptr(Table) table = table_new(columns, G_N_ELEMENTS(columns));
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (run && !run_list(query, run, seen, table, error))
        return NULL;
    for (uint64_t id = G_MAXUINT64; !run && query->txn && id > 0; id--) {
        g_autoptr(Arena) scratch = arena_new();
        Query step = *query;
        step.arena = scratch;
        Pb__RunEntry *entry;
        if (!store_run_at_or_before(query->txn, scratch, &id, &entry, error))
            return NULL;
        if (!entry)
            break;
        if (!run_list(&step, &(Run){.id = id}, seen, table, error))
            return NULL;
    }
    table_sort(table, "node", false);
    if (table_row_count(table) == 0)
        table_add_note(table, "no node is described there; profiling a job describes its nodes");
    return g_steal_pointer(&table);
}
