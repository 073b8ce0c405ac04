/* On a cluster that besom scales: publishes the experiment's trials to the scaler, which lets a
 * demand expire that is not renewed, and counts what the cluster costs meanwhile. */
#include "backends/ray/ray.h"
#include "backends/ray/state.h"
#include "base/text.h"
#include "base/timer.h"
#include "fleet/head.h"

#include <string.h>

/* Trials come one by one, and the scaler plans best with them all. */
static const double QUIET_S = 0.15, GATHER_S_MAX = 0.6;
static const double RENEW_S = 1;
enum { HOUR_S = 3600 };

struct RayDemand {
    Ray *ray;
    Head *head;
    HttpClient *client;
    HttpCall *call;
    GPtrArray *jobs; /* of RayJob, oldest first */
    struct event *timer;
    double changed_s; /* the first change that is not sent yet; or INFINITY */
    char *news;       /* what the scaler is doing, or why it does not answer; or NULL */
    Statement statement;
    double stated_unix_s;
};

static void expect_resources(Ledger *ledger, const Supply *supply)
{
    for (guint kind = SHAPE_FIRST_CUSTOM; kind < SHAPE_KINDS && supply->names[kind]; kind++)
        ledger_expect(ledger, supply->names[kind]);
}

static guint count_fitting(const Ledger *ledger, const Supply *supply, const Claim *claim,
                           guint most, char **misfit)
{
    json_auto_t *trial = ledger_claim_to_json(ledger, claim);
    g_autoptr(GArray) bundles = supply_bundles(supply, trial);
    guint count = supply_count_fitting(supply, bundles, most);
    *misfit = count ? NULL : supply_explain_misfit(supply, bundles);
    return count;
}

guint ray_count_fitting(const Spec *spec, const Supply *supply, const Needs *needs, GError **error)
{
    Ledger *ledger = ledger_new(spec_resources(spec));
    expect_resources(ledger, supply);
    Claim claim = ledger_claim(ledger, needs);
    g_autofree char *misfit = NULL;
    guint count = count_fitting(ledger, supply, &claim, PARALLEL_MAX, &misfit);
    ledger_free(ledger);
    if (misfit)
        error_set(error, ERROR_CAPACITY, "%s", misfit);
    return count;
}

char *demand_explain_misfit(const RayDemand *demand, const Claim *claim)
{
    char *misfit = NULL;
    count_fitting(demand->ray->ledger, &demand->head->supply, claim, 1, &misfit);
    return misfit;
}

char *demand_explain(const RayDemand *demand, char *reason)
{
    if (demand && demand->news)
        text_take(&reason, g_strconcat(reason, "; ", demand->news, NULL));
    return reason;
}

char *demand_return_path(const RayDemand *demand, guint trial)
{
    g_autofree char *key = head_return_key(demand->head, demand->ray->setup.prefix);
    return g_strdup_printf("/return?key=%s&trial=%u", key, trial);
}

/* By the date, since the machines are billed whether or not this one's steady clock runs. */
static void state_cost(RayDemand *demand, const json_t *answer)
{
    Statement *statement = &demand->statement;
    double now_unix_s = clock_unix_s();
    statement->spent += statement->rate * fmax(now_unix_s - demand->stated_unix_s, 0);
    demand->stated_unix_s = now_unix_s;
    if (json_is_number(field(answer, "price_per_hour")))
        statement->rate = json_number_value(field(answer, "price_per_hour")) / HOUR_S;
    statement->is_broke = json_is_true(field(answer, "is_broke"));
    if (statement->rate > 0)
        jobs_on_statement(demand->ray->setup.jobs, statement);
}

static void published_cb(void *data, const HttpReply *reply)
{
    RayDemand *demand = data;
    demand->call = NULL;
    json_auto_t *answer = ray_api_parse(reply);
    text_set(&demand->news,
             answer ? field_text(answer, "news")
                    : "the cluster's scaler does not answer; `besom cluster up` starts it");
    state_cost(demand, answer);
    if (json_is_array(field(answer, "machines")))
        jobs_on_holdings(demand->ray->setup.jobs, "machines", field(answer, "machines"));
    if (field_text(answer, "failure"))
        jobs_on_fatal(demand->ray->setup.jobs, ERROR_CAPACITY, field_text(answer, "failure"));
    timer_set(demand->timer, fmin(clock_steady_s() + RENEW_S, demand->changed_s + QUIET_S));
}

