/* What is kept of the curves: each trial's losses at rungs that lie ever further apart, and the
 * trials that ran to their end. Private to search/stopping/.
 *
 * A loss is a value, negated for `maximize`. Under `score: best` it is the best so far. */
#pragma once

#include "search/stopping/rung.h"

enum { RUNGS_MAX = 128, WITNESSES_MAX = 32 };

typedef struct {
    guint trial;
    guint n_steps; /* distinct ones; it stops counting at G_MAXUINT */
    double step;   /* the latest */
    /* For each rung that it has reached, its first report from there on; NULL if not finite. */
    GPtrArray *marks;
    guint n_settled; /* marks of earlier steps, which cannot be replaced any more */
    guint n_judged;  /* marks that need no more ruling */
    bool is_finite;  /* by every objective, at the latest step */
    bool is_cut;     /* pruned or paused */
    bool is_over;    /* done or failed, so the searcher knows its real result */
    bool is_owed;    /* its lesson is in the queue */
    struct {
        double loss;        /* the latest finite one; INFINITY before that */
        double best_before; /* over the earlier steps */
        double taught;      /* in its last lesson; NAN if one is due whatever it says */
    } by[];                 /* [objective] */
} Track;

typedef struct {
    const Spec *spec;
    double spacing;     /* the ratio of one rung's progress to the last one's */
    GHashTable *tracks; /* by trial */
    GPtrArray *rungs;
    /* The latest trials to reach each rung, as rings. One may since have been forgotten. */
    const Track *climbers[RUNGS_MAX][WITNESSES_MAX];
    guint n_climbs[RUNGS_MAX];

    /* From the first two steps that any trial reports. Progress is counted from the origin. */
    double origin, stride, first_rung;
    double furthest_step;
    guint n_cuts; /* how often a trial was pruned or paused */

    /* The latest trials that were done, oldest first. The best by each objective stays. */
    GPtrArray *finishers;
    double usual_end, longest_end; /* of the finishers; NAN before there is one */
} Ladder;

void ladder_init(Ladder *ladder, const Spec *spec, double spacing);
void ladder_clear(Ladder *ladder);

/* Makes an empty one for a trial that is new. */
Track *ladder_track(Ladder *ladder, guint trial);
void ladder_record(Ladder *ladder, Track *track, double step, const double *losses);
void ladder_add_finisher(Ladder *ladder, Track *track);
/* Empties the track. */
void ladder_forget(Ladder *ladder, Track *track);

/* Some trial must have a mark at that rung. */
double ladder_best_loss(const Ladder *ladder, guint level, guint objective);
/* Whether by any objective the track takes one of the best `places` at a rung where it has a mark:
 * by its loss there or, `by_best`, by its best so far. */
bool ladder_has_place(const Ladder *ladder, const Track *track, guint level, guint places,
                      bool by_best);
/* NULL before there is one. */
const Track *ladder_best_finisher(const Ladder *ladder, guint objective);
/* Whether every objective has had a finite value. */
bool ladder_has_losses(const Ladder *ladder, const Track *track);
/* Whether `step` lies within the first `share` of a run; until a trial is done, of the longest so
 * far. Never where the user has said with min_step how early is too early. */
bool ladder_is_early(const Ladder *ladder, double step, double share);
bool ladder_is_near_end(const Ladder *ladder, double step);

/* NULL if it has not got there, or was not finite there. */
static inline Mark *track_mark(const Track *track, guint level)
{
    return level < track->marks->len ? track->marks->pdata[level] : NULL;
}
