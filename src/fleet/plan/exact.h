/* The cheapest machines for a few kinds of process, by branch and bound. Private to the plan. */
#pragma once

#include "fleet/plan/packing.h"

enum { GROUPS_MAX = 24, PATTERNS_MAX = 48 };

/* What goes on one machine. */
typedef struct {
    int type; /* -1 for the next room */
    guint counts[GROUPS_MAX];
} Pattern;

typedef struct {
    const Need *needs[GROUPS_MAX]; /* in the order of need_compare */
    guint counts[GROUPS_MAX];
    guint n_groups;
    Space rooms[PATTERNS_MAX / 2];
    guint n_rooms;

    /* What the new machines may come to. */
    guint *types_left;
    guint machines_left;
    double price_max, gpus_max;
    bool takes_any; /* the first answer will do */

    Pattern answer[PATTERNS_MAX]; /* the rooms first, though perhaps not all */
    guint n_patterns;             /* 0 if none was found */
    bool is_proved;               /* there is no better answer */
} Puzzle;

/* States that searches have been in. */
typedef struct Memo Memo;
Memo *memo_new(void);

/* Gives up after `steps_max`, and returns the steps taken. Of `packing` it uses only the types. */
gint64 exact_solve(Puzzle *puzzle, const Packing *packing, Memo *memo, gint64 steps_max);
