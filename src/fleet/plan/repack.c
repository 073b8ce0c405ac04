#include "fleet/plan/repack.h"

#include <math.h>
#include <string.h>

enum {
    WHOLE_MACHINES_MAX = 24, /* so many are repacked all at once */
    WINDOW_MACHINES_MAX = 5, /* of more, so many at a time */
    WINDOW_STEPS = 2000,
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

/* Adds the window's processes and rooms, and what giving its other machines back would free. */
static bool add_window(Puzzle *puzzle, const Packing *packing, const Window *window)
{
    for (guint i = 0; i < window->count; i++) {
        const Machine *machine = packing_machine(packing, window->indices[i]);
        for (const Load *load = packing_load(packing, machine->last_load); load;
             load = packing_load(packing, load->previous))
            if (!add_group(puzzle, load->need, load->count))
                return false;
        if (machine->type < 0) {
            puzzle->rooms[puzzle->n_rooms++] = space_of(&packing->input->rooms[machine->room]);
            continue;
        }
        puzzle->types_left[machine->type]++;
        puzzle->machines_left++;
        puzzle->price_max += packing->input->types[machine->type].price;
        puzzle->gpus_max += packing->input->types[machine->type].shape.of[SHAPE_GPUS];
    }
    return true;
}

static void apply_answer(const Puzzle *puzzle, Packing *packing, const Window *window)
{
    for (guint i = window->count; i-- > 0;)
        packing_empty(packing, window->indices[i]);
    for (guint i = 0; i < puzzle->n_patterns; i++) {
        const Pattern *pattern = &puzzle->answer[i];
        guint index = pattern->type < 0 ? window->indices[i] : packing_buy(packing, pattern->type);
        for (guint group = 0; group < puzzle->n_groups; group++)
            packing_put(packing, index, puzzle->needs[group], pattern->counts[group]);
    }
}

/* `puzzle` comes with what is to be placed and may be spent beyond what is in the window. */
static bool repack(Repacker *repacker, Puzzle *puzzle, const Window *window, gint64 steps_max)
{
    Packing *packing = repacker->packing;
    g_autofree guint *types_left = g_new(guint, packing->input->n_types);
    for (guint type = 0; type < packing->input->n_types; type++)
        types_left[type] = packing->input->types[type].most - packing->counts[type];
    puzzle->types_left = types_left;
    puzzle->machines_left = packing_machines_left(packing);
    repacker->steps_left -= SETUP_STEPS;
    if (add_window(puzzle, packing, window)) {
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
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    save_in_windows(repacker, random, repacker->steps_left * 2 / 3);
    if (!save_in_whole(repacker, repacker->steps_left * 3 / 4))
        save_in_windows(repacker, random, 0);
}
