#include "agent/binary/elf/extent.h"

#include "agent/binary/elf/stubs.h"
#include "agent/binary/elf/symbols.h"
#include "agent/binary/elf/unwind.h"

struct Extents {
    GArray *all;
    GArray *arrays; /* Symbol */
    GHashTable *bindings;
    bool have_symbols;
};

/* At one address a stub comes first, then a symbol, then an unwind entry. */
static int compare_extents(const void *left, const void *right)
{
    const Extent *a = left, *b = right;
    if (a->first != b->first)
        return a->first < b->first ? -1 : 1;
    return a->is_stub != b->is_stub ? b->is_stub - a->is_stub : !a->symbol - !b->symbol;
}

static int compare_address(const void *key, const void *item)
{
    const uint64_t address = *(const uint64_t *)key;
    const Extent *extent = item;
    return address < extent->first ? -1 : address >= extent->end;
}

static Extent *find(const GArray *all, uint64_t address)
{
    return all->len ? bsearch(&address, all->data, all->len, sizeof(Extent), compare_address)
                    : NULL;
}

/* Drops what starts inside an earlier extent. A symbol without a size takes its unwind entry's. */
static void remove_overlaps(GArray *extents)
{
    Extent *all = (Extent *)extents->data;
    size_t kept = 0;
    for (size_t i = 0; i < extents->len; i++) {
        Extent *last = kept ? &all[kept - 1] : NULL;
        if (last && last->first == all[i].first && last->end == last->first)
            last->end = all[i].end;
        else if (!last || all[i].first >= last->end)
            all[kept++] = all[i];
    }
    g_array_set_size(extents, kept);
}

/* With a full table, a symbol that has no size at all runs to the next. Among exported symbols
 * alone it would swallow the static functions after it, so it keeps a single byte. */
static void close_open_symbols(Extents *extents, const GArray *symbols)
{
    Extent *all = (Extent *)extents->all->data;
    for (size_t i = 0, s = 0; i < extents->all->len; i++) {
        if (all[i].end > all[i].first)
            continue;
        while (g_array_index(symbols, Symbol, s).first < all[i].first)
            s++;
        const uint64_t next = i + 1 < extents->all->len ? all[i + 1].first : UINT64_MAX;
        all[i].end = extents->have_symbols ? MIN(next, g_array_index(symbols, Symbol, s).limit)
                                           : all[i].first + 1;
    }
}

static void link_cold_parts(GArray *all, const GArray *symbols)
{
    for (size_t i = 0; i < symbols->len; i++) {
        const Symbol *symbol = &g_array_index(symbols, Symbol, i);
        Extent *hot = symbol->hot ? find(all, symbol->hot) : NULL;
        Extent *cold = hot ? find(all, symbol->first) : NULL;
        if (cold && cold != hot && !hot->cold && !hot->hot && !cold->cold && !cold->hot) {
            hot->cold = cold;
            cold->hot = hot;
        }
    }
}

static void name_stubs(Extents *extents, const Image *image)
{
    for (size_t i = 0; i < extents->all->len; i++) {
        Extent *stub = &g_array_index(extents->all, Extent, i);
        if (!stub->is_stub)
            continue;
        const Code code = image_read(image, stub->first, stub->end);
        if (code.size > 0)
            stub->symbol =
                extents_binding(extents, image_instruction_set(image)->stub_slot(code)).name;
    }
}

static GArray *best_symbols(Extents *extents, const Image *image, Elf *debug)
{
    Elf *elf = image_elf(image);
    GArray *symbols = symbols_read(elf, SHT_SYMTAB);
    if (!symbols && debug) {
        elf = debug;
        symbols = symbols_read(elf, SHT_SYMTAB);
    }
    extents->have_symbols = symbols != NULL;
    extents->arrays = symbols_read_variables(elf, symbols ? SHT_SYMTAB : SHT_DYNSYM);
    if (!symbols)
        symbols = symbols_read(image_elf(image), SHT_DYNSYM);
    return symbols ? symbols : g_array_new(false, false, sizeof(Symbol));
}

Extents *extents_read(const Image *image, Elf *debug)
{
    Extents *extents = g_new0(Extents, 1);
    extents->all = g_array_new(false, false, sizeof(Extent));
    extents->bindings = stubs_read_bindings(image);
    g_autoptr(GArray) symbols = best_symbols(extents, image, debug);
    for (size_t i = 0; i < symbols->len; i++) {
        const Symbol *symbol = &g_array_index(symbols, Symbol, i);
        const uint64_t size = MIN(symbol->size, symbol->limit - symbol->first);
        const Extent extent = {symbol->first, symbol->first + size, symbol->name};
        g_array_append_val(extents->all, extent);
    }
    stubs_read_extents(image, extents->all);
    unwind_read_extents(image, extents->all);
    g_array_sort(extents->all, compare_extents);
    remove_overlaps(extents->all);
    close_open_symbols(extents, symbols);
    link_cold_parts(extents->all, symbols);
    name_stubs(extents, image);
    return extents;
}

void extents_free(Extents *extents)
{
    if (!extents)
        return;
    g_array_unref(extents->all);
    g_array_unref(extents->arrays);
    g_hash_table_unref(extents->bindings);
    g_free(extents);
}

size_t extents_count(const Extents *extents)
{
    return extents->all->len;
}

const Extent *extents_get(const Extents *extents, size_t index)
{
    return &g_array_index(extents->all, Extent, index);
}

const Extent *extents_find(const Extents *extents, uint64_t address)
{
    return find(extents->all, address);
}

bool extents_have_symbols(const Extents *extents)
{
    return extents->have_symbols;
}

Binding extents_binding(const Extents *extents, uint64_t slot)
{
    const Binding *binding = g_hash_table_lookup(extents->bindings, GSIZE_TO_POINTER(slot));
    if (!binding || binding->name)
        return binding ? *binding : (Binding){0};
    const Extent *resolver = find(extents->all, binding->address);
    return (Binding){.name = resolver ? resolver->symbol : NULL};
}

static int compare_array_address(const void *key, const void *item)
{
    const uint64_t address = *(const uint64_t *)key;
    const Symbol *array = item;
    return address < array->first ? -1 : address - array->first >= array->size;
}

uint64_t extents_array_at(const Extents *extents, uint64_t address)
{
    const GArray *arrays = extents->arrays;
    const Symbol *array = arrays->len ? bsearch(&address, arrays->data, arrays->len, sizeof(Symbol),
                                                compare_array_address)
                                      : NULL;
    return array ? array->first : 0;
}
