#!/bin/bash
#SBATCH --job-name=widetail-shard
#SBATCH --cpus-per-task=4
# To give each shard a GPU, remove one # from the next line.
##SBATCH --gres=gpu:1

out=$1
shift
exec "${WIDETAIL:-widetail}" "$@" --shard slurm --out "$out"
