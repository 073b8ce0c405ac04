/* A kind of search is a chain of strategies, asked in turn until one has a point. Every chain ends
 * with the grid, which finds an untried point if there is one. */
#include "search/searcher.h"

#include "search/strategy.h"
#include "spec/conditions.h"

enum { CHAIN_MAX = 5 };

/* Each ends with NULL. */
static const Strategy *const chains[][CHAIN_MAX + 1] = {
    [SEARCH_AUTO] = {&tpe_strategy, &sobol_strategy, &random_strategy, &niche_strategy,
                     &grid_strategy},
    [SEARCH_GP] = {&tpe_strategy, &sobol_strategy, &random_strategy, &niche_strategy,
                   &grid_strategy},
    [SEARCH_CMAES] = {&tpe_strategy, &sobol_strategy, &random_strategy, &niche_strategy,
                      &grid_strategy},
    [SEARCH_GRID] = {&grid_strategy},
    [SEARCH_RANDOM] = {&random_strategy, &niche_strategy, &grid_strategy},
    [SEARCH_SOBOL] = {&sobol_strategy, &random_strategy, &niche_strategy, &grid_strategy},
    [SEARCH_TPE] = {&tpe_strategy, &sobol_strategy, &random_strategy, &niche_strategy,
                    &grid_strategy},
};

struct Searcher {
    const Spec *spec;
    History history;
    const Strategy *const *chain;
    void *states[CHAIN_MAX];
    guint n_first_spent; /* of the spec's first points, those known to be tried or refused */
};

char *search_describe(const Spec *spec)
{
    return g_strdup(search_kind_name(spec->search == SEARCH_AUTO ? SEARCH_TPE : spec->search));
}

bool search_learns(const Spec *spec)
{
    return chains[spec->search][0]->observe != NULL;
}

Searcher *searcher_new(const Spec *spec)
{
    Searcher *searcher = g_new0(Searcher, 1);
    searcher->spec = spec;
    searcher->chain = chains[spec->search];
    history_init(&searcher->history, spec);
    for (guint i = 0; searcher->chain[i]; i++)
        if (searcher->chain[i]->create)
            searcher->states[i] = searcher->chain[i]->create(spec);
    return searcher;
}

void searcher_free(Searcher *searcher)
{
    if (!searcher)
        return;
    for (guint i = 0; searcher->chain[i]; i++)
        if (searcher->chain[i]->destroy)
            searcher->chain[i]->destroy(searcher->states[i]);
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

/* The defaults, then the user's own points. */
static bool propose_given(Searcher *searcher, guint trial, double *point)
{
    const Spec *spec = searcher->spec;
    if (trial == 1 && space_default_point(&spec->space, point) &&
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
    Request request = {&searcher->history, trial, rng_stream(spec->seed, trial)};
    bool found = propose_given(searcher, trial, point);
    for (guint i = 0; !found && searcher->chain[i]; i++)
        found = searcher->chain[i]->propose(searcher->states[i], &request, point);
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

static void record_result(Searcher *searcher, Sample *sample, const double *scores)
{
    g_assert(isnan(sample->loss));
    const Spec *spec = searcher->spec;
    sample->losses = scores ? g_new(double, spec->n_objectives) : NULL;
    for (guint i = 0; scores && i < spec->n_objectives; i++)
        sample->losses[i] = spec->objectives[i].maximize ? -scores[i] : scores[i];
    sample->loss = scores ? sample->losses[0] : INFINITY;
    for (guint i = 0; searcher->chain[i]; i++)
        if (searcher->chain[i]->observe)
            searcher->chain[i]->observe(searcher->states[i], sample);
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
    for (guint i = 0; searcher->chain[i]; i++)
        if (searcher->chain[i]->prepare)
            searcher->chain[i]->prepare(searcher->states[i], &searcher->history);
}
