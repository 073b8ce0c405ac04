#!/bin/sh
# slurm_direct.sh SCRIPT NUMBER: one job without besom, from its submission to its result.
set -e
job=$(sbatch --parsable --output="$2.out" --wrap="$1")
until [ -s "$2.out" ]; do sleep 0.01; done
while [ "$(squeue --noheader --jobs="$job")" ]; do sleep 0.01; done
cat "$2.out"
