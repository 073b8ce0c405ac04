#include "seeds.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SEEDS_DEFAULT = 2000, SEEDS_FOR_ALL_ENDINGS = 2000 };

static char replay_hint[64];

static void print_replay_hint(int signal G_GNUC_UNUSED)
{
    (void)!write(STDERR_FILENO, replay_hint, strlen(replay_hint));
}

void seeds_fail(const char *which, const char *check)
{
    g_printerr("broken: %s (%s)\n", which, check);
    abort();
}

static WorldKind world_of(guint32 seed)
{
    return seed % 5 == 4 ? WORLD_FLEET : seed % 5 < 2 ? WORLD_LOCAL : WORLD_ENGINE;
}

void seeds_run(WorldKind kind, guint (*run)(guint32 seed), guint32 endings)
{
    static const char *const names[] = {"local", "engine", "fleet"};
    Seeds seeds = seeds_chosen(g_getenv("BESOM_SEEDS"), SEEDS_DEFAULT);
    signal(SIGABRT, print_replay_hint);

    guint32 reached = 0, n_run = 0;
    for (guint32 seed = seeds.first; seed < seeds.first + seeds.count; seed++) {
        if (world_of(seed) != kind)
            continue;
        g_snprintf(replay_hint, sizeof replay_hint, "replay with BESOM_SEEDS=%u\n", seed);
        reached |= 1U << run(seed);
        n_run++;
    }
    *replay_hint = '\0';
    g_test_message("%u seeds in the %s world", n_run, names[kind]);
    if (seeds.count >= SEEDS_FOR_ALL_ENDINGS)
        g_assert_cmphex(reached & endings, ==, endings);
}
