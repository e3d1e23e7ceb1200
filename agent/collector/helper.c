#include "agent/collector/helper.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/program.h"
#include "proto/channel.h"
#include "proto/consistency.h"

enum {
    ANSWER_WITHIN_US = 60 * G_USEC_PER_SEC,
    BINARY_DESCRIPTOR = 3
};

static void die_with_parent(G_GNUC_UNUSED void *data)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

bool helper_start(Helper *helper, int binary, const char *path, GError **error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_set_errno(error, "cannot make a socket");
    g_auto(Descriptor) ours = ends[0], theirs = ends[1];
    g_autofree char *program = program_installed_path("libexec/perfctl/perfctl-analyze");
    const char *const command[] = {program, "--serve", path, NULL};
    if (!g_spawn_async_with_pipes_and_fds(
            NULL, command, NULL, G_SPAWN_DO_NOT_REAP_CHILD, die_with_parent, NULL, theirs, -1, -1,
            &binary, &(int){BINARY_DESCRIPTOR}, 1, &helper->pid, NULL, NULL, NULL, error))
        return false;
    helper->socket = descriptor_steal(&ours);
    return true;
}

Pb__AnalysisReply *helper_ask(const Helper *helper, Arena *arena,
                              const Pb__AnalysisRequest *request, GError **error)
{
    const gint64 deadline_us = g_get_monotonic_time() + ANSWER_WITHIN_US;
    Pb__AnalysisReply *reply =
        channel_send(helper->socket, request, deadline_us, error)
            ? channel_receive(helper->socket, arena, &pb__analysis_reply__descriptor, deadline_us,
                              error)
            : NULL;
    for (size_t i = 0; reply && i < reply->n_functions; i++) {
        if (!function_is_consistent(reply->functions[i])) {
            g_set_error(error, PERFCTL_ERROR, ERROR_INVALID, "its answer contradicts itself");
            return NULL;
        }
    }
    return reply;
}

void helper_interrupt(const Helper *helper)
{
    if (helper->pid)
        shutdown(helper->socket, SHUT_RDWR);
}

void helper_stop(Helper *helper)
{
    if (!helper->pid)
        return;
    descriptor_close(&helper->socket);
    kill(helper->pid, SIGKILL);
    waitpid(helper->pid, NULL, 0);
    helper->pid = 0;
}
