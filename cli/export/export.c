#include "cli/export/export.h"

#include "common/program.h"

int export_command(G_GNUC_UNUSED char **words)
{
    program_say("export is not built yet");
    return EXIT_FAILURE;
}
