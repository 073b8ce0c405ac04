#include "fleet/plan/repack.h"

#include "fleet/plan/bulk.h"

#include <math.h>
#include <string.h>

enum {
    WHOLE_MACHINES_MAX = 24, /* so many are repacked all at once */
    WINDOW_MACHINES_MAX = 5, /* of more, so many at a time */
    WINDOW_STEPS = 2000,
    WHOLE_STEPS = 250000, /* more, for a plan so small that all else took no time */
    SETUP_STEPS = 50,
    FAILURES_PER_MACHINE = 30,
};
G_STATIC_ASSERT(WHOLE_MACHINES_MAX <= PATTERNS_MAX / 2);

/* Machines, by rising index. */
typedef struct {
    guint indices[WHOLE_MACHINES_MAX];
    guint count;
} Window;

void repacker_clear(Repacker *repacker)
{
    g_free(repacker->memo);
}

static Window last_machines(const Packing *packing, guint count)
{
    Window window = {.count = MIN(count, packing->machines->len)};
    for (guint i = 0; i < window.count; i++)
        window.indices[i] = packing->machines->len - window.count + i;
    return window;
}

/* False if the puzzle has no room for it. */
static bool add_group(Puzzle *puzzle, const Need *need, guint count)
{
    guint at = 0;
    for (guint group = 0; group < puzzle->n_groups; group++) {
        const Need *other = puzzle->needs[group];
        bool is_same = other->n_kinds == need->n_kinds;
        for (guint kind = 0; is_same && kind < need->n_kinds; kind++)
            is_same = other->each->of[kind] == need->each->of[kind];
        if (is_same)
            return g_uint_checked_add(&puzzle->counts[group], puzzle->counts[group], count);
        at += need_compare(other, need) <= 0;
    }
    if (puzzle->n_groups == GROUPS_MAX)
        return false;
    for (guint group = puzzle->n_groups++; group > at; group--) {
        puzzle->needs[group] = puzzle->needs[group - 1];
        puzzle->counts[group] = puzzle->counts[group - 1];
    }
    puzzle->needs[at] = need;
    puzzle->counts[at] = count;
    return true;
}

/* Adds its processes, and either its room or what giving it back would free. */
static bool add_machine(Puzzle *puzzle, const Packing *packing, guint index)
{
    const Machine *machine = packing_machine(packing, index);
    for (const Load *load = packing_load(packing, machine->last_load); load;
         load = packing_load(packing, load->previous))
        if (!add_group(puzzle, load->need, load->count))
            return false;
    if (machine->type < 0) {
        puzzle->rooms[puzzle->n_rooms++] = space_of(&packing->input->rooms[machine->room]);
        return true;
    }
    puzzle->types_left[machine->type]++;
    puzzle->machines_left++;
    puzzle->price_max += packing->input->types[machine->type].price;
    puzzle->gpus_max += packing->input->types[machine->type].shape.of[SHAPE_GPUS];
    return true;
}

/* The caller frees the result, which is the puzzle's `types_left`. */
static guint *add_limits(Puzzle *puzzle, const Packing *packing)
{
    puzzle->machines_left = packing_machines_left(packing);
    puzzle->types_left = g_new(guint, packing->input->n_types);
    for (guint type = 0; type < packing->input->n_types; type++)
        puzzle->types_left[type] = packing->input->types[type].most - packing->counts[type];
    return puzzle->types_left;
}

static void put_pattern(const Puzzle *puzzle, Packing *packing, guint index, const Pattern *pattern)
{
    for (guint group = 0; group < puzzle->n_groups; group++)
        if (pattern->counts[group] > 0)
            packing_put(packing, index, puzzle->needs[group], pattern->counts[group]);
}

static void apply_answer(const Puzzle *puzzle, Packing *packing, const Window *window)
{
    for (guint i = window->count; i-- > 0;)
        packing_empty(packing, window->indices[i]);
    for (guint i = 0; i < puzzle->n_patterns; i++) {
        const Pattern *pattern = &puzzle->answer[i];
        guint index = pattern->type < 0 ? window->indices[i] : packing_buy(packing, pattern->type);
        put_pattern(puzzle, packing, index, pattern);
    }
}

/* `puzzle` comes with what is to be placed and may be spent beyond what is in the window. */
static bool repack(Repacker *repacker, Puzzle *puzzle, const Window *window, gint64 steps_max)
{
    Packing *packing = repacker->packing;
    g_autofree guint *types_left G_GNUC_UNUSED = add_limits(puzzle, packing);
    repacker->steps_left -= SETUP_STEPS;
    bool is_posed = true;
    for (guint i = 0; is_posed && i < window->count; i++)
        is_posed = add_machine(puzzle, packing, window->indices[i]);
    if (is_posed) {
        repacker->memo = repacker->memo ? repacker->memo : memo_new();
        repacker->steps_left -= exact_solve(puzzle, packing, repacker->memo, steps_max);
    }
    puzzle->types_left = NULL;
    if (puzzle->n_patterns > 0)
        apply_answer(puzzle, packing, window);
    return puzzle->n_patterns > 0;
}

