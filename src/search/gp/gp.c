/* Bayesian optimisation: the next point is where Gaussian processes expect the most gain.
 *
 * One objective has one model and two have one each. More are blended into one, by weights that
 * change with each result (Knowles 2006). A further model learns where trials fail, and the gain is
 * weighed by the chance that one does not (Gardner et al. 2014).
 *
 * Every fit starts from the priors and sees a bounded choice of trials. So it follows from the
 * history alone, and its cost is flat in the number of trials. */
#include "search/gp/climb.h"
#include "search/gp/gain.h"

#include <string.h>

enum {
    STARTUP_SAMPLES = 6,
    STARTUP_SCORES = 3,
    /* The finished trials that are modelled: the best, the latest and a sample of the rest. */
    LEADERS_MAX = 80,
    RECENT_MAX = 88,
    FINISHED_MAX = 200,
    RUNNING_MAX = ROWS_MAX - FINISHED_MAX,
    MODELS_MAX = 2,
    STARTS_MAX = 6,
    WHOLE_FRONT_RESULTS = 200, /* at so many, half of the trials aim at the whole front */
    /* Once trials are left out the climb is local, so one trial in so many looks anywhere. */
    EXPLORING_PERIOD = 8,
};

/* A lesson from further outside the space says little about its edge. */
#define BEYOND_MAX 0.25
#define LESSON_GAP 0.25
/* Of the sum of the objectives in their blend, so that a tie in the worst is broken. */
#define SUM_SHARE 0.05
/* A chance of failure that is higher than this outweighs any gain. */
#define RISK_MAX 0.25
#define RISK_PENALTY 1e4
/* A model takes its fitted settings as certain, and so is surer of itself than it should be. */
#define DOUBT 1.3
/* Under a stopping rule a bad guess costs a few steps and a near miss a whole run, and most scores
 * are estimates. So trials are bold and bolder by turns, for this share of the budget's trials. */
#define BOLD_DOUBT 2.5
#define BOLDER_DOUBT 7
#define BOLD_SHARE 0.6

typedef struct {
    const Spec *spec;
    guint n_varying, n_axes;
    bool *is_unordered; /* [axis] */

    guint n_results;
    /* For each objective, best first; the last is room to insert. */
    const Sample *leaders[OBJECTIVES_MAX][LEADERS_MAX + 1];
    guint n_leaders;
    bool has_lost_leader; /* so the next in line has to be looked for */

    /* The fit, which holds until the next result. */
    bool is_fresh;
    const Sample *rows[ROWS_MAX]; /* those scored, then those failed, then those running */
    guint n_scored, n_finished;
    double *places; /* [row][axis] */
    Model *models[MODELS_MAX];
    guint n_models; /* in use: an objective whose scores all tie has none */
    Model *failure;
    bool fears_failure;

    /* What a candidate has to beat. */
    double best;
    Front front;
    double doubt;
} Gp;

static void *gp_create(const Spec *spec)
{
    Gp *gp = g_new0(Gp, 1);
    gp->spec = spec;
    gp->is_unordered = g_new(bool, spec->space.n_params + 1);
    gp->n_axes = gp->n_varying = place_find_axes(&spec->space, gp->is_unordered);
    return gp;
}

/* Lessons may have been scored another way, as after fewer epochs. So they lie apart from trials on
 * an axis of their own, and the models learn how much that matters. */
static void create_models(Gp *gp, bool has_lessons)
{
    if (has_lessons)
        gp->is_unordered[gp->n_axes++] = true;
    gp->places = g_new(double, ROWS_MAX * gp->n_axes);
    for (guint m = 0; m < MODELS_MAX; m++)
        gp->models[m] = model_new(gp->n_axes, gp->is_unordered);
    gp->failure = model_new(gp->n_axes, gp->is_unordered);
}

static void gp_destroy(void *state)
{
    Gp *gp = state;
    g_free(gp->is_unordered);
    g_free(gp->places);
    for (guint m = 0; m < MODELS_MAX; m++)
        model_free(gp->models[m]);
    model_free(gp->failure);
    g_free(gp);
}

