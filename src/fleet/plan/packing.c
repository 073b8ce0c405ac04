#include "fleet/plan/packing.h"

/* The sieve keeps one byte for each machine's free CPUs, GPUs, memory and custom resources, on a
 * scale of logarithms, so that a search passes over 16 full machines in a few instructions. */
enum { LANES = 16, MEASURES = 4, LEVELS_PER_DOUBLING_LOG2 = 4 };
typedef guint8 Lanes __attribute__((vector_size(LANES), aligned(1)));
typedef struct {
    Lanes of[MEASURES];
} Block;

typedef struct {
    guint index;
    Machine machine;
} Former;

/* Never falls as `amount` grows. It tells amounts apart from `least` to 65,536 times that. */
static guint8 level_of(double amount, double least)
{
    union {
        double real;
        gint64 bits;
    } given = {amount}, base = {least};
    gint64 level = amount > least ? (given.bits - base.bits) >> (52 - LEVELS_PER_DOUBLING_LOG2) : 0;
    return (guint8)MIN(level + (amount > 0), G_MAXUINT8);
}

static void measure(const Shape *shape, guint n_kinds, double gpus, guint8 levels[MEASURES])
{
    double custom = 0;
    for (guint kind = SHAPE_FIRST_CUSTOM; kind < n_kinds; kind++)
        custom += shape->of[kind];
    levels[0] = level_of(shape->of[SHAPE_CPUS], 0x1p-6);
    levels[1] = level_of(gpus, 0x1p-8);
    levels[2] = level_of(shape->of[SHAPE_MEMORY], 0x1p25);
    levels[3] = level_of(custom, 0x1p-6);
}

static void note_in_sieve(Packing *packing, guint index)
{
    if (index / LANES >= packing->sieve->len)
        g_array_set_size(packing->sieve, index / LANES + 1);
    const Space *space = &packing_machine(packing, index)->space;
    guint8 levels[MEASURES];
    measure(&space->free, SHAPE_KINDS, space_gpus(space), levels);
    for (guint i = 0; i < MEASURES; i++)
        g_array_index(packing->sieve, Block, index / LANES).of[i][index % LANES] = levels[i];
}

guint packing_find(const Packing *packing, const Need *need, guint start)
{
    guint8 levels[MEASURES];
    measure(need->each, need->n_kinds, need_gpus(need), levels);
    guint end = packing->machines->len;
    for (guint first = start - start % LANES; first < end; first += LANES) {
        const Lanes *of = g_array_index(packing->sieve, Block, first / LANES).of;
        union {
            Lanes lanes;
            guint64 halves[2];
        } passed = {(Lanes)((of[0] >= levels[0]) & (of[1] >= levels[1]) & (of[2] >= levels[2]) &
                            (of[3] >= levels[3]))};
        if (!(passed.halves[0] | passed.halves[1]))
            continue;
        for (guint half = 0; half < 2; half++) {
            guint64 bits = GUINT64_FROM_LE(passed.halves[half]) & 0x0101010101010101;
            for (; bits; bits &= bits - 1) {
                guint index = first + half * LANES / 2 + __builtin_ctzll(bits) / 8;
                if (index >= start && index < end &&
                    space_holds(&packing_machine(packing, index)->space, need))
                    return index;
            }
        }
    }
    return end;
}

void packing_init(Packing *packing, const PlanInput *input)
{
    *packing = (Packing){
        .input = input,
        .empty = g_new(Space, input->n_types),
        .by_price = g_new(guint, input->n_types),
        .machines = g_array_sized_new(FALSE, FALSE, sizeof(Machine), input->n_rooms),
        .loads = g_array_sized_new(FALSE, FALSE, sizeof(Load), input->n_demands),
        .counts = g_new0(guint, input->n_types),
        .sieve = g_array_new(FALSE, TRUE, sizeof(Block)),
        .journal = g_array_new(FALSE, FALSE, sizeof(Former)),
    };
    for (guint type = 0; type < input->n_types; type++) {
        packing->empty[type] = space_of(&input->types[type].shape);
        if (input->types[type].is_short || !input->types[type].most || !input->most)
            continue;
        guint *at = &packing->by_price[packing->n_offered++];
        for (; at > packing->by_price && input->types[at[-1]].price > input->types[type].price;
             at--)
            *at = at[-1];
        *at = type;
    }
}

