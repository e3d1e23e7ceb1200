#include "agent/run/launch.h"

#include <fcntl.h>

#include "agent/sampling/usage.h"
#include "common/descriptor.h"

enum {
    STAT_PARENT = 4,
    STAT_START_TIME = 22,
    MOST_ANCESTORS = 16
};

/* Step ids from here up are Slurm's own: the batch script, and salloc's shell. */
#define SLURM_FIRST_SPECIAL_STEP 0xfffffff0U

typedef struct {
    const char *rank;
    const char *size;
    const char *required;    /* without it, the two above were merely inherited */
    const char *identity[8]; /* what differs from launch to launch, but not from node to node */
    bool has_proxy;          /* its ranks may also be told by their ancestors */
} Launcher;

/* Innermost first: under mpirun in an allocation, Slurm's variables describe mpirun's helpers.
 * Open MPI 4's namespace has only 16 varying bits, but its transport key is random. */
static const Launcher launchers[] = {
    {"OMPI_COMM_WORLD_RANK",
     "OMPI_COMM_WORLD_SIZE",
     NULL,
     {"OMPI_MCA_orte_precondition_transports", "PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"}},
    {"FLUX_TASK_RANK", "FLUX_JOB_SIZE", NULL, {"FLUX_JOB_ID"}},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", {"I_MPI_HYDRA_UUID"}, true},
    {"SLURM_PROCID",
     "SLURM_STEP_NUM_TASKS",
     "SLURM_STEP_ID",
     {"SLURM_STEP_ID", "SLURM_SRUN_COMM_PORT"}},
    {"SLURM_PROCID", "SLURM_NTASKS", "SLURM_STEP_ID", {"SLURM_STEP_ID", "SLURM_SRUN_COMM_PORT"}},
    {"PMI_RANK", "PMI_SIZE", NULL, {"PALS_APID", "PMI_JOBID", "PMI_KVSNAME"}, true},
};

static const char *const job_identity[] = {"SLURM_CLUSTER_NAME", "SLURM_JOB_ID",
                                           "SLURM_RESTART_COUNT", NULL};

static bool number_read(char **environment, const char *name, uint32_t *number)
{
    const char *text = g_environ_getenv(environment, name);
    guint64 value;
    if (!text ||
        !g_ascii_string_to_unsigned(text, 10, 0, SLURM_FIRST_SPECIAL_STEP - 1, &value, NULL))
        return false;
    *number = value;
    return true;
}

static const Launcher *launcher_find(char **environment, Launch *launch)
{
    for (const Launcher *launcher = launchers; launcher < launchers + G_N_ELEMENTS(launchers);
         launcher++)
        if ((!launcher->required || number_read(environment, launcher->required, &(uint32_t){0})) &&
            number_read(environment, launcher->rank, &launch->rank) &&
            number_read(environment, launcher->size, &launch->size) && launch->rank < launch->size)
            return launcher;
    launch->rank = 0;
    launch->size = 1;
    return NULL;
}

static bool variables_append(GString *identity, char **environment, const char *const *names)
{
    const size_t before = identity->len;
    for (; *names; names++)
        if (g_environ_getenv(environment, *names))
            g_string_append_printf(identity, "%s=%s\n", *names,
                                   g_environ_getenv(environment, *names));
    return identity->len > before;
}

/* Hydra names its launch nowhere in the environment, but every node's proxy is told where mpiexec
 * listens. */
static bool proxy_append(GString *identity, const char *proc, uint64_t ancestor)
{
    static const char option[] = "--control-port";
    for (int i = 0; i < MOST_ANCESTORS && ancestor > 1; i++) {
        size_t size = 0;
        g_autofree char *words = usage_read_file(proc, ancestor, "cmdline", &size);
        const char *found = words ? memmem(words, size, option, sizeof option) : NULL;
        if (found) {
            g_string_append(identity, found + sizeof option);
            return true;
        }
        if (!usage_read_stat_field(proc, ancestor, STAT_PARENT, &ancestor))
            break;
    }
    return false;
}

static void process_append(GString *identity, const char *proc, pid_t pid)
{
    uint64_t started = 0;
    usage_read_stat_field(proc, pid, STAT_START_TIME, &started);
    g_string_append_printf(identity, "%s %d %" G_GUINT64_FORMAT, g_get_host_name(), pid, started);
}

Launch launch_identify(char **environment, const char *proc, pid_t parent, const char *name)
{
    Launch launch = {0};
    const Launcher *launcher = launcher_find(environment, &launch);
    if (launcher && g_strcmp0(launcher->required, "SLURM_STEP_ID") == 0)
        launch.step = g_environ_getenv(environment, "SLURM_STEP_ID");
    g_autoptr(GString) identity = g_string_new(name);
    g_string_append_printf(identity, "\n%u\n", launch.size);
    variables_append(identity, environment, job_identity);
    if (!launcher || launch.size == 1) {
        g_autofree char *unique = g_uuid_string_random();
        g_string_append(identity, unique);
    } else if (!variables_append(identity, environment, launcher->identity) &&
               !(launcher->has_proxy && proxy_append(identity, proc, parent))) {
        /* Nothing ties this node's ranks to another's, so each node has a run of its own. */
        process_append(identity, proc, parent);
    }
    launch.key = run_key_from(identity->str, identity->len);
    return launch;
}

void launch_describe(const Launch *launch, char **environment, Arena *arena, Pb__RunInfo *info)
{
    MESSAGE_SET(info, ranks, launch->size);
    info->job = arena_text(arena, g_environ_getenv(environment, "SLURM_JOB_ID"));
    info->step = arena_text(arena, launch->step);
    info->account = arena_text(arena, g_environ_getenv(environment, "SLURM_JOB_ACCOUNT"));
    info->partition = arena_text(arena, g_environ_getenv(environment, "SLURM_JOB_PARTITION"));
    info->array_job = arena_text(arena, g_environ_getenv(environment, "SLURM_ARRAY_JOB_ID"));
    info->has_array_index = number_read(environment, "SLURM_ARRAY_TASK_ID", &info->array_index);
}

static bool is_shell(const char *proc, pid_t pid)
{
    static const char *const shells[] = {"sh",  "bash", "dash", "zsh", "ksh",
                                         "csh", "tcsh", "fish", NULL};
    g_autofree char *link = g_strdup_printf("%s/%d/exe", proc, pid);
    g_autofree char *path = g_file_read_link(link, NULL);
    return path && strrchr(path, '/') && g_strv_contains(shells, strrchr(path, '/') + 1);
}

void launch_count_turn(Launch *launch, const char *proc, pid_t parent, const char *folder)
{
    if (launch->size == 1 || !is_shell(proc, parent))
        return;
    g_autofree char *key = run_key_text(&launch->key);
    g_autoptr(GString) script = g_string_new(key);
    process_append(script, proc, parent);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, script->str, -1);
    g_autofree char *path =
        g_strdup_printf("%s/perfctl-turns-%.24s-%u", folder, hash, launch->rank);
    g_auto(Descriptor) file =
        open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC | O_NONBLOCK, 0600);
    const off_t turn = file >= 0 && write(file, "\n", 1) == 1 ? lseek(file, 0, SEEK_CUR) : 1;
    if (turn > 1) {
        g_autofree char *identity = g_strdup_printf("%s turn %ld", key, (long)turn);
        launch->key = run_key_from(identity, strlen(identity));
    }
}
