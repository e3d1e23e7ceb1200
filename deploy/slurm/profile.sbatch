#!/bin/bash
# Profiles a program, and leaves its hottest loops in the job's output:
#   sbatch --nodes=4 profile.sbatch ./app input
# Afterwards, from anywhere: perfctl query summary job:ID
#
#SBATCH --job-name=profile
#SBATCH --time=00:30:00

status=0
srun agent --name "$SLURM_JOB_NAME" --label "nodes=$SLURM_JOB_NUM_NODES" -- "$@" || status=$?

perfctl query loops "job:$SLURM_JOB_ID" --top 10
exit $status