static bool leads(const Sample *a, const Sample *b, guint objective)
{
    double own = a->losses[objective], other = b->losses[objective];
    return own < other || (own == other && a->number < b->number);
}

static void admit(Gp *gp, const Sample *finished)
{
    if (!finished->losses)
        return;
    for (guint o = 0; o < gp->spec->n_objectives; o++) {
        const Sample **leaders = gp->leaders[o];
        guint rank = gp->n_leaders;
        for (; rank > 0 && leads(finished, leaders[rank - 1], o); rank--)
            leaders[rank] = leaders[rank - 1];
        leaders[rank] = finished;
    }
    gp->n_leaders += (gp->n_leaders + 1) * gp->spec->n_objectives <= LEADERS_MAX;
}

static void gp_observe(void *state, const Sample *finished)
{
    Gp *gp = state;
    gp->n_results++;
    gp->is_fresh = false;
    if (!gp->has_lost_leader)
        admit(gp, finished);
}

static void gp_retract(void *state, const Sample *finished)
{
    Gp *gp = state;
    gp->n_results--;
    for (guint o = 0; o < gp->spec->n_objectives; o++)
        for (guint rank = 0; rank < gp->n_leaders; rank++)
            gp->has_lost_leader |= gp->leaders[o][rank] == finished;
}

static void find_leaders(Gp *gp, const GPtrArray *samples)
{
    gp->has_lost_leader = false;
    gp->n_leaders = 0;
    for (guint i = 0; i < samples->len; i++)
        admit(gp, samples->pdata[i]);
}

static void place_row(Gp *gp, guint row)
{
    double *place = &gp->places[row * gp->n_axes];
    place_of(&gp->spec->space, gp->rows[row]->point, place);
    if (gp->n_axes > gp->n_varying)
        place[gp->n_varying] = sample_is_lesson(gp->rows[row]) ? LESSON_GAP : 0;
}

/* Gives a finished sample a row, if there is one to spare and it has none. */
static void choose(Gp *gp, const Sample *sample)
{
    if (isnan(sample->loss) || sample->beyond > BEYOND_MAX || gp->n_finished == FINISHED_MAX)
        return;
    for (guint i = 0; i < gp->n_finished; i++)
        if (gp->rows[i] == sample)
            return;
    gp->rows[gp->n_finished++] = sample;
    if (sample->losses) {
        gp->rows[gp->n_finished - 1] = gp->rows[gp->n_scored];
        gp->rows[gp->n_scored++] = sample;
    }
}

static void choose_finished(Gp *gp, const GPtrArray *samples)
{
    gp->n_scored = gp->n_finished = 0;
    for (guint rank = 0; rank < gp->n_leaders; rank++)
        for (guint o = 0; o < gp->spec->n_objectives; o++)
            choose(gp, gp->leaders[o][rank]);
    guint end = samples->len;
    guint room = gp->n_results > FINISHED_MAX ? gp->n_finished + RECENT_MAX : FINISHED_MAX;
    while (end > 0 && gp->n_finished < room)
        choose(gp, samples->pdata[--end]);
    for (guint i = 0, n_older = FINISHED_MAX - gp->n_finished; end > 0 && i < n_older; i++)
        choose(gp, samples->pdata[(guint64)i * end / n_older]);
    for (guint i = 0; i < gp->n_finished; i++)
        place_row(gp, i);
}

/* The worst of the weighted ranks. */
static void blend_objectives(const Gp *gp, double *blend)
{
    Rng rng = rng_stream(~gp->spec->seed, gp->n_results);
    Column sums = {0};
    memset(blend, 0, sizeof(Column));
    for (guint o = 0; o < gp->spec->n_objectives; o++) {
        double weight = -log1p(-rng_unit(&rng));
        for (guint i = 0; i < gp->n_scored; i++) {
            guint rank = 0;
            for (guint j = 0; j < gp->n_scored; j++)
                rank += gp->rows[j]->losses[o] < gp->rows[i]->losses[o];
            blend[i] = fmax(blend[i], weight * rank);
            sums[i] += weight * rank;
        }
    }
    for (guint i = 0; i < gp->n_scored; i++)
        blend[i] += SUM_SHARE * sums[i];
}

