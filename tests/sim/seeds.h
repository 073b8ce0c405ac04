/* What the simulators share: the choice of seeds, luck, and how a broken promise is told. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define NEVER_SILENT "it never waits in silence"
#define ONLY_WHAT_IS_FREE "it never takes what is not free"
#define NOTHING_LEFT "it leaves nothing behind"
#define NOTHING_LOST "it loses nothing"

#define promise(which, condition)                                                                  \
    ((condition) ? (void)0 : seeds_fail(which, G_STRLOC ": " #condition))
_Noreturn void seeds_fail(const char *which, const char *check);

typedef enum { WORLD_LOCAL, WORLD_ENGINE, WORLD_FLEET } WorldKind;

typedef struct {
    guint32 first, count;
} Seeds;

/* By a variable's text: FIRST:COUNT, or FIRST alone. Without it, `usual` seeds from 0. */
static inline Seeds seeds_chosen(const char *text, guint32 usual)
{
    if (!text)
        return (Seeds){0, usual};
    char *rest = NULL;
    guint32 first = g_ascii_strtoull(text, &rest, 10);
    Seeds seeds = {first, *rest ? g_ascii_strtoull(rest + 1, NULL, 10) : 1};
    if (rest == text || seeds.count == 0)
        g_error("'%s' chooses no seed; write FIRST:COUNT", text);
    return seeds;
}

/* Runs those of BESOM_SEEDS=FIRST:COUNT that belong to this kind of world. `run` returns the
 * number, below 32, of how its seed ended. Over many seeds, each bit of `endings` must come up. */
void seeds_run(WorldKind kind, guint (*run)(guint32 seed), guint32 endings);

static inline bool one_in(GRand *luck, int count)
{
    return g_rand_int_range(luck, 0, count) == 0;
}

/* Odds of up to `most`, or half the time none. */
static inline double draw_odds(GRand *luck, double most)
{
    return one_in(luck, 2) ? 0 : most * g_rand_double(luck);
}

/* An index into `odds`, by them. Index 0 takes what the others leave. */
static inline guint draw_index(GRand *luck, const double *odds, guint count)
{
    double draw = g_rand_double(luck);
    for (guint index = 1; index < count; index++) {
        draw -= odds[index];
        if (draw < 0)
            return index;
    }
    return 0;
}
