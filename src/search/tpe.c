/* The tree-structured Parzen estimator (Bergstra et al. 2011; Watanabe 2023), with joint kernels.
 *
 * The best few trials make a good density, and the others, running and failed ones included, a bad
 * one. Candidates are drawn from the good, and the one with the highest ratio of good to bad wins.
 * Where trials have failed, that ratio is discounted by the odds of failing again.
 * With one objective only the ranks of losses count, so outliers do no harm. Both sets are capped,
 * so the cost of a suggestion is flat in the number of trials. */
#include "search/pareto.h"
#include "search/parzen.h"
#include "search/strategy.h"
#include "spec/conditions.h"

enum {
    STARTUP_RESULTS = 8,
    SETTLED_RESULTS = 100,
    LESSONS_WORTH_MAX = 50, /* in finished trials */
    GOOD_MAX = 24,
    /* The bad set: the latest trials, and an even sample of those before them. */
    RECENT_MAX = 128,
    OLDER_MAX = PARZEN_KERNELS_MAX - RECENT_MAX,
    SLOTS = GOOD_MAX + RECENT_MAX + OLDER_MAX,
    ROUNDS_MAX = 3, /* of candidates, each wider than the last, while all have been tried */
};

#define GOOD_SHARE 0.12
#define RANK_POWER 3 /* a good trial weighs this power of its place from the last */
/* A settled search cannot leave its valley, so this share of its trials look anywhere. */
#define EXPLORING_SHARE 0.1
/* On an ordered axis, good kernels narrow with the number of results, down to a floor, and are
 * wider where there are many axes. */
#define WIDTH_SCALE 0.39
#define WIDTH_RESULTS_POWER (-0.6)
#define WIDTH_AXES_POWER 0.2
#define WIDTH_MIN 0.01
#define SPREAD_SHARE 0.7    /* of the good trials' variance on an axis */
#define WIDTH_MIN_STEPS 0.5 /* so that a discrete value's neighbours stay in reach */
#define WIDTH_MAX 0.5       /* so that one mirroring brings a draw back into the cube */
/* Narrower bad kernels push candidates off tried spots without hiding the good region. */
#define BAD_WIDTH_SHARE 0.85
/* Narrower still, so that a choice that was given up early gets another turn. */
#define BAD_CHOICE_WIDTH_SHARE 0.5
/* A candidate's ratio is multiplied by this power of its chance not to fail. It is steep, since the
 * ratio favours untried ground, which next to an optimum at a failing edge lies beyond the edge. */
#define CAUTION_POWER 8

typedef struct {
    const Sample *samples[GOOD_MAX + 1]; /* best first; the last is room to insert */
    guint count;
} Leaders;

typedef struct {
    const Space *space;
    guint *param_of_axis; /* there is an axis for each parameter that varies */
    guint n_axes;

    guint n_finished, n_lessons;
    double worst_loss;
    guint n_worst;           /* results that tie for it */
    Leaders trials, lessons; /* by one objective */
    bool is_stale;           /* a leader or the last of the worst was taken back */
    Pareto *pareto;          /* for several; else NULL */
    Leaders chosen;          /* the good set */

    /* Coordinates of the trials in the two sets. Most keep their slot from one fit to the next. */
    const Sample *in_slot[SLOTS];
    float *units; /* [slot][axis] */

    Parzen good, bad;
    Parzen failed, scored; /* the bad trials that are over, on the axes of `good` */
    Lanes *candidates;     /* [axis][lane] */
} Tpe;

