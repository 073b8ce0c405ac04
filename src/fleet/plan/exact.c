/* Bin completion: machines are filled one at a time, each new one with the first process that is
 * left and then in every way that leaves room for no other. */
#include "fleet/plan/exact.h"

#include <float.h>
#include <string.h>

enum { MEMO_SLOTS_LOG2 = 14, BOUNDS = 4 };

struct Memo {
    guint64 n_searches; /* salts the keys, so that the slots need no clearing */
    struct {
        guint64 key;
        double price;
    } slots[1 << MEMO_SLOTS_LOG2];
};

typedef struct {
    Puzzle *puzzle;
    const Packing *packing;
    Memo *memo;
    gint64 steps_left;
    /* Ways to price a process by which no machine's load comes to more than the machine. */
    double least_price[BOUNDS][GROUPS_MAX];
    Shape largest;

    Pattern path[PATTERNS_MAX];
    guint depth;
    double price, gpus;
    guint64 bought_key;
    /* Two ways to one remainder count as one state, unless a limit has come to tell them apart. */
    bool keys_have_types, has_met_limit;
    bool keeps_back, could_keep_back; /* see is_full */
} Search;

Memo *memo_new(void)
{
    return g_new0(Memo, 1);
}

static guint64 mix(guint64 key, guint64 value)
{
    key = (key ^ value) * 0x9e3779b97f4a7c15;
    return key ^ key >> 29;
}

static bool may_hold(const Search *search, guint type, const Need *need)
{
    return search->puzzle->types_left[type] > 0 && space_holds(&search->packing->empty[type], need);
}

/* Shares a machine's price out by one resource. With `rate`, that costs only so much a unit, and a
 * machine's GPUs bear the rest. */
static void find_least_prices(Search *search, double *least, guint kind, double rate)
{
    const Packing *packing = search->packing;
    for (guint group = 0; group < search->puzzle->n_groups; group++) {
        const Need *need = search->puzzle->needs[group];
        double gpus = need_gpus(need), takes = need->each->of[kind];
        least[group] = G_MAXFLOAT;
        for (guint i = 0; i < packing->n_offered; i++) {
            const PlanType *offer = &packing->input->types[packing->by_price[i]];
            const double *has = offer->shape.of;
            if (!may_hold(search, packing->by_price[i], need))
                continue;
            double price = takes > 0 ? offer->price * takes / has[kind] : 0;
            if (rate > 0 && has[SHAPE_GPUS] > 0)
                price = rate * takes + (offer->price - rate * has[kind]) * gpus / has[SHAPE_GPUS];
            least[group] = MIN(least[group], price);
        }
    }
}

static void prepare_bounds(Search *search)
{
    const Packing *packing = search->packing;
    for (guint bound = 0; bound < BOUNDS; bound += 2) {
        guint kind = bound ? SHAPE_MEMORY : SHAPE_CPUS;
        double rate = G_MAXFLOAT;
        for (guint i = 0; i < packing->n_offered; i++) {
            const PlanType *offer = &packing->input->types[packing->by_price[i]];
            if (offer->shape.of[kind] > 0)
                rate = MIN(rate, offer->price / offer->shape.of[kind]);
        }
        find_least_prices(search, search->least_price[bound], kind, 0);
        find_least_prices(search, search->least_price[bound + 1], kind, rate);
    }
    for (guint i = 0; i < packing->n_offered; i++)
        for (guint kind = 0; kind < SHAPE_FIRST_CUSTOM; kind++)
            search->largest.of[kind] =
                MAX(search->largest.of[kind], packing->empty[packing->by_price[i]].free.of[kind]);
}

/* Whether new machines alone cannot take what is left. */
static bool is_hopeless(Search *search, guint first)
{
    const Puzzle *puzzle = search->puzzle;
    double prices[BOUNDS] = {0}, cpus = 0, bytes = 0;
    for (guint group = first; group < puzzle->n_groups; group++) {
        for (guint bound = 0; bound < BOUNDS; bound++)
            prices[bound] += puzzle->counts[group] * search->least_price[bound][group];
        cpus += puzzle->counts[group] * puzzle->needs[group]->each->of[SHAPE_CPUS];
        bytes += puzzle->counts[group] * puzzle->needs[group]->each->of[SHAPE_MEMORY];
    }
    for (guint bound = 0; bound < BOUNDS; bound++)
        if (search->price + prices[bound] * (1 - 1e-12) > puzzle->price_max)
            return true;
    bool lacks_machines = puzzle->machines_left == 0 ||
                          cpus > puzzle->machines_left * search->largest.of[SHAPE_CPUS] ||
                          bytes > puzzle->machines_left * search->largest.of[SHAPE_MEMORY];
    search->has_met_limit |= lacks_machines;
    return lacks_machines;
}

/* Whether the same processes have been left before, for no more money. */
static bool was_here(Search *search)
{
    const Puzzle *puzzle = search->puzzle;
    guint64 key = mix(search->memo->n_searches << 8, MIN(search->depth, puzzle->n_rooms));
    for (guint group = 0; group < puzzle->n_groups; group++)
        key = mix(key, puzzle->counts[group]);
    key = mix(key, search->keys_have_types ? search->bought_key : 0);
    __auto_type slot = &search->memo->slots[key >> (64 - MEMO_SLOTS_LOG2)];
    if (slot->key == key && slot->price <= search->price * (1 + 1e-12))
        return true;
    slot->key = key;
    slot->price = search->price;
    return false;
}

