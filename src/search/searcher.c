/* A kind of search is a chain of strategies, asked in turn until one has a point. Every chain ends
 * with the grid, which finds an untried point if there is one. */
#include "search/searcher.h"

#include "search/loss.h"
#include "search/strategy.h"
#include "spec/conditions.h"

enum {
    CHAIN_MAX = 7,
    /* `auto` opens with gp, unless the space has more parameters than this that vary, or that have
     * a `when`. */
    GP_AXES_MAX = 64,
    GP_CONDITIONALS_MAX = 24,
    /* The first trial after the opening. */
    HANDOVER_TRIAL = 400,
    /* Then comes cmaes if every parameter is a range with at least so many values, else tpe. */
    NUMERIC_VALUES_MIN = 10,
};

/* Each ends with NULL. */
static const Strategy *const chains[][CHAIN_MAX + 1] = {
    [SEARCH_GP] = {&gp_strategy, &sobol_strategy, &random_strategy, &niche_strategy,
                   &grid_strategy},
    [SEARCH_CMAES] = {&cmaes_strategy, &tpe_strategy, &sobol_strategy, &random_strategy,
                      &niche_strategy, &grid_strategy},
    [SEARCH_GRID] = {&grid_strategy},
    [SEARCH_RANDOM] = {&random_strategy, &niche_strategy, &grid_strategy},
    [SEARCH_SOBOL] = {&sobol_strategy, &random_strategy, &niche_strategy, &grid_strategy},
    [SEARCH_PBT] = {&sobol_strategy, &random_strategy, &niche_strategy, &grid_strategy},
    [SEARCH_TPE] = {&tpe_strategy, &sobol_strategy, &random_strategy, &niche_strategy,
                    &grid_strategy},
};

struct Searcher {
    const Spec *spec;
    History history;
    const Strategy *chain[CHAIN_MAX + 1];
    bool has_opening; /* the chain's first strategy stands in for its second until the handover */
    void *states[CHAIN_MAX];
    guint n_first_spent; /* of the spec's first points, those known to be tried or refused */
    guint n_queued;
};

typedef struct {
    SearchKind kind; /* never SEARCH_AUTO */
    bool has_opening;
} Plan;

static Plan plan_for(const Spec *spec)
{
    if (spec->search != SEARCH_AUTO)
        return (Plan){spec->search, false};
    guint n_axes = 0, n_conditionals = 0, n_numeric = 0;
    for (guint i = 0; i < spec->space.n_params; i++) {
        const Param *param = &spec->space.params[i];
        n_axes += param_varies(param);
        n_conditionals += param->conditional;
        n_numeric += param_is_range(param) && param_count(param) >= NUMERIC_VALUES_MIN;
    }
    bool is_numeric = n_numeric == n_axes && n_axes > 1 && n_conditionals == 0;
    bool evolves = is_numeric && spec->n_objectives == 1;
    return (Plan){evolves ? SEARCH_CMAES : SEARCH_TPE,
                  n_axes <= GP_AXES_MAX && n_conditionals <= GP_CONDITIONALS_MAX};
}

char *search_describe(const Spec *spec)
{
    Plan plan = plan_for(spec);
    const char *name = search_kind_name(plan.kind);
    if (!plan.has_opening)
        return g_strdup(name);
    guint first_trial = (HANDOVER_TRIAL - 1) * spec->repeats + 1;
    if (spec->budget.trials > 0 && spec->budget.trials < first_trial)
        return g_strdup(search_kind_name(SEARCH_GP));
    return g_strdup_printf("gp, then %s from trial %u", name, first_trial);
}

bool search_learns(const Spec *spec)
{
    return chains[plan_for(spec).kind][0]->observe != NULL;
}

static void create_states(Searcher *searcher)
{
    for (guint i = 0; searcher->chain[i]; i++)
        if (searcher->chain[i]->create)
            searcher->states[i] = searcher->chain[i]->create(searcher->spec);
    if (searcher->has_opening && searcher->chain[1] == &cmaes_strategy)
        cmaes_take_over(searcher->states[1], HANDOVER_TRIAL - 1);
}

static void destroy_states(Searcher *searcher)
{
    for (guint i = 0; searcher->chain[i]; i++)
        if (searcher->chain[i]->destroy)
            searcher->chain[i]->destroy(searcher->states[i]);
}

static void tell_strategies(Searcher *searcher, const Sample *finished)
{
    for (guint i = 0; searcher->chain[i]; i++)
        if (searcher->chain[i]->observe)
            searcher->chain[i]->observe(searcher->states[i], finished);
}