static void *tpe_create(const Spec *spec)
{
    const Space *space = &spec->space;
    Tpe *tpe = g_new0(Tpe, 1);
    tpe->space = space;
    tpe->worst_loss = -INFINITY;
    tpe->pareto = spec->n_objectives > 1 ? pareto_new(spec->n_objectives) : NULL;
    tpe->param_of_axis = g_new(guint, space->n_params);
    tpe->good.axes = g_new(ParzenAxis, space->n_params);
    tpe->bad.axes = g_new(ParzenAxis, space->n_params);
    for (guint i = 0; i < space->n_params; i++) {
        const Param *param = &space->params[i];
        if (!param_varies(param))
            continue;
        ParzenAxis axis = {.count = param_count(param)};
        axis.ordered = axis.count > 2 && param_is_ordered(param);
        tpe->good.axes[tpe->n_axes] = tpe->bad.axes[tpe->n_axes] = axis;
        tpe->param_of_axis[tpe->n_axes++] = i;
    }
    tpe->good.n_axes = tpe->bad.n_axes = tpe->n_axes;
    tpe->failed = tpe->scored = tpe->good;
    tpe->units = g_new(float, (gsize)SLOTS * tpe->n_axes);
    tpe->candidates = g_new(Lanes, tpe->n_axes);
    return tpe;
}

static void tpe_destroy(void *state)
{
    Tpe *tpe = state;
    pareto_free(tpe->pareto);
    g_free(tpe->param_of_axis);
    g_free(tpe->good.axes);
    g_free(tpe->bad.axes);
    g_free(tpe->units);
    g_free(tpe->candidates);
    g_free(tpe);
}

/* A tie goes to the later trial, which lets the search drift across a plateau. A running trial
 * ranks neither before nor after any. */
static bool ranks_before(const Sample *a, const Sample *b)
{
    return a->loss < b->loss || (a->loss == b->loss && a->number > b->number);
}

static void admit(Leaders *leaders, const Sample *finished)
{
    guint rank = leaders->count;
    for (; rank > 0 && ranks_before(finished, leaders->samples[rank - 1]); rank--)
        leaders->samples[rank] = leaders->samples[rank - 1];
    leaders->samples[rank] = finished;
    leaders->count = MIN(leaders->count + 1, GOOD_MAX);
}

static void rank_result(Tpe *tpe, const Sample *finished)
{
    if (finished->loss > tpe->worst_loss) {
        tpe->worst_loss = finished->loss;
        tpe->n_worst = 0;
    }
    tpe->n_worst += finished->loss == tpe->worst_loss;
    admit(sample_is_lesson(finished) ? &tpe->lessons : &tpe->trials, finished);
}

static void tpe_observe(void *state, const Sample *finished)
{
    Tpe *tpe = state;
    tpe->n_lessons += sample_is_lesson(finished);
    tpe->n_finished += !sample_is_lesson(finished);
    if (tpe->pareto)
        pareto_observe(tpe->pareto, finished);
    else
        rank_result(tpe, finished);
}

static void tpe_retract(void *state, const Sample *finished)
{
    Tpe *tpe = state;
    tpe->n_finished--;
    if (tpe->pareto || tpe->is_stale)
        return;
    tpe->is_stale = finished->loss == tpe->worst_loss && --tpe->n_worst == 0;
    for (guint rank = 0; rank < tpe->trials.count; rank++)
        tpe->is_stale |= tpe->trials.samples[rank] == finished;
}

static void rank_afresh(Tpe *tpe, const GPtrArray *samples)
{
    tpe->is_stale = false;
    tpe->worst_loss = -INFINITY;
    tpe->trials.count = tpe->lessons.count = 0;
    for (guint i = 0; i < samples->len; i++)
        if (!isnan(((const Sample *)samples->pdata[i])->loss))
            rank_result(tpe, samples->pdata[i]);
}

static guint count_results(const Tpe *tpe)
{
    return tpe->n_finished + MIN(tpe->n_lessons, LESSONS_WORTH_MAX);
}

/* Lessons may be scored on another scale, so they give up their places as trials finish. A result
 * that is no better than the worst is never good: it may have failed, or all may tie. */
