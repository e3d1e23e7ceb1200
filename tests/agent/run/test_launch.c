#include "agent/run/launch.h"
#include "tests/scratch.h"

#define STEP "SLURM_JOB_ID=5 SLURM_STEP_NUM_TASKS=2 "
#define MPIRUN "SLURM_JOB_ID=5 OMPI_COMM_WORLD_SIZE=2 PMIX_NAMESPACE=1 OMPI_COMM_WORLD_RANK="
#define HYDRA "PMI_SIZE=2 MPI_LOCALRANKID=0 PMI_RANK="

static Launch identify(const char *settings, const char *proc, pid_t parent)
{
    g_auto(GStrv) environment = g_strsplit(settings, " ", -1);
    return launch_identify(environment, proc, parent, NULL);
}

TEST(ranks_share_a_key_only_within_a_launch)
{
    g_autoptr(Scratch) proc = scratch_new();
    static const char proxy[] = "proxy\0--control-port\0head:4000\0--proxy-id";
    scratch_write(proc, "10/cmdline", proxy, sizeof proxy);
    scratch_write(proc, "20/cmdline", proxy, sizeof proxy);
    static const struct {
        const char *first, *second;
        pid_t second_parent;
        bool same;
    } cases[] = {
        {STEP "SLURM_STEP_ID=0 SLURM_PROCID=0", STEP "SLURM_STEP_ID=0 SLURM_PROCID=1", 30, true},
        {STEP "SLURM_STEP_ID=0 SLURM_PROCID=0", STEP "SLURM_STEP_ID=1 SLURM_PROCID=1", 10, false},
        /* Two commands of one batch script, and of one interactive shell. */
        {"SLURM_JOB_ID=5 SLURM_NTASKS=4 SLURM_PROCID=0", NULL, 10, false},
        {"SLURM_JOB_ID=5 SLURM_NTASKS=4 SLURM_PROCID=0 SLURM_STEP_ID=4294967290", NULL, 10, false},
        {"SLURM_JOB_ID=5 SLURM_STEP_NUM_TASKS=1 SLURM_PROCID=0 SLURM_STEP_ID=0", NULL, 10, false},
        /* mpirun's helper on the second node runs in a step, and the first node's does not. */
        {MPIRUN "0", MPIRUN "1 SLURM_STEP_ID=3 SLURM_PROCID=0 SLURM_NTASKS=1", 30, true},
        {MPIRUN "0 OMPI_MCA_orte_precondition_transports=a",
         MPIRUN "1 OMPI_MCA_orte_precondition_transports=b", 10, false},
        {HYDRA "0", HYDRA "1", 20, true},
        {HYDRA "0", HYDRA "1", 30, false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const Launch first = identify(cases[i].first, proc, 10);
        const Launch second = identify(cases[i].second ? cases[i].second : cases[i].first, proc,
                                       cases[i].second_parent);
        assert_int_equal(memcmp(&first.key, &second.key, sizeof first.key) == 0, cases[i].same);
        assert_int_equal(second.rank, cases[i].second ? 1 : 0);
        assert_int_equal(second.size, cases[i].second ? 2 : 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(ranks_share_a_key_only_within_a_launch)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