Searcher *searcher_new(const Spec *spec)
{
    Plan plan = plan_for(spec);
    Searcher *searcher = g_new0(Searcher, 1);
    searcher->spec = spec;
    searcher->has_opening = plan.has_opening;
    if (plan.has_opening)
        searcher->chain[0] = &gp_strategy;
    for (guint i = 0; chains[plan.kind][i]; i++)
        searcher->chain[plan.has_opening + i] = chains[plan.kind][i];
    history_init(&searcher->history, spec);
    create_states(searcher);
    return searcher;
}

void searcher_free(Searcher *searcher)
{
    if (!searcher)
        return;
    destroy_states(searcher);
    history_clear(&searcher->history);
    g_free(searcher);
}

void searcher_set_filter(Searcher *searcher, PointFilter *filter, void *data)
{
    searcher->history.filter = filter;
    searcher->history.filter_data = data;
}

double searcher_skipped(const Searcher *searcher)
{
    guint grid = 0;
    while (searcher->chain[grid] != &grid_strategy)
        grid++;
    return grid_skipped(searcher->states[grid], tally_count(&searcher->history.skipped));
}

static bool is_resting(const Searcher *searcher, guint link, guint trial)
{
    return searcher->has_opening && link == (trial < HANDOVER_TRIAL);
}

/* The defaults, then the user's own points. */
static bool propose_given(Searcher *searcher, guint turn, double *point)
{
    const Spec *spec = searcher->spec;
    if (turn == 1 && space_default_point(&spec->space, point) &&
        history_choose(&searcher->history, point) == VERDICT_LAWFUL)
        return true;
    while (spec->first_points && searcher->n_first_spent < spec->first_points->len) {
        const double *given = spec->first_points->pdata[searcher->n_first_spent++];
        for (guint i = 0; i < spec->space.n_params; i++)
            point[i] = given[i];
        if (history_choose(&searcher->history, point) == VERDICT_LAWFUL)
            return true;
    }
    return false;
}

bool searcher_suggest(Searcher *searcher, guint trial, double *point)
{
    const Spec *spec = searcher->spec;
    guint turn = trial - searcher->n_queued;
    Request request = {&searcher->history, trial, turn, rng_stream(spec->seed, turn)};
    bool found = propose_given(searcher, turn, point);
    for (guint i = 0; !found && searcher->chain[i]; i++)
        found = !is_resting(searcher, i, trial) &&
                searcher->chain[i]->propose(searcher->states[i], &request, point);
    if (!found)
        return false;
    if (searcher->history.has_conditions)
        conditions_settle(spec, point);
    searcher_add(searcher, trial, point);
    return true;
}

void searcher_add(Searcher *searcher, guint trial, const double *point)
{
    history_add(&searcher->history, trial, point);
}

/* What the strategies keep may rest on that point, but it is only a cache. */
static void undo_suggestion(Searcher *searcher)
{
    destroy_states(searcher);
    history_remove_last(&searcher->history);
    searcher->n_first_spent = 0;
    create_states(searcher);
    const GPtrArray *samples = searcher->history.samples;
    for (guint i = 0; i < samples->len; i++)
        if (!isnan(((Sample *)samples->pdata[i])->loss))
            tell_strategies(searcher, samples->pdata[i]);
}

void searcher_add_queued(Searcher *searcher, guint trial, const double *point)
{
    if (history_last_number(&searcher->history) == trial)
        undo_suggestion(searcher);
    searcher->n_queued++;
    searcher_add(searcher, trial, point);
}

static void record_result(Searcher *searcher, Sample *sample, const double *scores)
{
    const Spec *spec = searcher->spec;
    for (guint i = 0; !isnan(sample->loss) && searcher->chain[i]; i++)
        if (searcher->chain[i]->retract)
            searcher->chain[i]->retract(searcher->states[i], sample);
    g_free(sample->losses);
    sample->losses = scores ? g_new(double, spec->n_objectives) : NULL;
    for (guint i = 0; scores && i < spec->n_objectives; i++)
        sample->losses[i] = loss_of(spec, i, scores[i]);
    sample->loss = scores ? sample->losses[0] : INFINITY;
    tell_strategies(searcher, sample);
}

void searcher_observe(Searcher *searcher, guint trial, const double *scores)
{
    record_result(searcher, history_find(&searcher->history, trial), scores);
}

void searcher_teach(Searcher *searcher, const double *point, const double *scores, bool is_tried)
{
    record_result(searcher, history_add_lesson(&searcher->history, point, is_tried), scores);
}

void searcher_prepare(Searcher *searcher)
{
    guint next_trial = history_last_number(&searcher->history) + 1;
    for (guint i = 0; searcher->chain[i]; i++)
        if (searcher->chain[i]->prepare && !is_resting(searcher, i, next_trial))
            searcher->chain[i]->prepare(searcher->states[i], &searcher->history);
}