static void choose_good(Tpe *tpe, const History *history)
{
    Leaders *chosen = &tpe->chosen;
    guint count = MIN((guint)ceil(GOOD_SHARE * count_results(tpe)), GOOD_MAX);
    if (tpe->pareto) {
        chosen->count = pareto_leaders(tpe->pareto, history, count, chosen->samples);
        return;
    }
    if (tpe->is_stale)
        rank_afresh(tpe, history->samples);
    *chosen = tpe->trials;
    double n_places = count * (1 - (double)tpe->n_finished / LESSONS_WORTH_MAX);
    for (guint rank = 0; rank < MIN(n_places, tpe->lessons.count); rank++)
        admit(chosen, tpe->lessons.samples[rank]);
    chosen->count = MIN(chosen->count, count);
    while (chosen->count > 0 && chosen->samples[chosen->count - 1]->loss == tpe->worst_loss)
        chosen->count--;
}

static const float *units_of(Tpe *tpe, const Sample *sample, guint slot)
{
    float *units = &tpe->units[slot * tpe->n_axes];
    if (tpe->in_slot[slot] == sample)
        return units;
    tpe->in_slot[slot] = sample;
    for (guint a = 0; a < tpe->n_axes; a++) {
        guint i = tpe->param_of_axis[a];
        units[a] = param_to_unit(&tpe->space->params[i], sample->point[i]);
    }
    return units;
}

static void add_unless_good(Tpe *tpe, const Sample *sample, guint slot)
{
    for (guint rank = 0; rank < tpe->chosen.count; rank++)
        if (sample == tpe->chosen.samples[rank])
            return;
    const float *units = units_of(tpe, sample, slot);
    parzen_add(&tpe->bad, units, 1);
    if (!isnan(sample->loss))
        parzen_add(isinf(sample->loss) ? &tpe->failed : &tpe->scored, units, 1);
}

static void gather_sets(Tpe *tpe, const GPtrArray *samples)
{
    guint n_good = tpe->chosen.count;
    parzen_empty(&tpe->good);
    parzen_empty(&tpe->bad);
    parzen_empty(&tpe->failed);
    parzen_empty(&tpe->scored);
    for (guint rank = 0; rank < n_good; rank++)
        parzen_add(&tpe->good, units_of(tpe, tpe->chosen.samples[rank], rank),
                   pow(n_good - rank, RANK_POWER));

    guint n_older = samples->len - MIN(samples->len, RECENT_MAX);
    guint stride = n_older / OLDER_MAX + 1;
    for (guint i = 0; i < n_older; i += stride)
        add_unless_good(tpe, samples->pdata[i], GOOD_MAX + RECENT_MAX + i / stride);
    for (guint i = n_older; i < samples->len; i++)
        add_unless_good(tpe, samples->pdata[i], GOOD_MAX + i % RECENT_MAX);
}

/* An axis on which the good trials agree matters more, and gets narrower kernels. */
static void set_widths(Tpe *tpe, double widening)
{
    double planned = WIDTH_SCALE * pow(count_results(tpe), WIDTH_RESULTS_POWER) *
                     pow(tpe->n_axes, WIDTH_AXES_POWER);
    planned = fmax(planned, WIDTH_MIN);
    for (guint a = 0; a < tpe->n_axes; a++) {
        ParzenAxis *axis = &tpe->good.axes[a];
        if (axis->ordered) {
            double spread = sqrt(SPREAD_SHARE * parzen_variance(&tpe->good, a) + planned * planned);
            double width = fmax(sqrt(planned * spread), WIDTH_MIN_STEPS / axis->count);
            axis->width = fmin(widening * width, WIDTH_MAX);
        } else { /* as if each value had been seen once more */
            axis->width = fmin(widening * axis->count / (axis->count + tpe->good.n_kernels + 1), 1);
        }
        tpe->bad.axes[a].width =
            (axis->ordered ? BAD_WIDTH_SHARE : BAD_CHOICE_WIDTH_SHARE) * axis->width;
    }
}

static void draw_candidates(Tpe *tpe, Rng *rng)
{
    for (guint lane = 0; lane < PARZEN_LANES; lane++)
        parzen_draw(&tpe->good, rng, tpe->candidates, lane);
    /* A discrete value is scored where it would be run. */
    for (guint a = 0; a < tpe->n_axes; a++) {
        const Param *param = &tpe->space->params[tpe->param_of_axis[a]];
        float *units = tpe->candidates[a];
        for (guint lane = 0; isfinite(tpe->good.axes[a].count) && lane < PARZEN_LANES; lane++)
            units[lane] = param_to_unit(param, param_from_unit(param, units[lane]));
    }
}

