/* What is kept of the curves: each trial's losses at rungs that lie ever further apart, and the
 * trials that ran to their end. Private to search/stopping/.
 *
 * A loss is a value, negated for `maximize`. Under `score: best` it is the best so far. */
#pragma once

#include "search/stopping/rung.h"

enum { RUNGS_MAX = 128, FINISHERS_MAX = 32 };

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
    bool is_owed;    /* its lesson is in the queue */
    struct {
        double loss;        /* the latest finite one; INFINITY before that */
        double best_before; /* over the earlier steps */
    } by[];                 /* [objective] */
} Track;

typedef struct {
    const Spec *spec;
    double spacing;     /* the ratio of one rung's progress to the last one's */
    GHashTable *tracks; /* by trial */
    GPtrArray *rungs;

    /* From the first two steps that any trial reports. Progress is counted from the origin. */
    double origin, stride, first_rung;
    double furthest_step;

    /* The latest trials that were done, oldest first. The best by each objective stays. */
    GPtrArray *finishers;
    guint n_done;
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

/* Whether every objective has had a finite value. */
bool ladder_has_losses(const Ladder *ladder, const Track *track);
/* The share of the run that lies before `step`. Until a trial is done, of the longest so far. */
double ladder_progress(const Ladder *ladder, double step);
bool ladder_is_near_end(const Ladder *ladder, double step);

/* NULL if it has not got there, or was not finite there. */
static inline Mark *track_mark(const Track *track, guint level)
{
    return level < track->marks->len ? track->marks->pdata[level] : NULL;
}
