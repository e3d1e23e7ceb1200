#include "agent/binary/elf/symbols.h"

static Elf_Scn *section_of_type(Elf *elf, GElf_Word type, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, header) && header->sh_type == type)
            return section;
    return NULL;
}

/* Among aliases, the order that perf prefers them in, so that both show one name. */
static int compare_symbols(const void *left, const void *right)
{
    static const int binding_rank[16] = {[STB_GLOBAL] = -1, [STB_WEAK] = 1};
    const Symbol *a = left, *b = right;
    if (a->first != b->first)
        return a->first < b->first ? -1 : 1;
    const long differences[] = {
        !a->size - !b->size,
        binding_rank[a->binding] - binding_rank[b->binding],
        (long)strspn(a->name, "_") - (long)strspn(b->name, "_"),
        (long)strlen(b->name) - (long)strlen(a->name),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(differences); i++)
        if (differences[i])
            return differences[i] < 0 ? -1 : 1;
    return strcmp(a->name, b->name);
}

/* Static functions of several files can share a name, so a part's own file comes first. */
static void match_cold_parts(GArray *symbols)
{
    g_autoptr(GHashTable) parts =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    Symbol *all = (Symbol *)symbols->data;
    for (size_t i = 0; i < symbols->len; i++) {
        const char *suffix = strstr(all[i].name, ".cold");
        if (!suffix)
            continue;
        g_autofree char *stem = g_strndup(all[i].name, suffix - all[i].name);
        if (!g_hash_table_contains(parts, stem))
            g_hash_table_insert(parts, g_strdup(stem), g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(parts, stem), &all[i]);
    }
    for (size_t i = 0; i < symbols->len && g_hash_table_size(parts) > 0; i++) {
        const GPtrArray *namesakes = g_hash_table_lookup(parts, all[i].name);
        for (size_t j = 0; namesakes && j < namesakes->len; j++) {
            Symbol *part = namesakes->pdata[j];
            if (part->file == all[i].file || (!part->hot && all[i].file == 0))
                part->hot = all[i].first;
        }
    }
}

static void drop_aliases(GArray *symbols)
{
    Symbol *all = (Symbol *)symbols->data;
    size_t kept = 0;
    for (size_t i = 0; i < symbols->len; i++)
        if (kept == 0 || all[kept - 1].first != all[i].first)
            all[kept++] = all[i];
    g_array_set_size(symbols, kept);
}

static void add_if_function(GArray *symbols, Elf *elf, const GElf_Sym *entry, const char *name,
                            unsigned file)
{
    const int type = GELF_ST_TYPE(entry->st_info), binding = GELF_ST_BIND(entry->st_info);
    GElf_Shdr section;
    if ((type != STT_FUNC && type != STT_GNU_IFUNC) || !name || !*name ||
        !gelf_getshdr(elf_getscn(elf, entry->st_shndx), &section) ||
        !(section.sh_flags & SHF_EXECINSTR))
        return;
    const bool is_private = binding == STB_LOCAL && entry->st_other == STV_DEFAULT;
    const Symbol symbol = {.first = entry->st_value,
                           .size = entry->st_size,
                           .limit = section.sh_addr + section.sh_size,
                           .name = name,
                           .file = is_private ? file : 0,
                           .binding = binding};
    if (symbol.first >= section.sh_addr && symbol.first < symbol.limit)
        g_array_append_val(symbols, symbol);
}

GArray *symbols_read(Elf *elf, GElf_Word type)
{
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(section_of_type(elf, type, &header), NULL);
    if (!data)
        return NULL;
    GArray *symbols = g_array_new(false, false, sizeof(Symbol));
    unsigned file = 0;
    GElf_Sym entry;
    for (int i = 0; gelf_getsym(data, i, &entry); i++) {
        const char *name = elf_strptr(elf, header.sh_link, entry.st_name);
        /* The linker lists the globals that it made local under a file without a name. */
        if (GELF_ST_TYPE(entry.st_info) == STT_FILE)
            file = name && *name ? i : 0;
        add_if_function(symbols, elf, &entry, name, file);
    }
    match_cold_parts(symbols);
    g_array_sort(symbols, compare_symbols);
    drop_aliases(symbols);
    return symbols;
}

GArray *symbols_read_variables(Elf *elf, GElf_Word type)
{
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(section_of_type(elf, type, &header), NULL);
    GArray *symbols = g_array_new(false, false, sizeof(Symbol));
    GElf_Sym entry;
    for (int i = 0; gelf_getsym(data, i, &entry); i++) {
        const Symbol symbol = {.first = entry.st_value, .size = entry.st_size, .name = ""};
        if (GELF_ST_TYPE(entry.st_info) == STT_OBJECT && symbol.size >= SMALLEST_ARRAY_BYTES)
            g_array_append_val(symbols, symbol);
    }
    g_array_sort(symbols, compare_symbols);
    drop_aliases(symbols);
    return symbols;
}
