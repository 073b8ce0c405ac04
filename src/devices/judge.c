#include "devices/judge.h"

#include "base/number.h"

#include <string.h>

enum {
    DESKTOP_BYTES_MAX = 1 << 30, /* what others may hold and still be taken for a desktop */
    UNLISTED_PERCENT_MAX = 2,    /* of a large GPU, whose driver keeps more for itself */
    BUSY_PERCENT_MIN = 20,
    NAMED_MAX = 2, /* processes; the rest are counted */
};

typedef struct {
    gint64 listed, trials, computing; /* bytes: of all, of our trials, of strangers who compute */
    bool has_unsized_trial, has_unsized_stranger;
    bool has_leftover;
    bool has_computing; /* a stranger */
    bool has_headless;  /* a stranger who computes and does not draw, as a desktop would */
} Census;

static Census count_tenants(const GArray *tenants)
{
    Census census = {0};
    for (guint i = 0; i < tenants->len; i++) {
        const Tenant *tenant = &g_array_index(tenants, Tenant, i);
        gint64 bytes = MAX(tenant->bytes, 0);
        census.listed += bytes;
        census.has_leftover |= tenant->role == ROLE_LEFTOVER;
        if (tenant->role == ROLE_TRIAL) {
            census.trials += bytes;
            census.has_unsized_trial |= tenant->bytes < 0;
        } else if (tenant->role == ROLE_STRANGER && tenant->computes) {
            census.computing += bytes;
            census.has_unsized_stranger |= tenant->bytes < 0;
            census.has_computing = true;
            census.has_headless |= !tenant->draws;
        }
    }
    return census;
}

static GString *next_item(GString *list)
{
    return g_string_append(list, list->len ? ", " : "");
}

static int by_weight(const void *left, const void *right)
{
    const Tenant *a = left, *b = right;
    if (a->computes != b->computes)
        return b->computes - a->computes;
    return (b->bytes > a->bytes) - (b->bytes < a->bytes);
}

static void name_tenants(GString *list, GArray *tenants)
{
    g_autoptr(GArray) sorted = g_array_copy(tenants);
    g_array_sort(sorted, by_weight);
    guint count = 0;
    for (guint i = 0; i < sorted->len; i++) {
        const Tenant *tenant = &g_array_index(sorted, Tenant, i);
        if (tenant->role == ROLE_TRIAL || ++count > NAMED_MAX)
            continue;
        g_string_append_printf(next_item(list), "pid %d (", tenant->pid);
        if (tenant->role == ROLE_LEFTOVER && tenant->trial >= DEVICES_WORKER_ID_MIN)
            g_string_append(list, "left by a reused worker, ");
        else if (tenant->role == ROLE_LEFTOVER)
            g_string_append_printf(list, "left by trial %u, ", tenant->trial);
        else if (tenant->user)
            g_string_append_printf(list, "%s, ", tenant->user);
        NumberText size = number_bytes((double)tenant->bytes);
        g_string_append_printf(list, "%s)", tenant->bytes < 0 ? "size unknown" : size.text);
    }
    if (count > NAMED_MAX)
        g_string_append_printf(list, " and %u more", count - NAMED_MAX);
}

static void set_others(Gpu *gpu, const char *text)
{
    const char *end;
    g_strlcpy(gpu->others, text, sizeof gpu->others);
    g_utf8_validate(gpu->others, -1, &end); /* it may have been cut inside a character */
    gpu->others[end - gpu->others] = '\0';
}

/* Whether our trials would be on it without our being able to tell. */
static bool is_blind(const Sighting *sighting, const Situation *situation)
{
    return !situation->has_traced && (situation->is_in_container || !sighting->tenants->len);
}

static void judge_by_tenants(const Sighting *sighting, const Situation *situation, Gpu *gpu)
{
    Census census = count_tenants(sighting->tenants);
    gint64 unlisted = MAX(sighting->held - census.listed, 0);
    if (census.has_unsized_trial) {
        gpu->memory_untraced = unlisted;
        unlisted = 0;
    }
    gpu->memory_others =
        MAX(sighting->total - sighting->free - census.trials - gpu->memory_untraced, 0);

    bool has_unseen =
        !census.has_unsized_stranger &&
        unlisted > MAX(DESKTOP_BYTES_MAX, sighting->total * UNLISTED_PERCENT_MAX / 100);
    bool is_busy = sighting->busy_percent >= BUSY_PERCENT_MIN && !situation->at_claim &&
                   !situation->was_just_ours;
    bool is_taken = situation->holder || has_unseen || census.has_leftover ||
                    census.computing > DESKTOP_BYTES_MAX || census.has_unsized_stranger ||
                    (census.has_headless && is_busy) ||
                    (census.has_computing && sighting->is_exclusive);
    gpu->condition = is_taken ? GPU_TAKEN : GPU_FREE;

    g_autoptr(GString) others = g_string_new(situation->holder);
    if (has_unseen)
        g_string_append_printf(next_item(others), "an unseen process (%s)",
                               number_bytes((double)unlisted).text);
    name_tenants(others, sighting->tenants);
    set_others(gpu, others->str);
}

void judge_gpu(const Sighting *sighting, const Situation *situation, Gpu *gpu)
{
    gpu->memory_untraced = 0;
    if (sighting->fault) { /* its total stays as last known */
        gpu->condition = GPU_LOST;
        gpu->memory_free = 0;
        gpu->memory_others = gpu->memory_total;
        set_others(gpu, sighting->fault);
        return;
    }
    gpu->is_exclusive = sighting->is_exclusive;
    gpu->memory_total = sighting->total;
    gpu->memory_free = sighting->free;
    if (!situation->at_claim || !is_blind(sighting, situation)) {
        judge_by_tenants(sighting, situation, gpu);
        return;
    }
    gint64 used = sighting->total - sighting->free;
    gpu->condition = GPU_FREE;
    gpu->memory_others = MIN(situation->at_claim->memory_others, used);
    gpu->memory_untraced = used - gpu->memory_others;
    set_others(gpu, situation->at_claim->others);
}
