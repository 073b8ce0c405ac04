#!/usr/bin/env bash
# run.sh BUILD [SECONDS] [TARGET...]: gives each target that much CPU time under libFuzzer, and ends
# at the first finding. With a file in place of SECONDS, it runs a target on that input alone.
set -euo pipefail
build=$(readlink -f "$1") tests=$(dirname "$(readlink -f "$0")")
fuzzer=$build/tests/fuzz/fuzz-guided seconds=600
shift
if [[ ${1-} =~ ^[0-9]+$ || -f ${1-} ]]; then
    seconds=$1
    shift
fi
(($#)) || mapfile -t targets < <(basename -s .txt "$tests"/seeds/*.txt)
export G_SLICE=always-malloc UBSAN_OPTIONS=print_stacktrace=1 TMPDIR=$build/tmp
rm -rf "$TMPDIR"
mkdir -p "$TMPDIR" "$build/found"
[[ ! -f $seconds ]] || BESOM_FUZZ_TARGET=${1:?name its target} exec "$fuzzer" "$(readlink -f "$seconds")"

# What a parser looks for is among its own short strings.
write_words() {
    local -A folders=([metrics]=metrics [events]=metrics [requests]='web control runner view'
        [replies]='backends net fleet outpost' [host]='cli devices lessons fleet/scaler')
    # shellcheck disable=SC2086
    (cd "$tests/../../src" && LC_ALL=C grep -rhoE --include='*.c' '"[] !#-[^-~]{2,32}"' ${folders[$1]:-spec}) |
        grep -v '\.h"\|%' | sort -u >"$build/words"
}

TIMEFORMAT='%0U %0S'
for target in "$@" "${targets[@]}"; do
    export BESOM_FUZZ_TARGET=$target BESOM_FUZZ_CORPUS=$build/corpus/$target
    log=$build/$target.log spent=0 runs=0
    mkdir -p "$BESOM_FUZZ_CORPUS"
    write_words "$target"
    while ((spent < seconds)); do # libFuzzer goes by the clock, which on a busy machine is not enough
        if ! times=$({ time "$fuzzer" "$BESOM_FUZZ_CORPUS" -max_total_time=$((seconds - spent + 2)) \
            -max_len=8192 -len_control=100 -timeout=60 -malloc_limit_mb=256 -dict="$build/words" \
            -artifact_prefix="$build/found/$target-" &>"$log"; } 2>&1); then
            grep -av '^#[0-9]' "$log" | tail -n 60
            echo "to see it again: ./dev fuzz FILE $target"
            exit 1
        fi
        spent=$((spent + ${times/ /+})) runs=$((runs + $(awk '/^Done/ { print $2 }' "$log")))
    done
    echo "$target: $spent s of CPU, $runs inputs, nothing found"
done
