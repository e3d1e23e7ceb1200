#include "cli/export/folded.h"

/* The format has no escapes, so a name gives up the characters that would split it. */
static void append_name(GString *line, const char *name)
{
    for (; *name; name++) {
        if (*name == ';')
            g_string_append_c(line, ':');
        else
            g_string_append_c(line, g_ascii_iscntrl(*name) ? ' ' : *name);
    }
}

static void add_stacks(GTree *weights, const Pb__Stacks *stacks)
{
    g_autoptr(GString) line = g_string_new(NULL);
    const uint32_t *leaf = stacks->stack_frames;
    for (size_t i = 0; i < stacks->n_depths; leaf += stacks->depths[i++]) {
        g_string_truncate(line, 0);
        for (size_t depth = stacks->depths[i]; depth-- > 0;) {
            append_name(line, stacks->frames[leaf[depth]]->function);
            g_string_append(line, depth ? ";" : "");
        }
        uint64_t *weight = g_tree_lookup(weights, line->str);
        if (!weight)
            g_tree_insert(weights, g_strdup(line->str), weight = g_new0(uint64_t, 1));
        *weight += stacks->weights[i];
    }
}

static int compare_lines(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
    return strcmp(a, b);
}

static gboolean append_line(void *line, void *weight, void *text)
{
    g_string_append_printf(text, "%s %" G_GUINT64_FORMAT "\n", (char *)line, *(uint64_t *)weight);
    return false;
}

GBytes *folded_write(const Profile *profile)
{
    g_autoptr(GTree) weights = g_tree_new_full(compare_lines, NULL, g_free, g_free);
    for (size_t i = 0; i < profile->n_parts; i++)
        add_stacks(weights, profile->parts[i]);
    GString *text = g_string_new(NULL);
    g_tree_foreach(weights, append_line, text);
    return g_string_free_to_bytes(text);
}