/* For a parameter that is inactive or has no axis, the first value will do. */
static void read_candidate(const Tpe *tpe, guint lane, double *point)
{
    for (guint i = 0, a = 0; i < tpe->space->n_params; i++) {
        bool has_axis = a < tpe->n_axes && tpe->param_of_axis[a] == i;
        double unit = has_axis ? tpe->candidates[a++][lane] : 0;
        point[i] = param_from_unit(&tpe->space->params[i], isnan(unit) ? 0 : unit);
    }
}

/* So that no candidate wins on a value which its trial would not see. `point` is scratch. */
static void settle_candidates(Tpe *tpe, const Spec *spec, double *point)
{
    for (guint lane = 0; lane < PARZEN_LANES; lane++) {
        read_candidate(tpe, lane, point);
        conditions_settle(spec, point);
        for (guint a = 0; a < tpe->n_axes; a++)
            if (isnan(point[tpe->param_of_axis[a]]))
                tpe->candidates[a][lane] = NAN;
    }
}

/* In logs. */
static void score_candidates(const Tpe *tpe, Lanes scores)
{
    Lanes bad, failed, scored;
    parzen_score(&tpe->good, tpe->candidates, scores);
    parzen_score(&tpe->bad, tpe->candidates, bad);
    for (guint lane = 0; lane < PARZEN_LANES; lane++)
        scores[lane] -= bad[lane];
    if (tpe->failed.n_kernels == 0 || tpe->scored.n_kernels == 0)
        return;

    parzen_score(&tpe->failed, tpe->candidates, failed);
    parzen_score(&tpe->scored, tpe->candidates, scored);
    double odds = tpe->failed.total_weight / tpe->scored.total_weight;
    for (guint lane = 0; lane < PARZEN_LANES; lane++)
        scores[lane] -= CAUTION_POWER * log1p(odds * exp((double)failed[lane] - scored[lane]));
}

/* Of the candidates that are unfit, only the first would have been chosen: `skipped` notes it. */
static bool pick_candidate(const Tpe *tpe, History *history, bool *skipped, double *point)
{
    Lanes scores;
    score_candidates(tpe, scores);
    for (guint refused = 0; refused < PARZEN_LANES; refused++) {
        guint best = 0;
        for (guint lane = 1; lane < PARZEN_LANES; lane++)
            if (scores[lane] > scores[best])
                best = lane;
        read_candidate(tpe, best, point);
        Verdict verdict = *skipped ? history_judge(history, point) : history_choose(history, point);
        if (verdict == VERDICT_LAWFUL)
            return true;
        *skipped |= verdict == VERDICT_UNFIT;
        scores[best] = -INFINITY;
    }
    return false;
}

static bool tpe_propose(void *state, Request *request, double *point)
{
    Tpe *tpe = state;
    choose_good(tpe, request->history);
    if (count_results(tpe) < STARTUP_RESULTS || tpe->chosen.count == 0)
        return false;
    if (tpe->n_finished > SETTLED_RESULTS && rng_unit(&request->rng) < EXPLORING_SHARE)
        return false;

    gather_sets(tpe, request->history->samples);
    bool skipped = false;
    for (guint round = 0; round < ROUNDS_MAX; round++) {
        set_widths(tpe, 1U << round);
        draw_candidates(tpe, &request->rng);
        if (request->history->has_conditions)
            settle_candidates(tpe, request->history->spec, point);
        if (pick_candidate(tpe, request->history, &skipped, point))
            return true;
    }
    return false;
}

const Strategy tpe_strategy = {
    .propose = tpe_propose,
    .create = tpe_create,
    .destroy = tpe_destroy,
    .observe = tpe_observe,
    .retract = tpe_retract,
};
