#!/usr/bin/env bash
# Training on the paper's four GPUs, through pre-emption and time limits. It has not been run on a GPU.
# The arguments are those of `mangadiffusion train`. See docs/clusters.md.
#
#   sbatch scripts/train.slurm paper --shards encoded/ --run runs/paper
#
#SBATCH --job-name=mangadiffusion
#SBATCH --nodes=1
#SBATCH --gpus-per-node=4
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --mem=192G
#SBATCH --time=24:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@300
set -euo pipefail

# Slurm does not requeue a job that runs out of time. USR1 warns of that, and the workers are then told to save.
out_of_time=false
trap 'out_of_time=true; scancel --signal=TERM "$SLURM_JOB_ID"' USR1
export TORCH_ELASTIC_SHUTDOWN_TIMEOUT=270 # How long torchrun lets them. By default it is 30 seconds.

first_node=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)
port=${MASTER_PORT:-$((20000 + SLURM_JOB_ID % 10000))} # Jobs that share a node need ports of their own.

# srun starts one torchrun on each node, and only there is the node's rank known.
# shellcheck disable=SC2016
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit=1 \
  bash -c 'exec torchrun --node-rank="$SLURM_NODEID" "$@"' torchrun \
  --nnodes="$SLURM_JOB_NUM_NODES" --nproc-per-node="$SLURM_GPUS_ON_NODE" \
  --master-addr="$first_node" --master-port="$port" \
  -m -- reference_model train "$@" &
step=$!

status=0
wait "$step" || status=$? # A trap can interrupt `wait`, but not a command in the foreground.
if "$out_of_time"; then
  wait "$step" || true # Requeueing kills the workers, so they must have ended first.
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
