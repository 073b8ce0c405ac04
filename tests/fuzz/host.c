/* What besom meets on the machine where it runs: a command line, a CSV for --from, the kernel's
 * files, and on a cluster's head the scaler's requests. */
#include "host.h"

#include "devices/cpus.h"
#include "devices/memory.h"
#include "devices/roster.h"
#include "keeper/mark.h"

#include <string.h>

/* A process chooses its own name, so no name may shift the fields after it. */
static void try_process_name(const char *input, size_t size)
{
    g_autofree char *line = g_strdup_printf(
        "7 (%.64s) S 2 3 4 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 555 4096 1 18446744073709551615\n",
        input);
    fuzz_write("stat", line, strlen(line));
    Process got = {0};
    require(process_look_up(7, &got) && got.pid == 7 && got.state == 'S' && got.parent == 2 &&
                got.group == 3 && got.session == 4 && got.born == 555,
            "%s", line);
    require(!mark_is_orphaned("besom-x-7.555", "x") && mark_is_orphaned("besom-x-7.554", "x"), "%s",
            line);
}

/* The first line of a seed is what must be made of the files. */
static void try_kernel(const char *input, size_t size)
{
    // clang-format off
    static const char *const names[] = {
        "stat", "status", "environ", "meminfo", "cgroup", "cpu.max", "cpu.cfs_quota_us",
        "cpu.cfs_period_us", "memory.max", "memory.high", "memory.current", "memory.stat",
        "memory.limit_in_bytes", "memory.usage_in_bytes", NULL};
    // clang-format on
    g_autofree char *expected = fuzz_unpack(input, names), *mark = mark_of(7);
    double cpus = cpus_available();
    Memory memory = memory_of_machine();
    require(cpus >= 0 && memory.total >= -1 && memory.free >= -1, "%g CPUs, %lld of %lld bytes",
            cpus, (long long)memory.free, (long long)memory.total);

    Roster *roster = roster_new();
    roster_add(roster, 9, 2);
    guint trial = 0;
    require(roster_trace(roster, 7, &trial) == (trial == 9), "trial %u", trial);
    roster_free(roster);
    g_autofree char *got = g_strdup_printf("%g CPUs, %lld of %lld bytes, trial %u, %s", cpus,
                                           (long long)memory.free, (long long)memory.total, trial,
                                           mark_is_orphaned(mark, "x") ? "orphaned" : "kept");
    if (fuzz_is_seed)
        require_same(expected, got);
}

void fuzz_host(const char *input, size_t size)
{
    static const Parser parsers[] = {{"call", try_call},
                                     {"complete", try_completion},
                                     {"csv", try_lessons},
                                     {"name", try_process_name},
                                     {"kernel", try_kernel},
                                     {"scaler", try_scaler},
                                     {0}};
    if (!fuzz_dispatch(parsers, input, size))
        fuzz_note_refusal("it names no parser");
}