static void fit_models(Gp *gp)
{
    Column losses;
    guint n_objectives = gp->spec->n_objectives;
    bool is_blended = n_objectives > MODELS_MAX;
    for (guint o = 0; o < (is_blended ? 1 : n_objectives); o++) {
        for (guint i = 0; i < gp->n_scored; i++)
            losses[i] = gp->rows[i]->losses[o];
        if (is_blended)
            blend_objectives(gp, losses);
        gp->n_models += model_fit(gp->models[gp->n_models], gp->places, losses, gp->n_scored);
    }
    for (guint i = 0; i < gp->n_finished; i++)
        losses[i] = i >= gp->n_scored;
    gp->fears_failure = gp->n_models > 0 &&
                        model_fit(gp->failure, gp->places, losses, gp->n_finished) &&
                        model_condition(gp->failure, gp->places, gp->n_finished);
}

static void gp_prepare(void *state, const History *history)
{
    Gp *gp = state;
    if (gp->is_fresh || gp->n_varying == 0 || gp->n_results == 0)
        return;
    if (!gp->places)
        create_models(gp, history->n_lessons > 0);
    gp->is_fresh = true;
    gp->n_models = 0;
    if (gp->has_lost_leader)
        find_leaders(gp, history->samples);
    choose_finished(gp, history->samples);
    if (gp->n_scored >= STARTUP_SCORES)
        fit_models(gp);
}

/* Returns how many rows there are then. */
static guint add_running(Gp *gp, const GPtrArray *samples)
{
    guint n_rows = gp->n_finished, n_running = MIN(samples->len - gp->n_results, RUNNING_MAX);
    for (guint i = samples->len; n_rows < gp->n_finished + n_running;) {
        const Sample *sample = samples->pdata[--i];
        if (!isnan(sample->loss))
            continue;
        gp->rows[n_rows] = sample;
        place_row(gp, n_rows++);
    }
    return n_rows;
}

/* At first the front is improved where it beats a typical trial in both objectives. As results come
 * in, more and more trials may lengthen it, up to the worst that was seen. */
static void settle_front(Gp *gp, Rng *rng)
{
    bool is_whole = rng_unit(rng) * (gp->n_results + WHOLE_FRONT_RESULTS) < gp->n_results;
    double corner[2];
    for (guint m = 0; m < 2; m++) {
        corner[m] = model_typical(gp->models[m]);
        for (guint i = 0; is_whole && i < gp->front.count; i++)
            corner[m] = fmax(corner[m], gp->front.pairs[i][m]);
    }
    front_settle(&gp->front, corner);
}

/* By what the models believe, since a score may be luck. Running trials count too. */
static void set_bar(Gp *gp, guint n_rows, Rng *rng)
{
    bool has_own_score = false;
    for (guint i = 0; i < gp->n_scored; i++)
        has_own_score |= !sample_is_lesson(gp->rows[i]);
    gp->best = INFINITY;
    gp->front.count = 0;
    for (guint i = 0; i < n_rows; i++) {
        if (isinf(gp->rows[i]->loss) || (has_own_score && sample_is_lesson(gp->rows[i])))
            continue;
        double *pair = gp->front.pairs[gp->front.count++];
        for (guint m = 0; m < gp->n_models; m++)
            pair[m] = model_mean_at(gp->models[m], i);
        gp->best = fmin(gp->best, pair[0]);
    }
    if (gp->n_models == 2)
        settle_front(gp, rng);
}

