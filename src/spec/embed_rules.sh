#!/bin/sh
# Prints the C table of the rule files that are given: .../rules/rllib/ppo.yaml is "rllib/ppo".
set -eu

echo '#include "spec/use.h"'
echo 'const ShippedFile shipped_files[] = {'
for file; do
    name=${file##*rules/}
    echo "{\"${name%.yaml}\", \"\""
    od -An -v -to1 "$file" | sed 's/ /\\/g; s/.*/"&"/'
    echo '},'
done
echo '{0}};'
