#!/bin/sh
# Prints the files that are given as C strings: node/besom_job.py is `besom_job_py`.
set -eu

for file; do
    echo "const char $(basename "$file" | tr . _)[] = \"\""
    od -An -v -to1 "$file" | sed 's/ /\\/g; s/.*/"&"/'
    echo ';'
done
