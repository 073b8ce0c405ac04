#include "trial/course.h"

#include "trial/record.h"

#include <math.h>

/* An objective that was printed once while another was printed this often, such as a model's size,
 * is a constant. */
enum { CONSTANT_AFTER_POINTS = 3 };

typedef struct {
    double step, value;
} Point;

/* One objective's curve. */
typedef struct {
    GArray *points;
    guint64 reports;
    double last, best;
    guint n_stored, n_walked; /* the points before these have not changed since */
    bool has_news, is_counted;

    /* What earlier attempts left. The first `n_standing` of them open `points`. */
    GArray *earlier; /* NULL when there are none */
    guint64 earlier_reports;
    double earlier_best, standing_best;
    bool was_counted;
    guint n_standing;
    guint n_repeated;  /* the last so many, if the attempt has no counter to tell by */
    double offset;     /* added to the attempt's steps */
    bool is_restating; /* its one report so far is taken for the last step's value again */
} Strand;

struct Course {
    const Spec *spec;
    double walked_step;
    Strand strands[];
};

static Point *point_at(const GArray *points, guint index)
{
    return &g_array_index(points, Point, index);
}

Course *course_new(const Spec *spec)
{
    Course *course = g_malloc0(sizeof *course + spec->n_objectives * sizeof(Strand));
    course->spec = spec;
    for (guint i = 0; i < spec->n_objectives; i++)
        course->strands[i].points = g_array_new(FALSE, FALSE, sizeof(Point));
    course_begin_attempt(course, false);
    return course;
}

Course *course_copy(const Course *course)
{
    Course *copy = course_new(course->spec);
    for (guint i = 0; i < course->spec->n_objectives; i++) {
        const Strand *strand = &course->strands[i];
        course_recall(copy, i, (double *)strand->points->data, strand->points->len, strand->reports,
                      strand->best);
        copy->strands[i].is_counted = strand->is_counted;
        copy->strands[i].has_news = true;
    }
    return copy;
}

void course_free(Course *course)
{
    for (guint i = 0; course && i < course->spec->n_objectives; i++) {
        g_array_unref(course->strands[i].points);
        g_clear_pointer(&course->strands[i].earlier, g_array_unref);
    }
    g_free(course);
}

static void cut(Strand *strand, guint length)
{
    strand->has_news |= length < strand->points->len;
    g_array_set_size(strand->points, length);
    strand->n_stored = MIN(strand->n_stored, length);
    strand->n_walked = MIN(strand->n_walked, length);
}

