/* Points and their results. A point is run as `repeats` trials with consecutive ids, and its result
 * is their mean. */
#pragma once

#include "trial/record.h"

/* Points are numbered from 1, as trials are. */
guint point_of_trial(const Spec *spec, guint trial);
guint point_first_trial(const Spec *spec, guint point);

typedef struct {
    guint point;
    bool is_scored; /* every one of its trials is done */
    double scores[OBJECTIVES_MAX];
} PointResult;

/* Collects trials until their points are complete. */
typedef struct Standings Standings;

Standings *standings_new(const Spec *spec);
void standings_free(Standings *standings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Standings, standings_free)

/* Ignores a trial that may yet run. True, with `result`, when this was its point's last. */
bool standings_add(Standings *standings, const TrialRecord *record, PointResult *result);

/* The trial, which may have been added as having lapsed, is to run again. */
void standings_reopen(Standings *standings, guint trial);

/* Orders PointResults best first, by the first objective that differs. `data` is the Spec. */
int results_compare(const void *left, const void *right, void *data);
/* Whether `result` keeps `other` off the front: it is nowhere worse, and is better or earlier. */
bool results_cover(const Spec *spec, const PointResult *result, const PointResult *other);
/* Keeps the PointResults, all scored, that no other beats in one objective without being worse in
 * another; of equal ones, the earliest. They end up best first by the first objective. */
void results_keep_front(const Spec *spec, GArray *results);

/* A result of an earlier experiment, as a point of this one. */
typedef enum {
    LESSON_HINT,  /* it differs from any point that this experiment could try */
    LESSON_TRIED, /* it is such a point, and is not tried again */
    LESSON_FIRST, /* it was the best, and is tried first */
} LessonKind;

typedef struct {
    LessonKind kind;
    double scores[OBJECTIVES_MAX];
    double point[];
} Lesson;

/* Free it with g_free. */
Lesson *lesson_new(const Space *space);