static void tell(RayDemand *demand, json_t *request, void (*on_reply)(void *, const HttpReply *))
{
    json_object_set_new(request, "id", json_string(demand->ray->setup.prefix));
    http_cancel(demand->call);
    demand->call = head_send(demand->client, request, on_reply, demand);
}

static void publish_cb(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    RayDemand *demand = data;
    const Ray *ray = demand->ray;
    json_t *trials = json_array();
    for (guint i = 0; i < demand->jobs->len; i++) {
        const Claim *claim = &((RayJob *)demand->jobs->pdata[i])->claim;
        json_array_append_new(trials, json_pack("{so ss*}", "bundles",
                                                ledger_claim_to_json(ray->ledger, claim), "node",
                                                claim->node));
    }
    double rate_max = statement_rate_max(&demand->statement, ray->setup.spec);
    demand->changed_s = INFINITY;
    tell(demand,
         json_pack("{ss so so so*}", "do", "demand", "folder", field_valid_text(ray->setup.folder),
                   "trials", trials, "price_max",
                   isfinite(rate_max) ? json_real(rate_max * HOUR_S) : NULL),
         published_cb);
}

void demand_on_change(RayDemand *demand)
{
    if (!demand)
        return;
    double now_s = clock_steady_s();
    demand->changed_s = fmin(demand->changed_s, now_s);
    if (!demand->call)
        timer_set(demand->timer, fmin(now_s + QUIET_S, demand->changed_s + GATHER_S_MAX));
}

void demand_count(RayDemand *demand, RayJob *job, bool counts)
{
    if (!demand || job->is_demanded == counts)
        return;
    job->is_demanded = counts;
    if (counts)
        g_ptr_array_add(demand->jobs, job);
    else
        g_ptr_array_remove(demand->jobs, job);
    demand_on_change(demand);
}

/* Ray takes jobs only a few at a time, and the machines must not wait for that. */
void demand_expect(Engine *engine, Job *job)
{
    Ray *ray = (Ray *)engine;
    RayJob *self = rayjob_of(ray, job);
    g_autofree char *misfit = demand_explain_misfit(ray->demand, &self->claim);
    demand_count(ray->demand, self, !misfit);
}

/* If that is lost, the demand expires. */
static void withdrawn_cb(void *data, const HttpReply *reply G_GNUC_UNUSED)
{
    RayDemand *demand = data;
    demand->call = NULL;
    state_cost(demand, NULL);
    jobs_on_closed(demand->ray->setup.jobs, NULL);
}

void demand_withdraw(RayDemand *demand)
{
    event_del(demand->timer);
    tell(demand, json_pack("{ss}", "do", "withdraw"), withdrawn_cb);
}

RayDemand *demand_new(Ray *ray, GError **error)
{
    const EngineSetup *setup = &ray->setup;
    g_autofree char *folder = g_path_get_dirname(setup->spec->backend.cluster);
    g_autoptr(Head) head = head_open(folder, error);
    HttpClient *client = head ? head_connect(head, setup->loop, error) : NULL;
    if (!client)
        return NULL;
    expect_resources(ray->ledger, &head->supply);
    RayDemand *demand = g_new(RayDemand, 1);
    *demand = (RayDemand){ray,
                          g_steal_pointer(&head),
                          client,
                          .timer = evtimer_new(setup->loop, publish_cb, demand),
                          .jobs = g_ptr_array_new(),
                          .changed_s = INFINITY,
                          .statement.spent = fmax(statement_read_cost(setup->folder), 0)};
    timer_set(demand->timer, clock_steady_s() + RENEW_S);
    return demand;
}

void demand_free(RayDemand *demand)
{
    if (!demand)
        return;
    http_client_free(demand->client);
    event_free(demand->timer);
    head_free(demand->head);
    g_ptr_array_unref(demand->jobs);
    g_free(demand->news);
    g_free(demand);
}
