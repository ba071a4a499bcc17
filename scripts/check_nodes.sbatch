#!/bin/bash
# Measure every node of an allocation, then name those that differ. Arguments go to `atomics run`.
#
#   sbatch --nodes=64 --gpus-per-node=1 scripts/check_nodes.sbatch --profile quick
#
# Submit it from a folder that all nodes share, with `atomics` on PATH. The job's exit code is that of `atomics nodes`.
#SBATCH --job-name=atomics-nodes
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --no-kill
#SBATCH --time=30
#SBATCH --output=atomics-nodes-%j.out
set -u

results="results/job-$SLURM_JOB_ID"
# The step ends before the job does, so that a node that hangs still leaves time for the verdict.
srun --time="${ATOMICS_MINUTES:-25}" --cpu-bind=none --kill-on-bad-exit=0 --wait=0 --no-kill \
    atomics run --results "$results" "$@"
echo "allocated: $SLURM_JOB_NODELIST"
atomics nodes "$results"