/* The scored trials that few of their kind beat in every model, the least beaten first. */
static guint find_starts(const Gp *gp, const Sample **starts)
{
    guint beaten[ROWS_MAX] = {0}, count = 0;
    const Model *first = gp->models[0], *last = gp->models[gp->n_models - 1];
    for (guint i = 0; i < gp->n_scored; i++)
        for (guint j = 0; j < gp->n_scored && beaten[i] < STARTS_MAX; j++)
            beaten[i] += sample_is_lesson(gp->rows[j]) == sample_is_lesson(gp->rows[i]) &&
                         model_mean_at(first, j) < model_mean_at(first, i) &&
                         model_mean_at(last, j) < model_mean_at(last, i);
    for (guint times = 0; times < STARTS_MAX; times++)
        for (guint i = 0; i < gp->n_scored; i++)
            if (beaten[i] == times)
                starts[count++] = gp->rows[i];
    return count;
}

/* The chance of success alone is no match for the gain that models foresee beyond a failing edge,
 * where nothing corrects them. So a place must also be nearly as safe as the safest trial. */
static void weigh_risks(Gp *gp, const double *places, guint count, double *merits)
{
    double scored = model_warp(gp->failure, 0), failed = model_warp(gp->failure, 1);
    double safest = failed;
    for (guint i = 0; i < gp->n_scored; i++)
        safest = fmin(safest, model_mean_at(gp->failure, i));
    Belief beliefs[BATCH_MAX];
    model_predict(gp->failure, places, count, beliefs);
    for (guint i = 0; i < count; i++) {
        double risk = (beliefs[i].mean - safest) / (failed - scored);
        merits[i] += gain_chance_below(beliefs[i], safest + (failed - scored) / 2) -
                     RISK_PENALTY * fmax(0, risk - RISK_MAX);
    }
}

static void score_places(void *state, const double *places, guint count, double *merits)
{
    Gp *gp = state;
    Belief first[BATCH_MAX], second[BATCH_MAX];
    model_predict(gp->models[0], places, count, first);
    if (gp->n_models == 2)
        model_predict(gp->models[1], places, count, second);
    for (guint i = 0; i < count; i++)
        merits[i] =
            gp->n_models == 2
                ? gain_over_front((Belief[]){first[i], second[i]}, &gp->front)
                : gain_over_best((Belief){first[i].mean, gp->doubt * first[i].deviation}, gp->best);
    if (gp->fears_failure)
        weigh_risks(gp, places, count, merits);
}

static bool propose_middle(Request *request, double *point)
{
    const Space *space = request->history->space;
    for (guint i = 0; i < space->n_params; i++)
        point[i] = param_from_unit(&space->params[i], 0.5);
    return history_choose(request->history, point) == VERDICT_LAWFUL;
}

static double doubt_for(const Spec *spec, guint trial)
{
    bool is_late = spec->budget.trials > 0 && trial > BOLD_SHARE * spec->budget.trials;
    if (spec->stopping.kind == STOPPING_NONE || is_late)
        return DOUBT;
    return trial % 2 ? BOLD_DOUBT : BOLDER_DOUBT;
}

static bool gp_propose(void *state, Request *request, double *point)
{
    Gp *gp = state;
    const GPtrArray *samples = request->history->samples;
    if (samples->len == 0)
        return propose_middle(request, point);
    bool is_local = gp->n_results > FINISHED_MAX;
    if (samples->len < STARTUP_SAMPLES || (is_local && request->trial % EXPLORING_PERIOD == 0))
        return false;
    gp_prepare(gp, request->history);
    if (gp->n_models == 0)
        return false;

    guint n_rows = add_running(gp, samples);
    for (guint m = 0; m < gp->n_models; m++)
        if (!model_condition(gp->models[m], gp->places, n_rows))
            return false;
    set_bar(gp, n_rows, &request->rng);
    gp->doubt = doubt_for(gp->spec, request->trial);
    const Sample *starts[ROWS_MAX];
    guint n_starts = find_starts(gp, starts);
    Climb task = {score_places, gp, gp->n_varying, gp->n_axes, starts, n_starts, is_local};
    return climb(&task, request, point);
}

const Strategy gp_strategy = {
    .propose = gp_propose,
    .create = gp_create,
    .destroy = gp_destroy,
    .observe = gp_observe,
    .retract = gp_retract,
    .prepare = gp_prepare,
};
