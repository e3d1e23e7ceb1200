#include "agent/run/run.h"

#include <fcntl.h>
#include <sys/wait.h>

#include "agent/run/capture.h"
#include "agent/run/child.h"
#include "agent/run/enlist.h"
#include "agent/run/signals.h"
#include "common/identity.h"
#include "common/program.h"

/* Fills a closed standard descriptor until the exec, so that none of ours takes its number. */
static void standard_descriptors_reserve(void)
{
    int descriptor;
    while ((descriptor = open("/dev/null", O_RDWR | O_CLOEXEC)) >= 0 && descriptor <= STDERR_FILENO)
        ;
    close(descriptor);
}

static void say_unprofiled(const RunOptions *options, const GError *error)
{
    g_autofree char *node = identity_node();
    program_say("cannot sample on %s: %s. Running %s unprofiled.", node, error->message,
                options->command[0]);
}

static Launch launch_join(const RunOptions *options, Arena *arena)
{
    g_auto(GStrv) environment = g_get_environ();
    Launch launch = launch_identify(environment, "/proc", getppid(), options->name);
    launch_count_turn(&launch, "/proc", getppid(), g_get_tmp_dir());
    launch_describe(&launch, environment, arena, options->info);
    launch.step = options->info->step;
    return launch;
}

static bool child_start(Child *child, const RunOptions *options, Capture *capture, GError **error)
{
    if (!options->ingest_output)
        return child_fork(child, options->command, -1, NULL, 0, error);
    if (!capture_open(capture, error))
        return false;
    const int kept[] = {capture->our_end, capture->output, capture->copy, capture->stop};
    return child_fork(child, options->command, capture->program_end, kept, G_N_ELEMENTS(kept),
                      error);
}

/* Returns the program's wait status. */
static int child_supervise(Child *child, const RunOptions *options, Arena *arena, Capture *capture)
{
    Witness witness = witness_start();
    const Launch launch = launch_join(options, arena);
    Pb__Rank rank = PB__RANK__INIT;
    rank.rank = launch.rank;
    rank.pid = child->pid;
    MESSAGE_SET(&rank, delay_ns, options->delay_ns);
    g_autoptr(GError) error = NULL;
    Enlistment *enlistment = enlist(options, &launch, &rank, &error);
    if (!enlistment)
        say_unprofiled(options, error);
    if (options->ingest_output)
        capture_start(capture);

    child_release(child);
    const bool told_to_end = signals_relay_until_end(&witness, child->pid);
    const int status = child_reap(child, &rank);
    const bool killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
    MESSAGE_SET(&rank, cut_short, killed || (told_to_end && status != 0));

    if (enlistment)
        enlistment_end(enlistment, &rank);
    witness_stop(&witness);
    if (options->ingest_output)
        capture_finish(capture);
    if (options->ingest_output && enlistment)
        capture_ingest(capture, options, &launch);
    return status;
}

int run_command(char **words)
{
    standard_descriptors_reserve();
    g_autoptr(Arena) arena = arena_new();
    g_auto(RunOptions) options = {0};
    g_autoptr(GError) error = NULL;
    if (!run_options_parse(&options, arena, words, &error))
        return program_fail(error);
    const int refusal = child_check_program(options.command[0]);
    if (refusal)
        return refusal;
    Child child;
    Capture capture = {0};
    if (!child_start(&child, &options, &capture, &error)) {
        say_unprofiled(&options, error);
        return child_execute(options.command);
    }
    return child_end_alike(child_supervise(&child, &options, arena, &capture));
}
