/* Every point that was tried, what came of it, and which may be tried next.
 * Private to search/. */
#pragma once

#include "search/searcher.h"
#include "search/tally.h"

typedef struct {
    guint number; /* 0 for a lesson: a result of an earlier experiment */
    guint n_values;
    double beyond;  /* how far outside the unit cube a lesson lay before it was moved to the edge */
    double loss;    /* lower is better; NAN while it runs, and INFINITY if it failed */
    double *losses; /* one for each objective, of which `loss` is the first; NULL unless scored */
    double point[];
} Sample;

static inline bool sample_is_lesson(const Sample *sample)
{
    return sample->number == 0;
}

typedef struct {
    const Spec *spec;
    const Space *space;
    bool has_conditions;
    PointFilter *filter; /* or NULL */
    void *filter_data;

    GPtrArray *samples; /* by rising number; a Sample never moves */
    guint n_lessons;    /* they come first */
    GHashTable *seen;   /* those that were tried, as a set of points */
    Sample *judged;     /* the point that was last judged, settled */
    Tally skipped;      /* points that were chosen, but unfit */
} History;

/* The first two keep every rule. A point that is refused once is refused for good. */
typedef enum {
    VERDICT_LAWFUL, /* it may be suggested */
    VERDICT_TRIED,
    VERDICT_FORBIDDEN, /* by a constraint */
    VERDICT_UNFIT,     /* the filter refuses it */
} Verdict;

void history_init(History *history, const Spec *spec);
void history_clear(History *history);

bool history_has_rules(const History *history);
/* `point` has a value for every parameter. Every reason to refuse a point belongs here. */
Verdict history_judge(History *history, const double *point);
/* The same, for a point that is a strategy's choice, and so counts as skipped if it is unfit. */
Verdict history_choose(History *history, const double *point);

/* 0 before any trial. */
guint history_last_number(const History *history);
/* Records a running trial, whose number is the highest so far. */
void history_add(History *history, guint trial, const double *point);
/* Undoes the last history_add, whose point was untried. */
void history_remove_last(History *history);
/* Records a lesson, before any trial. Its values are brought into their ranges, or are NAN. */
Sample *history_add_lesson(History *history, const double *point, bool is_tried);
/* `trial` must have been added. */
Sample *history_find(const History *history, guint trial);
