/* main.c: `agent ingest`. */
#include <unistd.h>

#include "agent/ingest/command/attach.h"
#include "agent/ingest/command/files.h"
#include "common/program.h"
#include "proto/labels.h"

typedef struct {
    char *name, *format, *run_key, *node;
    char **labels;
    int rank;
    DestinationOptions destination;
    Output output;
} Options;

static void options_clear(Options *options)
{
    g_free(options->name);
    g_free(options->format);
    g_free(options->run_key);
    g_free(options->node);
    g_strfreev(options->labels);
    destination_options_clear(&options->destination);
    output_clear(&options->output);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

static char *describe_formats(void)
{
    GString *text = g_string_new("Formats, each of which may be gzipped:\n");
    for (const Format *const *format = formats; *format; format++)
        g_string_append_printf(text, "  %-17s %s\n", (*format)->name, (*format)->description);
    g_string_append(text, "\nExamples:\n"
                          "  agent ingest expert_loops.csv && perfctl query loops last\n"
                          "  agent ingest --name rocm6 --label gpu=mi250 gemm.log\n"
                          "  perf script | agent ingest --name solver -\n");
    return g_string_free(text, false);
}

static bool parse_options(Options *options, char ***arguments, GError **error)
{
    const GOptionEntry entries[] = {
        {"name", 0, 0, G_OPTION_ARG_FILENAME, &options->name,
         "Name the run (default: after the file)", "NAME"},
        {"label", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->labels,
         "Label the run; may be repeated", "KEY=VALUE"},
        {"input-format", 0, 0, G_OPTION_ARG_FILENAME, &options->format,
         "Read the files as this format (default: by their content)", "FORMAT"},
        {"attach", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_FILENAME, &options->run_key},
        {"node", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_FILENAME, &options->node},
        {"rank", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_INT, &options->rank},
        {NULL},
    };
    g_autoptr(GOptionContext) context = g_option_context_new("FILE...");
    g_autofree char *description = describe_formats();
    g_option_context_set_summary(
        context, "Stores other tools' profiles and benchmark results as runs. A file is stored\n"
                 "whole or not at all, and only once. '-' is standard input.");
    g_option_context_set_description(context, description);
    g_option_context_add_main_entries(context, entries, NULL);
    destination_add_options(&options->destination, context);
    output_add_options(&options->output, context);
    return program_parse_options(context, arguments, error);
}

static bool check_options(const Options *options, char *const *paths, GError **error)
{
    if (!*paths)
        return error_set(error, ERROR_USAGE, "name a file to ingest. See 'agent ingest --help'.");
    if (options->name && !*options->name)
        return error_set(error, ERROR_USAGE, "--name is empty");
    if (options->run_key && (!options->node || options->rank < 0))
        return error_set(error, ERROR_USAGE, "--attach needs a --node, and a --rank from 0");
    g_autoptr(Arena) arena = arena_new();
    Pb__RunInfo trial = PB__RUN_INFO__INIT;
    return labels_add(arena, &trial, options->labels, error) &&
           output_check(&options->output, error) &&
           (!options->format || format_find(options->format, error));
}

int main(G_GNUC_UNUSED int argc, char **argv)
{
    program_start("agent ingest");
    g_auto(Options) options = {0};
    g_auto(GStrv) arguments = g_strdupv(argv);
    g_autoptr(GError) error = NULL;
    if (!parse_options(&options, &arguments, &error) || !check_options(&options, arguments, &error))
        return program_fail(error);
    g_autoptr(Destination) destination = destination_resolve(&options.destination, &error);
    if (!destination)
        return program_fail(error);
    if (options.run_key) {
        const Attachment attachment = {options.run_key, options.node, options.rank};
        return attach_output(STDIN_FILENO, &attachment, destination, &error) ? EXIT_SUCCESS
                                                                             : program_fail(error);
    }
    const Format *format = options.format ? format_find(options.format, NULL) : NULL;
    return files_ingest(arguments, &(FilesOptions){destination, format, options.name,
                                                   options.labels, &options.output});
}