/* How many of `points` lie before `step`. */
static guint count_before(const GArray *points, double step)
{
    guint low = 0, high = points->len;
    while (low < high) {
        guint middle = (low + high) / 2;
        if (point_at(points, middle)->step < step)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static double best_of(const Objective *objective, const Point *points, guint count)
{
    double best = NAN;
    for (guint i = 0; i < count; i++)
        if (isfinite(points[i].value) && score_beats(objective, points[i].value, best))
            best = points[i].value;
    return best;
}

/* The attempt's curve is told from its start, which shows where it joins the earlier ones. A lone
 * report with no counter, from a script that has one, is of the checkpoint as it was loaded. Steps
 * that begin before the earlier ones are by another counter. */
static void join(Strand *strand, const Objective *objective, const Reading *reading)
{
    const GArray *earlier = strand->earlier;
    double first = reading->n_points ? reading->points[0] : INFINITY;
    double last = point_at(earlier, earlier->len - 1)->step;
    bool is_same_counter = reading->is_counted && first >= point_at(earlier, 0)->step;
    strand->is_restating = strand->was_counted && !reading->is_counted && reading->n_points == 1;
    strand->offset = strand->is_restating ? last - first
                     : is_same_counter    ? 0
                                          : last + (first == 0);

    guint n_intact = strand->n_standing;
    strand->n_standing = count_before(earlier, first + strand->offset);
    cut(strand, MIN(n_intact, strand->n_standing));
    g_array_append_vals(strand->points, point_at(earlier, strand->points->len),
                        strand->n_standing - strand->points->len);
    /* The best may have been thinned away, and then no step that is gone over again was it. */
    bool has_best = best_of(objective, point_at(earlier, 0), earlier->len) == strand->earlier_best;
    strand->standing_best = has_best ? best_of(objective, point_at(earlier, 0), strand->n_standing)
                                     : strand->earlier_best;
}

/* More reports with no counter have followed, so the first was one of them. */
static void cease_restating(Strand *strand, const Objective *objective)
{
    const double first[] = {1, point_at(strand->points, strand->n_standing)->value};
    strand->was_counted = false;
    join(strand, objective, &(Reading){.n_points = 1, .points = first});
    Point placed = {first[0] + strand->offset, first[1]};
    g_array_append_val(strand->points, placed);
}

static void take_back(Strand *strand, guint count)
{
    guint length = strand->earlier->len - count;
    strand->earlier_reports = strand->earlier_reports * length / strand->earlier->len;
    g_array_set_size(strand->earlier, length);
    strand->n_standing = MIN(strand->n_standing, length);
    strand->offset = strand->n_repeated = 0;
    if (length == 0)
        g_clear_pointer(&strand->earlier, g_array_unref);
}

void course_extend(Course *course, guint objective, const Reading *reading)
{
    const Objective *aim = &course->spec->objectives[objective];
    Strand *strand = &course->strands[objective];
    if (strand->n_repeated && reading->n_points > 0)
        take_back(strand, reading->is_counted ? 0 : strand->n_repeated);
    if (strand->earlier && reading->kept == 0)
        join(strand, aim, reading);
    else if (strand->is_restating && reading->n_points > 0)
        cease_restating(strand, aim);
    guint n_standing = strand->n_standing;
    cut(strand, n_standing + reading->kept);
    g_array_append_vals(strand->points, reading->points, reading->n_points);
    for (guint i = n_standing + reading->kept; strand->offset && i < strand->points->len; i++)
        point_at(strand->points, i)->step += strand->offset;
    strand->has_news |= strand->n_stored < strand->points->len;
    if (reading->reports > 0)
        strand->is_counted = reading->is_counted || strand->is_restating;

    strand->reports = reading->reports;
    strand->last = reading->reports ? reading->last : NAN;
    strand->best = reading->reports ? reading->best : NAN;
    if (n_standing == 0)
        return;
    strand->reports += strand->earlier_reports * n_standing / strand->earlier->len;
    if (reading->reports == 0)
        strand->last = point_at(strand->points, n_standing - 1)->value;
    if (!isnan(strand->standing_best) && score_beats(aim, strand->standing_best, strand->best))
        strand->best = strand->standing_best;
}

void course_recall(Course *course, guint objective, const double *points, guint n_points,
                   guint64 reports, double best)
{
    if (n_points == 0)
        return;
    const Objective *aim = &course->spec->objectives[objective];
    double best_point = best_of(aim, (const Point *)points, n_points);
    Reading whole = {
        .reports = MAX(reports, n_points),
        .last = points[2 * n_points - 1],
        .best = isfinite(best) && score_beats(aim, best, best_point) ? best : best_point,
        .is_counted = true,
        .n_points = n_points,
        .points = points,
    };
    course_extend(course, objective, &whole);
}

void course_begin_attempt(Course *course, bool goes_on)
{
    if (!goes_on)
        course->walked_step = -INFINITY;
    for (guint i = 0; i < course->spec->n_objectives; i++) {
        Strand *strand = &course->strands[i];
        g_clear_pointer(&strand->earlier, g_array_unref);
        strand->n_standing = goes_on ? strand->points->len : 0;
        strand->earlier = strand->n_standing ? g_array_copy(strand->points) : NULL;
        strand->earlier_reports = strand->reports;
        strand->earlier_best = strand->best;
        strand->was_counted = strand->is_counted;
        strand->offset = strand->n_repeated = 0;
        strand->is_restating = false;
        course_extend(course, i, &(Reading){0});
    }
}

void course_expect_again(Course *course, guint64 reports)
{
    guint64 all = course->strands[0].reports;
    for (guint i = 0; all > 0 && i < course->spec->n_objectives; i++)
        course->strands[i].n_repeated = course->strands[i].n_standing * reports / all;
}

Reading course_reading(const Course *course, guint objective)
{
    const Strand *strand = &course->strands[objective];
    guint n_points = strand->points->len - strand->n_stored;
    return (Reading){
        .reports = strand->reports,
        .last = strand->last,
        .best = strand->best,
        .is_counted = true,
        .kept = strand->n_stored,
        .n_points = n_points,
        .points = n_points ? (const double *)point_at(strand->points, strand->n_stored) : NULL,
    };
}

bool course_has_news(const Course *course)
{
    for (guint i = 0; i < course->spec->n_objectives; i++)
        if (course->strands[i].has_news)
            return true;
    return false;
}

void course_mark_stored(Course *course)
{
    for (guint i = 0; i < course->spec->n_objectives; i++) {
        course->strands[i].n_stored = course->strands[i].points->len;
        course->strands[i].has_news = false;
    }
}

double course_last_step(const Course *course)
{
    const GArray *points = course->strands[0].points;
    return points->len ? point_at(points, points->len - 1)->step : NAN;
}

double course_fallback_step(const Course *course)
{
    const Strand *strand = course->strands;
    if (!strand->earlier || strand->n_standing + 1 >= strand->earlier->len)
        return NAN;
    return strand->n_standing ? point_at(strand->earlier, strand->n_standing - 1)->step : -INFINITY;
}

/* False while the value at `step` may be yet to come. */
static bool value_at(const GArray *points, const GArray *lead, double step, double *value)
{
    guint index = count_before(points, step);
    if (index == points->len && (index != 1 || lead->len < CONSTANT_AFTER_POINTS))
        return false;
    bool is_past = index == points->len || point_at(points, index)->step > step;
    *value = point_at(points, index - (is_past && index > 0))->value;
    return true;
}

bool course_next_step(Course *course, double *step, double *values)
{
    guint n_objectives = course->spec->n_objectives;
    Strand *lead = course->strands;
    for (Strand *other = lead + 1; other < course->strands + n_objectives; other++)
        lead = other->points->len > lead->points->len ? other : lead;
    if (lead->n_walked < lead->points->len &&
        point_at(lead->points, lead->n_walked)->step < course->walked_step)
        lead->n_walked = count_before(lead->points, course->walked_step);
    if (lead->n_walked == lead->points->len)
        return false;

    const Point *next = point_at(lead->points, lead->n_walked);
    for (guint i = 0; i < n_objectives; i++) {
        values[i] = next->value;
        if (&course->strands[i] != lead &&
            !value_at(course->strands[i].points, lead->points, next->step, &values[i]))
            return false;
    }
    lead->n_walked++;
    *step = course->walked_step = next->step;
    return true;
}
