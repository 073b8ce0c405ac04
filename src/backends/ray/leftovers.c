/* Jobs that are no trial's, or no longer, but that Ray still lists. */
#include "backends/ray/state.h"

#include "backends/ray/ticket.h"
#include "base/clock.h"

enum { DEMAND_TRIALS_MAX = 100 };
static const double DEMAND_S = 120, DEMAND_AGAIN_S = 10, ASK_AGAIN_S = 2;
/* How long closing waits for a job that is about to start, so as to delete it. */
static const double STARTING_S_MAX = 30;
/* Ray's head watches a job for up to 3 s after its end, and lists it anew if it is deleted by then.
 */
static const double WATCHED_S = 3.2;

typedef struct {
    LeftoverKind kind;
    Phase phase;
    double added_s, seen_s, over_s;
    Phase asked_in; /* to stop, or to go */
    double asked_s;
} Leftover;

GHashTable *leftovers_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

void leftovers_add(Ray *ray, const char *name, LeftoverKind kind)
{
    if (g_hash_table_contains(ray->leftovers, name))
        return;
    Leftover leftover = {kind, .added_s = clock_steady_s(), .seen_s = clock_steady_s()};
    g_hash_table_insert(ray->leftovers, g_strdup(name), g_memdup2(&leftover, sizeof leftover));
    ray->n_standing[kind]++;
}

bool leftovers_have(const Ray *ray, LeftoverKind kind)
{
    return ray->n_standing[kind] > 0;
}

static void mark_spent(Ray *ray, Leftover *leftover)
{
    ray->n_standing[leftover->kind]--;
    ray->n_standing[leftover->kind = LEFTOVER_SPENT]++;
}

bool leftovers_sight(Ray *ray, const char *name, const json_t *details)
{
    Leftover *leftover = g_hash_table_lookup(ray->leftovers, name);
    if (!leftover)
        return false;
    leftover->seen_s = clock_steady_s();
    if (leftover->phase != PHASE_OVER)
        leftover->over_s = leftover->seen_s;
    leftover->phase = ray_phase(details);
    if (leftover->kind == LEFTOVER_DEMAND &&
        g_str_equal(field_text_or(details, "status", ""), "FAILED")) {
        g_autofree char *gist = ray_api_gist(&ray->api, field_text_or(details, "message", ""));
        g_autofree char *text = g_strdup_printf(
            "the autoscaler cannot be shown the waiting trials, which takes a `python` with Ray "
            "on the head's PATH: %s",
            gist);
        jobs_remark(ray->setup.jobs, text);
    }
    if (leftover->phase == PHASE_OVER)
        mark_spent(ray, leftover);
    return true;
}

/* Nothing waits for the reply, since the next list tells. */
static void ask_away(Ray *ray, const char *name, Leftover *leftover)
{
    double now_s = clock_steady_s();
    bool is_over = leftover->phase == PHASE_OVER;
    if ((leftover->asked_in == leftover->phase && now_s < leftover->asked_s + ASK_AGAIN_S) ||
        (is_over && now_s < leftover->over_s + WATCHED_S))
        return;
    leftover->asked_in = leftover->phase;
    leftover->asked_s = now_s;
    g_autofree char *path = g_strconcat(RAY_JOBS_PATH, name, is_over ? "" : "/stop", NULL);
    http_send(ray->api.client, &(HttpRequest){is_over ? "DELETE" : "POST", .path = path});
}

bool leftovers_sweep(Ray *ray)
{
    bool must_wait = false;
    void *name, *value;
    GHashTableIter iter;
    for (g_hash_table_iter_init(&iter, ray->leftovers);
         g_hash_table_iter_next(&iter, &name, &value);) {
        Leftover *leftover = value;
        if (leftover->seen_s < ray->list_began_s) {
            ray->n_standing[leftover->kind]--;
            g_hash_table_iter_remove(&iter);
            continue;
        }
        bool is_demand = leftover->kind == LEFTOVER_DEMAND;
        bool is_wanted =
            !ray->is_closing &&
            (leftover->kind == LEFTOVER_PLUG ||
             (is_demand && g_hash_table_size(ray->held) > 0 && ray->n_admitted == ray->demand_at));
        if (leftover->phase >= PHASE_RUNNING && !is_wanted)
            ask_away(ray, name, leftover);
        must_wait |= leftover->phase != PHASE_PENDING ||
                     (is_demand && clock_steady_s() < leftover->added_s + STARTING_S_MAX);
    }
    return must_wait;
}

static json_t *list_held(const Ray *ray)
{
    json_t *trials = json_array();
    void *key;
    GHashTableIter iter;
    for (g_hash_table_iter_init(&iter, ray->held);
         json_array_size(trials) < DEMAND_TRIALS_MAX && g_hash_table_iter_next(&iter, &key, NULL);)
        json_array_append_new(trials, ledger_claim_to_json(ray->ledger, &((RayJob *)key)->claim));
    return trials;
}

GBytes *leftovers_begin_demand(Ray *ray)
{
    double now_s = clock_steady_s();
    if (!ray->setup.spec->backend.is_autoscaling || ray->demand ||
        g_hash_table_size(ray->held) == 0 || leftovers_have(ray, LEFTOVER_DEMAND) ||
        now_s < ray->demand_due_s)
        return NULL;
    ray->demand_due_s = now_s + DEMAND_AGAIN_S;
    ray->demand_at = ray->n_admitted;
    g_autofree char *name = g_strdup_printf("%s-demand-%08x", ray->setup.prefix, g_random_int());
    leftovers_add(ray, name, LEFTOVER_DEMAND);
    json_auto_t *trials = list_held(ray);
    return ticket_demand(name, trials, DEMAND_S);
}
