#!/bin/bash
# Splits one run over a Slurm job array, and merges the shards into OUT_DIR/merged afterwards.
#
#   submit.sh runs/cubic 16 tail -a 'x^3' --samples 1e13
#
# Copy it with the two .sbatch files, and set the resources in those. OUT_DIR must be on a shared
# file system. WIDETAIL names the binary, if it is not on the PATH.
set -euo pipefail

if [[ $# -lt 3 || ! $2 =~ ^[1-9][0-9]*$ ]]; then
    echo "usage: $0 OUT_DIR SHARDS widetail-arguments..." >&2
    exit 2
fi
out=$1 shards=$2
shift 2
here=$(dirname "$0")
mkdir -p "$out"

# --parsable prints ID, or ID;CLUSTER.
array=$(sbatch --parsable --array="1-$shards" --output="$out/slurm-%A_%a.out" \
    "$here/shard.sbatch" "$out" "$@" | cut -d';' -f1)
echo "array job $array"

merge=$(sbatch --parsable --dependency="afterok:$array" --kill-on-invalid-dep=yes \
    --output="$out/slurm-%j.out" "$here/merge.sbatch" "$out" | cut -d';' -f1)
echo "merge job $merge"
