/* The first untried lawful point, in the order of nested loops with the last parameter innermost.
 *
 * The cursor passes only points that are refused for good. So it never has to go back, and a whole
 * run costs one walk. Its path does not depend on what was tried.
 *
 * Of points that differ only in inactive parameters, the one with those at their first value is the
 * original, and the rest are copies. A loop ends after its first round if that shows that the other
 * rounds hold no lawful original, so the way from one to the next is never longer than the ruling
 * parameters have combinations. Where even that is too far, the cursor leaps. */
#include "search/niche.h"
#include "search/strategy.h"

#include <float.h>
#include <string.h>

enum {
    GAP_STEPS_MAX = 1 << 17,
    FLOAT_STEP_COST = 1 << 10, /* in steps: it takes a bisection, and gets almost nowhere */
};

typedef struct {
    double count;
    double place; /* an index, or a unit for a float that has no step */
    double fruit; /* its place at the last lawful original; NAN before the first */
    bool matters; /* its later rounds may hold a lawful original */
} Loop;

typedef struct {
    const Space *space;
    Loop *loops;
    double *point;    /* at the cursor */
    guint first_tail; /* no parameter from here on is ruling */
    guint gap_steps;  /* since the last lawful original */
    bool alone;       /* no other strategy has drawn uniformly before a leap */
    bool used_up, leapt;

    /* Originals that the filter refuses: those known to be behind the cursor, and all that share
     * their ruling values with one of those. */
    double unfit_passed, unfit_found;
} Grid;

static double value_at(const Grid *grid, guint i, double place)
{
    const Param *param = &grid->space->params[i];
    return isinf(grid->loops[i].count) ? param_from_unit(param, place)
                                       : param_value_at(param, place);
}

static void move_loop(Grid *grid, guint i, double place)
{
    grid->loops[i].place = place;
    grid->point[i] = value_at(grid, i, place);
}

static void *grid_create(const Spec *spec)
{
    const Space *space = &spec->space;
    Grid *grid = g_new0(Grid, 1);
    grid->space = space;
    grid->alone = spec->search == SEARCH_GRID;
    grid->loops = g_new0(Loop, space->n_params);
    grid->point = g_new(double, space->n_params);
    for (guint i = 0; i < space->n_params; i++) {
        grid->loops[i].count = param_count(&space->params[i]);
        grid->loops[i].fruit = NAN;
        move_loop(grid, i, 0);
        if (space->params[i].ruling)
            grid->first_tail = i + 1;
    }
    return grid;
}

static void grid_destroy(void *state)
{
    Grid *grid = state;
    g_free(grid->loops);
    g_free(grid->point);
    g_free(grid);
}

/* A float with no step still has only so many values, and a very narrow one has few. This bisects
 * for the next. */
static bool advance_float(const Param *param, double *unit)
{
    double value = param_from_unit(param, *unit), same = *unit;
    *unit = 1;
    while (*unit - same > DBL_EPSILON) {
        double middle = (same + *unit) / 2;
        if (param_from_unit(param, middle) > value)
            *unit = middle;
        else
            same = middle;
    }
    return param_from_unit(param, *unit) > value;
}

static bool advance_loop(Grid *grid, guint i)
{
    Loop *loop = &grid->loops[i];
    if (!loop->matters)
        return false;
    double place = loop->place;
    if (isinf(loop->count))
        grid->gap_steps += FLOAT_STEP_COST;
    loop->matters =
        isinf(loop->count) ? advance_float(&grid->space->params[i], &place) : ++place < loop->count;
    move_loop(grid, i, loop->matters ? place : 0);
    return loop->matters;
}

/* False after the last point. */
static bool advance(Grid *grid)
{
    grid->gap_steps++;
    for (guint i = grid->space->n_params; i-- > 0;)
        if (advance_loop(grid, i))
            return true;
    return false;
}

/* Whether `places` is lawful and after the cursor, once it is made an original. */
static bool is_landing(const Grid *grid, History *history, double *places, double *point)
{
    guint n_params = grid->space->n_params;
    for (guint i = 0; i < n_params; i++)
        point[i] = value_at(grid, i, places[i]);
    if (history_judge(history, point) > VERDICT_TRIED)
        return false;
    double lead = 0;
    for (guint i = 0; i < n_params; i++) {
        if (isnan(history->judged->point[i]))
            places[i] = 0;
        if (lead == 0) /* by value, since many units stand for one float */
            lead = value_at(grid, i, places[i]) - grid->point[i];
    }
    return lead > 0;
}

/* Bisects each loop in turn for the earliest landing. */
static void pull_back(const Grid *grid, History *history, double *landing, double *point)
{
    guint n_params = grid->space->n_params;
    g_autofree double *places = g_new(double, n_params);
    for (guint i = 0; i < n_params; i++) {
        double quantum = isinf(grid->loops[i].count) ? DBL_EPSILON : 1;
        for (double low = 0, middle = 0; low < landing[i];) {
            memcpy(places, landing, n_params * sizeof *places);
            places[i] = middle;
            if (is_landing(grid, history, places, point))
                memcpy(landing, places, n_params * sizeof *places);
            else
                low = middle + quantum;
            middle = low + floor((landing[i] - low) / 2 / quantum) * quantum;
        }
    }
}