bool repack_to_admit(Repacker *repacker, const Need *needs, guint n_needs)
{
    if (repacker->steps_left <= 0)
        return false;
    Packing *packing = repacker->packing;
    /* A trial that may buy no GPUs may not have others' machines changed for ones with more. */
    Puzzle puzzle = {.price_max = packing_price_left(packing),
                     .gpus_max = needs[0].may_buy_gpus ? INFINITY : 0,
                     .takes_any = true};
    for (guint i = 0; i < n_needs; i++)
        if (!add_group(&puzzle, &needs[i], needs[i].per_trial))
            return false;
    bool is_small = packing->machines->len <= WHOLE_MACHINES_MAX;
    Window window = last_machines(packing, is_small ? WHOLE_MACHINES_MAX : WINDOW_MACHINES_MAX);
    return repack(repacker, &puzzle, &window, is_small ? repacker->steps_left / 3 : WINDOW_STEPS);
}

/* Sets `is_proved` if nothing cheaper is left to find. */
static bool save_in(Repacker *repacker, const Window *window, gint64 steps_max, bool *is_proved)
{
    Puzzle puzzle = {.price_max = -1e-9 * repacker->packing->price, .gpus_max = INFINITY};
    bool has_saved = repack(repacker, &puzzle, window, steps_max);
    *is_proved = puzzle.is_proved;
    return has_saved;
}

/* The order in which shares go onto GPUs decides whether they fit. */
static bool can_be_put(const Puzzle *puzzle, const Packing *packing, const Pattern *pattern)
{
    Space space = packing->empty[pattern->type];
    for (guint group = 0; group < puzzle->n_groups; group++) {
        if (space_count(&space, puzzle->needs[group], pattern->counts[group]) <
            pattern->counts[group])
            return false;
        space_take(&space, puzzle->needs[group], pattern->counts[group]);
    }
    return true;
}

static void save_in_bulk(Repacker *repacker)
{
    Packing *packing = repacker->packing;
    Puzzle puzzle = {.price_max = -1e-9 * packing->price};
    g_autofree guint *types_left G_GNUC_UNUSED = add_limits(&puzzle, packing);
    for (guint index = packing->n_rooms; index < packing->machines->len; index++)
        if (!add_machine(&puzzle, packing, index))
            return;
    g_autoptr(GArray) all = bulk_solve(&puzzle, packing, &repacker->steps_left);
    if (!all)
        return;
    for (guint i = 0; i < all->len; i++)
        if (!can_be_put(&puzzle, packing, &g_array_index(all, Series, i).pattern))
            return;
    while (packing->machines->len > packing->n_rooms)
        packing_empty(packing, packing->machines->len - 1);
    for (guint i = 0; i < all->len; i++) {
        const Series *series = &g_array_index(all, Series, i);
        for (guint count = 0; count < series->times; count++)
            put_pattern(&puzzle, packing, packing_buy(packing, series->pattern.type),
                        &series->pattern);
    }
}

static void add_to_window(Window *window, guint index)
{
    guint at = 0;
    while (at < window->count && window->indices[at] < index)
        at++;
    if (at < window->count && window->indices[at] == index)
        return;
    memmove(&window->indices[at + 1], &window->indices[at], (window->count++ - at) * sizeof(guint));
    window->indices[at] = index;
}

static double worth_for_money(const Packing *packing, guint index)
{
    const Machine *machine = packing_machine(packing, index);
    double worth = 0;
    for (const Load *load = packing_load(packing, machine->last_load); load;
         load = packing_load(packing, load->previous))
        worth += load->count * load->need->worth;
    return worth / packing->input->types[machine->type].price;
}

/* A bought machine that is likely to be wasteful, and some others. */
static Window draw_window(const Packing *packing, GRand *random)
{
    int n_rooms = (int)packing->n_rooms, end = (int)packing->machines->len;
    guint one = g_rand_int_range(random, n_rooms, end);
    guint other = g_rand_int_range(random, 0, 4) ? g_rand_int_range(random, n_rooms, end) : end - 1;
    Window window = {
        {worth_for_money(packing, one) < worth_for_money(packing, other) ? one : other}, 1};
    for (int count = g_rand_int_range(random, 1, WINDOW_MACHINES_MAX); count > 0; count--)
        add_to_window(&window, g_rand_int_range(random, g_rand_boolean(random) ? n_rooms : 0, end));
    return window;
}

static void save_in_windows(Repacker *repacker, GRand *random, gint64 steps_kept)
{
    const Packing *packing = repacker->packing;
    for (guint n_failures = 0; repacker->steps_left > steps_kept &&
                               packing->machines->len > packing->n_rooms &&
                               n_failures < FAILURES_PER_MACHINE * packing->machines->len;) {
        Window window = draw_window(packing, random);
        n_failures = save_in(repacker, &window, WINDOW_STEPS, &(bool){false}) ? 0 : n_failures + 1;
    }
}

/* Whether that settled it. */
static bool save_in_whole(Repacker *repacker, gint64 steps_max)
{
    const Packing *packing = repacker->packing;
    bool is_proved = packing->machines->len == packing->n_rooms;
    Window whole = last_machines(packing, WHOLE_MACHINES_MAX);
    if (!is_proved && whole.count == packing->machines->len)
        save_in(repacker, &whole, steps_max, &is_proved);
    return is_proved;
}

void repack_to_save(Repacker *repacker)
{
    if (repacker->steps_left <= 0 || save_in_whole(repacker, repacker->steps_left / 8))
        return;
    /* A better price to beat makes the second search of the whole shorter. */
    save_in_bulk(repacker);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    save_in_windows(repacker, random, repacker->steps_left * 2 / 3);
    repacker->steps_left +=
        repacker->packing->machines->len <= WHOLE_MACHINES_MAX ? WHOLE_STEPS : 0;
    if (!save_in_whole(repacker, repacker->steps_left * 3 / 4))
        save_in_windows(repacker, random, 0);
}