void packing_clear(Packing *packing)
{
    g_free(packing->empty);
    g_free(packing->by_price);
    g_array_unref(packing->machines);
    g_array_unref(packing->loads);
    g_free(packing->counts);
    g_array_unref(packing->sieve);
    g_array_unref(packing->journal);
}

static guint add_machine(Packing *packing, const Machine *machine)
{
    g_array_append_vals(packing->machines, machine, 1);
    note_in_sieve(packing, packing->machines->len - 1);
    return packing->machines->len - 1;
}

void packing_add_room(Packing *packing, guint room)
{
    packing->n_rooms++;
    add_machine(packing, &(Machine){space_of(&packing->input->rooms[room]), -1, room, -1});
}

guint packing_machines_left(const Packing *packing)
{
    return packing->input->most - (packing->machines->len - packing->n_rooms);
}

double packing_price_left(const Packing *packing)
{
    return packing->input->price_max * (1 + 1e-12) - packing->price;
}

static void count_bought(Packing *packing, guint type, int change)
{
    packing->counts[type] += change;
    packing->price += change * packing->input->types[type].price;
}

guint packing_buy(Packing *packing, guint type)
{
    count_bought(packing, type, 1);
    return add_machine(packing, &(Machine){packing->empty[type], (int)type, 0, -1});
}

void packing_empty(Packing *packing, guint index)
{
    Machine *machine = packing_machine(packing, index);
    if (machine->type < 0) {
        machine->space = space_of(&packing->input->rooms[machine->room]);
        machine->last_load = -1;
    } else {
        count_bought(packing, machine->type, -1);
        g_array_remove_index_fast(packing->machines, index);
    }
    if (index < packing->machines->len)
        note_in_sieve(packing, index);
}

guint packing_put(Packing *packing, guint index, const Need *need, guint most)
{
    Machine *machine = packing_machine(packing, index);
    Load load = {need, space_count(&machine->space, need, most), machine->last_load};
    if (load.count == 0)
        return 0;
    if (index < packing->n_marked)
        g_array_append_vals(packing->journal, &(Former){index, *machine}, 1);
    space_take(&machine->space, need, load.count);
    machine->last_load = (int)packing->loads->len;
    g_array_append_val(packing->loads, load);
    note_in_sieve(packing, index);
    return load.count;
}

void packing_mark(Packing *packing)
{
    g_array_set_size(packing->journal, 0);
    packing->n_marked = packing->machines->len;
    packing->n_marked_loads = packing->loads->len;
}

void packing_undo(Packing *packing)
{
    while (packing->machines->len > packing->n_marked)
        packing_empty(packing, packing->machines->len - 1);
    for (guint i = packing->journal->len; i-- > 0;) {
        const Former *former = &g_array_index(packing->journal, Former, i);
        *packing_machine(packing, former->index) = former->machine;
        note_in_sieve(packing, former->index);
    }
    g_array_set_size(packing->loads, packing->n_marked_loads);
    packing_mark(packing);
}

/* Moves what is taken from `space`, which was `from` when empty, to `to`, if it fits. */
static bool move_over(Space *space, const Space *from, const Space *to)
{
    Shape left;
    for (guint kind = 0; kind < SHAPE_KINDS; kind++) {
        left.of[kind] = to->free.of[kind] - (from->free.of[kind] - space->free.of[kind]);
        if (left.of[kind] < 0)
            return false;
    }
    space->free = left;
    return true;
}

void packing_shrink(Packing *packing)
{
    const PlanType *types = packing->input->types;
    for (guint index = packing->n_rooms; index < packing->machines->len; index++) {
        Machine *machine = packing_machine(packing, index);
        guint now = machine->type;
        for (const guint *type = packing->by_price; types[*type].price < types[now].price; type++) {
            if (packing->counts[*type] == types[*type].most ||
                packing_has_gpus(packing, *type) > packing_has_gpus(packing, now) ||
                !move_over(&machine->space, &packing->empty[now], &packing->empty[*type]))
                continue;
            count_bought(packing, now, -1);
            count_bought(packing, *type, 1);
            machine->type = (int)*type;
            note_in_sieve(packing, index);
            break;
        }
    }
}
