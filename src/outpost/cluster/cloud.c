/* The provider's calls, made to block. */
#include "outpost/cluster/site.h"

#include <math.h>
#include <string.h>

enum { TRIES = 4, PAUSE_US = 500000 };

typedef struct {
    Site *site;
    int tries;
    bool is_answered;
    char *trouble, *text;
    json_t *facts;
    GArray *machines;
} Exchange;

static void exchange_clear(Exchange *exchange)
{
    g_clear_pointer(&exchange->trouble, g_free);
    g_clear_pointer(&exchange->text, g_free);
    g_clear_pointer(&exchange->facts, json_decref);
    g_clear_pointer(&exchange->machines, g_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Exchange, exchange_clear)

static void answered_cb(void *data, const CloudAnswer *answer)
{
    Exchange *exchange = data;
    exchange_clear(exchange);
    exchange->is_answered = true;
    exchange->site->verdict = answer->verdict;
    exchange->trouble = g_strdup(answer->trouble);
    exchange->text = g_strdup(answer->text);
    exchange->facts = json_incref(answer->facts);
    exchange->machines = g_array_new(FALSE, FALSE, sizeof(CloudMachine));
    g_array_set_clear_func(exchange->machines, (GDestroyNotify)cloud_machine_clear);
    for (guint i = 0; i < answer->n_machines; i++) {
        CloudMachine copy = cloud_machine_copy(&answer->machines[i]);
        if (copy.state == MACHINE_GOING)
            cloud_machine_clear(&copy);
        else
            g_array_append_val(exchange->machines, copy);
    }
}

static bool connect_with(Site *site, const char *public_key, GError **error)
{
    if (site->provider)
        site->provider->free(site->provider);
    site->provider =
        provider_new(&(ProviderSetup){site->cluster, site->loop, .public_key = public_key}, error);
    return site->provider;
}

/* For `while (must_call(...)) make the call;`, after which `error` is set unless it succeeded. */
static bool must_call(Exchange *exchange, const char *purpose, GError **error)
{
    Site *site = exchange->site;
    if (exchange->tries++ == 0)
        return site->provider || connect_with(site, NULL, error);
    while (!exchange->is_answered)
        event_base_loop(site->loop, EVLOOP_ONCE);
    exchange->is_answered = false;
    if (site->verdict == CLOUD_UNSURE && exchange->tries <= TRIES) {
        g_usleep(PAUSE_US);
        return true;
    }
    if (site->verdict != CLOUD_OK)
        error_set(error,
                  site->verdict == CLOUD_UNSURE    ? ERROR_FAILED
                  : site->verdict == CLOUD_REFUSED ? ERROR_MISTAKE
                                                   : ERROR_CAPACITY,
                  "cannot %s: %s", purpose, exchange->trouble);
    return false;
}

static bool has_succeeded(const Exchange *exchange)
{
    return exchange->machines && exchange->site->verdict == CLOUD_OK;
}

bool site_survey(Site *site, GError **error)
{
    if (site->facts)
        return true;
    g_auto(Exchange) exchange = {.site = site};
    while (must_call(&exchange, "look up the cluster's node types", error))
        site->provider->survey(site->provider, answered_cb, &exchange);
    if (!has_succeeded(&exchange))
        return false;
    site->facts = json_incref(exchange.facts);
    site->supply = supply_new(site->cluster, site->facts);
    return true;
}

bool site_prepare(Site *site, const char *public_key, GError **error)
{
    g_auto(Exchange) exchange = {.site = site};
    if (!site_survey(site, error) || !connect_with(site, public_key, error))
        return false;
    while (must_call(&exchange, "prepare the cloud for the cluster", error))
        site->provider->prepare(site->provider, site->facts, answered_cb, &exchange);
    if (!has_succeeded(&exchange))
        return false;
    json_decref(site->facts);
    site->facts = json_incref(exchange.facts);
    return true;
}

bool site_unprepare(Site *site, GError **error)
{
    g_auto(Exchange) exchange = {.site = site};
    while (must_call(&exchange, "remove what was made for the cluster's machines", error))
        site->provider->unprepare(site->provider, answered_cb, &exchange);
    return has_succeeded(&exchange);
}

static bool is_older(const CloudMachine *machine, const CloudMachine *other)
{
    return machine->launched_unix_s != other->launched_unix_s
               ? machine->launched_unix_s < other->launched_unix_s
               : strcmp(machine->id, other->id) < 0;
}

static void take_head(Site *site, const GArray *machines)
{
    const CloudMachine *head = NULL;
    for (guint i = 0; i < machines->len; i++) {
        const CloudMachine *machine = &g_array_index(machines, CloudMachine, i);
        if (machine->is_head && (!head || is_older(machine, head)))
            head = machine;
    }
    cloud_machine_clear(&site->head);
    site->head = head ? cloud_machine_copy(head) : (CloudMachine){0};
}

bool site_list(Site *site, GError **error)
{
    g_auto(Exchange) exchange = {.site = site};
    while (must_call(&exchange, "list the cluster's machines", error))
        site->provider->list(site->provider, answered_cb, &exchange);
    if (!has_succeeded(&exchange))
        return false;
    g_array_unref(site->machines);
    site->machines = g_array_ref(exchange.machines);
    take_head(site, site->machines);
    return true;
}

bool site_launch(Site *site, const Order *order, GError **error)
{
    g_auto(Exchange) exchange = {.site = site};
    g_autofree char *purpose = g_strconcat("launch the head in ", order->zone, NULL);
    while (must_call(&exchange, purpose, error))
        site->provider->launch(site->provider, order, answered_cb, &exchange);
    if (has_succeeded(&exchange))
        take_head(site, exchange.machines);
    return has_succeeded(&exchange);
}

bool site_change(Site *site, SiteChange change, const CloudMachine *machine, GError **error)
{
    static const char *const verbs[] = {"start", "stop", "remove"};
    g_auto(Exchange) exchange = {.site = site};
    g_autofree char *purpose = g_strjoin(" ", verbs[change], machine->id, NULL);
    while (must_call(&exchange, purpose, error))
        (change == SITE_START ? site->provider->start
         : change == SITE_STOP
             ? site->provider->stop
             : site->provider->remove)(site->provider, machine, answered_cb, &exchange);
    return has_succeeded(&exchange);
}

char *site_console(Site *site)
{
    g_auto(Exchange) exchange = {.site = site};
    while (must_call(&exchange, "read the head's console", NULL))
        site->provider->console(site->provider, &site->head, answered_cb, &exchange);
    return g_steal_pointer(&exchange.text);
}