static void add_machine(Search *search);

/* A process that may buy GPUs can be worth keeping back, if others could then ride along with it as
 * they do here. */
static bool is_full(Search *search, const Space *space)
{
    const Puzzle *puzzle = search->puzzle;
    const Pattern *pattern = &search->path[search->depth - 1];
    bool has_riders = false;
    for (guint group = puzzle->n_groups; group-- > 0;) {
        const Need *need = puzzle->needs[group];
        if (puzzle->counts[group] == 0)
            continue;
        if (space_holds(space, need)) {
            bool could_keep_back = need->may_buy_gpus && has_riders && pattern->type >= 0;
            search->could_keep_back |= could_keep_back && !puzzle->takes_any;
            return could_keep_back && search->keeps_back;
        }
        has_riders |= !need->may_buy_gpus && pattern->counts[group] > 0;
    }
    return true;
}

/* Tries each number, from `least` up, of this group's processes on the newest machine. */
static void fill(Search *search, const Space *space, guint group, guint least)
{
    Puzzle *puzzle = search->puzzle;
    search->steps_left--;
    while (group < puzzle->n_groups &&
           !(puzzle->counts[group] && space_holds(space, puzzle->needs[group])))
        group++;
    if (group == puzzle->n_groups) {
        if (is_full(search, space))
            add_machine(search);
        return;
    }
    guint most = space_count(space, puzzle->needs[group], puzzle->counts[group]);
    guint *taken = &search->path[search->depth - 1].counts[group];
    least = group + 1 == puzzle->n_groups ? most : least;
    for (gint64 count = most; count >= least && search->steps_left > 0; count--) {
        Space rest = *space;
        *taken = (guint)count;
        space_take(&rest, puzzle->needs[group], *taken);
        puzzle->counts[group] -= *taken;
        fill(search, &rest, group + 1, 0);
        puzzle->counts[group] += *taken;
    }
    *taken = 0;
}

static void fill_next(Search *search, int type, const Space *space, guint first)
{
    search->path[search->depth++].type = type;
    fill(search, space, first, type >= 0);
    search->depth--;
}

static void try_type(Search *search, guint type, guint first)
{
    Puzzle *puzzle = search->puzzle;
    const PlanType *offer = &search->packing->input->types[type];
    double price = search->price, gpus = search->gpus;
    if (price + offer->price > puzzle->price_max ||
        !packing_suits(search->packing, type, puzzle->needs[first]))
        return;
    if (!puzzle->types_left[type] || gpus + offer->shape.of[SHAPE_GPUS] > puzzle->gpus_max) {
        search->has_met_limit = true;
        return;
    }
    guint64 type_key = mix(mix(type, 1 << 20), 1); /* summed, so that order does not count */
    search->price += offer->price;
    search->gpus += offer->shape.of[SHAPE_GPUS];
    search->bought_key += type_key;
    puzzle->types_left[type]--;
    puzzle->machines_left--;
    fill_next(search, (int)type, &search->packing->empty[type], first);
    puzzle->machines_left++;
    puzzle->types_left[type]++;
    search->bought_key -= type_key;
    search->gpus = gpus;
    search->price = price;
}

static void add_machine(Search *search)
{
    Puzzle *puzzle = search->puzzle;
    guint first = 0, n_offered = search->packing->n_offered;
    while (first < puzzle->n_groups && puzzle->counts[first] == 0)
        first++;
    if (search->price > puzzle->price_max)
        return;
    if (first == puzzle->n_groups) {
        puzzle->n_patterns = search->depth;
        memcpy(puzzle->answer, search->path, search->depth * sizeof(Pattern));
        puzzle->price_max = puzzle->takes_any ? -1 : search->price * (1 - 1e-9) - DBL_MIN;
    } else if (search->depth < puzzle->n_rooms) {
        if (!was_here(search))
            fill_next(search, -1, &puzzle->rooms[search->depth], first);
    } else if (search->depth == PATTERNS_MAX) {
        puzzle->is_proved = false;
    } else if (!is_hopeless(search, first) && !was_here(search)) {
        search->steps_left -= n_offered / 4;
        /* The large types lead to some answer soonest, the small ones fill the memo best. */
        for (guint i = 0; i < n_offered && search->steps_left > 0; i++)
            try_type(search, search->packing->by_price[puzzle->takes_any ? n_offered - 1 - i : i],
                     first);
    }
}

static void search_if(Search *search, bool is_wanted)
{
    search->memo->n_searches++;
    if (is_wanted && search->steps_left > 0)
        add_machine(search);
}

gint64 exact_solve(Puzzle *puzzle, const Packing *packing, Memo *memo, gint64 steps_max)
{
    Search search = {puzzle, packing, memo, .steps_left = steps_max};
    search.steps_left -= (gint64)puzzle->n_groups * packing->n_offered;
    prepare_bounds(&search);
    puzzle->is_proved = true;
    /* Each search is wider than the last, and has its answer to beat. */
    search_if(&search, true);
    search.keeps_back = search.could_keep_back;
    search_if(&search, search.keeps_back);
    search.keys_have_types = search.has_met_limit;
    search_if(&search, search.keys_have_types);
    puzzle->is_proved &= search.steps_left > 0;
    return steps_max - search.steps_left;
}