/* Unless it is uniform, some outer loops stay at the cursor, and the others go near a corner or
 * near the last lawful point. */
static void draw_places(const Grid *grid, Rng *rng, bool uniform, double *places)
{
    guint n_kept = uniform ? 0 : rng_bits(rng) % grid->space->n_params;
    Niche niche = uniform ? (Niche){.loose_share = 1} : niche_draw(rng);
    bool near_fruit = rng_unit(rng) < 0.5;
    for (guint i = 0; i < grid->space->n_params; i++) {
        const Loop *loop = &grid->loops[i];
        double centre = isinf(loop->count) ? loop->fruit : (loop->fruit + 0.5) / loop->count;
        double unit = niche_unit(&niche, rng, near_fruit ? centre : NAN);
        double place = isinf(loop->count) ? unit : fmin(floor(unit * loop->count), loop->count - 1);
        places[i] = i < n_kept ? loop->place : place;
    }
}

static bool comes_before(const double *a, const double *b, guint n_params)
{
    for (guint i = 0; i < n_params; i++)
        if (a[i] != b[i])
            return a[i] < b[i];
    return false;
}

/* Moves the cursor to the earliest landing that draws can find, if any. `point` is scratch. */
static bool leap(Grid *grid, History *history, double *point)
{
    guint n_params = grid->space->n_params;
    g_autofree double *places = g_new(double, n_params), *landing = g_new(double, n_params);
    Rng rng = {0};
    bool found = false;
    grid->leapt = true;
    for (guint draw = 0; draw < NICHE_DRAWS_MAX + UNIFORM_DRAWS_MAX; draw++) {
        bool uniform = draw >= NICHE_DRAWS_MAX;
        if (uniform && (found || !grid->alone))
            break;
        draw_places(grid, &rng, uniform, places);
        if (is_landing(grid, history, places, point) &&
            (!found || comes_before(places, landing, n_params))) {
            pull_back(grid, history, places, point);
            memcpy(landing, places, n_params * sizeof *places);
            found = true;
        }
    }
    for (guint i = 0; found && i < n_params; i++) {
        move_loop(grid, i, landing[i]);
        grid->loops[i].matters |= landing[i] > 0;
    }
    return found;
}

/* The walk meets each combination of ruling values once with all else at its first value. */
static void count_unfit(Grid *grid, const double *settled)
{
    double tail = 1, alike = 1;
    for (guint i = 0; i < grid->space->n_params; i++) {
        const Loop *loop = &grid->loops[i];
        if (grid->space->params[i].ruling || isnan(settled[i]))
            continue;
        tail *= i >= grid->first_tail ? loop->count : 1;
        alike = loop->place > 0 || alike == 0 ? 0 : alike * loop->count;
    }
    grid->unfit_passed += tail;
    grid->unfit_found += alike;
}

/* Learns from a point that the cursor is about to pass. */
static void pass(Grid *grid, Verdict verdict, const double *settled)
{
    bool original = true;
    for (guint i = 0; i < grid->space->n_params; i++)
        original &= !isnan(settled[i]) || grid->loops[i].place == 0;
    bool fruitful = original && verdict == VERDICT_TRIED;
    for (guint i = 0; i < grid->space->n_params; i++) {
        Loop *loop = &grid->loops[i];
        loop->matters |= !isnan(settled[i]) && (fruitful || grid->space->params[i].ruling);
        if (fruitful)
            loop->fruit = loop->place;
    }
    if (fruitful)
        grid->gap_steps = 0;
    if (original && verdict == VERDICT_UNFIT)
        count_unfit(grid, settled);
}

static bool grid_propose(void *state, Request *request, double *point)
{
    Grid *grid = state;
    History *history = request->history;
    while (!grid->used_up) {
        Verdict verdict = history_judge(history, grid->point);
        if (verdict == VERDICT_LAWFUL) {
            for (guint i = 0; i < grid->space->n_params; i++)
                point[i] = grid->point[i];
            return true;
        }
        pass(grid, verdict, history->judged->point);
        bool moved = grid->gap_steps < GAP_STEPS_MAX ? advance(grid) : leap(grid, history, point);
        grid->used_up = !moved;
    }
    return false;
}

double grid_skipped(const void *state, double drawn)
{
    const Grid *grid = state;
    double walked = grid->used_up ? grid->unfit_found : grid->unfit_passed;
    if (isinf(walked))
        return drawn;
    return grid->used_up && !grid->leapt ? walked : fmax(walked, drawn);
}

const Strategy grid_strategy = {
    .propose = grid_propose,
    .create = grid_create,
    .destroy = grid_destroy,
};
