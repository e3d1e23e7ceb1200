/* store.c: `perfctl store`. */
#include "cli/backend/backend.h"
#include "cli/commands.h"
#include "common/program.h"
#include "common/table/output.h"

static bool absorb(const DestinationOptions *destination, const Output *output, GError **error)
{
    static const Column column = {"records", "Records absorbed", NULL, COLUMN_INTEGER,
                                  SHOWN_ALWAYS};
    g_autoptr(Backend) backend = backend_open(destination, error);
    if (!backend)
        return false;
    g_autoptr(Table) table = table_new(&column, 1);
    row_set_integer(table_add_row(table), column.key, backend_absorbed(backend));
    backend_add_notes(backend, table);
    return output_print(output, table, error);
}

int store_command(char **words)
{
    g_set_prgname("perfctl store");
    g_auto(Output) output = {0};
    g_auto(DestinationOptions) destination = {0};
    g_autoptr(GOptionContext) context = g_option_context_new("absorb");
    g_option_context_set_summary(
        context, "absorb: moves an embedded store's spool into it, as every query does first.");
    g_option_context_set_description(context, "Example:\n  perfctl store absorb --store DIR\n");
    output_add_options(&output, context);
    destination_add_options(&destination, context);
    g_auto(GStrv) arguments = g_strdupv(words);
    g_autoptr(GError) error = NULL;
    if (!program_parse_options(context, &arguments, &error))
        return program_fail(error);
    if (g_strv_length(arguments) != 1 || !g_str_equal(arguments[0], "absorb")) {
        program_say("usage: perfctl store absorb; --help tells more");
        return EXIT_USAGE;
    }
    return absorb(&destination, &output, &error) ? EXIT_SUCCESS : program_fail(error);
}
