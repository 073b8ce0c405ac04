#include "core/shortage.h"

#include "base/number.h"
#include "base/text.h"
#include "devices/selection.h"

static double in_units(Amount amount)
{
    return (double)amount / AMOUNT_WHOLE;
}

static NumberText bare_amount(int pool, Amount amount)
{
    amount = MAX(amount, 0);
    return pool == POOL_MEMORY ? number_bytes((double)amount) : number_brief(in_units(amount));
}

static void put_amount(GString *out, const Offer *offer, int pool, Amount amount)
{
    g_string_append(out, bare_amount(pool, amount).text);
    if (pool == POOL_CPUS)
        g_string_append_printf(out, " CPU%s", text_plural(in_units(amount)));
    else
        g_string_append_printf(out, " of %s", offer->resources->pool_names[pool]);
}

static Amount largest_gpu_memory(const Demand *demand)
{
    Amount largest = 0;
    for (guint i = 0; i < demand->needs.n_bundles; i++)
        if (demand->needs.bundles[i].gpus)
            largest = MAX(largest, demand->needs.bundles[i].gpu_memory);
    return largest;
}

static void put_gpu_need(GString *out, const Demand *demand)
{
    double gpus = in_units(demand_gpus(demand));
    Amount memory = largest_gpu_memory(demand);
    if (demand->is_alone && gpus < 1)
        g_string_append(out, "a GPU to itself");
    else if (gpus < 0.001)
        g_string_append(out, "a GPU");
    else
        g_string_append_printf(out, "%s GPU%s", number_brief(gpus).text, gpus > 1 ? "s" : "");
    if (memory)
        g_string_append_printf(out, " with %s free", number_bytes((double)memory).text);
}

char *demand_describe(const Offer *offer, const Demand *demand)
{
    GString *out = g_string_new(NULL);
    if (demand_gpus(demand) > 0)
        put_gpu_need(out, demand);
    for (int pool = 0; pool < POOLS_MAX; pool++) {
        if (demand_total(demand, pool) > 0)
            put_amount(g_string_append(out, out->len ? ", " : ""), offer, pool,
                       demand_total(demand, pool));
    }
    return g_string_free(out, FALSE);
}

/* `what` follows "is" or "are". */
static void put_group(GString *out, const Machine *machine, GpuSet group, const char *what)
{
    if (!group)
        return;
    g_autofree char *names = machine_name_gpus(machine, group);
    bool is_one = gpu_set_count(group) == 1;
    g_string_append_printf(out, "GPU%s %s %s %s, ", is_one ? "" : "s", names, is_one ? "is" : "are",
                           what);
}

static void put_cramped(GString *out, const Room *room, GpuSet cramped)
{
    Amount most = 0;
    for (GpuSet left = cramped; left;) {
        guint index = gpu_set_pop(&left);
        most = MAX(most, room->on[index].memory);
    }
    g_autofree char *names = machine_name_gpus(room->machine, cramped);
    bool is_one = gpu_set_count(cramped) == 1;
    if (cramped)
        g_string_append_printf(
            out, is_one ? "GPU %s has room for %s, " : "GPUs %s have room for %s at most, ", names,
            number_bytes((double)most).text);
}

static void put_gpu_states(GString *out, const Offer *offer, const Room *room, Amount memory)
{
    const Machine *machine = offer->machine;
    GpuSet cramped = 0, silent = 0, hidden = 0, left_out = 0, drained = 0, busy = 0, idle = 0,
           slices = 0;
    for (guint i = 0; i < machine->n_gpus; i++) {
        const Gpu *gpu = &machine->gpus[i];
        bool is_open = room->open & GPU_BIT(i);
        if (gpu->is_hidden || !(offer->gpus & GPU_BIT(i)))
            *(gpu->is_hidden ? &hidden : &left_out) |= GPU_BIT(i);
        else if (gpu->condition == GPU_LOST)
            g_string_append_printf(out, "GPU %s is lost (%s), ", gpu->id, gpu->others);
        else if (!is_open && gpu->condition == GPU_SILENT)
            silent |= GPU_BIT(i);
        else if (!is_open && offer->drained & GPU_BIT(i))
            drained |= GPU_BIT(i);
        else if (!is_open && gpu->condition == GPU_TAKEN)
            g_string_append_printf(out, "GPU %s is in use by %s, ", gpu->id, gpu->others);
        else if (memory > MAX(room->on[i].memory, 0) && room->on[i].share > 0)
            cramped |= GPU_BIT(i);
        else
            *(room->used & GPU_BIT(i) ? &busy : gpu->is_slice ? &slices : &idle) |= GPU_BIT(i);
    }
    put_cramped(out, room, cramped);
    put_group(out, machine, silent, "out of reach, as the driver is not answering");
    put_group(out, machine, drained, "drained");
    put_group(out, machine, busy, "busy with this run's trials");
    put_group(out, machine, idle, "all that is usable");
    put_group(out, machine, slices, "usable, as MIG slices, one to a trial");
    put_group(out, machine, left_out, "not among gpu_ids");
    put_group(out, machine, hidden, "hidden by CUDA_VISIBLE_DEVICES");
    if (room->gpus_max < (int)gpu_set_count(offer->gpus))
        g_string_append_printf(out, "capacity allows %d at once, ", room->gpus_max);
    if (machine->n_gpus == 0)
        g_string_append(out, "no GPU is to be seen on this machine, ");
    g_string_truncate(out, out->len - 2);
}

char *shortage_describe(const Offer *offer, const Room *room, const Demand *demand,
                        Shortage shortage)
{
    GString *out = g_string_new("needs ");
    if (shortage == SHORT_OF_GPUS) {
        put_gpu_need(out, demand);
        put_gpu_states(g_string_append(out, ": "), offer, room, largest_gpu_memory(demand));
    } else if (shortage == SHORT_OF_FREE_MEMORY) {
        put_amount(out, offer, POOL_MEMORY, demand->memory);
        g_string_append_printf(out, "%s: %s is free",
                               offer->resources->gives_memory ? "" : ", going by other trials",
                               bare_amount(POOL_MEMORY, room->memory_free).text);
    } else {
        put_amount(out, offer, shortage, demand_total(demand, shortage));
        g_string_append_printf(out, ": this run's trials leave %s of %s",
                               bare_amount(shortage, room->pools[shortage]).text,
                               bare_amount(shortage, room_at_best(offer).pools[shortage]).text);
    }
    return g_string_free(out, FALSE);
}

/* Names every resource that falls short, since any one of them may be the one that no point has. */
char *shortage_describe_for_good(const Offer *offer, const Demand *demand)
{
    Room room = room_at_best(offer);
    GString *out = g_string_new(NULL);
    for (int pool = 0; pool < POOLS_MAX; pool++) {
        if (demand_total(demand, pool) <= room.pools[pool])
            continue;
        put_amount(g_string_append(out, out->len ? "; and " : "needs "), offer, pool,
                   demand_total(demand, pool));
        bool is_capped = room.pools[pool] == offer->resources->capacity[pool];
        g_string_append_printf(out, ", but %s %s",
                               is_capped ? "capacity gives" : "this machine offers",
                               bare_amount(pool, room.pools[pool]).text);
    }
    if (room_try(&room, demand) == SHORT_OF_GPUS) {
        put_gpu_need(g_string_append(out, out->len ? "; and " : "needs "), demand);
        put_gpu_states(g_string_append(out, ": "), offer, &room, largest_gpu_memory(demand));
    }
    return g_string_free(out, FALSE);
}
